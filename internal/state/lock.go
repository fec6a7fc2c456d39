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

// LockPhase is how far a lock or an unlock has come.
type LockPhase string

// LockEnded is the phase of a lock or an unlock that is no longer under way.
const LockEnded LockPhase = ""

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
	// Since is when the lock was asked for.
	Since Time
	// LockedAt is when it was reached.
	LockedAt Time `json:",omitempty"`
	// PhaseBegan and Deadline bound the present phase.
	PhaseBegan Time `json:"Mark"`
	Deadline   Time `json:",omitempty"`
	// Swacts holds the ID of each domain's swact that the lock has asked for.
	Swacts map[string]uint64 `json:",omitempty"`
	Kube   KubeProgress      `json:"Outside,omitzero"`
	// Failure says why the lock or unlock did not happen, and Warning what went wrong in one that did.
	Failure string `json:",omitempty"`
	Warning string `json:",omitempty"`
}

// KubeProgress is Kubernetes's part in a lock.
type KubeProgress struct {
	// Done says that the phase's task in Kubernetes is done, and Waiting what it waits for until then.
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

// LockOnlyWaits reports whether a lock of the node has been asked for, and has taken nothing yet.
func (v *View) LockOnlyWaits(node string) bool {
	return v.Admin(node) == Locking && !v.Locks.Value(node).Evict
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
	// Skipped says that the run never began. Failure describes the first hook that failed, unless its failure is ignored.
	Skipped bool   `json:",omitempty"`
	Failure string `json:",omitempty"`
}
