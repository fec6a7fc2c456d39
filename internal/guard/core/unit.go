package core

import (
	"cmp"
	"errors"
	"slices"

	"smd/internal/driver"
	"smd/internal/guard/wire"
)

var errEnded = errors.New("the service has ended meanwhile")

// unit is the guard's record of one service.
type unit struct {
	// spec is the service as it was started. Its Epoch is not zero for as long
	// as anything may be left that only that epoch allowed.
	spec driver.Unit
	// instance is zero if the shell has none for the service.
	instance ID
	// order is the place of the unit's last start or promotion among all of them.
	order uint64
	last  driver.Result

	// unconfirmed is the epoch of an agent or a lingering unit that says it has stopped, until a probe agrees.
	unconfirmed uint64
	// failedIn is the epoch in which the service ended by itself, until it is started or stopped.
	failedIn uint64

	held    bool // started here, and not yet stopped by request
	live    bool // held, and not known to be absent
	up      bool // the daemon was told that it runs, so it must be told of its end
	evicted bool // its epoch is closed, so the daemon expects its end
	found   bool // its last epoch came from a probe, and not from a start or a promotion

	// queue holds the action under way, then those that wait.
	queue []*action
	// pendingEnd is news of an end that waits for the result of the action under way.
	pendingEnd *driver.Result
}

func (g *Guard) unit(name string) *unit {
	if g.units[name] == nil {
		g.units[name] = &unit{}
	}
	return g.units[name]
}

// latestFirst lists the chosen units in the reverse of the order in which they started.
func (g *Guard) latestFirst(chosen func(*unit) bool) []*unit {
	var units []*unit
	for _, u := range g.units {
		if chosen(u) {
			units = append(units, u)
		}
	}
	slices.SortFunc(units, func(a, b *unit) int { return cmp.Compare(b.order, a.order) })
	return units
}

func (u *unit) state() wire.UnitState {
	s := wire.UnitState{Unit: u.spec, Last: u.last}
	// Without its epoch, a new daemon would take a failed service for one
	// left from an earlier epoch, and restart it even while recovery is paused.
	s.Unit.Epoch = max(u.grantedEpoch(), u.failedIn)
	if !u.held {
		// Only its stop is unconfirmed. The daemon repeats that, and so looks again.
		s.Unit.Epoch = u.unconfirmed
		s.Busy = driver.Stop
	}
	for _, a := range u.queue {
		if !a.onlyLooks() {
			s.Busy = a.kind
		}
	}
	return s
}

func (g *Guard) openInstance(u *unit) {
	u.instance = g.newID()
	g.emit(OpenInstance{ID: u.instance, Service: u.spec.Service})
}

// markStarted records that something of the service may run from now on.
func (g *Guard) markStarted(u *unit) {
	g.starts++
	u.order = g.starts
	u.held = true
	u.live = true
}

// markGone records that nothing of the service is left.
func (g *Guard) markGone(u *unit) {
	if u.instance != 0 {
		g.emit(CloseInstance{Service: u.spec.Service.Name})
	}
	u.instance = 0
	u.live = false
	u.up = false
	u.spec.Epoch = 0
}

// record takes in what an action did.
func (g *Guard) record(a *action) {
	u, r := a.unit, a.result
	if a.onlyTells() {
		return
	}
	u.trackConfirmation(a)
	if a.kind == driver.Stop {
		u.failedIn = 0
	}
	switch {
	case a.kind == driver.Probe && u.live:
		// What was started needs a stop, even if a probe finds it absent.
	case r.Presence == driver.Absent && (r.OK() || a.kind != driver.Stop):
		g.markGone(u)
	case a.kind == driver.Demote && r.OK():
		u.spec.Epoch = 0
		u.evicted = false
	case (a.kind == driver.Probe || a.starts()) && r.OK() && a.cause == nil:
		u.up = true
	}
	if a.kind == driver.Probe {
		g.answerFor(a)
	}
	// A demotion that leaves nothing is a stop too.
	if (a.kind == driver.Stop || a.kind == driver.Demote && r.OK() && !u.spec.Service.Agent()) && !u.live && !a.own {
		u.held = false
	}
	if a.kind != driver.Probe || (u.live && r.Health != driver.Unsure) {
		u.last = r
	}
}

// answerFor puts a leftover that a probe has found on the active under the open epoch. No other node knows
// of it, so a takeover counts on its ending with that epoch. An address is left out, since it may be the machine's own.
func (g *Guard) answerFor(a *action) {
	u, r := a.unit, a.result
	s := &u.spec.Service
	// A mere doubt counts only where the daemon acts on it, since many agents give an error while their needs are down.
	doubted := a.want.Wary && !r.OK() && r.Presence != driver.Absent
	exclusive := doubted || r.Presence == driver.Promoted || r.Presence == driver.Running && !s.Promotable()
	switch open := g.authority.Armed[s.Domain]; {
	case u.instance == 0:
		// The service has ended during the probe, so the answer is out of date.
	case u.leftover() && !exclusive && r.OK() && !u.evicted:
		u.spec.Epoch = 0
		g.pruneJournal(u)
	case exclusive && open != 0 && u.epochInUse() == 0 && s.IP == nil:
		g.starts++
		u.order = g.starts
		u.spec.Epoch = open
		u.found = true
		g.emit(PruneJournal{Lacking: true})
	}
}

// leftover reports whether the unit has an epoch only by answerFor.
func (u *unit) leftover() bool { return u.found && u.spec.Epoch != 0 }

// grantedEpoch is the epoch that a start or a promotion has named. A new daemon would take a leftover's for that.
func (u *unit) grantedEpoch() uint64 {
	if u.found {
		return 0
	}
	return u.spec.Epoch
}

// trackConfirmation keeps the epoch of a stop or demote until a probe bears it out, or until the
// service starts again under an open epoch. It does so for all that a kill is not sure to end.
func (u *unit) trackConfirmation(a *action) {
	s := &u.spec.Service
	switch {
	case s.Traits().Undo.Sure() && a.result.Lingers == "" && u.unconfirmed == 0:
	case a.kind == driver.Stop || a.kind == driver.Demote:
		u.unconfirmed = max(u.unconfirmed, u.spec.Epoch)
	case a.needsEpoch() && !a.result.Withheld, a.kind == driver.Probe && a.result.ConfirmsEnd(s.Promotable()):
		u.unconfirmed = 0
	}
}

func (g *Guard) serviceEnded(e ServiceEnded) {
	u := g.units[e.Service]
	switch {
	case u == nil || u.instance != e.Instance:
		// The news is of an earlier life of the service.
	case len(u.queue) > 0 && (!u.queue[0].onlyLooks() || !u.up):
		// The action's result decides whether the end is a failure.
		u.pendingEnd = &e.Result
		// A promote command may wait for its server for ever. It fails, where a cut would count as no failure.
		if a := u.queue[0]; a.kind == driver.Promote && a.begun && a.cause == nil && u.spec.Service.PromotedByCommand() {
			g.emit(CancelAction{ID: a.id, Cause: errEnded})
		}
	default:
		// A slow probe must not hold the news back, nor contradict it later.
		g.announceEnd(u, e.Result)
		g.cut(u, errEnded, driver.Probe, driver.Follow, driver.Reload)
	}
}

// announceEnd tells the daemon of an end that it does not expect.
func (g *Guard) announceEnd(u *unit, r driver.Result) {
	if !u.up || u.evicted {
		return
	}
	u.up = false
	u.last = r
	if r.Presence == driver.Absent {
		u.failedIn = u.grantedEpoch()
		g.markGone(u)
		g.pruneJournal(u)
	}
	g.notify(wire.Event{Kind: wire.Ended, Service: u.spec.Service.Name, Result: r})
}

func (g *Guard) serviceChanged(e ServiceChanged) {
	if u := g.units[e.Service]; u != nil && u.instance == e.Instance {
		g.notify(wire.Event{Kind: wire.Changed, Service: e.Service})
	}
}

func (g *Guard) serviceTold(e ServiceTold) {
	u := g.units[e.Service]
	if u == nil || u.instance != e.Instance || u.evicted {
		return
	}
	u.last.PID = e.Result.PID
	u.last.Notice = e.Result.Notice
	u.last.Restarting = e.Result.Restarting
	g.notify(wire.Event{Kind: wire.Told, Service: e.Service, Result: e.Result})
}

// serviceInspected tells the daemon at once, since a takeover may have to wait from now on.
func (g *Guard) serviceInspected(e ServiceInspected) {
	u := g.units[e.Service]
	if u == nil || u.instance != e.Instance {
		return
	}
	u.last.Inspected = true
	u.last.Lingers = e.Lingers
	g.notify(wire.Event{Kind: wire.Inspected, Service: e.Service, Result: driver.Result{Inspected: true, Lingers: e.Lingers}})
}
