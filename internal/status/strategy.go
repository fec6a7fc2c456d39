package status

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/strategy"
)

// Strategy returns the stored strategy as the API shows it, all but the wall time in Since.
func Strategy(c strategy.Cluster) (api.Strategy, bool) {
	plan, s, ok := strategy.Load(c.View)
	if !ok {
		return api.Strategy{}, false
	}
	out := describeStrategy(c, plan, s)
	out.Revision = int64(c.View.Strategies.Rev(state.Current))
	out.Locks = append(out.Locks, c.OwnLocks()...)
	return out, true
}

// PreviewStrategy describes a plan that is not stored.
func PreviewStrategy(c strategy.Cluster, plan state.Plan) api.Strategy {
	return describeStrategy(c, plan, state.Strategy{State: state.ReadyToApply, Steps: make([]state.StepProgress, len(plan.Steps))})
}

// summarizeStrategy describes a strategy in a line.
func summarizeStrategy(plan state.Plan, s state.Strategy) api.StrategySummary {
	phase := api.PhaseApply
	if s.Cause != "" {
		phase = api.PhaseAbort
	}
	summary := api.StrategySummary{ID: s.ID, Name: plan.Name, State: string(s.State), Phase: phase, Percent: 100, Reason: s.Reason}
	summary.Ended, summary.Total = countSteps(plan, s)
	// An abort can have nothing to undo.
	if summary.Total > 0 {
		summary.Percent = 100 * summary.Ended / summary.Total
	}
	return summary
}

func describeStrategy(c strategy.Cluster, plan state.Plan, s state.Strategy) api.Strategy {
	now := c.Now
	out := api.Strategy{StrategySummary: summarizeStrategy(plan, s), By: s.By, Next: []string{}, Locks: []string{}}
	for _, verb := range strategy.Verbs(s) {
		out.Next = append(out.Next, string(verb))
	}
	for _, i := range c.Forecast(plan) {
		step, p := plan.Steps[i], s.Steps[i]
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
		Kind: string(spec.Kind), Command: spec.Command, Status: cmp.Or(string(r.Status), api.ActionPending),
		Reason: r.Reason, Output: r.Output, Tries: r.Tries, TimeoutSeconds: spec.Timeout.Seconds(),
	}
	if spec.Command == nil && spec.Poll != nil {
		out.Kind = api.ActionPoll
		out.Command = spec.Poll.Command
	}
	if r.Began != 0 {
		out.Seconds = max(0, cmp.Or(r.Ended, now).Sub(r.Began).Seconds())
	}
	if r.Try.Deadline != 0 {
		out.SecondsLeft = max(0, r.Try.Deadline.Sub(now).Seconds())
	}
	return out
}

// countSteps counts the steps, or once an abort has begun the undos.
func countSteps(plan state.Plan, s state.Strategy) (ended, total int) {
	for i, p := range s.Steps {
		status := p.Do.Status
		if s.Cause != "" {
			status = p.Undo.Status
			if plan.Steps[i].Undo == nil || !p.Do.Acted {
				continue
			}
		}
		total++
		if status == state.RunDone || status == state.RunSkipped {
			ended++
		}
	}
	return ended, total
}

// Strategy describes the stored strategy, or says why it cannot.
func (f Facts) Strategy() (api.Strategy, error) {
	described, ok := Strategy(strategy.Cluster{Config: f.Config, View: f.Stored, Now: f.Now})
	switch {
	case ok:
	case f.Stored.Strategies.Rev(state.Current) != 0:
		return described, api.Errorf(api.Refused, "the stored strategy cannot be read; use a newer smd, or 'smd strategy delete --force'")
	case !f.Fresh:
		return described, api.Errorf(api.Unavailable, "%s knows of no strategy, but has not heard from the cluster yet", f.Node)
	default:
		return described, api.Errorf(api.NotFound, "there is no strategy; make one with 'smd strategy create FILE'")
	}
	described.Since = f.wallTime(f.Stored.Strategies.Value(state.Current).Since)
	described.AgeSeconds = f.ageSeconds()
	return described, nil
}

func (f Facts) strategySummary() *api.StrategySummary {
	plan, stored, ok := strategy.Load(f.Stored)
	if !ok {
		return nil
	}
	summary := summarizeStrategy(plan, stored)
	summary.Since = f.wallTime(stored.Since)
	for i, p := range stored.Steps {
		for _, run := range []state.Run{p.Do, p.Undo} {
			if step := plan.Steps[i]; run.Status == state.RunActive && summary.Running == "" {
				summary.Running = strings.TrimSuffix(step.Stage+"/"+step.Name+" on "+cmp.Or(step.Node, run.Node), " on ")
				summary.Deadline = f.wallTime(run.Try.Deadline)
			}
		}
	}
	return &summary
}

var strategyTones = map[state.StrategyState]Tone{
	state.ReadyToApply: Off, state.Applying: Move, state.Aborting: Move, state.Applied: OK, state.AbortFailed: Bad,
}

// StrategyTone is the tone of a strategy's state.
func StrategyTone(s api.StrategySummary) Tone {
	return cmp.Or(strategyTones[state.StrategyState(s.State)], Warn)
}
