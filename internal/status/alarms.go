package status

import (
	"cmp"
	"fmt"
	"slices"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/text/say"
)

func (f Facts) alarms() []api.Alarm {
	found := f.Alarms(f.Now)
	if !f.Store.Quorum {
		if f.Stored.Sessions.Changed() == 0 && f.ConfigVersion == 0 {
			// The node has never heard from the cluster. Its empty view would raise alarms that may be false.
			found = nil
		}
		lost := f.NoQuorum(f.Store)
		lost.Since = max(1, f.Now.Add(-f.Store.Silence))
		for i, a := range found {
			if a.Kind == state.AlarmServiceDown {
				found[i].Next = lost.Next
			}
		}
		found = slices.Insert(found, 0, lost)
	}
	alarms := []api.Alarm{}
	for _, a := range f.ownAlarms(found) {
		out := api.Alarm{
			Kind: a.Kind.String(), Subject: a.Subject, Severity: string(a.Severity), Reason: say.WithWords(a.Reason, a.Said), Brief: a.Reason,
			Next: a.Next, Then: a.Then, ID: a.ID, Since: f.wallTime(a.Since),
		}
		for _, failure := range a.Failures {
			out.Failures = append(out.Failures, *f.failure(failure.Node, failure.Failure))
			if line := say.LastLine(failure.Output); line != "" {
				out.Reason += fmt.Sprintf("; last output on %s: %s", failure.Node, line)
			}
		}
		alarms = append(alarms, out)
	}
	return alarms
}

func (f Facts) failure(node string, last state.Failure) *api.Failure {
	return &api.Failure{Node: node, At: f.wallTime(last.At), Reason: last.Reason, Said: last.Said, Output: last.Output}
}

// ownAlarms adds this node's own problems to a list. The store lacks them while the node holds no lease.
func (f Facts) ownAlarms(found []state.Alarm) []state.Alarm {
	for _, a := range f.OwnProblems() {
		switch {
		case slices.ContainsFunc(found, func(other state.Alarm) bool { return other.Name() == a.Name() }):
		case a.Severity == state.Critical:
			found = slices.Insert(found, 0, a)
		default:
			found = append(found, a)
		}
	}
	return found
}

// BySeverity returns a copy of the alarms, the most severe first.
func BySeverity(alarms []api.Alarm) []api.Alarm {
	rank := func(a api.Alarm) int { return state.Severity(a.Severity).Rank() }
	alarms = slices.Clone(alarms)
	slices.SortStableFunc(alarms, func(a, b api.Alarm) int { return cmp.Compare(rank(b), rank(a)) })
	return alarms
}

// AlarmTone is the tone of an alarm's severity.
func AlarmTone(a api.Alarm) Tone {
	if a.Severity == string(state.Critical) {
		return Bad
	}
	return Warn
}
