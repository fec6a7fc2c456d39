package kv

import (
	"container/heap"
	"errors"
	"time"

	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// ErrEnding means that the leader has given a lease up, but has not yet
// stored its end. A new leader may still find the lease alive.
var ErrEnding = errors.New("the lease is ending")

// LeaseTable is one leader's memory of when leases end. It is good for one term.
type LeaseTable struct {
	byID  map[ha.LeaseID]*timedLease
	queue leaseQueue
}

type timedLease struct {
	ha.Lease
	deadline clock.Instant
	position int // in the queue, or ending
}

const ending = -1

// ElectionGap returns how much of the time for which no leader has renewed any
// lease counts against them. One election does, so that it does not lengthen a
// failover. A loss of quorum does not, since no holder could have renewed.
func ElectionGap(silence, electionTimeout time.Duration) time.Duration {
	if silence > 6*electionTimeout {
		return 0
	}
	return silence
}

// NewLeaseTable gives every lease a full length from gap ago, when the last leader
// may just have renewed it, and at least half of one from now. Call it only after the term's barrier.
func NewLeaseTable(leases []ha.Lease, now clock.Instant, gap time.Duration) *LeaseTable {
	t := &LeaseTable{byID: make(map[ha.LeaseID]*timedLease, len(leases))}
	for _, l := range leases {
		t.add(l, now.Add(-min(gap, l.TTL/2)))
	}
	return t
}

func (t *LeaseTable) add(l ha.Lease, now clock.Instant) {
	t.byID[l.ID] = &timedLease{Lease: l, deadline: now.Add(l.TTL)}
	heap.Push(&t.queue, t.byID[l.ID])
}

// Observe follows the state: call it with the result of every command.
func (t *LeaseTable) Observe(r Result, now clock.Instant) {
	if r.Lease.ID != 0 && !r.Repeat {
		t.add(r.Lease, now)
	}
	for _, id := range r.Ended {
		if l := t.byID[id]; l != nil && l.position != ending {
			heap.Remove(&t.queue, l.position)
		}
		delete(t.byID, id)
	}
}

// Renew gives a lease a full length from now, or returns ErrEnding or
// ha.ErrLeaseEnded. The holder may hear the answer only after a majority of
// voters has confirmed the term, to a request sent after the holder's.
func (t *LeaseTable) Renew(id ha.LeaseID, now clock.Instant) (time.Duration, error) {
	l := t.byID[id]
	switch {
	case l == nil:
		return 0, ha.ErrLeaseEnded
	case l.position == ending:
		return 0, ErrEnding
	}
	l.deadline = max(l.deadline, now.Add(l.TTL))
	heap.Fix(&t.queue, l.position)
	return l.TTL, nil
}

// Expire returns the leases whose time has come, each once, and refuses
// their renewals from here on. The caller then proposes their End, with its Term.
func (t *LeaseTable) Expire(now clock.Instant) []ha.LeaseID {
	var due []ha.LeaseID
	for len(t.queue) > 0 && t.queue[0].deadline <= now {
		due = append(due, t.queue[0].ID)
		heap.Pop(&t.queue)
	}
	return due
}

// Next is when Expire next has work, or zero for never.
func (t *LeaseTable) Next() clock.Instant {
	if len(t.queue) == 0 {
		return 0
	}
	return t.queue[0].deadline
}

type leaseQueue []*timedLease

func (q *leaseQueue) Len() int { return len(*q) }

func (q *leaseQueue) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	return a.deadline < b.deadline || (a.deadline == b.deadline && a.ID < b.ID)
}

func (q *leaseQueue) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].position = i
	s[j].position = j
}

func (q *leaseQueue) Push(x any) {
	if l, ok := x.(*timedLease); ok {
		l.position = len(*q)
		*q = append(*q, l)
	}
}

func (q *leaseQueue) Pop() any {
	last := (*q)[len(*q)-1]
	last.position = ending
	*q = (*q)[:len(*q)-1]
	return last
}
