package raftstore

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/sys/clock"
)

const (
	// A leader compares a follower's state with its own this often while it changes, and else after recompareAfter.
	compareInterval = 500 * time.Millisecond
	recompareAfter  = 10 * time.Second
	// maxDigests is how many commands a follower may be behind and still be compared.
	maxDigests = 1024
)

// digest stands for the state after the command at an index.
type digest struct{ Index, Sum uint64 }

func (m *machine) noteDigest() {
	if len(m.digests) == 2*maxDigests {
		m.digests = slices.Delete(m.digests, 0, maxDigests)
	}
	m.digests = append(m.digests, digest{m.state.Index(), m.state.Digest()})
}

func (m *machine) digest() digest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.digests[len(m.digests)-1]
}

// contradicts reports whether this state is known not to have passed through another.
func (m *machine) contradicts(other digest) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return other.Index >= m.digests[0].Index && other.Index <= m.state.Index() && !slices.Contains(m.digests, other)
}

// passedThrough reports whether this state is known to have been the same as another.
func (m *machine) passedThrough(other digest) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Contains(m.digests, other)
}

// compareReplicas finds followers whose state has diverged, for as long as this node leads.
// Raft itself cannot: it trusts that no voter forgets, and one that is back from a copy of its disk has.
func (lead *leadership) compareReplicas() {
	type check struct {
		applied uint64
		at      time.Time
	}
	n := lead.node
	last := map[raft.ServerID]check{}
	for clock.Sleep(lead.ctx, compareInterval) {
		next := map[raft.ServerID]check{}
		for _, o := range n.serverStates() {
			applied := n.contacts.get(o.ID).report.Applied
			switch was := last[o.ID]; {
			case o.ID == n.id || !o.reachable:
			case was.applied == applied && time.Since(was.at) < recompareAfter:
				next[o.ID] = was
			case lead.compare(o.ID):
				next[o.ID] = check{applied, time.Now()}
			}
		}
		last = next
	}
}

// compare tells a follower whose state differs to take this leader's. It reports whether there is nothing more to do.
func (lead *leadership) compare(id raft.ServerID) bool {
	n := lead.node
	ctx, cancel := context.WithTimeout(lead.ctx, n.store.peerTimeout())
	defer cancel()
	theirs, err := ask[digest](ctx, n, id, callDigest, none{})
	if err != nil {
		// An older smd does not know the call.
		return ctx.Err() == nil
	}
	// Only a leader that is still the newest has all that a follower can have applied.
	if theirs.Index <= n.raft.LastIndex() && !n.store.machine.contradicts(theirs) {
		return theirs.Index <= n.store.machine.position().Index
	}
	if lead.confirm(ctx) == nil {
		_, _ = ask[none](ctx, n, id, callDiverged, none{}) // the next round compares again
	}
	return false
}
