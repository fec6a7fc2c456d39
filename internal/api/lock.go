package api

import (
	"context"
	"time"
)

// Locks takes nodes out of service, and gives them back. Each call stores its
// request and returns. Status shows the progress, by ID.
type Locks interface {
	Bars
	Lock(ctx context.Context, by Caller, req LockRequest) (Lock, error)
	WithdrawLock(ctx context.Context, by Caller, req WithdrawLockRequest) (Lock, error)
	Unlock(ctx context.Context, by Caller, req LockRequest) (Lock, error)
}

var (
	lockRoute         = change("/v1/lock", "Lock a node once its jobs have ended, or preview that", Backend.Lock)
	withdrawLockRoute = change("/v1/lock/cancel", "Take back a lock that has not been reached", Backend.WithdrawLock)
	unlockRoute       = change("/v1/unlock", "Unlock a node", Backend.Unlock)
)

// LockRequest asks for a lock or an unlock.
type LockRequest struct {
	Node   string `json:"node"`
	Reason string `json:"reason,omitempty"`
	// Owner names the automation that asks. An operator leaves it empty.
	Owner string `json:"owner,omitempty"`
	// Force makes a lock cancel its blockers, and lets an unlock override the owner.
	Force  bool `json:"force,omitempty"`
	DryRun bool `json:"dry_run,omitempty"`
	// WaitSeconds bounds a lock's wait for jobs; by default 600.
	WaitSeconds float64 `json:"wait_seconds,omitempty"`
}

// WithdrawLockRequest names a lock.
type WithdrawLockRequest struct {
	Node string `json:"node"`
	ID   uint64 `json:"id"`
}

// Lock asks for a node's lock.
func (c *Client) Lock(ctx context.Context, req LockRequest) (Lock, error) {
	return lockRoute.call(ctx, c, req)
}

// WithdrawLock takes back a lock that has not been reached.
func (c *Client) WithdrawLock(ctx context.Context, node string, id uint64) (Lock, error) {
	return withdrawLockRoute.call(ctx, c, WithdrawLockRequest{node, id})
}

// Unlock asks for a node's lock to be released.
func (c *Client) Unlock(ctx context.Context, req LockRequest) (Lock, error) {
	return unlockRoute.call(ctx, c, req)
}

// Lock is a node's lock or unlock.
type Lock struct {
	Node string `json:"node"`
	// ID grows with each lock and each unlock of the node.
	ID uint64 `json:"id"`
	// Admin is unlocked, locking, locked or unlocking.
	Admin string `json:"admin" enum:"state.Admin"`
	// Phase is empty once the lock or unlock has ended. A lock goes through
	// waiting, before-lock, swacting, draining, stopping and after-lock, and an
	// unlock through before-unlock, starting and after-unlock.
	Phase string `json:"phase" enum:"empty state.LockPhase"`
	// Owner names the automation that holds the lock. It is empty for an operator's.
	Owner  string    `json:"owner,omitempty"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// LockedSince is when the node became locked, while it is. Since is when that was asked for.
	LockedSince time.Time `json:"locked_since,omitzero"`
	// Deadline ends the phase.
	Deadline   time.Time `json:"deadline,omitzero"`
	WaitingFor string    `json:"waiting_for,omitempty"`
	// BetweenSteps says that nothing holds the lock up, and its next step is about to begin.
	BetweenSteps bool `json:"between_steps,omitempty"`
	// Blockers are the first ten jobs that the lock waits for.
	Blockers []Job `json:"blockers,omitempty"`
	// Failure says why the lock or unlock did not happen, and Warning what went wrong in one that did.
	Failure string `json:"failure,omitempty"`
	Warning string `json:"warning,omitempty"`
	// Joined, in the answer to a request, says that an earlier request had asked for the same.
	Joined bool `json:"joined,omitempty"`
	// Steps, in a dry run, are those that would be taken.
	Steps []string `json:"steps,omitempty"`
}
