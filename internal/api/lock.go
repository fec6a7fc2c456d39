package api

import "time"

// Lock is a node's lock or unlock.
type Lock struct {
	Node string `json:"node"`
	// ID grows with each lock and each unlock of the node.
	ID uint64 `json:"id"`
	// Admin is unlocked, locking, locked or unlocking.
	Admin string `json:"admin"`
	// Phase is empty once the lock or unlock has ended. A lock goes through
	// waiting, before-lock, swacting, draining, stopping and after-lock, and an
	// unlock through before-unlock, starting and after-unlock.
	Phase string `json:"phase"`
	// Owner names the automation that holds the lock. It is empty for an operator's.
	Owner  string    `json:"owner,omitempty"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Deadline ends the phase.
	Deadline   time.Time `json:"deadline,omitzero"`
	WaitingFor string    `json:"waiting_for,omitempty"`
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
