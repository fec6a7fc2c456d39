package raftstore

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/clock"
)

// support remembers when this node last did something on which a leader could
// have granted or renewed a lease. Note it before the term is checked.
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
		s.term, s.earlier, s.latest = term, max(s.earlier, s.latest), now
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

// silence returns for how long, at least, no earlier leader has granted or
// renewed a lease. That took a majority's support after the holder had asked,
// and one of that majority is among any that answers here.
func (r *reign) silence() time.Duration {
	n := r.node
	ctx, cancel := context.WithTimeout(r.ctx, n.store.electionTimeout()/4)
	defer cancel()
	// This node's own word is needed for a grant that only its barrier has committed.
	shortest, _ := n.sinceSupport(r.term)
	var mu sync.Mutex
	known := n.majorityAgrees(func(id raft.ServerID) bool {
		if id == n.id {
			return true
		}
		since, err := ask[time.Duration](ctx, n, id, callSinceSupport, r.term)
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
