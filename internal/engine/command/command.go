// Package command is the body of every command that changes the cluster.
//
// A command runs beside the engine's loop, since a large one could hold the loop
// up for longer than the lease allows. It reads as plain steps, but waits only
// through its Shell, so the daemon and the simulation run the very same code.
package command

import (
	"errors"
	"time"

	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// Patience is how long a change waits for quorum, and then for its commit. It outlasts an election.
const Patience = 5 * time.Second

// Shell is the node that a command runs on, on behalf of one caller.
type Shell interface {
	// Now reads the node's own clock, and the wall clock that labels events.
	Now() (clock.Instant, time.Time)
	// Call asks the store, and waits for the answer. A commit goes on even if the caller has gone.
	Call(ha.Call) ha.Answer
	// Send asks the store, and does not wait.
	Send(ha.Call)
	// Await returns the first snapshot that satisfies a condition. If the time runs
	// out or the caller has gone, it returns the latest one and false.
	Await(limit time.Duration, satisfies func(*engine.Snapshot) bool) (*engine.Snapshot, bool)
	// Gone returns an error once the caller no longer waits for the answer.
	Gone() error
	StoreStatus() ha.Status
	// GoOnAlone gives the engine an order, and waits for its outcome.
	GoOnAlone(engine.FenceOrder) error
	// Serial returns a number that it has never returned on this node.
	Serial() uint64
	// Stored tells of the events of a change that the store has taken.
	Stored([]state.Event)
}

// Runner runs commands on a shell.
type Runner struct{ Shell }

// Decider fills a change from a snapshot, or refuses. It may be run more than once.
type Decider func(s *engine.Snapshot, now state.Time, c *state.Change) error

// Outcome is a change, and what it was decided by.
type Outcome struct {
	Before *engine.Snapshot
	Now    state.Time
	Change *state.Change
}

// After is the state as the change itself left it, whatever has happened since.
func (o Outcome) After() *state.View { return o.Before.Stored.With(o.Change) }

// Maintenance is the locks and jobs as the change left them.
func (o Outcome) Maintenance() maintenance.Cluster {
	return maintenance.Cluster{Config: o.Before.Config, View: o.After(), Now: o.Now}
}

// commandSerials keeps the IDs of a command's events apart from those of the engine's own.
const commandSerials = 1 << 32

// Change runs a decider against the present until the store takes its change,
// and returns once this node's view has it. An empty change is not stored.
func (r Runner) Change(decide Decider) (Outcome, error) { return r.change(false, decide) }

// change is Change, or in a dry run all of it but the commit.
func (r Runner) change(dryRun bool, decide Decider) (Outcome, error) {
	began, _ := r.Now()
	for {
		s, err := r.present(began.Add(Patience))
		if err != nil {
			return Outcome{}, err
		}
		now, wall := r.Now()
		o := Outcome{Before: s, Now: s.TimeAt(now), Change: &state.Change{}}
		if err := decide(s, o.Now, o.Change); err != nil || dryRun || o.Change.Len() == 0 {
			return o, err
		}
		if err := s.Stored.Supported(s.Config, o.Change); err != nil {
			return o, err
		}
		err = r.commit(o.Change.Txn(s.Origin(now, wall, commandSerials+r.Serial())))
		if err == nil {
			r.Stored(o.Change.Events)
		}
		if !errors.Is(err, ha.ErrConflict) {
			return o, err
		}
	}
}

// Present returns a snapshot that has every change acknowledged before the call, and is fit to decide by.
func (r Runner) Present() (*engine.Snapshot, error) {
	now, _ := r.Now()
	return r.present(now.Add(Patience))
}

func (r Runner) present(deadline clock.Instant) (*engine.Snapshot, error) {
	if r.left(deadline) <= 0 {
		return nil, r.unavailable()
	}
	read := r.Call(ha.Call{Verb: ha.Read, Timeout: r.left(deadline)})
	if read.Err != nil {
		return nil, r.unavailable()
	}
	s, ok := r.Await(r.left(deadline), func(s *engine.Snapshot) bool { return s.Ready && s.Stored.Rev >= read.Rev })
	if !ok {
		return nil, r.unavailable()
	}
	return s, nil
}

func (r Runner) commit(txn ha.Txn) error {
	a := r.Call(ha.Call{Verb: ha.Commit, Txn: txn, Timeout: Patience})
	switch {
	case a.Err == nil:
		// The change is stored whether or not the view shows it in time.
		r.Await(Patience, func(s *engine.Snapshot) bool { return s.Stored.Rev >= a.Rev })
		return nil
	case errors.Is(a.Err, ha.ErrConflict):
		return a.Err
	case errors.Is(a.Err, ha.ErrUnavailable):
		return r.unavailable()
	case errors.Is(a.Err, ha.ErrInvalid), errors.Is(a.Err, ha.ErrLeaseEnded):
		return state.Refuse(state.NotNow, "the store refused the change: %v", a.Err)
	}
	return state.Refuse(state.OutcomeUnknown, "the change may or may not have been stored (%v); see 'smd status'", a.Err)
}

func (r Runner) unavailable() error {
	if status := r.StoreStatus(); !status.Quorum {
		return state.Refuse(state.Unavailable, "nothing was changed: %s has no quorum (%s)", r.latest().Node, status.Reason)
	}
	return state.Refuse(state.Unavailable, "nothing was changed: the cluster did not answer within %s; try again", Patience)
}

// latest is what the node knows now, which may be old.
func (r Runner) latest() *engine.Snapshot {
	s, _ := r.Await(0, func(*engine.Snapshot) bool { return true })
	return s
}

func (r Runner) left(deadline clock.Instant) time.Duration {
	now, _ := r.Now()
	return deadline.Sub(now)
}
