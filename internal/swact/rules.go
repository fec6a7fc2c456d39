package swact

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/text/say"
)

// This file has the planned swacts that nobody asks for: those that the rules of placement call for.

const (
	// roomPatience is how long another domain must have lacked a node, and the target been fit, before a domain makes room.
	// A node that has just returned is fit for its domains one by one, and may yet take the other itself.
	roomPatience = 10 * time.Second
	// retryPause follows a swact that failed.
	retryPause = time.Minute
)

// A move is a swact that the rules call for. Without a reason there is none, and without a target it cannot be made now.
type move struct {
	to, reason string
	kind       moveKind
}

type moveKind int

const (
	// forcedByRule means that the domain may not stay where it is.
	forcedByRule moveKind = iota
	makingRoom
	failingBack
)

// patience is how long the target must be fit first.
func (c Cluster) patience(m move) time.Duration {
	return map[moveKind]time.Duration{makingRoom: roomPatience, failingBack: c.Domain.Failback}[m.kind]
}

func (c Cluster) wantedMove() move {
	active := c.View.Active(c.Domain.Name)
	if active == "" || !c.hasRules() {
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
	case own.locking:
		return move{} // the lock moves it
	}
	// A strategy has its own idea of where the domain should be.
	mayFailBack := c.Domain.Failback > 0 && !c.View.Strategies.Value(state.Current).State.InProgress()
	for _, s := range c.Ranking(active) {
		room, _ := compare(s, own, makesRoom)
		preference, _ := compare(s, own, callsForFailback)
		switch {
		case !s.flawless() || room > 0:
		case room < 0:
			return move{s.Node, fmt.Sprintf("%s must be apart from it, and has no node but %s", own.crowds, active), makingRoom}
		case preference >= 0 || !mayFailBack:
		case !c.Config.Spreads(c.Domain):
			return move{s.Node, "failback, as " + s.Node + " is preferred", failingBack}
		case c.givesFirst(own):
			return move{s.Node, "failback, as " + s.Node + " has fewer domains", failingBack}
		}
	}
	return move{}
}

// givesFirst reports whether no fuller node has a domain that could spread instead. This node might otherwise give more than its share.
func (c Cluster) givesFirst(own Standing) bool {
	return !slices.ContainsFunc(c.Config.Domains, func(d config.Domain) bool {
		holder := c.View.Active(d.Name)
		return d.Failback > 0 && c.Config.Spreads(d) && d.ApartFrom == nil && holder != "" && c.View.BoundFor(d.Name) == holder && c.View.Load(holder) > own.load+1
	})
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
	if err := c.checkSource(Request{To: m.to}, c.View.Active(c.Domain.Name)); err != nil {
		return err.Error(), 0
	}
	if m.kind == failingBack {
		return c.failbackHeldBack()
	}
	return "", 0
}

func (c Cluster) failbackHeldBack() (why string, until state.Time) {
	budget := c.Domain.Swact
	if recent := c.recent(c.record().Failbacks); len(recent) >= budget.Budget {
		return fmt.Sprintf("it has had its %s within %s", say.Count(len(recent), "failback"), say.Duration(budget.Window)), recent[0].Add(budget.Window)
	}
	if c.SwactsLeft() == 0 {
		return "it has no recovery swact left with which to leave again", c.recoveries()[0].Add(budget.Window)
	}
	// A swact that waits bars new jobs, which a failback is not worth.
	for name, job := range c.View.Jobs.All() {
		if job.Needs(c.View.Active(c.Domain.Name)) && c.View.Claims.Rev(name) != 0 {
			return "the job " + name + " is running", 0
		}
	}
	return "", 0
}

// followRules asks for the swact that the rules call for, once it is due.
func (d *decider) followRules() {
	if !d.hasRules() {
		return
	}
	for _, s := range d.Ranking(d.Node) {
		if s.flawless() {
			d.Fit = append(d.Fit, d.View.Sessions.Value(s.Node).ID)
		}
	}
	m := d.wantedMove()
	d.Crowding = m.kind == makingRoom
	if m.to == "" {
		return
	}
	since := cmp.Or(d.FitSince[d.View.Sessions.Value(m.to).ID], d.Now)
	if d.Crowding {
		since = max(since, cmp.Or(d.CrowdingSince, d.Now))
	}
	why, until := d.heldBack(m)
	if due := max(until, since.Add(d.patience(m))); d.Now < due {
		d.wakeAt(due)
		return
	}
	if why != "" {
		return
	}
	if m.kind == failingBack {
		rec := d.record()
		rec.Failbacks = append(d.recent(rec.Failbacks), d.Now)
		d.putRecord(rec)
	}
	if m.kind == failingBack && d.Config.Spreads(d.Domain) {
		// Several domains that went by the same counts would overshoot.
		d.View.Swacts.RequireNoWrites(d.change())
	}
	d.View.Configs.RequireUnchanged(d.change(), state.Current)
	d.Move = &Request{From: d.Node, To: m.to, Reason: m.reason}
}

func (c Cluster) hasRules() bool {
	return c.Domain.Nodes != nil || c.Domain.ApartFrom != nil || c.Domain.Failback != 0
}

// MustMove reports whether the rules have taken the domain's node from it, and a swact is under way or about to be.
func (c Cluster) MustMove() bool {
	m := c.wantedMove()
	if s := c.swact(); s.Open() {
		return s.Cause == state.Planned && s.By == "" && (c.View.Active(c.Domain.Name) != "" || len(c.claimants()) > 0)
	}
	why, _ := c.heldBack(m)
	return m.to != "" && m.kind == forcedByRule && why == ""
}

// Outlook tells of an optional move that lies ahead, if one does.
func (c Cluster) Outlook() string {
	m := c.wantedMove()
	if m.kind == forcedByRule || c.swact().Open() {
		return ""
	}
	if why, _ := c.heldBack(m); why != "" {
		return fmt.Sprintf("it does not move to %s now: %s", m.to, why)
	}
	return fmt.Sprintf("it moves to %s once that has been fit for %s (%s)", m.to, say.Duration(c.patience(m)), m.reason)
}

// misplacedAlarm tells of a domain that runs against the rules, and cannot be moved.
func (c Cluster) misplacedAlarm() (state.Alarm, bool) {
	m := c.wantedMove()
	if m.reason == "" || m.kind != forcedByRule || c.swact().Open() || c.MustMove() {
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
