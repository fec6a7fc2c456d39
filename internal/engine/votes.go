package engine

import (
	"cmp"
	"slices"

	"smd/internal/ha"
	"smd/internal/state"
)

// A node whose going would end the quorum first hands its vote over. The store's leader makes
// the change, by ha.NextToRest. This file tells it who is going, and has those nodes wait for it.

// leavers lists the nodes that are going or may at any moment, by when they have said so.
// If no controller stays, a handover serves nobody, and the more nodes keep their votes, the more can start the cluster again.
// It then lists only those that have none, so that they get none.
func (e *Engine) leavers(also string) []string {
	cfg := e.configs.whole
	since := map[string]ha.Revision{}
	var nodes []string
	for _, node := range cfg.NodeNames() {
		since[node] = e.leavingSince(node)
		if since[node] != 0 || node == also {
			nodes = append(nodes, node)
		}
	}
	for _, m := range e.store.Members {
		if _, listed := cfg.Node(m.Name); !listed {
			nodes = append(nodes, m.Name) // it was removed
		}
	}
	// A locked node of a pair is no leaver, but it may be powered off like any other.
	stays := func(node string) bool {
		return e.view.Online(node) && !slices.Contains(nodes, node) && e.view.Admin(node) != state.Locked
	}
	if !slices.ContainsFunc(cfg.Controllers(), stays) {
		return slices.DeleteFunc(nodes, e.store.Votes)
	}
	slices.SortStableFunc(nodes, func(a, b string) int { return cmp.Compare(since[a], since[b]) })
	return nodes
}

// leavingSince is the revision of a node's last word that it is going, or zero.
func (e *Engine) leavingSince(node string) ha.Revision {
	lock := e.view.Locks.Value(node)
	switch {
	case e.view.Reports.Value(node).Leaving:
		return e.view.Reports.Rev(node)
	case e.configs.whole.Pair():
		// Its peer keeps the services without quorum, and the node needs its vote to go on alone.
		return 0
	case e.view.Sessions.Value(node).Away:
		return e.view.Sessions.Rev(node)
	case lock.Admin == state.Locked || lock.Phase == state.LockStopping:
		return e.view.Locks.Rev(node)
	}
	return 0
}

// quorumNeedsNode reports whether this node has to hand its vote over before it goes.
func (e *Engine) quorumNeedsNode() bool {
	leavers := e.leavers(e.Node)
	return slices.Contains(leavers, e.Node) && e.store.Votes(e.Node) && !ha.OutlastsLeavers(e.store.Members, leavers)
}

// lacksVote reports whether the store has this node as a member that does not vote.
func (e *Engine) lacksVote() bool {
	return len(e.store.Members) > 0 && !e.store.Votes(e.Node)
}
