package ha

import (
	"cmp"
	"errors"
	"time"

	"smd/internal/sys/clock"
)

// LeaseHolder holds one session of a node, on one lease after another. It reads no
// clock and does no I/O: its owner makes the calls and brings the answers.
//
// The session's key in the store is bound to one lease. A new length, for a
// restart or a config change, is a new lease to which the key moves. While the
// key may be on either, the earlier deadline counts.
type LeaseHolder struct {
	Session SessionID
	// bound carries the session's key; next is the lease that it is moving to.
	bound, next *heldLease
	// told is the last grant sent to the guard, and enforced the last deadline that it confirmed.
	told     Grant
	enforced clock.Instant
	// unanswered counts the grants that the guard has yet to confirm.
	unanswered int
	// floor is a deadline that does not rest on the store; see SelfRenew.
	floor, selfRenewedAt clock.Instant
}

// heldLease is a lease with what its holder knows of it.
type heldLease struct {
	Lease
	// asked is the length that was asked for, which TTL can exceed.
	asked time.Duration
	// margin is kept for each lease, because the margin of a long lease could exceed a short lease's whole length.
	margin time.Duration
	// until is the end of what the store has promised, less the margin.
	until clock.Instant
	// untilMargin is the margin that was taken off until, which SetMargin does not change.
	untilMargin time.Duration
	// sent is when the last request for this lease left.
	sent clock.Instant
	// outdated says that the session should move off it.
	outdated bool
}

// NewLeaseHolder starts a session on a lease that was asked for at sent.
func NewLeaseHolder(l Lease, asked time.Duration, sent clock.Instant, margin time.Duration) *LeaseHolder {
	h := &LeaseHolder{Session: SessionID(l.ID)}
	h.Granted(l, asked, sent, margin)
	return h
}

// ResumeLeaseHolder takes over the session that a guard still holds.
//
// It never renews the inherited lease. The last daemon may have left a move in
// flight, so only a move of this holder's own shows which lease carries the key.
func ResumeLeaseHolder(g Grant, margin time.Duration) *LeaseHolder {
	return &LeaseHolder{
		Session: g.Session, told: g, enforced: g.Deadline,
		bound: &heldLease{Lease: g.Lease, until: g.Deadline, margin: margin, untilMargin: cmp.Or(g.Margin, margin)},
	}
}

// Needs reports whether the session needs a new lease to have the given length.
func (h *LeaseHolder) Needs(length time.Duration) bool {
	return h.next == nil && (h.bound.asked != length || h.bound.outdated)
}

// Outdate has the session move to a lease that is granted from now on.
func (h *LeaseHolder) Outdate() {
	for _, t := range []*heldLease{h.bound, h.next} {
		if t != nil {
			t.outdated = true
		}
	}
}

// Moved reports whether the session is on a lease that this holder has asked for since the last Outdate.
func (h *LeaseHolder) Moved() bool { return h.bound != nil && h.bound.asked != 0 && !h.bound.outdated }

// Granted brings the lease that Needs called for.
func (h *LeaseHolder) Granted(l Lease, asked time.Duration, sent clock.Instant, margin time.Duration) {
	h.next = &heldLease{Lease: l, asked: asked, margin: margin, untilMargin: margin, sent: sent, until: sent.Add(l.TTL - margin)}
}

// SetMargin changes the margin of a lease that already has the given length.
func (h *LeaseHolder) SetMargin(length, margin time.Duration) {
	if h.bound != nil && h.bound.asked == length {
		h.bound.margin = margin
	}
}

// Move returns the lease that the session's key should be bound to now, and the length that
// it was asked for. The move is due only once the guard has confirmed a deadline that the
// new lease covers. Before that, the store could end the session while services still run.
func (h *LeaseHolder) Move() (id LeaseID, asked time.Duration, due bool) {
	if h.next == nil || h.unanswered > 0 || h.enforced == 0 || h.enforced > max(h.next.until, h.floor) {
		return 0, 0, false
	}
	return h.next.ID, h.next.asked, true
}

// Saw tells the holder which lease the session's key has in the store.
// If that completes a move, it returns the old lease, which is no longer needed.
func (h *LeaseHolder) Saw(lease LeaseID) (spare LeaseID) {
	if h.next == nil || h.next.ID != lease {
		return 0
	}
	if h.bound != nil {
		spare = h.bound.ID
	}
	h.bound = h.next
	h.next = nil
	return spare
}

// Renewals returns the leases to renew now, and when to ask again. Renewals
// overlap, so that one lost request costs one interval and no more. They stop
// while the guard is silent: a node that cannot enforce its deadline must lose its lease.
func (h *LeaseHolder) Renewals(now clock.Instant, every time.Duration) (due []LeaseID, wake clock.Instant) {
	if h.unanswered > 0 {
		return nil, 0
	}
	for _, t := range []*heldLease{h.bound, h.next} {
		if t == nil || t.asked == 0 {
			continue
		}
		if now >= t.sent.Add(every) {
			t.sent = now
			due = append(due, t.ID)
		}
		wake = clock.Earliest(wake, t.sent.Add(every))
	}
	return due, wake
}

// SelfRenew keeps the session alive without the store, for one of two controllers
// whose peer may take over only after a fence. The guard still ends the
// services if the daemon stops calling. It returns when to call again.
func (h *LeaseHolder) SelfRenew(now, until clock.Instant, every time.Duration) (wake clock.Instant) {
	if h.unanswered == 0 && (now >= h.selfRenewedAt.Add(every) || until > h.floor.Add(2*every)) {
		h.floor = until
		h.selfRenewedAt = now
	}
	wake = h.selfRenewedAt.Add(every)
	if wake <= now {
		return 0 // there is nothing to do until the guard has answered
	}
	return wake
}

// SelfRenewed reports whether the deadline may be later than the store has promised.
func (h *LeaseHolder) SelfRenewed(now clock.Instant) bool { return h.floor > now }

// Renewed brings the answer to a renewal that left at sent.
func (h *LeaseHolder) Renewed(id LeaseID, sent clock.Instant, ttl time.Duration, err error) {
	for _, t := range []*heldLease{h.bound, h.next} {
		switch {
		case t == nil || t.ID != id:
		case err == nil:
			// Count from the send: a slow reply must shorten the lease, never stretch it.
			if until := sent.Add(ttl - t.margin); until > t.until {
				t.until = until
				t.untilMargin = t.margin
			}
		case errors.Is(err, ErrLeaseEnded):
			t.until = min(t.until, sent)
		}
	}
}

// Grant returns what to tell the guard, if that has changed.
func (h *LeaseHolder) Grant() (Grant, bool) {
	g := Grant{Session: h.Session, Lease: h.Lease(), Deadline: h.promised(), Margin: h.Margin()}
	if g == h.told {
		return g, false
	}
	h.told = g
	h.unanswered++
	return g, true
}

// Confirmed brings the guard's acceptance of a grant.
func (h *LeaseHolder) Confirmed(g Grant) {
	h.unanswered--
	h.enforced = g.Deadline
}

// Lease is the lease that carries the session, or is about to.
func (h *LeaseHolder) Lease() Lease {
	if h.bound != nil {
		return h.bound.Lease
	}
	return h.next.Lease
}

// Deadline is when the session lapses unless it is renewed.
func (h *LeaseHolder) Deadline() clock.Instant { return clock.Earliest(h.promised(), h.enforced) }

// Margin is how long after the deadline the store may end the session. The config may have another by now.
func (h *LeaseHolder) Margin() time.Duration {
	switch {
	case h.bound == nil:
		return h.next.untilMargin
	case h.next == nil:
		return h.bound.untilMargin
	}
	return min(h.bound.untilMargin, h.next.untilMargin)
}

func (h *LeaseHolder) promised() clock.Instant {
	var until clock.Instant
	for _, t := range []*heldLease{h.bound, h.next} {
		if t != nil {
			until = clock.Earliest(until, t.until)
		}
	}
	return max(until, h.floor)
}

// Open reports whether the session's key has been seen in the store.
func (h *LeaseHolder) Open() bool { return h.bound != nil }

// Holds reports whether the session rests on a lease of the given length, and the guard knows it.
func (h *LeaseHolder) Holds(length time.Duration) bool {
	return h.next == nil && h.bound.asked == length && h.unanswered == 0 && h.told.Lease == h.bound.Lease
}
