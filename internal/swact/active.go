package swact

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/state"
)

// hold decides for the node whose live session the record names. Only that
// session's own compare-and-swap can have written such a record.
func (d *decider) hold() {
	rec := d.record()
	s, leaving := d.leaving()
	if rec.Epoch <= d.Closed {
		d.Why = fmt.Sprintf("epoch %d is closed", rec.Epoch)
		d.releaseWhenStopped()
		return
	}
	d.Epoch = rec.Epoch
	if leaving && s.Phase == state.Stopping {
		d.handOver(s)
		return
	}
	d.Run, d.Why = true, "this node is active"
	d.Suspect = d.suspect()
	switch {
	case d.Leave != "":
		d.leave()
	case d.amendRecord():
	case d.recover():
	case leaving:
		d.wait(s)
	case s.Phase == state.Starting && s.Epoch == rec.Epoch && d.Settled && d.Reported:
		d.finish(s)
	}
}

func (d *decider) handOver(s state.Swact) {
	d.Why = Describe(s)
	if d.Stuck != "" && d.Leave == "" {
		// Nothing was released, so the rest may run again under the same epoch.
		s.Phase, s.Reason = state.Failed, fmt.Sprintf("blocked: %s, so %s stays active", d.Stuck, d.Node)
		d.putSwact(s)
		d.log("swact-failed", "%s", s.Reason)
		return
	}
	d.releaseWhenStopped()
}

// releaseWhenStopped gives the epoch up once nothing of it is left.
func (d *decider) releaseWhenStopped() {
	rec := d.record()
	if !d.Stopped {
		// A restarted daemon may not know of a failed stop, so only the release takes one back.
		if d.Stuck != "" && rec.Stuck != d.Stuck {
			rec.Stuck = d.Stuck
			d.putRecord(rec)
		}
		return
	}
	d.Epoch = 0
	d.putRecord(d.released(rec))
	if s, leaving := d.leaving(); leaving && s.Phase == state.Stopping {
		d.putSwact(d.step(s, d.Node, services("stop", d.Services)))
	}
}

func (c Cluster) released(rec state.Domain) state.Domain {
	return state.Domain{
		Epoch: rec.Epoch, Previous: rec.Holder, Since: c.Now,
		Recoveries: rec.Recoveries, Deaths: rec.Deaths,
	}
}

// clearUp decides for a node whose earlier session the record names.
func (d *decider) clearUp() {
	rec := d.record()
	d.Why = fmt.Sprintf("the lease under which this node held epoch %d has ended", rec.Epoch)
	// The others prefer this node only if they can see that it is fit again.
	if d.Stopped && !d.Reported {
		return
	}
	d.releaseWhenStopped()
	if !d.Stopped {
		return
	}
	if rec.Epoch > d.Closed {
		// This guard never knew the epoch, so the node died with it.
		d.putRecord(d.released(d.noteDeath(rec)))
	}
	d.log("released", "%s released epoch %d, which had lapsed", d.Node, rec.Epoch)
}

func (d *decider) leave() {
	var to string
	if others := d.Ranking(d.Node); len(others) > 0 && others[0].Barred == "" {
		to = others[0].Node
	}
	d.start(d.begin(state.Planned, d.Node, to, d.Leave))
}

func (d *decider) start(s state.Swact) {
	d.View.Domains.Hold(d.change(), d.Domain.Name)
	d.putSwact(s)
	d.log("swact-started", "%s", Describe(s))
}

// amendRecord keeps the record true of its holder, and reports whether it had to.
func (d *decider) amendRecord() bool {
	rec := d.record()
	next := rec
	if next.Pair = d.Config.Pair() || d.Coasting; d.Stuck != "" || d.Settled {
		next.Stuck = d.Stuck
	}
	if next.Dirty = rec.Dirty || d.dirty(); next.Dirty && (!rec.Dirty || d.Settled) {
		next.Protection = d.protection()
	}
	if _, died := rec.Deaths[d.Node]; died && d.Suspect == "" {
		d.wakeAt(rec.Since.Add(soonAfter))
		if d.Now >= rec.Since.Add(soonAfter) {
			next.Deaths = maps.Clone(rec.Deaths)
			delete(next.Deaths, d.Node)
		}
	}
	if next.Stuck == rec.Stuck && next.Dirty == rec.Dirty && next.Pair == rec.Pair &&
		next.Protection == rec.Protection && len(next.Deaths) == len(rec.Deaths) {
		return false
	}
	d.View.Configs.Hold(d.change(), state.Current)
	d.putRecord(next)
	return true
}

// dirty reports whether a takeover from this node must wait for more than its lease. A watchdog or a
// fence also covers what no lease can, such as a process stuck in the kernel, but only if it is waited for.
func (d *decider) dirty() bool {
	node, _ := d.Config.Node(d.Node)
	return node.Protected() || d.Config.Dirty(d.Domain.Name)
}

// protection is how long after its lease this node is sure, or assumed, to have stopped.
func (d *decider) protection() time.Duration {
	wait := d.Domain.AssumeStoppedAfter
	if node, _ := d.Config.Node(d.Node); node.Watchdog != nil {
		// A device may round its timeout up, and a reset is not instant.
		if reset := node.Watchdog.Timeout + 2*time.Second; wait == 0 || reset < wait {
			wait = reset
		}
	}
	return wait
}

// recover starts a recovery swact if one would help, and reports whether it did.
func (d *decider) recover() bool {
	if len(d.Spent) == 0 && !d.CutOff {
		return false
	}
	own := d.Standing(d.Node)
	reason := own.Unreachable
	if i := slices.IndexFunc(own.Score.Causes, func(s string) bool { return slices.Contains(d.Spent, s) }); i >= 0 {
		reason = fmt.Sprintf("%s spent its restart budget on %s", own.Score.Causes[i], d.Node)
	} else if !d.CutOff || reason == "" {
		d.Stay = "no critical service depends on it"
		return false
	}
	if !d.CutOff {
		own.FailingChecks = 0
	}
	target, why := d.better(own)
	if why != "" {
		d.Stay = why
		return false
	}
	if s := d.swact(); s.Cause == state.Planned && s.Phase == state.Starting && !s.Returning && s.From != d.Node &&
		d.Standing(s.From).noBetter(own) == "" {
		s = d.step(s, d.Node, services("start", d.Services))
		s.From, s.To, s.Phase, s.Returning, s.Reason = d.Node, s.From, state.Stopping, true, reason
		d.start(s)
		return true
	}
	recent := d.recoveries()
	if len(recent) >= d.Domain.Swact.Budget {
		d.Stay = fmt.Sprintf("the swact budget of %d in %s is spent", d.Domain.Swact.Budget, d.Domain.Swact.Window)
		if len(recent) > 0 {
			d.wakeAt(recent[0].Add(d.Domain.Swact.Window))
		}
		return false
	}
	rec := d.record()
	rec.Recoveries = append(recent, d.Now)
	d.putRecord(rec)
	d.start(d.begin(state.Recovery, d.Node, target, reason))
	return true
}

// better picks the target of a recovery swact, or says why there is none.
func (d *decider) better(own Standing) (target, why string) {
	others := d.Ranking(d.Node)
	switch {
	case d.View.Paused():
		return "", "automatic recovery is paused"
	case d.Stuck != "":
		return "", d.Stuck
	case len(others) == 0:
		return "", "there is no other controller"
	}
	if best := others[0]; best.HeldDown {
		d.wakeAt(d.record().Deaths[best.Node].At.Add(holdDown))
	}
	return others[0].Node, others[0].noBetter(own)
}

// wait moves a planned swact on once nothing blocks it, or ends it.
func (d *decider) wait(s state.Swact) {
	barred := d.Standing(s.To).Barred
	switch {
	case barred != "":
		s.Phase, s.Reason = state.Failed, fmt.Sprintf("%s can no longer take over: %s", s.To, barred)
	case d.Blocker == "":
		s = d.step(s, d.Node, "wait for jobs and hooks")
		s.Phase = state.Stopping
	case d.Now >= s.Deadline:
		s.Phase, s.Reason = state.Failed, "gave up waiting for "+d.Blocker
	default:
		d.Why = "this node is active; a swact waits for " + d.Blocker
		d.wakeAt(s.Deadline)
		return
	}
	d.putSwact(s)
	if s.Phase == state.Failed {
		d.log("swact-failed", "%s", s.Reason)
	}
}

func (d *decider) finish(s state.Swact) {
	s = d.step(s, d.Node, services("start", d.Services))
	s.Phase = state.Done
	outcome := fmt.Sprintf("%s is active after %s", d.Node, d.Now.Sub(s.Began).Round(time.Millisecond))
	if d.Missing != "" {
		outcome += ", but " + d.Missing + " is not running"
	}
	switch {
	case s.Returning:
		s.Phase, s.Reason = state.Failed, fmt.Sprintf("%s, so the domain went back to %s", s.Reason, d.Node)
		d.log("swact-failed", "%s", s.Reason)
	case d.Missing != "" && s.Cause == state.Planned && d.Standing(s.From).Score.Lost < max(1, d.Standing(d.Node).Score.Lost):
		s.Phase, s.Reason = state.Failed, outcome
		d.log("swact-failed", "%s", outcome)
	default:
		d.log("activated", "%s", outcome)
	}
	d.putSwact(s)
}

// Describe says in one sentence what a swact is and why.
func Describe(s state.Swact) string {
	switch {
	case s.Cause == state.Start:
		return fmt.Sprintf("activation of %s: %s", s.To, s.Reason)
	case s.To == "":
		return fmt.Sprintf("handover from %s: %s", s.From, s.Reason)
	case s.Cause == state.Failover:
		return fmt.Sprintf("failover from %s to %s: %s", s.From, s.To, s.Reason)
	case s.Returning:
		return fmt.Sprintf("return from %s to %s: %s", s.From, s.To, s.Reason)
	}
	return fmt.Sprintf("%s swact from %s to %s: %s", s.Cause, s.From, s.To, s.Reason)
}
