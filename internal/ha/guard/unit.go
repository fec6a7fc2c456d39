package guard

import (
	"context"
	"slices"

	"smd/internal/ha/guard/wire"
	"smd/internal/services/driver"
	"smd/internal/services/host"
	"smd/internal/services/output"
)

// unit is the guard's record of one service.
type unit struct {
	// spec is the service as it was started. Its Epoch is not zero for as long
	// as anything may be left that only that epoch allowed.
	spec     driver.Unit
	instance host.Instance
	log      *output.Log
	order    uint64
	last     driver.Result

	// unconfirmed is the epoch of an agent that says it has stopped, until a probe agrees.
	unconfirmed uint64

	held    bool // started here, and not yet stopped by request
	live    bool // held, and not known to be absent
	up      bool // the daemon was told that it runs, so its end is news
	evicted bool // its epoch is closed, so its end is no news

	// queue holds the action under way, then those that wait.
	queue []*action
	// news is an end that came while an action was under way.
	news *driver.Result
}

// action is a request for a unit, or the guard's own wish.
type action struct {
	unit    *unit
	kind    driver.Action
	want    driver.Unit
	callers []caller
	// own marks a stop or a demote that the guard wants. With an epoch in want,
	// it is dropped if the unit no longer runs under that epoch.
	own bool

	// after, if set, is a kill that must be over first.
	after <-chan struct{}

	cancel  context.CancelCauseFunc // set once it has begun
	cause   error                   // why it was refused or cut short
	wasLive bool                    // the unit, before this began
	done    chan struct{}
	result  driver.Result
}

// starts reports whether the action brings something up.
func (a *action) starts() bool { return a.kind == driver.Start || a.kind == driver.Promote }

// needsEpoch reports whether only the domain's active may do this.
func (a *action) needsEpoch() bool {
	s := &a.want.Service
	return a.starts() && s.Domain != "" && (a.kind == driver.Promote || !s.Promotable())
}

// cut ends the actions of the given kinds, whether they wait or are under way.
func (u *unit) cut(cause error, kinds ...driver.Action) {
	for _, a := range u.queue {
		if slices.Contains(kinds, a.kind) && a.cause == nil {
			a.cause = cause
			if a.cancel != nil {
				a.cancel(cause)
			}
		}
	}
}

// undo returns the action that ends what the unit's epoch allowed.
func (u *unit) undo() *action {
	a := &action{unit: u, kind: driver.Stop, want: u.spec, own: true, done: make(chan struct{})}
	if u.spec.Service.Promotable() {
		a.kind = driver.Demote
	}
	return a
}

func (u *unit) state() wire.UnitState {
	s := wire.UnitState{Unit: u.spec, Last: u.last}
	for _, a := range u.queue {
		if a.kind != driver.Probe {
			s.Busy = a.kind
		}
	}
	return s
}

// gone records that nothing of the service is left.
func (u *unit) gone() {
	if u.instance != nil {
		u.instance.Close()
	}
	u.instance, u.live, u.up, u.spec.Epoch = nil, false, false, 0
}

// record takes in what an action did.
func (u *unit) record(a *action) {
	r := a.result
	switch s := &u.spec.Service; {
	case !s.Agent():
	case a.kind == driver.Stop || a.kind == driver.Demote:
		u.unconfirmed = max(u.unconfirmed, u.spec.Epoch)
	case a.needsEpoch() || a.kind == driver.Probe && r.ConfirmsEnd(s.Promotable()):
		u.unconfirmed = 0
	}
	switch {
	case a.kind == driver.Probe && u.live:
		// A monitor's word is no stop: what was started still gets one.
	case r.Presence == driver.Absent && (r.OK() || a.kind != driver.Stop):
		u.gone()
	case a.kind == driver.Demote && r.OK():
		u.spec.Epoch, u.evicted = 0, false
	case a.kind == driver.Probe || a.starts():
		u.up = u.up || r.OK() && a.cause == nil
	}
	if a.kind == driver.Stop && !u.live && !a.own {
		u.held = false
	}
	if a.kind != driver.Probe || u.live && r.Health != driver.Unsure {
		u.last = r
	}
}
