package strategy

import (
	"fmt"
	"maps"
	"slices"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// maxWrites ends a round well before its change outgrows a transaction. The next round goes on.
const maxWrites = 60

// Cluster is what every decision starts from.
type Cluster struct {
	Config *config.Config
	View   *state.View
	Now    state.Time
}

// Local is what a node knows that the store does not.
type Local struct {
	Node string
	// Coordinating makes the node handle deadlines, and the steps that need no particular node.
	Coordinating bool
	// Work holds the status of the node's Work, by ID.
	Work map[string]WorkStatus
}

// Decision is what one node does about the strategy.
type Decision struct {
	// Change, if any, is to be stored.
	Change *state.Change
	// Wake is when to decide again even if nothing changes.
	Wake state.Time
}

type decider struct {
	Cluster
	plan state.Plan
	// record is a copy of the stored one, which store writes back.
	record state.Strategy
	change *state.Change
	wake   state.Time
	// asked says that the change holds a request for a lock, an unlock or a swact.
	// The view does not show it yet, so no further action advances in this round.
	asked bool
}

// Load returns the stored strategy, if there is one that can be read.
func Load(v *state.View) (state.Plan, state.Strategy, bool) {
	plan, planned := v.Plans.Get(state.Current)
	s, ok := v.Strategies.Get(state.Current)
	return plan, s, ok && planned && len(s.Steps) == len(plan.Steps)
}

func (c Cluster) newDecider(change *state.Change) (*decider, bool) {
	plan, s, ok := Load(c.View)
	s.Steps = slices.Clone(s.Steps)
	s.Missing = maps.Clone(s.Missing)
	s.UndoLocks = maps.Clone(s.UndoLocks)
	return &decider{Cluster: c, plan: plan, record: s, change: change}, ok
}

// Decide works out how the strategy goes on. A node with a result stores the
// next intent along with it, so that a step costs one transaction.
func Decide(c Cluster, l Local) Decision {
	if !l.Coordinating && len(l.Work) == 0 {
		return Decision{}
	}
	d, ok := c.newDecider(&state.Change{})
	if !ok {
		return Decision{}
	}
	d.applyWorkStatus(l)
	if l.Coordinating || d.changed() {
		d.advance()
	}
	if !d.changed() {
		return Decision{Wake: d.wake}
	}
	d.store()
	return Decision{Change: d.change, Wake: d.wake}
}

func (d *decider) changed() bool {
	old := d.View.Strategies.Value(state.Current)
	return d.change.Len() > 0 || old.State != d.record.State || !slices.Equal(old.Steps, d.record.Steps) || !maps.Equal(old.Missing, d.record.Missing)
}

func (d *decider) store() {
	d.pruneOutput()
	d.View.Strategies.Swap(d.change, state.Current, d.record)
}

// advance takes the strategy as far as it can go in one change.
func (d *decider) advance() {
	maps.DeleteFunc(d.record.Missing, func(node string, _ state.Time) bool { return d.hasLease(node) })
	for again := true; again && d.change.Len() < maxWrites; {
		was := d.record.State
		d.dropStoppedTasks()
		switch d.record.State {
		case state.Applying, state.ApplyPaused:
			again = d.apply()
		case state.Aborting:
			again = d.abort()
		default:
			again = false
		}
		again = again || d.record.State != was
	}
}

// waitUntil reports whether a time is still ahead, and if so schedules the next decision for
// then.
func (d *decider) waitUntil(t state.Time) bool {
	if d.Now >= t {
		return false
	}
	d.wake = clock.Earliest(d.wake, t)
	return true
}

func (d *decider) enter(s state.StrategyState, format string, args ...any) {
	d.record.State = s
	d.record.Since = d.Now
	d.record.Reason = fmt.Sprintf(format, args...)
	d.change.Log(state.StrategyEvents[s], d.plan.Name, fmt.Sprintf("strategy %s is %s: %s", d.plan.Name, s, d.record.Reason))
}

// hasLease reports whether a node holds a lease, so that its guard may be running something.
func (c Cluster) hasLease(node string) bool { return c.View.Sessions.Rev(node) != 0 }
