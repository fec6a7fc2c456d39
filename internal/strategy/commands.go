package strategy

import (
	"fmt"
	"slices"
	"strings"

	"smd/internal/state"
)

// Verb is something that an operator does to the stored strategy.
type Verb string

// The verbs.
const (
	Apply  Verb = "apply"
	Abort  Verb = "abort"
	Retry  Verb = "retry"
	Skip   Verb = "skip"
	Delete Verb = "delete"
)

// Order is an operator's command.
type Order struct {
	Verb Verb
	By   string
	// Force applies under alarms, or deletes a strategy that is under way.
	Force bool
	// Alarms are those raised now.
	Alarms []state.Alarm
}

// Create adds a new strategy to a change.
func Create(c Cluster, plan state.Plan, by string, change *state.Change) error {
	if c.View.Strategies.Rev(state.Current) != 0 {
		old, s, _ := Load(c.View)
		return state.Refuse(state.NotNow, "there is one strategy at a time, and %s is %s; run 'smd strategy delete' first", old.Name, s.State)
	}
	d := &decider{Cluster: c, plan: plan, change: change, record: state.Strategy{
		ID: uint64(c.View.Rev) + 1, By: by, Steps: make([]state.StepProgress, len(plan.Steps)),
	}}
	d.enter(state.ReadyToApply, "%s created it", by)
	c.View.Plans.Put(change, state.Current, plan)
	d.store()
	return nil
}

// Execute adds an order to a change. An order that is already met adds nothing, so that it can
// be repeated.
func Execute(c Cluster, o Order, change *state.Change) error {
	d, ok := c.newDecider(change)
	switch {
	case c.View.Strategies.Rev(state.Current) == 0:
		return state.Refuse(state.NoSuch, "there is no strategy; make one with 'smd strategy create FILE'")
	case o.Verb == Delete:
		return d.delete(o, ok)
	case !ok:
		return state.Refuse(state.NotNow, "the stored strategy cannot be read; use a newer smd, or 'smd strategy delete --force'")
	}
	if err := d.execute(o); err != nil || !d.changed() {
		return err
	}
	d.advance()
	d.store()
	return nil
}

func (d *decider) execute(o Order) error {
	switch o.Verb {
	case Apply:
		return d.orderApply(o)
	case Abort:
		return d.orderAbort(o)
	case Retry:
		return d.orderRetry(o)
	case Skip:
		return d.orderSkip(o)
	default:
		return state.Refuse(state.Invalid, "a strategy cannot be told to %q", o.Verb)
	}
}

func (d *decider) refuse(o Order) error {
	return state.Refuse(state.NotNow, "cannot %s: strategy %s is %s; it takes %s", o.Verb, d.plan.Name, d.record.State, d.verbs())
}

func (d *decider) verbs() string {
	var words []string
	for _, v := range Verbs(d.record) {
		words = append(words, string(v))
	}
	if len(words) == 0 {
		return "only 'delete --force' until the abort has ended"
	}
	return "'smd strategy " + strings.Join(words, "', '") + "'"
}

// Verbs lists what an operator can do next, the likeliest first.
func Verbs(s state.Strategy) []Verb {
	switch s.State {
	case state.ReadyToApply:
		return []Verb{Apply, Delete}
	case state.Applying:
		return []Verb{Abort}
	case state.ApplyPaused:
		return []Verb{Retry, Skip, Abort}
	case state.Applied:
		return []Verb{Delete, Abort}
	case state.Aborting:
		return nil
	}
	if s.State == state.Aborted && !UndoOwed(s) {
		return []Verb{Delete, Apply}
	}
	return []Verb{Retry, Skip, Delete}
}

// UndoOwed reports whether an undo is owed.
func UndoOwed(s state.Strategy) bool {
	return slices.ContainsFunc(s.Steps, func(p state.StepProgress) bool { return p.Undo.Status == state.RunOwed })
}

func (d *decider) orderApply(o Order) error {
	if d.record.State == state.Applying {
		return nil
	}
	if !slices.Contains(Verbs(d.record), Apply) {
		return d.refuse(o)
	}
	for _, step := range d.plan.Steps {
		if _, known := d.Config.Node(step.Node); step.Node != "" && !known {
			return state.Refuse(state.NotNow, "cannot apply: the node %s has left the config; delete the strategy and create it again", step.Node)
		}
	}
	reason := o.By + " applied it"
	alarms := d.alarmsInTheWay(o.Alarms)
	if len(alarms) > 0 && !o.Force {
		return state.Refuse(state.NotNow, "cannot apply under a %s alarm: %s; mend that, list %s under ignore_alarms, or use --force",
			alarms[0].Severity, alarms[0].Reason, alarms[0].Kind)
	}
	if len(alarms) > 0 {
		reason += ", with force, under the alarm " + alarms[0].Name()
	}
	d.record.Steps = make([]state.StepProgress, len(d.plan.Steps))
	d.record.Cause = ""
	d.record.Failed = false
	d.enter(state.Applying, "%s", reason)
	return nil
}

func (d *decider) alarmsInTheWay(alarms []state.Alarm) []state.Alarm {
	return slices.DeleteFunc(slices.Clone(alarms), func(a state.Alarm) bool {
		return a.Kind.Info().Topic == state.TopicStrategies || slices.Contains(d.plan.IgnoreAlarms, a.Kind.String()) || !d.plan.Strict && a.Severity != state.Critical
	})
}

func (d *decider) orderAbort(o Order) error {
	switch d.record.State {
	case state.Aborting, state.Aborted:
	case state.AbortFailed:
		o.Verb = Retry
		return d.orderRetry(o)
	default:
		d.beginAbort(o.By+" aborted it", false)
	}
	return nil
}

func (d *decider) orderRetry(o Order) error {
	return d.resume(o, o.By+" asked for another try", func(a action) {
		if a.undo {
			*a.Run = state.Run{Task: a.Task, Node: a.Node} // it begins when its turn comes
		} else {
			a.begin()
		}
	})
}

func (d *decider) orderSkip(o Order) error {
	return d.resume(o, o.By+" skipped what was in the way", func(a action) {
		a.end(state.RunSkipped, fmt.Sprintf("%s skipped it after: %s", o.By, a.Reason))
	})
}

// resume calls handle for each action that keeps the strategy from going on, and then lets it
// go on.
func (d *decider) resume(o Order, reason string, handle func(action)) error {
	if !slices.Contains(Verbs(d.record), o.Verb) {
		return d.refuse(o)
	}
	was := d.record.State
	next := state.Aborting
	inTheWay := state.RunFailed
	switch was {
	case state.ApplyPaused:
		next = state.Applying
	case state.Aborted:
		inTheWay = state.RunOwed
	}
	d.enter(next, "%s", reason)
	logged := len(d.change.Events)
	for _, a := range d.actions() {
		// A retry repeats the owed undos too: they come before the one that failed, and may be why it failed.
		again := o.Verb == Retry && a.Status == state.RunOwed
		if (a.Status == inTheWay || again) && a.undo == (next == state.Aborting) {
			handle(a)
		}
	}
	// Hundreds of undos can be owed, and a transaction has no room for an event about each.
	d.change.Events = d.change.Events[:min(len(d.change.Events), logged+maxWrites/2)]
	return nil
}

func (d *decider) delete(o Order, readable bool) error {
	underWay := !readable || !slices.Contains(Verbs(d.record), Delete)
	if underWay && !o.Force {
		return state.Refuse(state.NotNow, "cannot delete: strategy %s is %s; abort it first, or use --force to abandon it as it is", d.plan.Name, d.record.State)
	}
	note := ""
	if readable {
		for _, a := range d.actions() {
			if a.Status == state.RunActive {
				a.cancelSwact()
			}
		}
		note = d.owedRemark() + d.releaseLocks(func(node string) bool {
			return d.halfDone(node) || underWay && d.View.Admin(node) == state.Locked
		})
	}
	d.View.Strategies.RequireUnchanged(d.change, state.Current)
	d.View.Strategies.Delete(d.change, state.Current)
	d.View.Plans.Delete(d.change, state.Current)
	d.change.Log(state.EventStrategyDeleted, d.plan.Name, fmt.Sprintf("%s deleted strategy %s, which was %s%s", o.By, d.plan.Name, d.record.State, note))
	return nil
}
