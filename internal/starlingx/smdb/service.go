package smdb

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/starlingx/smparams"
)

// SM's names for its actions.
const (
	enable        = "enable"
	disable       = "disable"
	goActive      = "go-active"
	goStandby     = "go-standby"
	auditEnabled  = "audit-enabled"
	auditDisabled = "audit-disabled"
)

// service adds a service to its group. What it leaves at zero is left to smd's default.
func (im *importer) service(r row, g *group, member, instance row, actions map[string][]row) {
	start := first(actions[enable])
	s := &config.Service{
		Name:         r["NAME"],
		Group:        g.name,
		Domain:       g.domain,
		Impact:       config.Impact(member["SERVICE_FAILURE_IMPACT"]),
		StartTimeout: timeout(start),
		StopTimeout:  timeout(first(actions[disable])),
		Restart:      restart(r),
	}
	if s.Impact == "none" {
		s.Impact = config.Minor
		im.notCarried.add("the impact none, which is now minor", s.Name)
	}
	params := im.parameters(s.Name, instance["INSTANCE_PARAMETERS"])
	switch start["PLUGIN_TYPE"] {
	case "ocf-script":
		s.OCF = &config.OCF{
			Provider: start["PLUGIN_CLASS"], Type: start["PLUGIN_NAME"], Instance: im.instance(instance["INSTANCE_NAME"]), PIDFile: r["PID_FILE"],
			Params: params, Meta: im.actionParameters(s.Name, actions), Monitor: im.monitor(s.Name, actions),
		}
		im.checkActions(s.Name, actions, "monitor")
		if instance == nil {
			im.fillIn.add("check whether these agents need params, since Puppet has yet to configure them in this database", s.Name)
		}
		if s.DRBD() {
			im.fillIn.add("give each DRBD resource smd's fencing policy and handlers (docs/howto/migrate.md); without them no standby is promoted after the active's death", s.Name)
		}
	case "lsb-script":
		maps.Copy(params, im.actionParameters(s.Name, actions))
		s.LSB = &config.LSB{Script: start["PLUGIN_NAME"], Env: params, PIDFile: r["PID_FILE"], Monitor: im.monitor(s.Name, actions)}
		im.checkActions(s.Name, actions, "status")
	default:
		im.notCarried.add("services that no OCF or LSB agent starts", s.Name)
		return
	}
	im.promotion(s, first(actions[goActive]), first(actions[goStandby]))
	g.services = append(g.services, s)
	im.byName[s.Name] = s
}

var unitSuffix = regexp.MustCompile(`:[01]$`)

// instance makes the controller's number at the end of a name, as in drbd-pg:0, each node's own.
func (im *importer) instance(name string) string {
	if im.simplex {
		return name
	}
	return unitSuffix.ReplaceAllLiteralString(name, ":${node.unit}")
}

func timeout(action row) time.Duration {
	return time.Duration(action.number("TIMEOUT_IN_SECS")) * time.Second
}

// restart turns SM's count of failures into one of restarts. SM forgives
// FAIL_COUNTDOWN failures in each interval, and smd all of them at once.
func restart(r row) config.Restart {
	if r.number("MAX_FAILURES") == 0 {
		return config.Restart{Budget: -1}
	}
	budget := r.number("MAX_FAILURES") - 1
	forgiven := max(r.number("FAIL_COUNTDOWN"), 1)
	intervals := max((budget+forgiven-1)/forgiven, 1)
	return config.Restart{Budget: budget, StableAfter: time.Duration(intervals*r.number("FAIL_COUNTDOWN_INTERVAL")) * time.Millisecond}
}

func (im *importer) promotion(s *config.Service, promote, demote row) {
	if promote == nil {
		return
	}
	if s.OCF == nil || s.Domain == "" {
		im.notCarried.add("the promotion of LSB or all-active services, which are now only started", s.Name)
		return
	}
	o := s.OCF
	o.Promotable = true
	o.PromoteAction = promote["PLUGIN_COMMAND"]
	o.PromoteTimeout = timeout(promote)
	o.DemoteAction = demote["PLUGIN_COMMAND"]
	o.DemoteTimeout = timeout(demote)
}

func (im *importer) monitor(service string, actions map[string][]row) config.Monitor {
	audit := first(actions[auditEnabled])
	if audit == nil {
		audit = first(actions[auditDisabled])
		im.fillIn.add("check the monitor action of services that SM did not audit while they ran, since smd does", service)
	}
	return config.Monitor{
		Interval: time.Duration(audit.number("INTERVAL_IN_SECS")) * time.Second,
		Timeout:  timeout(audit),
		Failures: audit.number("MAX_TIMEOUT_RETRIES"),
	}
}

// checkActions notes an action that smd would not run as SM does.
func (im *importer) checkActions(service string, actions map[string][]row, status string) {
	start := first(actions[enable])
	for _, a := range []struct{ action, command string }{
		{enable, "start"}, {disable, "stop"}, {auditEnabled, status}, {auditDisabled, status}, {goActive, ""}, {goStandby, ""},
	} {
		r := first(actions[a.action])
		if r == nil {
			continue
		}
		if r["PLUGIN_TYPE"] != start["PLUGIN_TYPE"] || r["PLUGIN_CLASS"] != start["PLUGIN_CLASS"] || r["PLUGIN_NAME"] != start["PLUGIN_NAME"] {
			im.notCarried.add("a second agent for one action; the agent that starts the service now runs them all", service+" "+a.action)
		} else if r["PLUGIN_COMMAND"] != cmp.Or(a.command, r["PLUGIN_COMMAND"]) {
			im.notCarried.add("unusual words for an action; smd uses start, stop, and monitor or status", service+" "+r["PLUGIN_COMMAND"])
		}
	}
}

// actionParameters merges the parameters of a service's actions. Those of its start win.
func (im *importer) actionParameters(service string, actions map[string][]row) map[string]string {
	merged := map[string]string{}
	for _, action := range []string{auditDisabled, auditEnabled, goStandby, goActive, disable, enable} {
		r := first(actions[action])
		if r != nil && r["PLUGIN_PARAMETERS"] != first(actions[enable])["PLUGIN_PARAMETERS"] {
			im.notCarried.add("parameters that differ between actions; every action now gets them all", service)
		}
		maps.Copy(merged, im.parameters(service, r["PLUGIN_PARAMETERS"]))
	}
	return merged
}

var secret = regexp.MustCompile(`(?i)passw|secret|token`)

func (im *importer) parameters(service, text string) map[string]string {
	params, rest := smparams.Parse(text)
	for _, key := range slices.Sorted(maps.Keys(params)) {
		if secret.MatchString(key) {
			im.fillIn.add("move secrets into param_files, since every node stores the config and shows it", service+" "+key)
		}
	}
	if strings.TrimSpace(rest) != "" {
		im.notCarried.add("parameters that are not key=value", service)
	}
	return params
}
