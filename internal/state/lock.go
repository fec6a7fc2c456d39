package state

import (
	"smd/internal/config"
	"smd/internal/ha"
)

// Admin is a node's administrative state.
type Admin string

// The administrative states.
const (
	Unlocked  Admin = "unlocked"
	Locking   Admin = "locking"
	Locked    Admin = "locked"
	Unlocking Admin = "unlocking"
)

// LockPhase is how far a lock or an unlock has come. It is empty once that has ended.
type LockPhase string

// The phases of a lock, and then those of an unlock, in order.
const (
	LockWaiting    LockPhase = "waiting"
	LockPreparing  LockPhase = "before-lock"
	LockSwacting   LockPhase = "swacting"
	LockDraining   LockPhase = "draining"
	LockStopping   LockPhase = "stopping"
	LockConcluding LockPhase = "after-lock"

	UnlockPreparing  LockPhase = "before-unlock"
	UnlockStarting   LockPhase = "starting"
	UnlockConcluding LockPhase = "after-unlock"
)

// Lock is a node's lock or unlock under way, or else its last one. A node without one is unlocked.
type Lock struct {
	// ID grows with each lock and each unlock.
	ID    uint64
	Admin Admin
	Phase LockPhase `json:",omitempty"`
	// Evict says that the node must run no services.
	Evict bool `json:",omitempty"`
	// Owner names the automation that holds the lock. It is empty for an operator's.
	Owner  string `json:",omitempty"`
	By     string
	Reason string `json:",omitempty"`
	Force  bool   `json:",omitempty"`
	// Jobs holds the tokens of the job that asked and of its ancestors, itself last.
	Jobs []string `json:",omitempty"`
	// Since is when the lock was asked for. Mark is when the phase began, and Deadline ends it.
	Since    Time
	Mark     Time
	Deadline Time `json:",omitempty"`
	// Swacts holds the ID of each domain's swact that the lock has asked for.
	Swacts  map[string]uint64 `json:",omitempty"`
	Outside Outside           `json:",omitzero"`
	// Failure says why the lock or unlock did not happen, and Warning what went wrong in one that did.
	Failure string `json:",omitempty"`
	Warning string `json:",omitempty"`
}

// Outside is Kubernetes's part in a lock.
type Outside struct {
	// Done says that the phase's errand is done, and Waiting what it waits for until then.
	Done    bool   `json:",omitempty"`
	Waiting string `json:",omitempty"`
	// Marked says that the node may be cordoned or tainted. It outlasts the lock, until that is undone.
	Marked bool `json:",omitempty"`
}

// Admin returns a node's administrative state. A lock that cannot be read counts as a lock.
func (v *View) Admin(node string) Admin {
	if lock, ok := v.Locks.Get(node); ok {
		return lock.Admin
	}
	if v.Locks.Unreadable(node) {
		return Locked
	}
	return Unlocked
}

// HookRun is one run of a hook point's hooks. Runs take their turns in the order of their names.
type HookRun struct {
	Point config.HookPoint
	// Subject is the node or the domain, and Of the ID of its lock or swact.
	Subject string
	Of      uint64
	Node    string
	Env     []string
	// Left names the hooks that have not ended. The run is over when there are none.
	Left []string `json:",omitempty"`
	// Session is the node's, once the run has begun.
	Session ha.SessionID `json:",omitempty"`
	// Skipped says that the run never began. Failure is the first that counts.
	Skipped bool   `json:",omitempty"`
	Failure string `json:",omitempty"`
}
