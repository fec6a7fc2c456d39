package raftstore

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"
)

// rounds lets every request that has come in since one round began share the next.
type rounds struct {
	mu      sync.Mutex
	next    *round
	running bool
}

type round struct {
	done      chan struct{}
	confirmed bool
}

// confirm returns nil if no newer leader had been elected at the moment of the call.
//
// Raft's VerifyLeader cannot stand in for it: that counts non-voters, and
// answers to requests that were sent before the call.
func (r *reign) confirm(ctx context.Context) error {
	r.rounds.mu.Lock()
	if r.rounds.next == nil {
		r.rounds.next = &round{done: make(chan struct{})}
	}
	mine := r.rounds.next
	if !r.rounds.running {
		r.rounds.running = true
		go r.runRounds()
	}
	r.rounds.mu.Unlock()
	select {
	case <-mine.done:
		if mine.confirmed {
			return nil
		}
	case <-ctx.Done():
	}
	return errNotLeading
}

func (r *reign) runRounds() {
	for {
		r.rounds.mu.Lock()
		current := r.rounds.next
		r.rounds.next, r.rounds.running = nil, current != nil
		r.rounds.mu.Unlock()
		if current == nil {
			return
		}
		current.confirmed = r.poll()
		close(current.done)
	}
}

// poll asks every voter afresh. A newer leader needs a majority's votes, and
// a voter stores the newer term before it votes.
func (r *reign) poll() bool {
	r.node.support.note(r.term)
	return r.node.majorityAgrees(r.knowsNoNewerTerm) && r.node.leads(r.term)
}

// majorityAgrees asks every voter at once, and does not wait for the rest.
func (n *node) majorityAgrees(agrees func(raft.ServerID) bool) bool {
	voters := votersOf(n.servers())
	answers := make(chan bool, len(voters))
	for _, id := range voters {
		go func() { answers <- agrees(id) }()
	}
	agreed := 0
	for range voters {
		if agreed += count(<-answers); agreed >= majority(len(voters)) {
			return true
		}
	}
	return false
}

func (r *reign) knowsNoNewerTerm(id raft.ServerID) bool {
	n := r.node
	if leads := n.leads(r.term); id == n.id || !leads {
		return leads
	}
	ctx, cancel := context.WithTimeout(r.ctx, n.store.patience())
	defer cancel()
	if !n.silent.Load() {
		return n.beat(ctx, id, r.term) == nil
	}
	term, err := ask[uint64](ctx, n, id, callConfirm, none{})
	return err == nil && term <= r.term
}
