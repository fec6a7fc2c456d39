package strategy

import (
	"fmt"
	"time"

	"smd/internal/state"
)

// stuckAfter is how long past its deadline a step may be before that is an alarm.
// A step gets there only if no node can store its timeout.
const stuckAfter = 10 * time.Second

// Alarms tells whether the strategy needs an operator.
func (c Cluster) Alarms() []state.Alarm {
	plan, s, ok := Load(c.View)
	if !ok {
		return nil
	}
	alarm := func(kind state.AlarmKind, reason string) []state.Alarm {
		return []state.Alarm{kind.Raise(plan.Name, fmt.Sprintf("strategy %s is %s: %s", plan.Name, s.State, reason))}
	}
	for _, a := range (&decider{plan: plan, record: s}).actions() {
		if a.Status == state.RunActive && a.Try.Deadline != 0 && c.Now > a.Try.Deadline.Add(stuckAfter) {
			return alarm(state.AlarmStrategyStuck, a.title()+" is past its deadline, and no node with quorum has said so")
		}
	}
	switch {
	case s.State == state.AbortFailed:
		return alarm(state.AlarmStrategyAbortFailed, s.Reason)
	case s.State == state.Aborted && UndoOwed(s):
		return alarm(state.AlarmStrategyUndoOwed, s.Reason)
	case s.State == state.ApplyPaused:
		return alarm(state.AlarmStrategyPaused, s.Reason)
	case s.Failed:
		return alarm(state.AlarmStrategyFailed, s.Cause)
	}
	return nil
}
