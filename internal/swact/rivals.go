package swact

import (
	"smd/internal/ha"
	"smd/internal/state"
)

// Introduction is what a node tells its peers of the cluster that it is in. It
// passes between versions of smd as JSON.
type Introduction struct {
	// Lineage has no ID while the node is in no cluster.
	Lineage state.Lineage
	Session ha.SessionID `json:",omitempty"`
	Quorum  bool         `json:",omitempty"`
	// Awaits is a session of the node's name that is not this daemon's. It shows as alive, and each election extends it.
	Awaits ha.SessionID `json:",omitempty"`
	// ReadOnly says that etcd refuses the node's writes, which the node therefore cannot store.
	ReadOnly bool `json:",omitempty"`
	// Active says that the node runs a domain, and Running that anything of one is on it, such as a stop under way.
	Active  bool `json:",omitempty"`
	Running bool `json:",omitempty"`
	// Seen is how far the node has seen etcd get. It says so only while it cannot act there itself.
	Seen Seen `json:",omitzero"`
	// InService says that the node has seen its cluster run a domain, and has not given way
	// to another cluster since. It lasts through a swact, when for a moment nothing runs.
	InService bool `json:",omitempty"`
	// Ended holds the last session of each node that the sender has seen the store end.
	Ended map[string]ha.SessionID `json:",omitempty"`
	// Config is for a peer that cannot reach the store, and may have missed a change.
	Config ConfigOutline `json:",omitzero"`
	// Identity tells a node that is back from a spare under its name.
	Identity state.Identity `json:",omitzero"`
	// Holders tells a peer that reaches no store which machine holds the lease of its name.
	Holders map[string]state.Identity `json:",omitempty"`
}

// ConfigOutline is what a node says of the config that it runs.
type ConfigOutline struct {
	Version     uint64
	Controllers []string
	// AllActive is the config's LeaselessDigest, which also covers the promotable services.
	AllActive string
}

// Seen is what a node remembers of a cluster's state in etcd: the revision of the last change, and that of its own last change.
type Seen struct {
	ClusterID   string
	Newest, Own ha.Revision
}

// Response is what a node does about a peer. A later one is stronger.
type Response int

// The responses.
const (
	// Ignore is for a peer that is no rival.
	Ignore Response = iota
	// Warn carries on, with an alarm. The rival is the one that holds back.
	Warn
	// HoldBack founds nothing and claims nothing, and leaves alone what runs.
	HoldBack
	// GiveWay also stops what runs.
	GiveWay
)

// Respond decides what a node does about a peer's introduction. When two nodes
// of different clusters have heard each other, at most one of them may claim,
// and at most one gives way, and then only to one that is active.
func Respond(own, peer Introduction) Response {
	wins := own.Lineage.Outranks(peer.Lineage)
	switch {
	case peer.Lineage.ID == "" || peer.Lineage.ID == own.Lineage.ID:
		return Ignore
	case own.Lineage.ID == "":
		return HoldBack
	case peer.Active && !wins:
		return GiveWay
	case peer.Running:
		return HoldBack
	case peer.InService && (!own.InService || !wins):
		return HoldBack
	case wins && !peer.Quorum && !peer.InService:
		// It is left over from before a recovery or a fence, and can do nothing.
		return Ignore
	case own.InService, wins && own.Lineage.DescendsFrom(peer.Lineage.ID):
		return Warn
	}
	// Neither is in service, and each may have changes that the other lacks. The operator chooses.
	return HoldBack
}
