package raftstore

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"
)

// rounds batches confirmations. A request never joins the round that is under way, whose
// messages may be older than the request. All that arrive meanwhile share the next one.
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
func (lead *leadership) confirm(ctx context.Context) error {
	if n := lead.node; n.store.roundTrip() > n.election/4 {
		return lead.confirmAlone()
	}
	lead.rounds.mu.Lock()
	if lead.rounds.next == nil {
		lead.rounds.next = &round{done: make(chan struct{})}
	}
	mine := lead.rounds.next
	if !lead.rounds.running {
		lead.rounds.running = true
		go lead.runRounds()
	}
	lead.rounds.mu.Unlock()
	select {
	case <-mine.done:
		if mine.confirmed {
			return nil
		}
	case <-ctx.Done():
	}
	return errNotLeading
}

// confirmAlone spares a request the wait for the round under way, where rounds are long.
func (lead *leadership) confirmAlone() error {
	if !lead.poll() {
		return errNotLeading
	}
	return nil
}

func (lead *leadership) runRounds() {
	for {
		lead.rounds.mu.Lock()
		current := lead.rounds.next
		lead.rounds.next = nil
		lead.rounds.running = current != nil
		lead.rounds.mu.Unlock()
		if current == nil {
			return
		}
		current.confirmed = lead.poll()
		close(current.done)
	}
}

// poll asks every voter afresh. A newer leader needs a majority's votes, and
// a voter stores the newer term before it votes.
func (lead *leadership) poll() bool {
	lead.node.support.note(lead.term)
	return lead.node.majorityAgrees(lead.knowsNoNewerTerm) && lead.node.leads(lead.term)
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
		agreed += count(<-answers)
		if agreed >= majority(len(voters)) {
			return true
		}
	}
	return false
}

func (lead *leadership) knowsNoNewerTerm(id raft.ServerID) bool {
	n := lead.node
	if leads := n.leads(lead.term); id == n.id || !leads {
		return leads
	}
	ctx, cancel := context.WithTimeout(lead.ctx, n.store.peerTimeout())
	defer cancel()
	if !n.silent.Load() {
		return n.beat(ctx, id, lead.term) == nil
	}
	term, err := ask[uint64](ctx, n, id, callConfirm, none{})
	return err == nil && term <= lead.term
}
