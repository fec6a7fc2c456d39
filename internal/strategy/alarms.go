package strategy

import (
	"fmt"
	"time"

	"smd/internal/state"
)

// stuckAfter is how far past a deadline a step must be for that to be an alarm. Only a cluster that cannot decide lets that happen.
const stuckAfter = 10 * time.Second

// Alarms tells whether the strategy needs an operator.
func (c Cluster) Alarms() []state.Alarm {
	plan, s, ok := Load(c.View)
	if !ok {
		return nil
	}
	alarm := func(kind string, severity state.Severity, reason string) []state.Alarm {
		return []state.Alarm{{
			Kind: kind, Subject: plan.Name, Severity: severity, Next: "smd strategy show",
			Reason: fmt.Sprintf("strategy %s is %s: %s", plan.Name, s.State, reason),
		}}
	}
	for _, a := range (&decider{plan: plan, s: s}).actions() {
		if a.Status == state.RunActive && a.Try.Deadline != 0 && c.Now > a.Try.Deadline.Add(stuckAfter) {
			return alarm("strategy-stuck", state.Major, a.title()+" is past its deadline, and no node with quorum has said so")
		}
	}
	switch {
	case s.State == state.AbortFailed:
		return alarm("strategy-abort-failed", state.Critical, s.Reason)
	case s.State == state.Aborted && Owes(s):
		return alarm("strategy-undo-owed", state.Major, s.Reason)
	case s.State == state.ApplyPaused:
		return alarm("strategy-paused", state.Major, s.Reason)
	case s.Failed:
		return alarm("strategy-failed", state.Minor, s.Cause)
	}
	return nil
}
