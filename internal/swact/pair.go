package swact

import (
	"fmt"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
)

// Pair is what one of two controllers without a witness knows when it has lost the other.
type Pair struct {
	Config *config.Config
	// View is as it was when quorum was lost.
	View *state.View
	Node string
	// Store is this node's own view of the store.
	Store ha.Status
	// InStep says that the node has held a lease since it booted.
	InStep bool
	// Leads says that the node runs the first domain.
	Leads   bool
	Leaving bool
}

// Peer is the other node.
func (p Pair) Peer() config.Node {
	if p.Config.Nodes[0].Name == p.Node {
		return p.Config.Nodes[1]
	}
	return p.Config.Nodes[0]
}

// Voting reports whether a node votes, as far as this one knows.
func (p Pair) Voting(node string) bool {
	for _, m := range p.Store.Members {
		if m.Name == node {
			return m.Voter
		}
	}
	return false
}

// Unfit says why the node must not go on alone even if its peer is off.
func (p Pair) Unfit() string {
	switch {
	case !p.Voting(p.Node):
		// Its peer has been deciding alone, and would do so again once it is back on.
		return p.Node + " has no vote, so it may lack changes that " + p.Peer().Name + " has made"
	case p.Store.Disk != "":
		return "the disk of " + p.Node + " is in trouble: " + p.Store.Disk
	case p.Leaving:
		return p.Node + " is shutting down"
	}
	return ""
}

// FenceAfter is how long after the loss of quorum the node may fence its peer,
// or why it may not. The active goes first, so the two never power each other off.
func (p Pair) FenceAfter(restartLease time.Duration) (wait time.Duration, never string) {
	peer := p.Peer()
	switch {
	case p.Unfit() != "":
		return 0, p.Unfit()
	case !p.InStep:
		return 0, fmt.Sprintf("%s has not been in step with %s since it booted, so it may not fence it", p.Node, peer.Name)
	case p.View.Paused():
		return 0, "automatic recovery is paused"
	case p.View.Admin(p.Node) != state.Unlocked:
		return 0, p.Node + " is " + string(p.View.Admin(p.Node))
	}
	// A peer that waits for this node's restart must still come first.
	if wait = p.Config.Timing.Lease; p.View.Sessions.Value(peer.Name).Away || !p.Leads && p.View.Sessions.Value(p.Node).Away {
		wait = max(wait, restartLease)
	}
	// The two can never be in the same case, even if one has missed the last change.
	turn := max(p.Config.Nodes[0].Fence.Delay, p.Config.Nodes[1].Fence.Delay)
	switch {
	case p.Leads:
		return wait, ""
	case len(p.Config.Domains) > 0 && p.View.Active(p.Config.Domains[0].Name) == peer.Name:
		return wait + peer.Fence.Delay, ""
	case p.Node == p.Config.Nodes[0].Name:
		return wait + 2*turn, ""
	}
	return wait + 3*turn, ""
}
