package swact

import (
	"cmp"
	"fmt"
	"slices"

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
	// InStep says that the node has held a lease since it booted, or was last frozen for a whole round.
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

// Unfit says why the node must not go on alone even if its peer is off.
func (p Pair) Unfit() string {
	stranger := slices.IndexFunc(p.Store.Members, func(m ha.MemberStatus) bool {
		_, configured := p.Config.Node(m.Name)
		return m.Voter && !configured
	})
	_, member := p.Config.Node(p.Node)
	switch {
	case !member:
		return p.Node + " is no longer in the config"
	case stranger >= 0:
		// The silence may be that voter's, and turning the config's peer off would prove nothing of it.
		return p.Store.Members[stranger].Name + " still has a vote, though it is not one of the config's two"
	case !p.Store.Votes(p.Node):
		// Its peer has been deciding alone, and would do so again once it is back on.
		return p.Node + " has no vote, so it may lack changes that " + p.Peer().Name + " has made"
	case p.Store.Disk != "":
		return "the disk of " + p.Node + " is in trouble: " + p.Store.Disk
	case p.Leaving:
		return p.Node + " is shutting down"
	}
	return ""
}

// OutOfTurn says why no turn of the node is safe from its peer's, even for an operator's order.
func (p Pair) OutOfTurn() string {
	peer := p.Peer().Name
	if theirs := p.View.Reports.Value(peer).Turns; theirs != "" && theirs != p.Schedule() {
		return peer + " may have missed the last change of delay, lease or first domain, so the two could fence at once"
	}
	return ""
}

// MayNotFence says why the node must not fence its peer of its own accord.
func (p Pair) MayNotFence() string {
	peer := p.Peer()
	switch {
	case p.Unfit() != "":
		return p.Unfit()
	case !p.InStep:
		return fmt.Sprintf("%s has not been in step with %s since it booted or resumed, so it may not fence it", p.Node, peer.Name)
	case p.OutOfTurn() != "":
		return p.OutOfTurn()
	}
	return cmp.Or(p.fencesOnlyByOrder(), Fencing{View: p.View, Target: peer}.doubt())
}

// NoTurn says why the node has no safe turn against a peer that is on. It learns the other's turns only by losing
// quorum with it. A quiet round would show nothing, since whatever keeps the other from fencing may pass.
func (p Pair) NoTurn() string {
	if p.InStep {
		return ""
	}
	return fmt.Sprintf("%s is on, and %s has not met it since it booted or resumed, so the two could fence at once", p.Peer().Name, p.Node)
}

// fencesOnlyByOrder says what the store has against the node's going on alone.
func (p Pair) fencesOnlyByOrder() string {
	switch {
	case p.View.Paused():
		return "automatic recovery is paused"
	case p.View.Admin(p.Node) != state.Unlocked && !p.View.LockOnlyWaits(p.Node):
		return p.Node + " is " + string(p.View.Admin(p.Node))
	case p.View.Reports.Value(p.Node).NotReady != "":
		return p.Node + " is not ready: " + p.View.Reports.Value(p.Node).NotReady
	case !p.Leads && barAgainst(p.Config, p.View, p.Node, false) != "":
		return p.Node + " could not take over: " + barAgainst(p.Config, p.View, p.Node, false)
	}
	return ""
}
