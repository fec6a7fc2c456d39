package swact

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/state"
)

// Obstacle is why a domain without a live holder may not be claimed yet.
type Obstacle struct {
	Why string
	// Until is when it passes. With Blocked, only a fence or an operator ends it.
	Until   state.Time
	Blocked bool
}

// Obstacle tells whether the last holder may still be running something.
func (c Cluster) Obstacle() (Obstacle, bool) {
	rec := c.record()
	switch {
	case rec.Holder == "" || c.View.Active(c.Domain.Name) != "" || c.View.KnownOff(c.Domain.Name):
		return Obstacle{}, false
	case rec.Stuck != "":
		return Obstacle{Why: fmt.Sprintf("on %s, %s", rec.Holder, rec.Stuck), Blocked: true}, true
	case c.View.Online(rec.Holder):
		return Obstacle{Why: rec.Holder + " lost its lease, and is stopping what it ran"}, true
	case rec.Pair:
		return Obstacle{Why: rec.Holder + " may still be active, as it has no witness to tell it otherwise", Blocked: true}, true
	case !rec.Dirty:
		return Obstacle{}, false
	case rec.Protection == 0:
		return Obstacle{Why: rec.Holder + " may still be running its services", Blocked: true}, true
	}
	until := cmp.Or(rec.LostAt, c.Now).Add(rec.Protection)
	why := fmt.Sprintf("%s may still be running its services, until %s after its lease ended", rec.Holder, rec.Protection)
	return Obstacle{Why: why, Until: until}, c.Now < until
}

// succeed decides for a node that sees no live holder.
func (d *decider) succeed() {
	rec := d.record()
	if o, ok := d.Obstacle(); ok {
		d.Why = o.Why
		d.wakeAt(o.Until)
		if o.Until != 0 && rec.LostAt == 0 {
			rec.LostAt = d.Now
			d.View.Sessions.Hold(d.change(), rec.Holder)
			d.putRecord(rec)
			d.log("takeover-waits", "%s", o.Why)
		}
		return
	}
	d.Free = true
	heirs := d.heirs()
	rank := slices.Index(heirs, d.Node)
	// A better node gets one lease's time to claim, so that a wedged one blocks nothing.
	turn := cmp.Or(d.FreeSince, d.Now).Add(d.Config.Timing.Lease * time.Duration(rank))
	switch {
	case d.Leave != "":
		d.Why = d.Leave
	case rank < 0:
		d.Why = "no node is active, and this one cannot be: " + cmp.Or(d.Standing(d.Node).Barred, "automatic recovery is paused")
	case !d.Stopped:
		d.Why = "no node is active, and this one is not clean yet"
	case d.awaitsPrevious(), d.awaitsPeers():
	case d.Now < turn:
		d.Why = heirs[0] + " is about to become active"
		d.wakeAt(turn)
	default:
		d.Why = "this node is claiming the domain"
		d.claim()
	}
}

// previous is the last active. Before there was one, it is the first controller.
func (c Cluster) previous() string {
	rec := c.record()
	return cmp.Or(rec.Holder, rec.Previous, c.Config.Controllers()[0])
}

// heirs lists the nodes that may claim, in the order in which they should.
func (c Cluster) heirs() []string {
	s, moving := c.leaving()
	moving = moving && s.Phase == state.Stopping
	claim := func(n Standing) int {
		switch {
		case moving && n.Node == s.To:
			return 0
		case n.Node == c.previous() && !n.HeldDown:
			return 1
		}
		return 2
	}
	ranking := c.Ranking("")
	slices.SortStableFunc(ranking, func(a, b Standing) int { return claim(a) - claim(b) })
	var heirs []string
	for _, n := range ranking {
		// A pause holds back a failover, but no move that an operator began.
		if n.Barred == "" && (!c.View.Paused() || moving || n.Node == c.previous()) {
			heirs = append(heirs, n.Node)
		}
	}
	return heirs
}

// awaitsPrevious holds a claim back while the previous active may be about to
// return, as after a power cut or a loss of quorum. A node that saw it alive
// and then saw it go has no reason to wait.
func (d *decider) awaitsPrevious() bool {
	previous := d.Standing(d.previous())
	s, moving := d.leaving()
	if previous.Node == d.Node || previous.Barred == "" || previous.HeldDown || (moving && s.To == d.Node && s.Phase == state.Stopping) ||
		d.View.Admin(previous.Node) != state.Unlocked || d.View.StillOff(previous.Node) || !slices.Contains(d.Config.Controllers(), previous.Node) {
		return false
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

func (d *decider) claim() {
	old := d.record()
	last := cmp.Or(old.Holder, old.Previous)
	s, moving := d.leaving()
	switch {
	case moving && s.Phase == state.Stopping:
		if s.To != "" && s.To != d.Node && s.Cause == state.Planned && !s.Returning && d.Node == s.From {
			s.Returning, s.Reason = true, s.To+" did not take over"
		}
	case last == "":
		s = d.begin(state.Start, "", d.Node, "no node has been active before")
	case last == d.Node:
		s = d.begin(state.Start, last, d.Node, "it was the last active")
	case old.Holder != "" && d.View.KnownOff(d.Domain.Name):
		s = d.begin(state.Failover, last, d.Node, last+" is known to be off")
	case old.Holder != "":
		s = d.begin(state.Failover, last, d.Node, "the lease of "+last+" ended")
	default:
		s = d.begin(state.Failover, last, d.Node, last+" released the domain, and is not the one to take it back")
	}
	if s.From == d.Node && !s.Returning {
		s.Cause = state.Start
	}
	if old.Holder != "" {
		old = d.noteDeath(old)
		d.View.Sessions.Hold(d.change(), old.Holder)
	}
	rec := state.Domain{
		// The guard refuses an epoch that it has closed, even one of a store that is gone.
		Epoch: max(old.Epoch, d.Closed) + 1, Holder: d.Node, Session: d.Session, Since: d.Now,
		Recoveries: old.Recoveries, Deaths: old.Deaths, Careful: diedStarting(old.Deaths),
		Pair: d.Config.Pair() || d.Coasting,
	}
	if rec.Dirty = d.dirty(); rec.Dirty {
		rec.Protection = d.protection()
	}
	s = d.step(s, d.Node, fmt.Sprintf("claim epoch %d", rec.Epoch))
	s.To, s.Phase, s.Epoch = d.Node, state.Starting, rec.Epoch
	d.View.Sessions.Hold(d.change(), d.Node)
	d.View.Locks.Hold(d.change(), d.Node)
	d.View.Pauses.Hold(d.change(), state.Current)
	d.putRecord(rec)
	d.putSwact(s)
	kind := "swact"
	if s.Cause == state.Start {
		kind = "claimed"
	}
	d.log(kind, "%s (epoch %d)", Describe(s), rec.Epoch)
}
