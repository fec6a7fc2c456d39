package raftstore

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/sys/clock"
)

// commonStall is how long a busy machine, or a virtual one, can stand still whatever smd's priority.
const commonStall = 100 * time.Millisecond

// patience is how long a leader and its followers may miss each other before they give up.
//
// An election waits for several disks in turn, and no lease is renewed meanwhile. A busy disk can take
// longer than a short lease, so a stall must not start one. Four timeouts still leave the lease two.
func patience(election time.Duration) time.Duration {
	return max(election, min(4*election, commonStall))
}

// punctual says that the patience is longer than the election timeout. The library's random timers take up
// to three times its length, for which the lease has no room, so the voters go by the clock and take turns.
func (n *node) punctual() bool { return patience(n.election) > n.election }

// watchLeader has a follower give its leader up at the moment at which its patience ends.
func (n *node) watchLeader() {
	for wait := n.election; clock.Sleep(n.ctx, wait); {
		heard := n.raft.LastContact()
		wait = patience(n.election) - time.Since(heard)
		if wait > 0 {
			continue
		}
		if !heard.IsZero() && n.raft.State() == raft.Follower {
			n.lookAtLastContact()
		}
		wait = patience(n.election) / 2
	}
}

// lookAtLastContact makes the library do so now, as it does whenever its heartbeat timeout gets shorter.
func (n *node) lookAtLastContact() {
	timeout := n.raft.ReloadableConfig().ElectionTimeout
	n.setTimeouts(patience(n.election)+1, timeout+1)
	n.setTimeouts(patience(n.election), timeout)
}

func (n *node) setTimeouts(heartbeat, election time.Duration) {
	config := n.raft.ReloadableConfig()
	config.HeartbeatTimeout = heartbeat
	config.ElectionTimeout = election
	if err := n.raft.ReloadConfig(config); err != nil {
		n.store.log.Error("cannot change Raft's timeouts", "error", err)
	}
}

// awaitTurn keeps voters that gave up at the same moment from splitting the vote. The first
// waits too, since a voter that has yet to give up would refuse it.
//
// It reports whether the node may stand. One that has just backed another may not, as that one may still be waiting for its disk.
func (n *node) awaitTurn() bool {
	leader := n.store.leader.get().id
	earlier := slices.DeleteFunc(votersOf(n.servers()), func(id raft.ServerID) bool { return id == leader || id >= n.id })
	step := patience(n.election) / 8
	clock.Sleep(n.ctx, step+time.Duration(len(earlier))*(step+n.store.roundTrip()))
	return clock.Now() >= clock.Instant(n.backedAt.Load()).Add(patience(n.election))
}
