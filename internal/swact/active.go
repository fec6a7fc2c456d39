package swact

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/state"
	"smd/internal/text/say"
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
	d.Keep = d.keeps()
	if d.GiveWay != "" {
		// The stop needs no change of the store, which may have no quorum.
		d.Why = d.GiveWay
		d.releaseWhenStopped()
		return
	}
	if leaving && s.Phase == state.Stopping {
		d.handOver(s)
		return
	}
	d.Run = true
	d.Why = "this node is active"
	d.Suspect = d.suspect()
	d.Covered = rec.Dirty && !longer(d.wantedCover(), rec.Cover)
	switch {
	case d.Leave != "":
		d.leave()
	case d.amendRecord():
	case d.recover():
	case d.YieldTo != "" && d.yield():
	case leaving:
		d.wait(s)
	case s.Phase == state.Starting && s.Epoch == rec.Epoch && d.Settled && d.Reported:
		d.finish(s)
	case !s.Open():
		d.followRules()
	}
}

func (d *decider) handOver(s state.Swact) {
	d.Why = Describe(s)
	if d.Stuck != "" && d.Leave == "" {
		// Nothing was released, so the rest may run again under the same epoch.
		s.Phase = state.Failed
		s.Reason = fmt.Sprintf("blocked: %s, so %s stays active", d.Stuck, d.Node)
		d.putSwact(s)
		d.log(state.EventSwactFailed, "%s", s.Reason)
		return
	}
	d.releaseWhenStopped()
}

// releaseWhenStopped gives the epoch up once nothing of it is left.
func (d *decider) releaseWhenStopped() {
	rec := d.record()
	if !d.Stopped {
		// Stuck is only ever set here, never cleared: a restarted daemon may not know of a stop that failed.
		if d.Stuck != "" && rec.Stuck != d.Stuck {
			rec.Stuck = d.Stuck
			d.putRecord(rec)
		}
		return
	}
	d.Epoch = 0
	d.putRecord(d.released(rec))
	if s, moving := d.moving(); moving {
		d.putSwact(d.step(s, d.Node, "stop "+say.Count(d.Services, "service")))
	}
}

func (c Cluster) released(rec state.Domain) state.Domain {
	return state.Domain{
		Epoch: rec.Epoch, Previous: rec.Holder, Since: c.Now,
		Recoveries: rec.Recoveries, Failbacks: rec.Failbacks, Deaths: rec.Deaths,
	}
}

// releaseLapsed decides for a node whose earlier session the record names.
func (d *decider) releaseLapsed() {
	rec := d.record()
	d.Why = fmt.Sprintf("the lease under which this node held epoch %d has ended", rec.Epoch)
	// The release waits for this node's report, so that the others see that it is fit again and leave the domain to it.
	if d.Stopped && (!d.Reported || d.awaitsMarks()) {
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
	d.log(state.EventReleased, "%s released epoch %d, which had lapsed", d.Node, rec.Epoch)
}

func (d *decider) leave() {
	var to string
	if others := d.Ranking(d.Node); len(others) > 0 && others[0].Barred == "" {
		to = others[0].Node
	}
	d.start(d.begin(state.Planned, d.Node, to, d.Leave))
}

func (d *decider) start(s state.Swact) {
	d.View.Domains.RequireUnchanged(d.change(), d.Domain.Name)
	d.putSwact(s)
	d.log(state.EventSwactStarted, "%s", Describe(s))
}

// amendRecord keeps the record true of its holder, and reports whether it had to.
func (d *decider) amendRecord() bool {
	rec := d.record()
	next := rec
	next.OutlastsLease = d.outlastsLease()
	next.OnlyAddresses = d.Domain.QuorumOptional && (rec.OnlyAddresses || d.Quiet)
	next.Paused = d.pausing() || (rec.Paused && d.MayKeep)
	if d.Stuck != "" || d.Settled {
		next.Stuck = d.Stuck
	}
	next.Cover = d.nextCover(rec.Cover)
	next.Identity = d.Identity
	if _, died := rec.Deaths[d.Node]; died && d.Suspect == "" {
		d.wakeAt(rec.Since.Add(soonAfter))
		if d.Now >= rec.Since.Add(soonAfter) {
			next.Deaths = maps.Clone(rec.Deaths)
			delete(next.Deaths, d.Node)
		}
	}
	if next.Stuck == rec.Stuck && next.Cover == rec.Cover && next.OutlastsLease == rec.OutlastsLease &&
		next.OnlyAddresses == rec.OnlyAddresses && next.Paused == rec.Paused && d.Keep == d.wantsToKeep() &&
		next.Identity == rec.Identity && len(next.Deaths) == len(rec.Deaths) {
		return false
	}
	d.View.Configs.RequireUnchanged(d.change(), state.Current)
	d.putRecord(next)
	return true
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
		d.QuarantineReason = "no critical service depends on it"
		return false
	}
	if !d.CutOff {
		own.FailingChecks = 0
	}
	target, why := d.recoveryTarget(own)
	if why != "" {
		d.QuarantineReason = why
		return false
	}
	if s := d.swact(); s.Cause == state.Planned && s.Phase == state.Starting && !s.Returning && s.From != d.Node &&
		d.Standing(s.From).refusesRecovery(own) == "" {
		s = d.step(s, d.Node, "start "+say.Count(d.Services, "service"))
		s.From, s.To = d.Node, s.From
		s.Phase = state.Stopping
		s.Returning = true
		s.Reason = reason
		d.start(s)
		return true
	}
	recent := d.recoveries()
	if len(recent) >= d.Domain.Swact.Budget {
		d.QuarantineReason = fmt.Sprintf("the swact budget of %d in %s is spent", d.Domain.Swact.Budget, say.Duration(d.Domain.Swact.Window))
		if len(recent) > 0 {
			d.wakeAt(recent[0].Add(d.Domain.Swact.Window))
		}
		return false
	}
	d.startRecovery(target, reason)
	return true
}

// startRecovery begins a swact that counts against the budget.
func (d *decider) startRecovery(target, reason string) {
	rec := d.record()
	rec.Recoveries = append(d.recoveries(), d.Now)
	d.putRecord(rec)
	d.start(d.begin(state.Recovery, d.Node, target, reason))
}

// recoveryTarget picks the best node to which a recovery swact would help, or says why there is none.
func (d *decider) recoveryTarget(own Standing) (target, why string) {
	others := d.Ranking(d.Node)
	leftover, unclean := d.leftoverObstacle()
	switch {
	case unclean:
		return "", leftover.Why
	case d.View.Paused():
		return "", "automatic recovery is paused"
	case d.Stuck != "":
		return "", d.Stuck
	case len(others) == 0:
		return "", "there is no other controller for it"
	}
	for _, other := range others {
		if other.refusesRecovery(own) == "" {
			return other.Node, ""
		}
		if other.HeldDown {
			d.wakeAt(d.record().Deaths[other.Node].At.Add(holdDown))
		}
	}
	return "", others[0].refusesRecovery(own)
}

// wait moves a planned swact on once nothing blocks it, or ends it.
func (d *decider) wait(s state.Swact) {
	barred := d.Standing(s.To).Barred
	switch {
	case barred != "":
		s.Phase = state.Failed
		s.Reason = fmt.Sprintf("%s can no longer take over: %s", s.To, barred)
	case s.By == "" && d.wantedMove().to != s.To:
		s.Phase = state.Failed
		s.Reason = "it is no longer called for"
	case d.Blocker == "":
		s = d.step(s, d.Node, "wait for jobs and hooks")
		s.Phase = state.Stopping
	case d.Now >= s.Deadline:
		s.Phase = state.Failed
		s.Reason = "gave up waiting for " + d.Blocker
	default:
		d.Why = "this node is active; a swact waits for " + d.Blocker
		d.wakeAt(s.Deadline)
		return
	}
	s.LastStepEnded = d.Now
	d.putSwact(s)
	if s.Phase == state.Failed {
		d.log(state.EventSwactFailed, "%s", s.Reason)
	}
}

func (d *decider) finish(s state.Swact) {
	s = d.step(s, d.Node, "start "+say.Count(d.Services, "service"))
	s.Phase = state.Done
	outcome := fmt.Sprintf("%s is active after %s", d.Node, d.Now.Sub(s.Began).Round(time.Millisecond))
	if d.Missing != "" {
		outcome += ", but " + d.Missing + " is not running"
	}
	switch {
	case s.Returning:
		s.Phase = state.Failed
		s.Reason = fmt.Sprintf("%s, so the domain went back to %s", s.Reason, d.Node)
		d.log(state.EventSwactFailed, "%s", s.Reason)
	case d.Missing != "" && s.Cause == state.Planned && d.Standing(s.From).Score.Lost < max(1, d.Standing(d.Node).Score.Lost):
		s.Phase = state.Failed
		s.Reason = outcome
		d.log(state.EventSwactFailed, "%s", outcome)
	default:
		d.log(state.EventActivated, "%s", outcome)
	}
	d.putSwact(s)
}

// Describe says in one sentence what a swact is and why.
func Describe(s state.Swact) string {
	switch {
	case s.Cause == state.Start || s.From == s.To:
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
