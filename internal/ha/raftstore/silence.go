package raftstore

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/sys/clock"
)

// support remembers when this node last answered a leader, or acted as one, in a way
// on which a grant or a renewal could rest. Callers note the time before they check
// the term. Otherwise a new leader could ask between the two, and be told too early a time.
type support struct {
	mu   sync.Mutex
	term uint64
	// latest is for that term, and earlier for all before it. A node that has just started may have done anything.
	latest, earlier clock.Instant
}

func (s *support) note(term uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch now := clock.Now(); {
	case term > s.term:
		s.term = term
		s.earlier = max(s.earlier, s.latest)
		s.latest = now
	case term == s.term:
		s.latest = now
	default:
		s.earlier = now
	}
}

// sinceSupport says for how long this node has supported no leader before the
// given term. It answers only once it has stored that term, and so never will again.
func (n *node) sinceSupport(term uint64) (time.Duration, error) {
	if n.disk.term() != term {
		return 0, errOtherTerm
	}
	s := &n.support
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.earlier
	if s.term != term {
		last = max(last, s.latest)
	}
	return clock.Now().Sub(last), nil
}

// silence returns a time for which no earlier leader has granted or renewed a lease, or zero
// if a majority cannot say. Each grant and renewal needed the support of a majority after the
// holder had asked. Any two majorities share a node, so the shortest answer is a safe bound.
func (lead *leadership) silence() time.Duration {
	n := lead.node
	ctx, cancel := context.WithTimeout(lead.ctx, n.store.electionTimeout()/4+n.store.roundTrip())
	defer cancel()
	// This node always counts: it may hold an earlier leader's grant that only this term's barrier has committed.
	shortest, _ := n.sinceSupport(lead.term)
	var mu sync.Mutex
	known := n.majorityAgrees(func(id raft.ServerID) bool {
		if id == n.id {
			return true
		}
		since, err := ask[time.Duration](ctx, n, id, callSinceSupport, lead.term)
		if err != nil {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		shortest = min(shortest, since)
		return true
	})
	mu.Lock()
	defer mu.Unlock()
	if !known {
		return 0
	}
	return shortest
}
