package config

import (
	"fmt"
	"regexp"
	"strings"

	"smd/internal/config/yamlfile"
)

const (
	feedsRules   = "it only sets attributes for Pacemaker's placement rules, which smd does not have, so it would protect nothing; give the domain checks instead"
	needsNodeIDs = "it needs Corosync's node IDs"
	needsStack   = "it needs a running Corosync and Pacemaker"
)

// unworkableAgents says why a stock agent cannot do its job under smd.
var unworkableAgents = map[string]string{
	"heartbeat:galera":           "it needs every node promoted at once, and smd promotes one; run Galera as an all-active systemd service",
	"heartbeat:rabbitmq-cluster": "it finds its peers by queries of Pacemaker's CIB; run RabbitMQ as an all-active systemd service",
	"heartbeat:mpathpersist":     needsNodeIDs,
	"heartbeat:sg_persist":       needsNodeIDs,
	"heartbeat:ClusterMon":       needsStack,
	"pacemaker:ClusterMon":       needsStack,
	"pacemaker:controld":         needsStack,
	"pacemaker:o2cb":             needsStack,
	"pacemaker:remote":           needsStack,
	"heartbeat:NodeUtilization":  feedsRules,
	"heartbeat:SysInfo":          feedsRules,
	"heartbeat:azure-events":     feedsRules,
	"heartbeat:azure-events-az":  feedsRules,
	"heartbeat:ethmonitor":       feedsRules,
	"heartbeat:lxd-info":         feedsRules,
	"heartbeat:machine-info":     feedsRules,
	"heartbeat:ovsmonitor":       feedsRules,
	"heartbeat:pingd":            feedsRules,
	"heartbeat:storage-mon":      feedsRules,
	"linbit:drbd-attr":           feedsRules,
	"pacemaker:HealthCPU":        feedsRules,
	"pacemaker:HealthIOWait":     feedsRules,
	"pacemaker:HealthSMART":      feedsRules,
	"pacemaker:SysInfo":          feedsRules,
	"pacemaker:ifspeed":          feedsRules,
	"pacemaker:ping":             feedsRules,
}

// Unworkable says why the service's agent or command is known not to work, or returns "".
// Parse does not refuse such a service, since a config that is stored already must still open.
func (s *Service) Unworkable() string {
	if s.Exec != nil && s.Domain != "" && Launcher(s.Exec.Command) != "" {
		return fmt.Sprintf("the service %s works through %s, so a kill of its processes would not end it; run it as a systemd unit", s.Name, Launcher(s.Exec.Command))
	}
	if s.OCF == nil {
		return ""
	}
	agent := s.OCF.Provider + ":" + s.OCF.Type
	mode := s.OCF.Params["rep_mode"]
	replicates := agent == "heartbeat:pgsqlms" || (agent == "heartbeat:pgsql" && (mode == "sync" || mode == "async"))
	why := unworkableAgents[agent]
	switch {
	case replicates && !s.OCF.Promotable:
		why = "it replicates, which needs promotable: true"
	case agent == "heartbeat:pgsql" && !replicates && s.OCF.Promotable:
		why = "it can be promoted only with the parameter rep_mode set to sync or async"
	case why == "":
		return ""
	}
	return fmt.Sprintf("the service %s cannot use the agent %s: %s", s.Name, agent, why)
}

// Unworkable lists what Service.Unworkable says, each with the service's line.
func (c *Config) Unworkable() Problems { return c.unworkable }

func (r *reader) noteUnworkable(file string) {
	for s := range r.cfg.Services() {
		if why := s.Unworkable(); why != "" {
			r.cfg.unworkable = append(r.cfg.unworkable, yamlfile.Problem{File: file, Line: r.declared[declaration{"service", s.Name}], Message: why})
		}
	}
}

// launchers finds the programs that have something else run the work, also within a shell's script.
var launchers = regexp.MustCompile(`(?:^|[/\s;&|("'])(?:(systemd-run)\s|(docker|podman|nerdctl|ctr|docker-compose|podman-compose)\s(?:.*\s)?(?:run|start|up)(?:\s|$))`)

// Launcher names the program through which a command does its work outside its own processes, if it shows one.
func Launcher(command []string) string {
	if found := launchers.FindStringSubmatch(strings.Join(command, " ")); found != nil {
		return found[1] + found[2]
	}
	return ""
}
