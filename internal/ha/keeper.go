package ha

import (
	"cmp"
	"errors"
	"time"

	"smd/internal/clock"
)

// Keeper holds one session of a node, on one lease after another. It reads no
// clock and does no I/O: its owner makes the calls and brings the answers.
//
// The session's key in the store is bound to one lease. A new length, for a
// restart or a config change, is a new lease to which the key moves. While the
// key may be on either, the earlier deadline counts.
type Keeper struct {
	Session SessionID
	// bound carries the session's key; next is the lease that it is moving to.
	bound, next *term
	// told is the last grant sent to the guard, and enforced the last deadline that it confirmed.
	told     Grant
	enforced clock.Instant
	// unanswered counts the grants that the guard has yet to confirm.
	unanswered int
	// floor is a deadline that does not rest on the store; see Coast.
	floor, coastedAt clock.Instant
}

type term struct {
	Lease
	// asked is the length that was asked for, which TTL can exceed.
	asked time.Duration
	// margin belongs to the lease: that of a longer one could exceed all of this one.
	margin time.Duration
	// until is the end of what the store has promised, less the margin.
	until clock.Instant
	// slack is the margin that until was reckoned with.
	slack time.Duration
	// sent is when the last request for this lease left.
	sent clock.Instant
}

// NewKeeper starts a session on a lease that was asked for at sent.
func NewKeeper(l Lease, asked time.Duration, sent clock.Instant, margin time.Duration) *Keeper {
	k := &Keeper{Session: SessionID(l.ID)}
	k.Granted(l, asked, sent, margin)
	return k
}

// ResumeKeeper takes over the session that a guard still holds.
//
// It never renews the inherited lease. The last daemon may have left a move in
// flight, so only a move of this keeper's own shows which lease carries the key.
func ResumeKeeper(g Grant, margin time.Duration) *Keeper {
	return &Keeper{
		Session: g.Session, told: g, enforced: g.Deadline,
		bound: &term{Lease: g.Lease, until: g.Deadline, margin: margin, slack: cmp.Or(g.Margin, margin)},
	}
}

// Needs reports whether the session needs a new lease to have the given length.
func (k *Keeper) Needs(length time.Duration) bool {
	return k.next == nil && k.bound.asked != length
}

// Granted brings the lease that Needs called for.
func (k *Keeper) Granted(l Lease, asked time.Duration, sent clock.Instant, margin time.Duration) {
	k.next = &term{Lease: l, asked: asked, margin: margin, slack: margin, sent: sent, until: sent.Add(l.TTL - margin)}
}

// SetMargin changes the margin of a lease that already has the given length.
func (k *Keeper) SetMargin(length, margin time.Duration) {
	if k.bound != nil && k.bound.asked == length {
		k.bound.margin = margin
	}
}

// Move returns the lease that the session's key should be bound to now, and the
// length that it was asked for. The guard must know a shorter deadline first.
func (k *Keeper) Move() (id LeaseID, asked time.Duration, due bool) {
	if k.next == nil || k.unanswered > 0 || k.enforced == 0 || k.enforced > max(k.next.until, k.floor) {
		return 0, 0, false
	}
	return k.next.ID, k.next.asked, true
}

// Saw tells which lease carries the session's key. It returns a lease that is no longer needed.
func (k *Keeper) Saw(lease LeaseID) (spare LeaseID) {
	if k.next == nil || k.next.ID != lease {
		return 0
	}
	if k.bound != nil {
		spare = k.bound.ID
	}
	k.bound, k.next = k.next, nil
	return spare
}

// Renewals returns the leases to renew now, and when to ask again. Renewals
// overlap, so that one lost request costs one interval and no more. They stop
// while the guard is silent: a node that cannot enforce its deadline must lose its lease.
func (k *Keeper) Renewals(now clock.Instant, every time.Duration) (due []LeaseID, wake clock.Instant) {
	if k.unanswered > 0 {
		return nil, 0
	}
	for _, t := range []*term{k.bound, k.next} {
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

// Coast keeps the session alive without the store, for one of two controllers
// whose peer may take over only after a fence. The guard still ends the
// services if the daemon stops calling. It returns when to call again.
func (k *Keeper) Coast(now, until clock.Instant, every time.Duration) (wake clock.Instant) {
	if k.unanswered == 0 && (now >= k.coastedAt.Add(every) || until > k.floor.Add(2*every)) {
		k.floor, k.coastedAt = until, now
	}
	if wake = k.coastedAt.Add(every); wake <= now {
		return 0 // the guard's answer comes first
	}
	return wake
}

// Coasting reports whether the deadline may be later than the store has promised.
func (k *Keeper) Coasting(now clock.Instant) bool { return k.floor > now }

// Renewed brings the answer to a renewal that left at sent.
func (k *Keeper) Renewed(id LeaseID, sent clock.Instant, ttl time.Duration, err error) {
	for _, t := range []*term{k.bound, k.next} {
		switch {
		case t == nil || t.ID != id:
		case err == nil:
			// Count from the send: a slow reply must shorten the lease, never stretch it.
			if until := sent.Add(ttl - t.margin); until > t.until {
				t.until, t.slack = until, t.margin
			}
		case errors.Is(err, ErrLeaseEnded):
			t.until = min(t.until, sent)
		}
	}
}

// Grant returns what to tell the guard, if that has changed.
func (k *Keeper) Grant() (Grant, bool) {
	g := Grant{Session: k.Session, Lease: k.Lease(), Deadline: k.promised(), Margin: k.Margin()}
	if g == k.told {
		return g, false
	}
	k.told = g
	k.unanswered++
	return g, true
}

// Confirmed brings the guard's acceptance of a grant.
func (k *Keeper) Confirmed(g Grant) {
	k.unanswered--
	k.enforced = g.Deadline
}

// Lease is the lease that carries the session, or is about to.
func (k *Keeper) Lease() Lease {
	if k.bound != nil {
		return k.bound.Lease
	}
	return k.next.Lease
}

// Deadline is when the session lapses unless it is renewed.
func (k *Keeper) Deadline() clock.Instant { return clock.Earliest(k.promised(), k.enforced) }

// Margin is how long after the deadline the store may end the session. The config may have another by now.
func (k *Keeper) Margin() time.Duration {
	switch {
	case k.bound == nil:
		return k.next.slack
	case k.next == nil:
		return k.bound.slack
	}
	return min(k.bound.slack, k.next.slack)
}

func (k *Keeper) promised() clock.Instant {
	var until clock.Instant
	for _, t := range []*term{k.bound, k.next} {
		if t != nil {
			until = clock.Earliest(until, t.until)
		}
	}
	return max(until, k.floor)
}

// Open reports whether the session's key has been seen in the store.
func (k *Keeper) Open() bool { return k.bound != nil }

// Holds reports whether the session rests on a lease of the given length, and the guard knows it.
func (k *Keeper) Holds(length time.Duration) bool {
	return k.next == nil && k.bound.asked == length && k.unanswered == 0 && k.told.Lease == k.bound.Lease
}
