package swact

import (
	"cmp"
	"fmt"
	"time"

	"smd/internal/state"
	"smd/internal/text/say"
)

// This file has the planned swacts that nobody asks for: those that the rules of placement call for.

const (
	// roomPatience is how long a node must be fit before a domain goes there to make room. A node that has just
	// returned is fit for its domains one by one, and may yet take the other itself.
	roomPatience = 10 * time.Second
	// retryPause follows a swact that failed.
	retryPause = time.Minute
)

// A move is a swact that the rules call for. Without a reason there is none, and without a target it cannot be made now.
type move struct {
	to, reason string
	// patience is how long the target must be fit first. A move that has some is optional, and has a budget.
	patience time.Duration
}

func (c Cluster) wantedMove() move {
	active := c.View.Active(c.Domain.Name)
	if active == "" || (c.Domain.Nodes == nil && c.Domain.ApartFrom == nil && c.Domain.Failback == 0) {
		return move{}
	}
	own := c.Standing(active)
	m := move{reason: c.misplaced(own)}
	switch {
	case c.View.Paused():
		return m
	case m.reason != "":
		m.to = c.firstTarget(own)
		return m
	case c.View.Strategies.Value(state.Current).State.InProgress() || own.locking:
		return move{} // they have their own idea of where the domain should be
	}
	for _, s := range c.Ranking(active) {
		room, _ := compare(s, own, makesRoom)
		preference, _ := compare(s, own, callsForFailback)
		switch {
		case !s.flawless() || room > 0:
		case room < 0:
			return move{s.Node, fmt.Sprintf("%s must be apart from it, and has no node but %s", own.crowds, active), roomPatience}
		case preference < 0 && c.Domain.Failback > 0 && c.Config.Spreads(c.Domain):
			return move{s.Node, "failback, as " + s.Node + " has fewer domains", c.Domain.Failback}
		case preference < 0 && c.Domain.Failback > 0:
			return move{s.Node, "failback, as " + s.Node + " is preferred", c.Domain.Failback}
		}
	}
	return move{}
}

// flawless reports whether nothing at all is known against the node. Only then is an optional move worth its outage.
func (s Standing) flawless() bool {
	return cmp.Or(s.Barred, s.NotReady(), s.flaw(affectsClients), s.flaw(stopsRecovery)) == ""
}

// firstTarget names the best node to which a swact needs no force.
func (c Cluster) firstTarget(own Standing) string {
	for _, s := range c.Ranking(own.Node) {
		if s.Barred == "" && s.refusesSwact(own) == "" {
			return s.Node
		}
	}
	return ""
}

// misplaced says why the active must give the domain up. Of two that must part, the later in the config goes, if it can.
func (c Cluster) misplaced(own Standing) string {
	if !own.allowed {
		return own.Node + " is no longer among the domain's nodes"
	}
	for _, name := range c.Domain.ApartFrom {
		if c.View.Active(name) != own.Node || c.View.BoundFor(name) != own.Node {
			continue
		}
		other := c.of(name)
		can, otherCan := c.firstTarget(own) != "", other.firstTarget(other.Standing(own.Node)) != ""
		if (can && !otherCan) || (can == otherCan && !c.listedBefore(name)) {
			return fmt.Sprintf("it must be apart from %s, which %s holds too", name, own.Node)
		}
	}
	return ""
}

// heldBack says why a move that has a target is not made now, and when that passes by itself, if it does.
func (c Cluster) heldBack(m move) (why string, until state.Time) {
	last := c.swact()
	if until := max(last.LastStepEnded, last.Began).Add(retryPause); last.Phase == state.Failed && last.By == "" && c.Now < until {
		return "the last swact failed, and the next follows a minute after it", until
	}
	budget := c.Domain.Swact
	if recent := c.recent(c.record().Failbacks); m.patience > 0 && len(recent) >= max(budget.Budget, 1) {
		return fmt.Sprintf("it has had its %s within %s", say.Count(len(recent), "failback"), say.Duration(budget.Window)), recent[0].Add(budget.Window)
	}
	if err := c.checkSource(Request{To: m.to}, c.View.Active(c.Domain.Name)); err != nil {
		return err.Error(), 0
	}
	return "", 0
}

// followRules asks for the swact that the rules call for, once it is due.
func (d *decider) followRules() {
	m := d.wantedMove()
	if m.to == "" {
		return
	}
	d.Better = d.View.Sessions.Value(m.to).ID
	why, until := d.heldBack(m)
	due := max(until, cmp.Or(d.BetterSince, d.Now).Add(m.patience))
	if d.Now < due {
		d.wakeAt(due)
		return
	}
	if why != "" {
		return
	}
	if m.patience > 0 && d.Config.Spreads(d.Domain) {
		// Several domains that went by the same counts would overshoot.
		d.View.Swacts.RequireNoWrites(d.change())
	}
	if m.patience > 0 {
		rec := d.record()
		rec.Failbacks = append(d.recent(rec.Failbacks), d.Now)
		d.putRecord(rec)
	}
	d.View.Configs.RequireUnchanged(d.change(), state.Current)
	d.Move = &Request{From: d.Node, To: m.to, Reason: m.reason}
}

// MustMove reports whether the rules have taken the domain's node from it, and a swact is under way or about to be.
func (c Cluster) MustMove() bool {
	m := c.wantedMove()
	if s := c.swact(); s.Open() {
		return s.Cause == state.Planned && s.By == "" && (c.View.Active(c.Domain.Name) != "" || len(c.claimants()) > 0)
	}
	why, _ := c.heldBack(m)
	return m.to != "" && m.patience == 0 && why == ""
}

// Outlook tells of an optional move that lies ahead, if one does.
func (c Cluster) Outlook() string {
	m := c.wantedMove()
	if m.patience == 0 || c.swact().Open() {
		return ""
	}
	if why, _ := c.heldBack(m); why != "" {
		return fmt.Sprintf("it does not move to %s now: %s", m.to, why)
	}
	return fmt.Sprintf("it moves to %s once that has been fit for %s (%s)", m.to, say.Duration(m.patience), m.reason)
}

// misplacedAlarm tells of a domain that runs against the rules, and cannot be moved.
func (c Cluster) misplacedAlarm() (state.Alarm, bool) {
	m := c.wantedMove()
	if m.reason == "" || m.patience > 0 || c.swact().Open() || c.MustMove() {
		return state.Alarm{}, false
	}
	active := c.View.Active(c.Domain.Name)
	why, _ := c.heldBack(m)
	culprit := active
	switch others := c.Ranking(active); {
	case c.View.Paused():
		why = "automatic recovery is paused"
		culprit = c.Config.Cluster
	case m.to == "" && len(others) == 0:
		why = "it has no other node, and that domain cannot move now"
	case m.to == "":
		culprit = others[0].Node
		why = culprit + " cannot take over: " + cmp.Or(others[0].Barred, others[0].refusesSwact(c.Standing(active)))
	}
	return c.blame(state.AlarmMisplaced, fmt.Sprintf("a swact is due, as %s, but %s", m.reason, why), culprit), true
}
