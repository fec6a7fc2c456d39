package health

import (
	"fmt"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
)

// groupAlarm is StarlingX's ID for a service group that is not healthy.
const groupAlarm = "400.001"

// Alarms returns the alarms about services.
func Alarms(cfg *config.Config, v *state.View) []state.Alarm {
	var alarms []state.Alarm
	controllers := cfg.Controllers()
	for s := range cfg.Services() {
		control := v.Controls.Value(s.Name)
		if control.UnmanagedBy != "" {
			alarms = append(alarms, state.Alarm{
				Kind: "unmanaged", Subject: s.Name, Severity: state.Minor, Next: "smd service manage " + s.Name,
				Reason: fmt.Sprintf("%s is not checked or restarted, by order of %s", s.Name, control.UnmanagedBy),
			})
		}
		if control.StoppedBy != "" {
			alarms = append(alarms, state.Alarm{
				Kind: "service-stopped", Subject: s.Name, Severity: state.Minor, Next: "smd service start " + s.Name,
				Reason: fmt.Sprintf("%s is stopped, by order of %s", s.Name, control.StoppedBy),
			})
		} else if a, ok := ledgerAlarm(v, s, controllers); ok {
			alarms = append(alarms, a)
		}
		if a, ok := reportAlarm(v, s, controllers); ok {
			alarms = append(alarms, a)
		}
	}
	return alarms
}

// ledgerAlarm gives one alarm for a service, on however many nodes it is marked.
func ledgerAlarm(v *state.View, s *config.Service, controllers []string) (state.Alarm, bool) {
	if v.Ledger.Len() == 0 {
		return state.Alarm{}, false
	}
	a := state.Alarm{Subject: s.Name, ID: groupAlarm, Next: "smd why " + s.Name}
	var nodes, exits []string
	var quarantined bool
	var markedAt state.Time
	for _, node := range controllers {
		if e := v.Entry(node, s.Name); e.Marked {
			nodes = append(nodes, node)
			exits = append(exits, fmt.Sprintf("on %s it %s", node, e.Last.Reason))
			a.Failures = append(a.Failures, state.NodeFailure{Node: node, Failure: e.Last})
			quarantined = quarantined || e.Quarantine != ""
			markedAt = max(markedAt, e.MarkedAt)
		}
	}
	active := v.Active(s.Domain)
	switch {
	case quarantined:
		a.Kind, a.Severity = "crash-loop", state.Severity(s.Impact)
		a.Reason = fmt.Sprintf("%s keeps failing on %s and is quarantined: %s",
			s.Name, strings.Join(nodes, " and "), strings.Join(exits, "; "))
	case len(nodes) == 0 || active == "" || v.Swacts.Value(s.Domain).Open():
		return a, false
	default:
		// If the active has been marked since, the fault followed the service and is not the standby's.
		if e := v.Entry(active, s.Name); e.MarkedAt >= markedAt || e.Failures > 0 {
			return a, false
		}
		a.Kind, a.Severity = "failed-on-standby", state.Minor
		a.Next = "smd service reset " + s.Name
		a.Reason = fmt.Sprintf("%s runs on %s, but spent its restart budget on %s: %s",
			s.Name, active, strings.Join(nodes, " and "), strings.Join(exits, "; "))
	}
	return a, true
}

// reportAlarm covers what the ledger does not: a stop that fails, and a service that limps.
func reportAlarm(v *state.View, s *config.Service, controllers []string) (state.Alarm, bool) {
	var found state.Alarm
	for _, node := range controllers {
		r := v.Services.Value(state.OnNode(node, s.Name))
		if r.Status == "" || !v.Online(node) {
			continue
		}
		a := state.Alarm{
			Subject: s.Name, ID: groupAlarm, Next: "smd why " + s.Name,
			Reason: fmt.Sprintf("%s on %s: %s", s.Name, node, r.Reason),
		}
		switch {
		case r.Condition == state.ActionFailure:
			a.Kind, a.Severity = "stop-failed", state.Critical
			return a, true
		case r.Status == state.StatusDegraded && found.Kind == "":
			a.Kind, a.Severity = "service-degraded", state.Minor
			found = a
		}
	}
	return found, found.Kind != ""
}
