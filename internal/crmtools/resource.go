package crmtools

import (
	"cmp"
	"strings"

	"smd/internal/api"
	"smd/internal/attribute"
)

// crmResource serves an agent's questions about its own service.
func (t *tool) crmResource(args []string) error {
	flags := newFlags(map[string]string{"host-uname": "node"})
	resource := flags.StringP("resource", "r", "", "")
	node := flags.StringP("node", "N", "", "")
	parameter := flags.StringP("get-parameter", "g", "", "")
	meta := flags.BoolP("meta", "m", false, "")
	quiet := flags.BoolP("quiet", "Q", false, "")
	flags.BoolP("locate", "W", false, "")
	flags.BoolP("ban", "B", false, "")
	if err := parse(flags, args); err != nil {
		return err
	}
	verb, err := chosen(flags, "get-parameter", "locate", "ban")
	switch {
	case err != nil:
		return err
	case *resource != t.instance():
		return unsupported("an agent may name only its own resource, which is %q", t.instance())
	case verb == "get-parameter":
		return t.parameter(*parameter, *meta)
	case verb == "locate":
		return t.locate(*quiet)
	case verb == "ban":
		return t.ban(cmp.Or(*node, t.node()))
	}
	return unsupported("it takes --get-parameter, --locate or --ban")
}

// parameter needs no daemon, which matters since pgsqlms asks before every action.
func (t *tool) parameter(name string, meta bool) error {
	variable := "OCF_RESKEY_" + name
	if meta {
		variable = "OCF_RESKEY_CRM_meta_" + strings.ReplaceAll(name, "-", "_")
	}
	if t.getenv(variable) == "" {
		return notSet(name, false)
	}
	t.printf("%s\n", t.getenv(variable))
	return nil
}

func (t *tool) locate(quiet bool) error {
	view, err := t.cluster.view()
	for _, m := range view.Members {
		switch role := attribute.Role(m.Role); {
		case err != nil || role == attribute.Stopped:
		case quiet:
			t.printf("%s\n", m.Name)
		case role == attribute.Promoted:
			// linbit:drbd knows only the role's older name.
			t.printf("resource %s is running on: %s Master\n", t.instance(), m.Name)
		default:
			t.printf("resource %s is running on: %s\n", t.instance(), m.Name)
		}
	}
	return err
}

// ban keeps a copy from being promoted, and leaves it running. pgsql asks for it when its data has diverged.
func (t *tool) ban(node string) error {
	if t.getenv("OCF_RESKEY_CRM_meta_promotable") != "true" {
		return unsupported("only a copy of a promotable service can be banned")
	}
	_, err := t.cluster.attribute(api.AttributeRequest{Verb: string(attribute.Set), Node: node, Name: t.scoreName(), Value: "-INFINITY", UntilReboot: true})
	return err
}
