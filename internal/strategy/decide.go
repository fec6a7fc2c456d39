package strategy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/config/yamlfile"
	"smd/internal/state"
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
	// Coordinating makes the node see to deadlines and to the steps that need no particular node.
	Coordinating bool
	// News is about the node's Work, by ID.
	News map[string]News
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
	// s is a copy of the record, which store writes back.
	s      state.Strategy
	change *state.Change
	wake   state.Time
	// asked says that the change holds a request to another decider, which the view does not show yet.
	asked bool
}

// Load returns the stored strategy, if there is one that can be read.
func Load(v *state.View) (state.Plan, state.Strategy, bool) {
	plan, planned := v.Plans.Get(state.Current)
	s, ok := v.Strategies.Get(state.Current)
	return plan, s, ok && planned && len(s.Steps) == len(plan.Steps)
}

func (c Cluster) open(change *state.Change) (*decider, bool) {
	plan, s, ok := Load(c.View)
	s.Steps, s.Missing = slices.Clone(s.Steps), maps.Clone(s.Missing)
	return &decider{Cluster: c, plan: plan, s: s, change: change}, ok
}

// Decide works out how the strategy goes on. A node with a result stores the
// next intent along with it, so that a step costs one transaction.
func Decide(c Cluster, l Local) Decision {
	if !l.Coordinating && len(l.News) == 0 {
		return Decision{}
	}
	d, ok := c.open(&state.Change{})
	if !ok {
		return Decision{}
	}
	if d.hear(l); l.Coordinating || d.changed() {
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
	return d.change.Len() > 0 || old.State != d.s.State || !slices.Equal(old.Steps, d.s.Steps) || !maps.Equal(old.Missing, d.s.Missing)
}

func (d *decider) store() {
	d.pruneOutput()
	d.View.Strategies.Swap(d.change, state.Current, d.s)
}

func (d *decider) advance() {
	maps.DeleteFunc(d.s.Missing, func(node string, _ state.Time) bool { return d.alive(node) })
	for again := true; again && d.change.Len() < maxWrites; {
		before := d.s.State
		d.reap()
		switch d.s.State {
		case state.Applying, state.ApplyPaused:
			again = d.apply()
		case state.Aborting:
			again = d.abort()
		default:
			again = false
		}
		again = again || d.s.State != before
	}
}

// before reports whether a time is still ahead, and if so decides again then.
func (d *decider) before(t state.Time) bool {
	if d.Now >= t {
		return false
	}
	d.wake = clock.Earliest(d.wake, t)
	return true
}

func (d *decider) enter(s state.StrategyState, format string, args ...any) {
	d.s.State, d.s.Since, d.s.Reason = s, d.Now, fmt.Sprintf(format, args...)
	d.change.Log("strategy-"+string(s), d.plan.Name, fmt.Sprintf("strategy %s is %s: %s", d.plan.Name, s, d.s.Reason))
}

// apply tends the steps under way and starts the next. It reports whether there may be more to do at once.
func (d *decider) apply() bool {
	for i := range d.s.Steps {
		if a := d.do(i); a.Status == state.RunActive {
			a.tend()
		}
	}
	if d.react(); d.s.State == state.ApplyPaused && !d.before(d.s.Since.Add(d.plan.PauseLimit)) {
		d.beginAbort(fmt.Sprintf("nobody took it up within %s after %s", yamlfile.Short(d.plan.PauseLimit), d.s.Reason), true)
	}
	if d.s.State != state.Applying || d.stopping() {
		return false
	}
	for _, stage := range d.plan.Stages {
		if slices.ContainsFunc(stage.Lanes, func(l state.Lane) bool { return d.next(l) < l.End }) {
			return d.applyStage(stage)
		}
	}
	if !d.asked {
		d.enter(state.Applied, "all steps have ended%s", d.releaseLocks(d.halfDone))
	}
	return false
}

// react pauses or aborts for a step that has failed.
func (d *decider) react() {
	for i := range d.s.Steps {
		switch a := d.do(i); {
		case a.Status != state.RunFailed:
		case !a.Pauses:
			d.beginAbort(a.failure(), true)
			return
		case d.s.State == state.Applying:
			d.enter(state.ApplyPaused, "%s", a.failure())
		}
	}
}

// next is the index of the lane's first step that is not behind it.
func (d *decider) next(l state.Lane) int {
	i := l.First
	for i < l.End && (d.s.Steps[i].Do.Status == state.RunDone || d.s.Steps[i].Do.Status == state.RunSkipped) {
		i++
	}
	return i
}

// applyStage moves the lanes on. An active node's lane comes last and alone,
// so that its services move once, to a node that has been through the stage.
func (d *decider) applyStage(stage state.Stage) (started bool) {
	start := func(l state.Lane) {
		if a := d.do(d.next(l)); a.Status == state.RunPending {
			d.s.Serial++
			d.s.Steps[a.index].Order, started = d.s.Serial, true
			a.begin()
		}
	}
	var standbys, actives []state.Lane
	busy := 0
	for _, l := range stage.Lanes {
		switch {
		case d.next(l) == l.End:
		case d.s.Steps[l.First].Do.Status != state.RunPending:
			busy++
			start(l)
		case d.holds(l.Node):
			actives = append(actives, l)
		default:
			standbys = append(standbys, l)
		}
	}
	for _, l := range standbys[:min(len(standbys), max(0, stage.Parallel-busy))] {
		start(l)
	}
	if busy == 0 && len(standbys) == 0 {
		start(actives[0])
	}
	return started
}

// holds reports whether a node is active in any domain.
func (c Cluster) holds(node string) bool {
	return slices.ContainsFunc(c.Config.Domains, func(d config.Domain) bool { return node != "" && c.View.Active(d.Name) == node })
}

// alive reports whether a node holds a lease, so that its guard may be running something.
func (c Cluster) alive(node string) bool { return c.View.Sessions.Rev(node) != 0 }

// Title names a step for people.
func Title(step state.Step, node string) string {
	title := step.Stage + "/" + step.Name
	if step.Item != "" {
		title += " for " + step.Item
	}
	if node = cmp.Or(step.Node, node); node != "" {
		title += " on " + node
	}
	return title
}

func short(d time.Duration) string { return yamlfile.Short(d) }

// pruneOutput keeps the output of the latest few actions, so that the record stays small.
func (d *decider) pruneOutput() {
	const keep = 8
	var runs []*state.Run
	for _, a := range d.actions() {
		if a.Output != "" && a.Status != state.RunActive {
			runs = append(runs, a.Run)
		}
	}
	slices.SortStableFunc(runs, func(a, b *state.Run) int { return cmp.Compare(b.Ended, a.Ended) })
	for _, r := range runs[min(keep, len(runs)):] {
		r.Output = ""
	}
}

// tail bounds what is kept of a command's output.
func tail(output string) string {
	const limit = 4096
	return strings.ToValidUTF8(output[max(0, len(output)-limit):], "\ufffd")
}
