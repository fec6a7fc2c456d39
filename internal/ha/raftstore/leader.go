package raftstore

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// leaderView is the leader of the newest term that this node has heard of.
type leaderView struct {
	id   raft.ServerID
	term uint64
	// ctx ends when a newer leader is known.
	ctx   context.Context
	heard time.Time
	count uint64 // of leaders so far
}

// leaderTracker learns the leader from its messages. Raft's own idea of it
// waits for the disk, and forgets a leader that could still confirm renewals.
type leaderTracker struct {
	mu     sync.Mutex
	view   leaderView
	parent context.Context
	cancel context.CancelFunc
}

func (t *leaderTracker) get() leaderView {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.view
}

func (t *leaderTracker) reset(parent context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.parent = parent
	if t.view.heard.IsZero() {
		t.view.heard = time.Now()
	}
	t.set("", 0)
}

func (t *leaderTracker) set(id raft.ServerID, term uint64) {
	if t.cancel != nil {
		t.cancel()
	}
	t.view.id = id
	t.view.term = term
	t.view.ctx, t.cancel = context.WithCancel(t.parent)
}

// noteLeader records a leader, and a sign of its life unless at is zero.
func (n *node) noteLeader(id raft.ServerID, term uint64, at time.Time) leaderView {
	s := n.store
	t := &n.store.leader
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.parent != n.ctx || term < t.view.term {
		return t.view
	}
	if term > t.view.term {
		t.view.count++
		t.set(id, term)
		s.monitorNow.Raise()
	}
	if at.After(t.view.heard) {
		s.caution.over.Store(true)
		if at.Sub(t.view.heard) > s.peerTimeout() {
			s.monitorNow.Raise()
		}
		t.view.heard = at
	}
	return t.view
}

// currentLeader also says whether this node is in touch with it.
// A leader is in touch with itself while a majority answers it.
func (n *node) currentLeader() (leaderView, bool) {
	view := n.store.leader.get()
	if view.id == n.id && n.leads(view.term) && !n.silent.Load() {
		view = n.noteLeader(n.id, view.term, n.contacts.majorityHeard(n.id, votersOf(n.servers())))
	}
	return view, view.id != "" && time.Since(view.heard) <= n.store.peerTimeout()
}
