package ha

import (
	"slices"
	"time"
)

// Member is a node as the config lists it.
type Member struct {
	Name      string
	Addresses []string // one host:port for each link
}

// Goal is the shape that a store should take. A store that does not run on
// the cluster's own nodes ignores it.
type Goal struct {
	// Members is who should vote. Nil leaves the membership as it is.
	Members []Member
	// AvoidLeader names nodes that should not lead, if another can: the death
	// of an active that leads costs an election on top of the lease.
	AvoidLeader []string
	// Leaving names members that are about to go, in the order in which they have said so.
	// The others must keep a quorum without them; see NextToRest.
	Leaving []string
	// Election, if not zero, is the election timeout to use from now on.
	Election time.Duration
}

// Status is one node's view of the store.
type Status struct {
	// NodeID is the random ID of this node's data directory.
	NodeID string
	// ClusterID is the Raft store's ID of the cluster. It is empty for an outside store, and until the node has joined.
	ClusterID string
	// Quorum says that this node is in touch with a leader.
	Quorum bool
	// Reason says why there is no quorum.
	Reason string
	// Leader is the leader's name, if it is one of the cluster's nodes.
	Leader        string
	LeaderChanges uint64
	// Silence is the time since this node was last in touch with a leader.
	Silence time.Duration
	// Members is the membership as last known. It is empty for an outside store.
	Members []MemberStatus
	// Disk names the fault of this node's data directory, if it has one.
	Disk string
	// DiskFull says that the fault is a lack of space.
	DiskFull bool
	// DirLost says that the fault is that the directory was deleted or replaced.
	DirLost bool
	// ReadOnly says why an outside store refuses this node's writes, if it does.
	ReadOnly string
}

// Votes reports whether a node has a vote, as far as this one knows.
func (s Status) Votes(node string) bool {
	i := slices.IndexFunc(s.Members, func(m MemberStatus) bool { return m.Name == node })
	return i >= 0 && s.Members[i].Voter
}

// MemberStatus is one member as the leader last saw it.
type MemberStatus struct {
	Name      string
	Address   string
	Voter     bool
	Reachable bool
	// Lag is the number of committed entries that the member has not stored.
	Lag uint64
}
