package swact

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/state"
)

// takeOver decides for a node that sees no live holder.
func (d *decider) takeOver() {
	if d.LeaseInDoubt { // first, since every other wait counts from the lease's end
		d.Why = "waiting for the holder's lease to run out, since etcd's old leader may have ended it early"
		return
	}
	if rec := d.record(); rec.AwayAfter != 0 && !d.awaitsMarks() {
		// The takeover may have long to wait, and a node that goes offline from now on misses nothing.
		rec.AwayAfter = 0
		d.putRecord(rec)
		d.Why = "the daemon of " + rec.Holder + " has not returned from its restart"
		return
	}
	if o := d.holderObstacle(); o.Wait != 0 && d.awaitsHolder(o) {
		d.Why = o.Why
		return
	}
	if o, ok := d.Obstacle(); ok {
		d.Why = o.Why
		return
	}
	if d.awaitsMarks() {
		d.Why = "the copies that nobody has watched have yet to be marked"
		return
	}
	d.Free = true
	claimants := d.claimants()
	rank := slices.IndexFunc(claimants, func(s Standing) bool { return s.Node == d.Node })
	waits := d.awaitsLink() || d.awaitsCopies() || d.awaitsPrevious() || d.awaitsPeers() || d.awaitsOtherDomain()
	d.Ranked = !waits && d.judgeCopies(d.Node).Bar == ""
	// A better node gets one lease's time to claim, so that a wedged one blocks nothing.
	turn := cmp.Or(d.RankedSince, d.Now).Add(d.Config.Timing.Lease * time.Duration(rank))
	switch {
	case d.Leave != "":
		d.Why = d.Leave
	case d.NoClaim != "":
		d.Why = "no node is active, and this one may not claim: " + d.NoClaim
	case rank < 0:
		d.Why = "no node is active, and this one cannot be: " + cmp.Or(d.Standing(d.Node).Barred, d.judgeCopies(d.Node).Bar, "automatic recovery is paused")
	case !d.Stopped:
		d.Why = "no node is active, and this one is not clean yet"
	case waits:
	case d.Now < turn:
		d.Why = fmt.Sprintf("%s is about to become active; this node comes after it, as %s", claimants[0].Node, claimants[rank].Against(claimants[0]))
		d.wakeAt(turn)
	default:
		d.Why = "this node is claiming the domain"
		d.claim()
	}
}

// awaitsPrevious holds a claim back while the previous active may be about to
// return, as after a power cut or a loss of quorum. A node that saw it alive
// and then saw it go has no reason to wait.
func (d *decider) awaitsPrevious() bool {
	previous := d.Standing(d.previous())
	switch s, moving := d.moving(); {
	case previous.Node == d.Node, previous.Barred == "", previous.barredByData():
		return false // the ranking decides
	case previous.HeldDown, previous.data.Stale, previous.RuledOut(), moving && s.To == d.Node:
		return false // it would not be chosen
	case d.View.Admin(previous.Node) != state.Unlocked, d.View.StillOff(previous.Node), previous.position < 0:
		return false // it is not about to return
	}
	seen := d.View.Reports.Rev(previous.Node) > d.View.Sessions.Rev(d.Node)
	report, reported := d.View.Report(previous.Node)
	until := d.Joined.Add(d.Config.Timing.PreferPrevious)
	switch {
	case seen && (!d.View.Online(previous.Node) || (reported && report.Leaving)):
		return false
	case d.Now < until:
		d.wakeAt(until)
	case !previous.Probing: // probes end by their own timeouts
		return false
	}
	d.Why = fmt.Sprintf("%s is preferred, though %s", previous.Node, previous.Barred)
	return true
}

// awaitsPeers holds a claim back while another controller has leftovers, or has
// yet to say. Before the first activation, absent ones get a little time to appear.
func (d *decider) awaitsPeers() bool {
	until := d.Joined.Add(d.Config.Timing.PreferPrevious)
	for _, peer := range d.Ranking(d.Node) {
		_, reported := d.View.Report(peer.Node)
		switch {
		case d.View.Online(peer.Node) && (peer.Probing || peer.Leftover):
		case !reported && !d.View.StillOff(peer.Node) && d.Now < until && d.record().Epoch == 0:
			d.wakeAt(until)
		default:
			continue
		}
		d.Why = fmt.Sprintf("waiting to know that %s runs nothing: %s", peer.Node, peer.Barred)
		return true
	}
	return false
}

// nextEpoch goes past the guard's too, which refuses one that it has closed, even of a store that is gone.
func (d *decider) nextEpoch() uint64 {
	return max(d.record().Epoch, d.Closed, d.View.Lineages.Value(state.Current).MinEpoch) + 1
}

func (d *decider) claim() {
	old := d.record()
	last := cmp.Or(old.Holder, old.Previous)
	s, moving := d.moving()
	switch {
	case moving:
		if s.To != "" && s.To != d.Node && s.Cause == state.Planned && !s.Returning && d.Node == s.From {
			s.Returning = true
			s.Reason = s.To + " did not take over"
			if why := d.judgeCopies(s.To).Bar; why != "" && d.View.Online(s.To) {
				s.Reason += ", as " + why
			}
		}
	case last == "":
		s = d.begin(state.Start, "", d.Node, "no node has been active before")
	case last == d.Node && d.Identity.Continues(old.Identity):
		s = d.begin(state.Start, last, d.Node, "it was the last active")
	case d.Kept != 0:
		s = d.begin(state.Failover, last, d.Node, "it took the addresses while it had no lease, as nobody answered for them")
	case old.Holder != "" && d.View.KnownOff(d.Domain.Name):
		s = d.begin(state.Failover, last, d.Node, last+" is known to be off")
	case old.Holder != "":
		s = d.begin(state.Failover, last, d.Node, "the lease of "+last+" ended")
	default:
		s = d.begin(state.Failover, last, d.Node, last+" released the domain, and is not the one to take it back")
	}
	if s.From == d.Node && !s.Returning && d.Identity.Continues(old.Identity) {
		s.Cause = state.Start
		if moving && s.To == "" {
			s.Reason = "it was the last active"
		}
	}
	if s.Cause == state.Planned && s.By != "" && !s.Returning {
		// The budget is against moves that nobody asked for, and somebody has now taken charge.
		old.Recoveries = nil
	}
	if old.Holder != "" {
		old = d.noteDeath(old)
		d.View.Sessions.RequireUnchanged(d.change(), old.Holder)
	}
	rec := state.Domain{
		Epoch: d.nextEpoch(), Holder: d.Node, Session: d.Session, Since: d.Now,
		Recoveries: old.Recoveries, Failbacks: old.Failbacks, Deaths: old.Deaths, Careful: diedStarting(old.Deaths),
		OutlastsLease: d.outlastsLease(), Paused: d.pausing(), OnlyAddresses: d.Domain.QuorumOptional,
		Identity: d.Identity, Cover: d.wantedCover(),
	}
	s = d.step(s, d.Node, fmt.Sprintf("claim epoch %d", rec.Epoch))
	s.To = d.Node
	s.Phase = state.Starting
	s.Epoch = rec.Epoch
	d.View.Sessions.RequireUnchanged(d.change(), d.Node)
	// A node that joins meanwhile has yet to say what it runs, and under which config.
	d.View.Sessions.RequireNoWrites(d.change())
	d.View.Locks.RequireUnchanged(d.change(), d.Node)
	d.View.Configs.RequireUnchanged(d.change(), state.Current)
	d.View.Leftovers.RequireNoWrites(d.change())
	d.View.Pauses.RequireUnchanged(d.change(), state.Current)
	for _, other := range d.Domain.ApartFrom {
		d.View.Domains.RequireUnchanged(d.change(), other)
	}
	d.putRecord(rec)
	d.putSwact(s)
	kind := state.EventSwact
	if s.Cause == state.Start {
		kind = state.EventClaimed
	}
	d.log(kind, "%s (epoch %d)", Describe(s), rec.Epoch)
}
