package state

// Admin is a node's administrative state.
type Admin string

// The administrative states.
const (
	Unlocked Admin = "unlocked"
	Locking  Admin = "locking"
	Locked   Admin = "locked"
)

// Lock takes a node out of service. A node without one is unlocked.
type Lock struct {
	Admin Admin
	// Evict says that the node must run no services.
	Evict bool `json:",omitempty"`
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
