package daemon

import (
	"context"
	"time"

	"smd/internal/api"
	"smd/internal/engine/command"
	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/status"
)

// duration reads a request's seconds. An absurd number stays absurd, rather than wrap around.
func duration(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(max(seconds, -century), century) * float64(time.Second))
}

func caller(by api.Caller) maintenance.Caller { return maintenance.Caller{Name: by.Name, Job: by.Job} }

func lockRequest(by api.Caller, req api.LockRequest) maintenance.LockRequest {
	return maintenance.LockRequest{
		Node: req.Node, Owner: req.Owner, Reason: req.Reason, Force: req.Force, Wait: duration(req.WaitSeconds), By: caller(by),
	}
}

// Lock stores a request for a lock, or in a dry run says what it would do.
func (d *daemon) Lock(ctx context.Context, by api.Caller, req api.LockRequest) (api.Lock, error) {
	o, err := d.commands(ctx).Lock(lockRequest(by, req), req.DryRun)
	return lockAnswer(req.Node, req.DryRun, o, err)
}

// Unlock stores a request for an unlock.
func (d *daemon) Unlock(ctx context.Context, by api.Caller, req api.LockRequest) (api.Lock, error) {
	o, err := d.commands(ctx).Unlock(lockRequest(by, req), req.DryRun)
	return lockAnswer(req.Node, req.DryRun, o, err)
}

// WithdrawLock takes back a lock that has not been reached.
func (d *daemon) WithdrawLock(ctx context.Context, by api.Caller, req api.WithdrawLockRequest) (api.Lock, error) {
	o, err := d.commands(ctx).WithdrawLock(req.Node, req.ID, caller(by))
	return lockAnswer(req.Node, false, o, err)
}

func lockAnswer(node string, dryRun bool, o command.Outcome, err error) (api.Lock, error) {
	if err != nil {
		return api.Lock{}, refusal(err)
	}
	after := o.Maintenance()
	lock := after.View.Locks.Value(node)
	answer := status.Maintenance{Cluster: after, Wall: time.Now()}.NodeLock(node)
	answer.Joined = lock.ID == o.Before.Stored.Locks.Value(node).ID
	if dryRun && lock.Phase == state.LockWaiting {
		answer.Steps = after.DryRunLock(node, lock)
	}
	return answer, nil
}
