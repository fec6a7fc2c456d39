package raftstore

import (
	"context"
	"slices"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/sys/clock"
)

// handOver tries to pass the lead to a voter that can do better, or to any
// voter if this one must go. It says whether there was one to try.
func (lead *leadership) handOver(ctx context.Context, must bool) bool {
	n := lead.node
	s := lead.node.store
	successor, found := lead.successor(ctx, must)
	if !found {
		return false
	}
	// Success means only that this node stopped leading. Whoever wins applies the same rule.
	err := await(ctx, func() raft.Future { return n.raft.LeadershipTransferToServer(successor.ID, successor.Address) })
	if err != nil && n.leads(lead.term) {
		s.log.Warn("could not pass on the lead", "to", nameOf(successor.ID), "error", err)
	}
	return true
}

// successor picks a voter that is caught up, may lead, and has a link to every other reachable member.
// If this node must go, any voter that is reachable and caught up will do.
func (lead *leadership) successor(ctx context.Context, must bool) (best raft.Server, found bool) {
	n := lead.node
	s := lead.node.store
	serverStates := n.serverStates()
	for _, o := range serverStates {
		name := nameOf(o.ID)
		avoided := slices.Contains(s.goal.Load().avoid, name)
		if o.ID == n.id || o.Suffrage != raft.Voter || !o.reachable || !o.caughtUp || (avoided && !must) {
			continue
		}
		if !must && n.isFar(o.ID) && !ha.OutlastsLeavers(situation{servers: serverStates}.members(), []string{s.opts.Self}) {
			continue // the quorum would end with this node anyway, and a long election could cost a lease
		}
		// Ask the candidate too, so that two nodes with different goals do not pass the lead back and forth.
		h, err := s.greet(ctx, name)
		if err != nil {
			continue
		}
		cutOff := slices.ContainsFunc(serverStates, func(p serverState) bool {
			return p.reachable && p.ID != o.ID && !slices.ContainsFunc(h.Links, func(l peer.Link) bool { return l.Up && l.Node == nameOf(p.ID) })
		})
		if !avoided && !h.Unfit && !cutOff {
			return o.Server, true
		}
		if must {
			best = o.Server
			found = true
		}
	}
	return best, found
}

// stepDown spares the cluster an election when this node is about to stop.
func (lead *leadership) stepDown() {
	ctx, cancel := context.WithTimeout(lead.ctx, lead.node.store.peerTimeout())
	defer cancel()
	if lead.handOver(ctx, true) {
		// The successor may need this node's vote, so stay until it has won or an election timeout has passed.
		view := lead.node.store.leader.get()
		if view.term == lead.term {
			clock.Sleep(view.ctx, lead.node.store.electionTimeout())
		}
	}
}
