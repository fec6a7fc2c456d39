package crmtools

import (
	"cmp"

	"smd/internal/api"
	"smd/internal/attribute"
)

// verbs maps the flag that says what to do to its verb.
var verbs = map[string]attribute.Verb{"query": attribute.Get, "update": attribute.Set, "delete": attribute.Delete}

// The sections of Pacemaker's CIB, which say whose an attribute is and how long it lasts.
const (
	untilReboot  = "status"
	permanent    = "nodes"
	wholeCluster = "crm_config"
)

var sections = map[string]string{
	"reboot": untilReboot, untilReboot: untilReboot,
	"forever": permanent, permanent: permanent,
	wholeCluster: wholeCluster,
}

func (t *tool) scoreName() string { return "master-" + t.instance() }

func (t *tool) crmMaster(args []string) error {
	return t.crmAttribute(append([]string{"--promotion"}, args...))
}

func (t *tool) crmAttribute(args []string) error {
	flags := newFlags(map[string]string{
		"get-value": "query", "attr-value": "update", "delete-attr": "delete", "attr-name": "name", "uname": "node", "node-uname": "node",
	})
	flags.BoolP("query", "G", false, "")
	flags.BoolP("delete", "D", false, "")
	value := flags.StringP("update", "v", "", "")
	name := flags.StringP("name", "n", "", "")
	node := flags.StringP("node", "N", "", "")
	lifetime := flags.StringP("lifetime", "l", "", "")
	kind := flags.StringP("type", "t", "", "")
	fallback := flags.StringP("default", "d", "", "")
	promotion := flags.BoolP("promotion", "p", false, "")
	quiet := flags.BoolP("quiet", "q", false, "")
	flags.BoolVarP(quiet, "silent", "Q", false, "")
	flags.StringP("set-name", "s", "", "") // a name is unique without its set
	if err := parse(flags, args); err != nil {
		return err
	}
	verb, err := chosen(flags, "query", "update", "delete")
	if err != nil {
		return err
	}
	usual := wholeCluster
	if *promotion {
		*name = t.scoreName()
		usual = untilReboot
	} else if *node != "" {
		usual = permanent
	}
	section, known := sections[cmp.Or(*lifetime, *kind, usual)]
	if !known {
		return unsupported("it has no attributes of the kind %q", cmp.Or(*lifetime, *kind))
	}
	req := api.AttributeRequest{Verb: string(verbs[cmp.Or(verb, "query")]), Name: *name, Value: *value, UntilReboot: section == untilReboot}
	if section != wholeCluster {
		req.Node = cmp.Or(*node, t.node())
	}
	found, err := t.cluster.attribute(req)
	switch {
	case err != nil || req.Verb != string(attribute.Get):
		return err
	case found == "" && !flags.Changed("default"):
		return notSet(*name, *quiet)
	case *quiet:
		t.printf("%s\n", cmp.Or(found, *fallback))
	default:
		t.printf("scope=%s  name=%s value=%s\n", section, *name, cmp.Or(found, *fallback))
	}
	return nil
}

func notSet(name string, quiet bool) error {
	if quiet {
		return &failure{code: exitNotSet}
	}
	return &failure{exitNotSet, name + " is not set"}
}

func (t *tool) attrdUpdater(args []string) error {
	flags := newFlags(nil)
	flags.BoolP("query", "Q", false, "")
	flags.BoolP("delete", "D", false, "")
	value := flags.StringP("update", "U", "", "")
	flags.StringVarP(value, "value", "v", "", "")
	name := flags.StringP("name", "n", "", "")
	node := flags.StringP("node", "N", t.node(), "")
	private := flags.BoolP("private", "p", false, "")
	// Pacemaker ignores these too, but for the delay, and smd stores every change at once.
	flags.StringP("lifetime", "l", "", "")
	flags.StringP("section", "S", "", "")
	flags.StringP("delay", "d", "", "")
	flags.BoolP("quiet", "q", false, "")
	if err := parse(flags, args); err != nil {
		return err
	}
	verb, err := chosen(flags, "query", "update", "value", "delete")
	switch {
	case err != nil:
		return err
	case verb == "":
		return unsupported("it takes --query, --update or --delete")
	case verb == "value":
		verb = "update"
	}
	req := api.AttributeRequest{
		Verb: string(verbs[verb]), Node: cmp.Or(*node, t.node()), Name: *name, Value: *value, UntilReboot: true, Private: *private,
	}
	found, err := t.cluster.attribute(req)
	if err != nil || req.Verb != string(attribute.Get) {
		return err
	}
	if found == "" {
		// pgsqlms polls for a value, and would fill the service's log.
		return notSet(*name, *private)
	}
	t.printf("name=%q host=%q value=%q\n", *name, req.Node, found)
	return nil
}
