package raftstore

import (
	"errors"
	"sync/atomic"
	"time"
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
