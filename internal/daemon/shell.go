package daemon

import (
	"context"
	"errors"
	"time"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/engine/command"
	"smd/internal/ha"
	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// readPatience is how long a read tries to catch up before it answers from what the node has.
const readPatience = 300 * time.Millisecond

// await returns the first snapshot that satisfies a condition.
func (d *daemon) await(ctx context.Context, satisfies func(*engine.Snapshot) bool) (*engine.Snapshot, error) {
	for {
		changed := d.Changed()
		s := d.snapshot()
		if satisfies(s) {
			return s, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return s, ctx.Err()
		}
	}
}

// recent returns a snapshot for a read, which must answer without quorum too.
// It is current if it has every change that was acknowledged before the call.
func (d *daemon) recent(ctx context.Context) (s *engine.Snapshot, current bool) {
	if !d.store.Status().Quorum {
		return d.snapshot(), false
	}
	patience := max(readPatience, d.snapshot().Config.Timing.Election)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	read := ha.Call{Verb: ha.Read, Timeout: patience}.Do(ctx, d.store)
	if read.Err != nil {
		return d.snapshot(), false
	}
	s, err := d.await(ctx, func(s *engine.Snapshot) bool { return s.Stored.Rev >= read.Rev })
	return s, err == nil
}

// commandShell is the daemon as one caller's command sees it. It implements command.Shell.
type commandShell struct {
	d *daemon
	// caller ends when the caller has gone.
	caller context.Context
}

// commands runs commands for the caller whose context is given.
func (d *daemon) commands(caller context.Context) command.Runner {
	return command.Runner{Shell: commandShell{d: d, caller: caller}}
}

func (commandShell) Now() (clock.Instant, time.Time) { return clock.Now(), time.Now() }

func (s commandShell) Call(call ha.Call) ha.Answer {
	if call.Verb == ha.Commit {
		return s.d.timedCall(call)
	}
	return call.Do(s.caller, s.d.store)
}

func (s commandShell) Send(call ha.Call) { go call.Do(s.d.done, s.d.store) }

func (s commandShell) Await(limit time.Duration, satisfies func(*engine.Snapshot) bool) (*engine.Snapshot, bool) {
	ctx, cancel := context.WithTimeout(s.caller, limit)
	defer cancel()
	snapshot, err := s.d.await(ctx, satisfies)
	return snapshot, err == nil
}

func (s commandShell) Gone() error { return s.caller.Err() }

func (s commandShell) StoreStatus() ha.Status { return s.d.store.Status() }

func (s commandShell) GoOnAlone(order engine.FenceOrder) error {
	done := make(chan error, 1)
	order.Done = func(err error) { done <- err }
	s.d.tell(func(e *engine.Engine) { e.GoOnAlone(order) })
	select {
	case err := <-done:
		return err
	case <-s.caller.Done():
		return state.Refuse(state.OutcomeUnknown, "the order is still being carried out; see 'smd status'")
	}
}

func (s commandShell) Serial() uint64 { return s.d.serial.Add(1) }

func (s commandShell) Stored(events []state.Event) {
	for _, event := range events {
		s.d.Logger.Info(event.Reason, "subject", event.Subject)
	}
}

var refusalCodes = map[state.RefusalKind]api.Code{
	state.NotNow:         api.Refused,
	state.NoSuch:         api.NotFound,
	state.Invalid:        api.Invalid,
	state.Unavailable:    api.Unavailable,
	state.OutcomeUnknown: api.OutcomeUnknown,
}

// refusal turns a command's refusal into the API's.
func refusal(err error) error {
	if r, ok := errors.AsType[*state.Refusal](err); ok {
		return &api.Error{Code: refusalCodes[r.Kind], Message: r.Why}
	}
	if barred, ok := errors.AsType[*maintenance.Barred](err); ok {
		return &api.Error{Code: api.Barred, Message: barred.Error()}
	}
	return err
}
