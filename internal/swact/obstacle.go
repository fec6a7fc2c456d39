package swact

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"smd/internal/state"
	"smd/internal/text/say"
)

// Obstacle is why a domain without a live holder may not be claimed yet.
type Obstacle struct {
	// Node may still be running something.
	Node string
	Why  string
	// Wait is how long the obstacle lasts from the end of the holder's lease, and Until is when that is over.
	Wait  time.Duration
	Until state.Time
	// FenceOwed says that it outlasts Until, since a fence that could work has yet to be tried.
	FenceOwed bool
	// Blocked says that only a fence or an operator ends it.
	Blocked bool
	// Replaced says that another node has taken the name of Node.
	Replaced bool
}

// Obstacle tells whether a node may still be running something of a domain that has no active.
func (c Cluster) Obstacle() (Obstacle, bool) {
	if c.View.Active(c.Domain.Name) != "" {
		return Obstacle{}, false
	}
	if o := c.holderObstacle(); o.Why != "" && (o.Until == 0 || c.Now < o.Until || o.FenceOwed) {
		return o, true
	}
	return c.leftoverObstacle()
}

// holderObstacle is what the last holder puts in the way, even if its time has passed. Without one it has no Why.
func (c Cluster) holderObstacle() Obstacle {
	rec := c.record()
	o := Obstacle{Node: rec.Holder}
	switch {
	case rec.Holder == "", c.View.KnownOff(c.Domain.Name):
	case rec.Stuck != "":
		o.Why = fmt.Sprintf("on %s, %s", rec.Holder, rec.Stuck)
		o.Blocked = true
	case c.View.Online(rec.Holder) && c.View.HeldBy(rec.Holder, rec.Identity) && (rec.Paused || c.Domain.QuorumOptional):
		o.Why = rec.Holder + " has a new lease, and has yet to say whether it still runs the domain"
	case c.View.Online(rec.Holder) && c.View.HeldBy(rec.Holder, rec.Identity):
		o.Why = rec.Holder + " lost its lease, and is stopping what it ran"
	case c.Domain.QuorumOptional && rec.OnlyAddresses:
	case rec.Paused:
		o.Why = rec.Holder + " may still be active, as a pause has told it to keep its services without a lease"
		o.Blocked = true
	case rec.OutlastsLease:
		o.Why = rec.Holder + " may still be active, as it has no witness to tell it otherwise"
		o.Blocked = true
	case !rec.Dirty:
	case rec.OneFenceTry:
		o = c.oneTryObstacle()
	case c.takeoverWait(rec.Cover) == 0:
		o.Why = rec.Holder + " may still be running its services"
		o.Blocked = true
	default:
		o = c.timedObstacle()
	}
	return c.noteReplaced(o, rec.Identity)
}

// noteReplaced says so if the node that is online under the obstacle's name is not the one that it is about.
func (c Cluster) noteReplaced(o Obstacle, id state.Identity) Obstacle {
	if o.Why != "" && c.View.Online(o.Node) && !c.View.HeldBy(o.Node, id) {
		o.Replaced = true
		o.Why += "; the node that now has its name is another machine, or has another data directory"
	}
	return o
}

// timedObstacle is the holder's protection, counted from the end of its lease.
func (c Cluster) timedObstacle() Obstacle {
	rec := c.record()
	wait := c.takeoverWait(rec.Cover)
	return Obstacle{
		Node: rec.Holder, Wait: wait, Until: cmp.Or(rec.LostAt, c.Now).Add(wait),
		Why: fmt.Sprintf("%s may still be running its services, until %s after its lease ended", rec.Holder, say.Duration(wait)),
	}
}

// oneTryObstacle lasts until the holder's fence has had its one try. Only an attempt that began
// after the lease ended is that try, and the wait counts from it. So neither an earlier failure
// nor a time in which nobody would fence uses it up. Without a device that counts and a node
// to run its agent, no attempt can be made, and the wait counts from the end of the lease.
func (c Cluster) oneTryObstacle() Obstacle {
	rec, o := c.record(), c.timedObstacle()
	fence := c.View.Fences.Value(rec.Holder)
	target, _ := c.Config.Node(rec.Holder)
	f := Fencing{Config: c.Config, View: c.View, Now: c.Now, Target: target}
	begun := fence.Epochs[c.Domain.Name] == rec.Epoch && fence.Session != rec.Session
	switch {
	case begun && fence.Phase == state.Failed && !fence.Abandoned:
		return Obstacle{Node: rec.Holder}
	case begun:
		o.Until = max(o.Until, fence.Began.Add(o.Wait))
	case f.Usable() != nil || f.executor() == "":
		return o
	case f.inVain(c.noteReplaced(o, rec.Identity), f.executor()):
		// The try would never come, so only an operator can end the wait.
		return Obstacle{Node: rec.Holder, Why: rec.Holder + " may still be running its services, and a fence would end the quorum", Blocked: true}
	default:
		o.FenceOwed = true
	}
	o.Why = rec.Holder + " may still be running its services, until a fence has been tried"
	return o
}

// takeoverWait lets a longer assumption in the config, or the removal of one, count at once,
// even if the holder never heard of it. Zero is for ever.
func (c Cluster) takeoverWait(cover state.Cover) time.Duration {
	assumed := c.Domain.AssumeStoppedAfter
	switch {
	case cover.OneFenceTry || cover.Protection == 0:
	case assumed > cover.Protection, assumed == 0 && cover.Assumed:
		return shortest(cover.Watchdog, assumed)
	}
	return cover.Protection
}

// leftoverObstacle tells of a node that has something of the domain without holding it. A blocked one comes first.
func (c Cluster) leftoverObstacle() (o Obstacle, found bool) {
	for _, l := range c.View.Leftovers.All() {
		if l.Domain != c.Domain.Name || o.Blocked {
			continue
		}
		o = Obstacle{Node: l.Node, Why: fmt.Sprintf("%s is not clean: %s", l.Node, l.Reason)}
		if !c.View.HeldBy(l.Node, l.Identity) {
			o.Why = fmt.Sprintf("%s is not known to be clean: %s", l.Node, l.Reason)
			o.Blocked = true
			o = c.noteReplaced(o, l.Identity)
		}
		found = true
	}
	return o, found
}

// awaitsHolder holds a claim back until the holder's protection has run out, by cluster time and
// by this node's own clock. So no fault in the first can end the wait early.
func (d *decider) awaitsHolder(o Obstacle) bool {
	rec := d.record()
	began, noted := rec.Waiters[d.Node]
	if !noted || began.Boot != d.Identity.Boot {
		if rec.LostAt == 0 {
			rec.LostAt = d.Now
			d.log(state.EventTakeoverWaits, "%s", o.Why)
		}
		waiters := map[string]state.Waiter{}
		maps.Copy(waiters, rec.Waiters)
		waiters[d.Node] = state.Waiter{Boot: d.Identity.Boot, Uptime: d.Uptime}
		rec.Waiters = waiters
		d.View.Sessions.RequireUnchanged(d.change(), rec.Holder)
		d.putRecord(rec)
		return true
	}
	until := max(o.Until, d.Now.Add(began.Uptime.Add(o.Wait).Sub(d.Uptime)))
	if d.Now >= until {
		// A time in the past would hide the wake-up of any later wait.
		return false
	}
	d.wakeAt(until)
	return true
}
