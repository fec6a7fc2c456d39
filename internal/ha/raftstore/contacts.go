package raftstore

import (
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// contact is what a leader last learned of a follower.
type contact struct {
	heard time.Time
	// beat is when the last heartbeat that it answered was sent.
	beat time.Time
	// asked is when the last one was sent to a follower that is far away.
	asked time.Time
	// stored is how far the follower's log is known to match.
	stored uint64
	report report
}

type contacts struct {
	mu   sync.Mutex
	byID map[raft.ServerID]contact
}

func (c *contacts) get(id raft.ServerID) contact {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byID[id]
}

func (c *contacts) heard(id raft.ServerID, change func(*contact)) {
	c.update(id, func(next *contact) {
		next.heard = time.Now()
		change(next)
	})
}

func (c *contacts) asking(id raft.ServerID) {
	c.update(id, func(next *contact) { next.asked = time.Now() })
}

func (c *contacts) update(id raft.ServerID, change func(*contact)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil {
		c.byID = map[raft.ServerID]contact{}
	}
	next := c.byID[id]
	change(&next)
	c.byID[id] = next
}

// majorityHeard is the last moment by which a majority of voters had answered.
func (c *contacts) majorityHeard(self raft.ServerID, voters []raft.ServerID) time.Time {
	times := []time.Time{{}}
	for _, id := range voters {
		if id == self {
			times = append(times, time.Now())
		} else {
			times = append(times, c.get(id).heard)
		}
	}
	slices.SortFunc(times, func(a, b time.Time) int { return b.Compare(a) })
	return times[majority(len(voters))-1]
}
