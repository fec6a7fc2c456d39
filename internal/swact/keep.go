package swact

import (
	"cmp"
	"slices"

	"smd/internal/replica"
	"smd/internal/state"
)

// An epoch is kept past the lease in a pause, and if the domain's quorum is optional. The order makes that safe:
// the record says so before the guard is told, and goes on saying so until the guard has confirmed the end of it.

func (d *decider) pausing() bool { return d.View.Paused() && !d.Domain.QuorumOptional }

func (d *decider) wantsToKeep() bool { return d.View.Paused() || d.Domain.QuorumOptional }

func (d *decider) outlastsLease() bool {
	return d.Config.Pair() || d.SelfRenewing || d.wantsToKeep() || d.MayKeep
}

// keeps reports whether the holder's guard may keep the epoch. The record must be newer than
// the pause, since a change that ended an earlier pause could otherwise still be on its way.
func (d *decider) keeps() bool {
	rec := d.record()
	written := d.View.Domains.Rev(d.Domain.Name) > d.View.Pauses.Rev(state.Current)
	return d.wantsToKeep() && rec.OutlastsLease && (d.Kept == rec.Epoch || written)
}

// holdUnleased decides for a node whose guard has kept an epoch past the session that the record names.
func (d *decider) holdUnleased() {
	rec := d.record()
	if rec.Holder != d.Node || rec.Epoch != d.Kept || !rec.OutlastsLease || d.View.KnownOff(d.Domain.Name) {
		d.Why = "the cluster no longer counts this node as the active"
		return
	}
	if d.runUnleased("this node is active without a lease, since automatic recovery is paused") && d.Session != 0 && !d.awaitsMarks() {
		d.resume()
	}
}

// runUnleased keeps the epoch, and reports whether its services should run. If not, it ends once they have stopped in order.
func (d *decider) runUnleased(why string) bool {
	rec := d.record()
	stop := cmp.Or(d.GiveWay, d.Leave)
	if s, leaving := d.leaving(); leaving && s.Phase == state.Stopping && rec.Holder == d.Node && rec.Epoch == d.Kept {
		stop = cmp.Or(stop, Describe(s))
	}
	d.Why = cmp.Or(stop, why)
	d.Run = stop == ""
	if d.Run || (!d.Stopped && d.Stuck == "") {
		d.Epoch = d.Kept
		d.Keep = true
		d.Unbacked = true
		d.Covered = rec.Dirty && !longer(d.wantedCover(), rec.Cover)
	}
	return d.Run
}

// resume puts the kept epoch under the node's new session. A fence from before that must not count
// as the one try when that session ends, so it is left to end first, and then unbound from the epoch.
func (d *decider) resume() {
	fence := d.View.Fences.Value(d.Node)
	if fence.Phase == state.Stopping {
		return
	}
	if fence.Phase == state.Failed && len(fence.Epochs) > 0 {
		fence.Epochs = nil
		d.View.Fences.Put(d.change(), d.Node, fence)
	}
	rec := d.record()
	rec.Session = d.Session
	rec.Identity = d.Identity
	rec.AwayAfter = 0
	d.View.Sessions.RequireUnchanged(d.change(), d.Node)
	d.View.Fences.RequireUnchanged(d.change(), d.Node)
	d.View.Locks.RequireUnchanged(d.change(), d.Node)
	d.putRecord(rec)
	d.log(state.EventClaimed, "%s has a lease again, and has kept epoch %d running meanwhile", d.Node, rec.Epoch)
}

// awaitsMarks holds back whatever would erase the trace of a primary that ran on unwatched, until the other copies are stale.
func (d *decider) awaitsMarks() bool {
	return slices.ContainsFunc(d.copies(), func(set replica.Set) bool { return set.WatchForAbsentHolder(d.Now) != nil })
}
