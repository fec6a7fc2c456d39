package strategy

import (
	"fmt"
	"slices"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/text/say"
)

// apply advances the steps under way and starts the next. It reports whether there may be more
// to do at once.
func (d *decider) apply() bool {
	for i := range d.record.Steps {
		if a := d.do(i); a.Status == state.RunActive {
			a.advance()
		}
	}
	d.reactToFailure()
	if d.record.State == state.ApplyPaused && !d.waitUntil(d.record.Since.Add(d.plan.PauseLimit)) {
		d.beginAbort(fmt.Sprintf("nobody took it up within %s after %s", say.Duration(d.plan.PauseLimit), d.record.Reason), true)
	}
	if d.record.State != state.Applying || d.anyTaskStopping() {
		return false
	}
	for _, stage := range d.plan.Stages {
		if slices.ContainsFunc(stage.Lanes, func(l state.Lane) bool { return d.nextStep(l) < l.End }) {
			return d.applyStage(stage)
		}
	}
	if !d.asked {
		d.enter(state.Applied, "all steps have ended%s", d.releaseLocks(d.halfDone))
	}
	return false
}

// reactToFailure pauses or aborts for a step that has failed.
func (d *decider) reactToFailure() {
	for i := range d.record.Steps {
		switch a := d.do(i); {
		case a.Status != state.RunFailed:
		case !a.Pauses:
			d.beginAbort(a.failure(), true)
			return
		case d.record.State == state.Applying:
			d.enter(state.ApplyPaused, "%s", a.failure())
		}
	}
}

// nextStep returns the index of the lane's first step that is neither done nor skipped.
func (d *decider) nextStep(l state.Lane) int {
	i := l.First
	for i < l.End && (d.record.Steps[i].Do.Status == state.RunDone || d.record.Steps[i].Do.Status == state.RunSkipped) {
		i++
	}
	return i
}

// applyStage moves the lanes on. An active node's lane comes last and alone,
// so that its services move once, to a node that has been through the stage.
func (d *decider) applyStage(stage state.Stage) (started bool) {
	start := func(l state.Lane) {
		if a := d.do(d.nextStep(l)); a.Status == state.RunPending {
			d.record.Serial++
			d.record.Steps[a.index].Order = d.record.Serial
			started = true
			a.begin()
		}
	}
	var standbys, actives []state.Lane
	busy := 0
	for _, l := range stage.Lanes {
		switch {
		case d.nextStep(l) == l.End:
		case d.record.Steps[l.First].Do.Status != state.RunPending:
			busy++
			start(l)
		case d.isActive(l.Node):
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

// isActive reports whether a node is active in any domain.
func (c Cluster) isActive(node string) bool {
	return slices.ContainsFunc(c.Config.Domains, func(d config.Domain) bool { return node != "" && c.View.Active(d.Name) == node })
}

// Forecast lists a plan's steps by their indexes, in the order in which they would start while nothing moves.
func (c Cluster) Forecast(plan state.Plan) (order []int) {
	for _, stage := range plan.Stages {
		for _, active := range []bool{false, true} {
			for _, l := range stage.Lanes {
				for i := l.First; i < l.End && c.isActive(l.Node) == active; i++ {
					order = append(order, i)
				}
			}
		}
	}
	return order
}
