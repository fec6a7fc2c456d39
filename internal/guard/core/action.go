package core

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/wire"
	"smd/internal/sys/clock"
)

// action is one entry of a unit's queue.
type action struct {
	id      ID
	unit    *unit
	kind    driver.Action
	want    driver.Unit
	callers []caller
	// own marks an action that the guard itself has decided on. With an epoch in
	// want, it is skipped if the unit no longer runs under that epoch.
	own bool

	awaitsKill bool  // it must not begin until a Kill has been answered
	begun      bool  // the shell has been told to run it
	cause      error // why it was refused or cut short
	done       bool
	result     driver.Result
}

var (
	errActionOver  = errors.New("the action is over")
	errStopping    = errors.New("the service is being stopped")
	errPromoting   = errors.New("the service is being promoted")
	errNotRunning  = errors.New("the service is not running")
	errNewerCopies = errors.New("the primary has changed meanwhile")
)

// absent is the result of a stop that had nothing to do.
var absent = driver.Result{Presence: driver.Absent, Health: driver.Healthy}

// starts reports whether the action brings something up.
func (a *action) starts() bool { return a.kind == driver.Start || a.kind == driver.Promote }

// onlyLooks reports whether the action leaves the service in its state and its role.
func (a *action) onlyLooks() bool { return a.kind == driver.Probe || a.onlyTells() }

// onlyTells reports whether the action's result says nothing of the service.
func (a *action) onlyTells() bool { return a.kind == driver.Follow || a.kind == driver.Reload }

// needsEpoch reports whether only the domain's active may do this.
func (a *action) needsEpoch() bool {
	s := &a.want.Service
	return a.starts() && s.Domain != "" && (a.kind == driver.Promote || !s.Promotable())
}

// serves reports whether the action's result will also answer a new request.
func (a *action) serves(kind driver.Action, want driver.Unit) bool {
	switch {
	case a.kind != kind || a.cause != nil || a.own || want.Wary && !a.want.Wary:
		return false
	case kind == driver.Follow:
		return reflect.DeepEqual(a.want.Copies, want.Copies)
	case kind == driver.Probe && want.Service.Promotable(), kind == driver.Reload:
		// A copy is measured, and files are read, as of the request. So an earlier action will not do.
		return !a.begun
	}
	return !a.starts() || a.want.Epoch == want.Epoch
}

// CheckAction says why no driver of this build can do an action to a service, if so.
func CheckAction(kind driver.Action, s *config.Service) error {
	switch {
	case s.Kind() == "":
		return fmt.Errorf("the guard has no driver for %s", s.Name)
	case kind == driver.Start, kind == driver.Stop, kind == driver.Probe, kind == driver.Reload:
	case (kind == driver.Promote || kind == driver.Demote || kind == driver.Follow) && s.Promotable():
	default:
		return fmt.Errorf("cannot %s %s", kind, s.Name)
	}
	return nil
}

// act takes a daemon's request for an action.
func (g *Guard) act(from caller, kind driver.Action, want driver.Unit) {
	if err := CheckAction(kind, &want.Service); err != nil {
		g.answer(from, err)
		return
	}
	u := g.unit(want.Service.Name)
	if n := len(u.queue); n > 0 && u.queue[n-1].serves(kind, want) {
		last := u.queue[n-1]
		last.callers = append(last.callers, from)
		return
	}
	if kind == driver.Stop || kind == driver.Demote {
		g.cutStartForStop(u)
	}
	if kind == driver.Promote {
		// A failover must not wait for a reload that hangs.
		g.cut(u, errPromoting, driver.Reload)
	}
	if kind == driver.Follow && (!u.spec.Service.Agent() || want.Copies.Deposes(u.spec.Copies)) {
		g.cut(u, errNewerCopies, driver.Follow)
	}
	g.enqueue(&action{id: g.newID(), unit: u, kind: kind, want: want, callers: []caller{from}})
}

// ownAction returns an action of the guard's own, not yet queued. An epoch of zero makes it unconditional.
func (g *Guard) ownAction(u *unit, kind driver.Action, epoch uint64) *action {
	want := driver.Unit{Service: u.spec.Service, Epoch: epoch}
	return &action{id: g.newID(), unit: u, kind: kind, want: want, own: true}
}

// cutStartForStop spares an agent, whose stop may not cope with half a start.
func (g *Guard) cutStartForStop(u *unit) {
	g.cut(u, driver.ErrStopAsked, driver.Follow)
	g.cut(u, errStopping, driver.Reload)
	if !u.spec.Service.Agent() {
		g.cut(u, driver.ErrStopAsked, driver.Start, driver.Promote)
	}
}

// cut ends the unit's actions of the given kinds, whether they wait or are under way.
func (g *Guard) cut(u *unit, cause error, kinds ...driver.Action) {
	for _, a := range u.queue {
		if a.cause != nil || !slices.Contains(kinds, a.kind) {
			continue
		}
		a.cause = cause
		if a.begun {
			g.emit(CancelAction{ID: a.id, Cause: cause})
		}
	}
}

func (g *Guard) enqueue(a *action) {
	u := a.unit
	u.queue = append(u.queue, a)
	g.advance(u)
}

// advance begins the unit's next action if it can, after finishing those that need no driver.
func (g *Guard) advance(u *unit) {
	for len(u.queue) > 0 {
		a := u.queue[0]
		if a.begun || a.awaitsKill {
			return
		}
		if a.cause == nil && a.starts() {
			a.cause = g.admit(a)
		}
		// Some scripts start a service that they are told to reload, so only what may run here is reloaded.
		if a.cause == nil && a.kind == driver.Reload && (!u.up || u.evicted) {
			a.cause = errNotRunning
		}
		switch {
		case a.cause != nil:
			a.result = driver.Result{Presence: driver.Absent, Health: driver.Unsure, Reason: a.cause.Error()}
			if u.live {
				a.result.Presence = driver.Unknown
			}
		case a.own && a.want.Epoch != 0 && a.want.Epoch != u.spec.Epoch:
			a.result = absent
		case a.kind == driver.Follow && u.instance == 0:
			a.result = absent
		case a.kind == driver.Stop && u.held && u.instance == 0 && (u.last.OK() || u.last.Hopeless):
			// The guard has stopped it already, or it never began, and no probe has found it since.
			a.result = absent
			g.record(a)
			g.pruneJournal(u)
		default:
			g.begin(a)
			return
		}
		g.finish(a)
	}
}

// admit says why a start or a promotion may not happen now, if so.
func (g *Guard) admit(a *action) error {
	u, s := a.unit, &a.want.Service
	switch {
	case g.Closing():
		return ErrClosing
	case u.live && u.spec.Service.Domain != s.Domain:
		return fmt.Errorf("%s still runs as part of another domain; stop it first", s.Name)
	case u.evicted && u.live && !s.Agent():
		return fmt.Errorf("%s is left from a closed epoch; stop it first", s.Name)
	case a.needsEpoch():
		return g.authority.Allows(s.Domain, a.want.Epoch, g.now)
	}
	return nil
}

// begin hands an action to the driver.
func (g *Guard) begin(a *action) {
	u := a.unit
	g.updateSpec(a)
	if !a.own {
		u.spec.Copies = a.want.Copies
	}
	if a.starts() {
		g.markStarted(u)
		u.failedIn = 0
		u.spec.TrustsKill = a.want.TrustsKill
	}
	if a.needsEpoch() {
		u.spec.Epoch = a.want.Epoch
		u.found = false
	}
	if a.needsEpoch() || (a.starts() && u.spec.Epoch == 0) {
		u.evicted = false
	}
	if a.kind == driver.Stop || a.kind == driver.Demote && u.spec.Service.PromotedByCommand() {
		u.up = false
	}
	a.begun = true
	g.actions[a.id] = a
	g.emit(RunAction{
		ID:      a.id,
		Action:  a.kind,
		Unit:    u.spec,
		Node:    g.settings.Node,
		Journal: a.needsEpoch() && Journaled(&u.spec.Service),
	})
}

// updateSpec decides how much of the request's config the action uses. A live
// unit keeps the config that started it, so that a stop ends what really runs.
func (g *Guard) updateSpec(a *action) {
	u := a.unit
	changed := !reflect.DeepEqual(u.spec.Service, a.want.Service)
	replaced := changed && u.spec.Service.Fingerprint() != a.want.Service.Fingerprint()
	switch {
	case !u.live && (u.instance == 0 || a.starts() || replaced):
		// Otherwise the instance of an earlier probe stays, with its epoch and what it knows of the processes that it found.
		g.markGone(u)
		u.spec.Service = a.want.Service
		g.openInstance(u)
	case changed && !replaced && !a.own:
		// Timeouts change without a restart, and the next guard must know them too.
		u.spec.Service = a.want.Service
		if u.epochInUse() != 0 && Journaled(&u.spec.Service) {
			g.emit(PruneJournal{Lacking: true})
		}
	}
}

// MayProceed says why the driver of a RunAction must not start or promote anything now, if so.
func (g *Guard) MayProceed(id ID, now clock.Instant) error {
	a := g.actions[id]
	switch {
	case a == nil:
		return errActionOver
	case a.cause == nil && a.needsEpoch():
		return g.authority.Allows(a.want.Service.Domain, a.want.Epoch, now)
	}
	return a.cause
}

func (g *Guard) actionDone(id ID, result driver.Result) {
	a := g.actions[id]
	delete(g.actions, id)
	u := a.unit
	a.result = result
	unconfirmed := u.unconfirmed
	g.record(a)
	if a.kind != driver.Probe || u.unconfirmed != unconfirmed {
		g.pruneJournal(u)
	}
	if a.own && !result.OK() {
		g.log(slog.LevelError, "cannot "+string(a.kind)+" a service",
			slog.String("service", u.spec.Service.Name), slog.String("reason", result.Reason))
	}
	g.finish(a)
	if end := u.pendingEnd; end != nil {
		u.pendingEnd = nil
		g.announceEnd(u, *end)
	}
	g.advance(u)
}

// finish answers the first action of a unit's queue, and drops it.
func (g *Guard) finish(a *action) {
	event := wire.Event{Service: a.want.Service.Name, Result: a.result}
	if a.cause != nil {
		event.Refused = a.cause.Error()
	}
	g.reply(event, a.callers...)
	a.done = true
	a.unit.queue = slices.Delete(a.unit.queue, 0, 1)
}
