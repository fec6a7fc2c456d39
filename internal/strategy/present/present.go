// Package present puts a strategy into the API's terms, so that the decider need not know them.
package present

import (
	"cmp"
	"math"
	"slices"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/strategy"
)

// Describe returns the stored strategy as the API shows it, all but the wall time in Since.
func Describe(c strategy.Cluster) (api.Strategy, bool) {
	plan, s, ok := strategy.Load(c.View)
	if !ok {
		return api.Strategy{}, false
	}
	out := describe(plan, s, c.Now)
	out.Revision, out.Locks = int64(c.View.Strategies.Rev(state.Current)), append(out.Locks, c.OwnLocks()...)
	return out, true
}

// Preview describes a plan that is not stored.
func Preview(plan state.Plan) api.Strategy {
	return describe(plan, state.Strategy{State: state.ReadyToApply, Steps: make([]state.StepProgress, len(plan.Steps))}, 0)
}

// Summarize describes a strategy in a line.
func Summarize(plan state.Plan, s state.Strategy) api.StrategySummary {
	phase := "apply"
	if s.Cause != "" {
		phase = "abort"
	}
	return api.StrategySummary{ID: s.ID, Name: plan.Name, State: string(s.State), Phase: phase, Percent: percent(plan, s), Reason: s.Reason}
}

func describe(plan state.Plan, s state.Strategy, now state.Time) api.Strategy {
	out := api.Strategy{StrategySummary: Summarize(plan, s), By: s.By, Next: []string{}, Locks: []string{}}
	for _, verb := range strategy.Verbs(s) {
		out.Next = append(out.Next, string(verb))
	}
	for i, step := range plan.Steps {
		p := s.Steps[i]
		described := api.StrategyStep{
			Index: i, Stage: step.Stage, Name: step.Name, Item: step.Item, Node: cmp.Or(step.Node, p.Do.Node),
			StrategyAction: describeAction(step.Do, p.Do, now),
		}
		if step.Undo != nil {
			described.Undo = new(describeAction(*step.Undo, p.Undo, now))
		}
		out.Steps = append(out.Steps, described)
	}
	order := func(step api.StrategyStep) uint64 { return cmp.Or(s.Steps[step.Index].Order, math.MaxUint64) }
	slices.SortStableFunc(out.Steps, func(a, b api.StrategyStep) int { return cmp.Compare(order(a), order(b)) })
	return out
}

func describeAction(spec state.Action, r state.Run, now state.Time) api.StrategyAction {
	out := api.StrategyAction{
		Kind: string(spec.Kind), Command: spec.Command, Status: cmp.Or(string(r.Status), "pending"),
		Reason: r.Reason, Output: r.Output, Tries: r.Tries, TimeoutSeconds: spec.Timeout.Seconds(),
	}
	if spec.Command == nil && spec.Poll != nil {
		out.Kind, out.Command = "poll", spec.Poll.Command
	}
	if r.Began != 0 {
		out.Seconds = max(0, cmp.Or(r.Ended, now).Sub(r.Began).Seconds())
	}
	if r.Try.Deadline != 0 {
		out.SecondsLeft = max(0, r.Try.Deadline.Sub(now).Seconds())
	}
	return out
}

// percent is how much of the apply, or from its start on of the abort, is behind.
func percent(plan state.Plan, s state.Strategy) int {
	total, behind := 0, 0
	for i, p := range s.Steps {
		status := p.Do.Status
		if s.Cause != "" {
			if status = p.Undo.Status; plan.Steps[i].Undo == nil || !p.Do.Acted {
				continue
			}
		}
		if total++; status == state.RunDone || status == state.RunSkipped {
			behind++
		}
	}
	if total == 0 {
		return 100 // an abort with nothing to undo
	}
	return 100 * behind / total
}
