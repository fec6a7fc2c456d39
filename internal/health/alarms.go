package health

import (
	"fmt"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/text/say"
)

// Alarms returns the alarms about services.
func Alarms(cfg *config.Config, v *state.View) []state.Alarm {
	var alarms []state.Alarm
	for s := range cfg.Services() {
		controllers := v.NodesWith(cfg, s)
		control := v.Controls.Value(s.Name)
		if control.UnmanagedBy != "" {
			alarms = append(alarms, state.AlarmUnmanaged.Raise(s.Name,
				say.WithReason(s.Name+" is not checked or restarted, by order of "+control.UnmanagedBy, control.UnmanageReason)))
		}
		if control.StoppedBy != "" {
			alarms = append(alarms, state.AlarmServiceStopped.Raise(s.Name,
				say.WithReason(s.Name+" is stopped, by order of "+control.StoppedBy, control.StopReason)))
		} else {
			alarms = append(alarms, nodeAlarms(v, s, controllers)...)
		}
		if a, ok := unprotectedAlarm(cfg, v, s); ok {
			alarms = append(alarms, a)
		}
		if a, ok := reportAlarm(v, s, controllers); ok {
			alarms = append(alarms, a)
		}
	}
	return append(alarms, removedAlarms(cfg, v)...)
}

// nodeAlarms tells of the nodes on which an operator keeps a service stopped, and of its marks on the others.
func nodeAlarms(v *state.View, s *config.Service, controllers []string) (alarms []state.Alarm) {
	var stops, others []string
	for _, node := range controllers {
		if stop, stopped := v.Controls.Value(s.Name).Stops[node]; stopped {
			stops = append(stops, say.WithReason("on "+node+", by order of "+stop.By, stop.Reason))
		} else {
			others = append(others, node)
		}
	}
	if len(stops) > 0 {
		alarms = append(alarms, state.AlarmServiceStopped.Raise(s.Name, s.Name+" is stopped "+strings.Join(stops, "; ")))
	}
	if a, ok := ledgerAlarm(v, s, others); ok {
		alarms = append(alarms, a)
	}
	return alarms
}

// removedAlarms tells of failed stops of what the config no longer gives a node: a service
// that was removed, or any on a node that is no longer a controller.
func removedAlarms(cfg *config.Config, v *state.View) (alarms []state.Alarm) {
	for key, r := range v.Services.All() {
		node, name, _ := strings.Cut(key, "/")
		if r.Condition != state.ActionFailure || !v.Online(node) {
			continue
		}
		if s, configured := cfg.Service(name); configured && slices.Contains(v.NodesWith(cfg, s), node) {
			continue
		}
		a := state.AlarmStopFailed.Raise(name, fmt.Sprintf("%s on %s, where the config no longer has it: %s", name, node, r.Reason))
		a.Said = r.Said
		a.Next = "smd events " + name + " --verbose"
		alarms = append(alarms, a)
	}
	return alarms
}

// ledgerAlarm gives one alarm for a service, on however many nodes it is marked.
func ledgerAlarm(v *state.View, s *config.Service, controllers []string) (state.Alarm, bool) {
	if v.Ledger.Len() == 0 {
		return state.Alarm{}, false
	}
	var failures []state.NodeFailure
	var nodes, exits []string
	var quarantined bool
	for _, node := range controllers {
		if e := v.Entry(node, s.Name); e.Marked {
			nodes = append(nodes, node)
			exits = append(exits, fmt.Sprintf("on %s it %s", node, e.Last.Reason))
			failures = append(failures, state.NodeFailure{Node: node, Failure: e.Last})
			quarantined = quarantined || e.Quarantine != ""
		}
	}
	active := v.Active(s.Domain)
	where := strings.Join(nodes, " and ")
	how := strings.Join(exits, "; ")
	var a state.Alarm
	switch {
	case quarantined:
		a = state.AlarmCrashLoop.Raise(s.Name, fmt.Sprintf("%s keeps failing on %s and is quarantined: %s", s.Name, where, how))
		a.Severity = state.Severity(s.Impact)
	case len(nodes) == 0 || active == "" || v.Swacts.Value(s.Domain).Open() || slices.Contains(nodes, active):
		return a, false
	case v.Entry(active, s.Name).Failures > 0 && !stored(v, state.AlarmFailedOnStandby, s.Name):
		// The fault may be following the service.
		return a, false
	default:
		a = state.AlarmFailedOnStandby.Raise(s.Name, fmt.Sprintf("%s runs on %s, but spent its restart budget on %s, so only a failover goes there: %s", s.Name, active, where, how),
			s.Name, nodes[0], s.Name, nodes[0])
	}
	a.Failures = failures
	a.Said = failures[len(failures)-1].Said
	return a, true
}

// reportAlarm covers what the ledger does not: a stop that fails, and a service that is degraded.
func reportAlarm(v *state.View, s *config.Service, controllers []string) (found state.Alarm, ok bool) {
	for _, node := range controllers {
		r := v.Services.Value(state.OnNode(node, s.Name))
		if r.Status == "" || !v.Online(node) {
			continue
		}
		raise := func(kind state.AlarmKind) state.Alarm {
			a := kind.Raise(s.Name, fmt.Sprintf("%s on %s: %s", s.Name, node, r.Reason), s.Name, node)
			a.Said = r.Said
			return a
		}
		switch {
		case r.Condition == state.ActionFailure:
			return raise(state.AlarmStopFailed), true
		case r.Rival != "":
			found = state.AlarmAddressConflict.Raise(s.Name, fmt.Sprintf("%s on %s: %s", s.Name, node, r.Reason), r.Rival, node)
			ok = true
		case r.Status == state.StatusDegraded && !ok:
			found = raise(state.AlarmServiceDegraded)
			ok = true
		}
	}
	return found, ok
}

// unprotectedAlarm tells of a service that would block the takeover from a lost node. The
// config's own check cannot know of it, since only the driver on the node finds that out.
func unprotectedAlarm(cfg *config.Config, v *state.View, s *config.Service) (state.Alarm, bool) {
	if !s.Traits().Inspected {
		return state.Alarm{}, false
	}
	for _, n := range cfg.Nodes {
		if why := v.Services.Value(state.OnNode(n.Name, s.Name)).Lingers; why != "" && cfg.Unprotected(n.Name, s) {
			return state.AlarmUnprotected.Raise(s.Name, config.UnprotectedReason(n.Name, s, why)), true
		}
	}
	return state.Alarm{}, false
}
