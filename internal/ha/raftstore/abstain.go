package raftstore

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"smd/internal/sys/clock"
)

// cautiousElections is for how many election timeouts after its start a node doubts its own log.
// The bound keeps a peer that lies, or that can never win, from holding elections up.
const cautiousElections = 25

var errLacksCommitted = errors.New("a peer may have committed entries that the candidate lacks")

// caution guards against a node that has started from an old copy of its disk, and
// cannot know it. Such a node could help to elect a leader that lacks committed entries.
// So until it has heard a leader, it goes by what the peers that it can reach have committed.
type caution struct {
	started time.Time
	// committed is the furthest that a peer has said. allAnswered says that every peer has.
	committed   atomic.Pointer[position]
	allAnswered atomic.Bool
	over        atomic.Bool
	// checkedAlone says that the node did not start as the only voter, or that no peer was ahead of it then.
	checkedAlone atomic.Bool
}

func (p position) before(other position) bool {
	return p.Term < other.Term || (p.Term == other.Term && p.Index < other.Index)
}

// noteCommitted is called by one goroutine only.
func (c *caution) noteCommitted(own identity, greetings []greeting) {
	all := true
	for _, g := range greetings {
		all = all && g.err == nil
		known := c.committed.Load()
		if g.err == nil && g.hello.Identity.ClusterID == own.ClusterID && (known == nil || known.before(g.hello.Committed)) {
			c.committed.Store(&g.hello.Committed)
		}
	}
	if all {
		c.allAnswered.Store(true)
	}
}

// mayBack returns an error if this node must not vote for a candidate, or stand itself, with a log that ends at last.
// Raft would never elect a candidate that lacks a committed entry, so refusing one costs nothing.
func (n *node) mayBack(last position) error {
	c := &n.store.caution
	age := time.Since(c.started)
	known := c.committed.Load()
	switch {
	case c.over.Load() || age > cautiousElections*n.election:
		return nil
	case !c.allAnswered.Load() && age < n.election:
		// Raft's own timer starts no election sooner than this.
		return errLacksCommitted
	case known != nil && last.before(*known):
		return errLacksCommitted
	}
	return nil
}

// mayLeadAlone is mayBack for a node that was the only voter when it started, and so is elected without a vote.
// If a peer has committed what the node lacks, the node starts over as a new member.
func (lead *leadership) mayLeadAlone() bool {
	n := lead.node
	if n.store.caution.checkedAlone.Load() || len(votersOf(n.servers())) > 1 {
		return true
	}
	ahead := n.peerAhead(lead.ctx)
	if ahead == "" && lead.ctx.Err() == nil {
		n.store.caution.checkedAlone.Store(true)
		return true
	}
	// A leader of the others ends this term meanwhile, and the node then catches up under its own ID.
	if clock.Sleep(lead.ctx, n.election) {
		if err := n.rejoin("its data is from an old copy of its disk, as " + ahead + " has committed more"); err != nil {
			n.store.log.Error("cannot set this node's data aside", "error", err)
		}
	}
	return false
}

// peerAhead names a peer that has committed an entry which this node lacks. It gives the links a moment to come up.
func (n *node) peerAhead(ctx context.Context) string {
	for began := time.Now(); ; {
		all := true
		for _, g := range n.store.greetAll(ctx, n.peers()) {
			all = all && g.err == nil
			if g.err == nil && g.hello.Identity.ClusterID == n.disk.identity().ClusterID && n.lacks(g.hello.Committed) {
				return g.name
			}
		}
		if all || time.Since(began) > n.store.peerTimeout() || !clock.Sleep(ctx, 5*time.Millisecond) {
			return ""
		}
	}
}

// lacks reports whether an entry is known not to be in this node's log or its snapshot.
func (n *node) lacks(p position) bool {
	term := n.disk.termAt(p.Index)
	return p.Term != 0 && (p.Index > n.raft.LastIndex() || (term != 0 && term != p.Term))
}
