package replica

import (
	"cmp"
	"fmt"
	"strings"

	"smd/internal/state"
)

// Alarms returns the alarms about the service's copies.
func (s Set) Alarms() []state.Alarm { return append(s.staleAlarms(), s.linkAlarms()...) }

func (s Set) linkAlarms() (alarms []state.Alarm) {
	name := s.Service.Name
	var split []string
	for _, node := range s.Nodes() {
		if r, _ := s.Reading(node); running(r.Role) && r.Link.Split != "" {
			split = append(split, fmt.Sprintf("on %s, %s", node, r.Link.Split))
		}
	}
	if len(split) > 0 {
		alarms = append(alarms, state.AlarmSplitBrain.Raise(name, fmt.Sprintf(
			"the copies of %s do not replicate, and each may have writes that the other lacks: %s", name, strings.Join(split, "; "))))
	}
	if rec := s.Record(); rec.Unguarded != "" && s.Stage() == state.Promoted && len(s.Nodes()) > 1 {
		alarms = append(alarms, state.AlarmCopyUnguarded.Raise(name, fmt.Sprintf(
			"no failover of %s is automatic: %s may write alone before smd knows, since %s", name, rec.Primary, rec.Unguarded)))
	}
	return alarms
}

func (s Set) staleAlarms() []state.Alarm {
	name := s.Service.Name
	if why := s.Blocked(); why != "" {
		return []state.Alarm{state.AlarmNoCurrentCopy.Raise(name, why)}
	}
	var stale, nodes []string
	for _, node := range s.Nodes() {
		// Other alarms tell of a node that is offline or locked.
		if s.Stale(node) != "" && s.View.Online(node) && s.View.Admin(node) == state.Unlocked {
			stale = append(stale, fmt.Sprintf("the copy of %s on %s is stale: %s", name, node, s.Explain(node)))
			nodes = append(nodes, node)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return []state.Alarm{state.AlarmCopyStale.Raise(name, strings.Join(stale, "; "), name, nodes[0])}
}

// Explain says why a copy is stale and what would end that, or else what is against it. It is empty if nothing is.
func (s Set) Explain(node string) string {
	stale := s.Stale(node)
	against, _ := s.OutOfStep(node)
	r, _ := s.Reading(node)
	if r.Unrecorded {
		// No choice would count its answer.
		against = cmp.Or(against, "its agent could not reach the store")
	}
	switch v := s.Judge(node); {
	case r.Position.Trouble != "":
		return strings.TrimPrefix(stale+"; "+r.Position.Trouble, "; ")
	case !s.View.Online(node) || node == s.Primary():
		return stale
	case s.Stage() != state.Promoted:
		return cmp.Or(stale, v.Bar, v.Down)
	case against != "" && against != stale:
		return strings.TrimPrefix(stale+"; at the last look "+against, "; ")
	case stale == "":
		return ""
	case s.Record().Copies[node].Marked || s.Service.Synchronous():
		return stale + "; it waits for mark-current"
	case against == "":
		return stale + "; it has yet to catch up"
	}
	return stale
}
