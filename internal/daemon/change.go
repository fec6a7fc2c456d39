package daemon

import (
	"context"
	"errors"
	"time"

	"smd/internal/api"
	"smd/internal/clock"
	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/state"
)

const (
	// readPatience is how long a read tries to catch up before it answers from what the node has.
	readPatience = 300 * time.Millisecond
	// changePatience is how long a change waits for quorum, and then for its commit. It outlasts an election.
	changePatience = 5 * time.Second
)

// await returns the first snapshot that satisfies a condition.
func (d *daemon) await(ctx context.Context, satisfies func(*engine.Snapshot) bool) (*engine.Snapshot, error) {
	for {
		changed := d.Changed()
		s := d.look()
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

// present returns a snapshot that has every change acknowledged before the call.
func (d *daemon) present(ctx context.Context) (*engine.Snapshot, error) {
	_, rev, err := d.store.Get(ctx, "revision")
	if err != nil {
		return d.look(), err
	}
	return d.await(ctx, func(s *engine.Snapshot) bool { return s.Stored.Rev >= rev })
}

// recent is present for a read, which must answer without quorum too.
func (d *daemon) recent(ctx context.Context) (s *engine.Snapshot, current bool) {
	if !d.store.Status().Quorum {
		return d.look(), false
	}
	ctx, cancel := context.WithTimeout(ctx, max(readPatience, d.look().Config.Timing.Election))
	defer cancel()
	s, err := d.present(ctx)
	return s, err == nil
}

// decider is a command: it fills a change from a snapshot, or refuses. It may be run more than once.
type decider func(s *engine.Snapshot, now state.Time, c *state.Change) error

// change runs a command against the present until the store takes its change,
// and returns once this node's view has it. An empty change is not stored.
func (d *daemon) change(ctx context.Context, decide decider) error {
	deciding, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	for {
		_, err := d.present(deciding)
		s, notReady := d.await(deciding, func(s *engine.Snapshot) bool { return s.Ready })
		if err != nil || notReady != nil {
			return d.unavailable()
		}
		now, c := clock.Now(), &state.Change{}
		if err := decide(s, s.TimeAt(now), c); err != nil || c.Len() == 0 {
			return refusal(err)
		}
		if err := s.Stored.Supported(s.Config, c); err != nil {
			return refusal(err)
		}
		if err := d.commit(ctx, c.Txn(s.Origin(now, time.Now(), 1<<32+d.serial.Add(1)))); !errors.Is(err, ha.ErrConflict) {
			for _, event := range c.Events {
				if err == nil {
					d.Logger.Info(event.Reason, "subject", event.Subject)
				}
			}
			return err
		}
	}
}

func (d *daemon) commit(ctx context.Context, txn ha.Txn) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changePatience)
	defer cancel()
	began := time.Now()
	rev, err := d.store.Commit(ctx, txn)
	switch {
	case err == nil:
		d.metrics.Commit(time.Since(began))
		// The change is stored whether or not the view shows it in time.
		_, _ = d.await(ctx, func(s *engine.Snapshot) bool { return s.Stored.Rev >= rev })
		return nil
	case errors.Is(err, ha.ErrConflict):
		return err
	case errors.Is(err, ha.ErrUnavailable):
		return d.unavailable()
	case errors.Is(err, ha.ErrInvalid), errors.Is(err, ha.ErrLeaseEnded):
		return api.Errorf(api.Refused, "the store refused the change: %v", err)
	}
	return api.Errorf(api.OutcomeUnknown, "the change may or may not have been stored (%v); see 'smd status'", err)
}

func (d *daemon) unavailable() error {
	if status := d.store.Status(); !status.Quorum {
		return api.Errorf(api.Unavailable, "nothing was changed: %s has no quorum (%s)", d.Node, status.Reason)
	}
	return api.Errorf(api.Unavailable, "nothing was changed: the cluster did not answer within %s; try again", changePatience)
}

// refusal turns a decider's refusal into the API's.
func refusal(err error) error {
	var r *state.Refusal
	if !errors.As(err, &r) {
		return err
	}
	code := map[state.Objection]api.Code{state.NotNow: api.Refused, state.NoSuch: api.NotFound, state.Senseless: api.Invalid}[r.Objection]
	return &api.Error{Code: code, Message: r.Why}
}
