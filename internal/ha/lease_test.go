package ha

import (
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"

	"smd/internal/sys/clock"
)

const (
	length = 2 * time.Second
	margin = 200 * time.Millisecond
	every  = 250 * time.Millisecond
)

// However late, reordered or repeated the replies are, the guard's deadline
// stays a margin ahead of the earliest moment at which the store may end the lease.
func TestTheDeadlineNeverOutlastsTheLease(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := clock.Instant(time.Hour)
		h := NewLeaseHolder(Lease{ID: 1, TTL: length}, length, now, margin)
		h.Saw(1)
		storeEnd := now.Add(length)
		var sent []clock.Instant
		for range rapid.IntRange(1, 80).Draw(t, "steps") {
			now = now.Add(time.Duration(rapid.Int64Range(0, int64(2*every)).Draw(t, "pause")))
			if due, _ := h.Renewals(now, every); len(due) > 0 {
				sent = append(sent, now)
			}
			if len(sent) > 0 && rapid.Bool().Draw(t, "reply") {
				// At worst the store saw the request the moment it left.
				at := rapid.SampledFrom(sent).Draw(t, "to")
				storeEnd = max(storeEnd, at.Add(length))
				h.Renewed(1, at, length, nil)
			}
			if g, changed := h.Grant(); changed {
				h.Confirmed(g)
			}
			if h.Deadline().Add(margin) != storeEnd {
				t.Fatalf("the deadline is %s before the lease's end", storeEnd.Sub(h.Deadline()))
			}
		}
	})
}

func TestRenewalsStopWhileTheGuardIsSilent(t *testing.T) {
	h := NewLeaseHolder(Lease{ID: 1, TTL: length}, length, 1, margin)
	g, _ := h.Grant()
	if due, _ := h.Renewals(clock.Instant(time.Second), every); len(due) > 0 {
		t.Fatal("it renewed for a guard that has not answered")
	}
	h.Confirmed(g)
	if due, _ := h.Renewals(clock.Instant(time.Second), every); len(due) != 1 {
		t.Fatal("it did not renew once the guard had answered")
	}
}

func TestTheGuardLearnsOfAShorterLeaseBeforeTheStore(t *testing.T) {
	now := clock.Instant(time.Hour)
	h := ResumeLeaseHolder(Grant{Session: 1, Lease: Lease{ID: 1, TTL: 30 * time.Second}, Deadline: now.Add(25 * time.Second)}, margin)
	if due, _ := h.Renewals(now, every); len(due) > 0 || !h.Needs(length) {
		t.Fatal("it trusts the lease that it inherited")
	}
	h.Granted(Lease{ID: 2, TTL: length}, length, now, margin)
	g, _ := h.Grant()
	if _, _, due := h.Move(); due || g.Deadline != now.Add(length-margin) {
		t.Fatalf("the move is due (%t) before the guard has confirmed a deadline in %s", due, g.Deadline.Sub(now))
	}
	h.Confirmed(g)
	if id, _, due := h.Move(); !due || id != 2 || h.Saw(2) != 1 {
		t.Fatal("the session did not move to the new lease")
	}
}

// Whatever it is told, the guard allows no start past its deadline, and none under an epoch that has been closed.
func TestAClosedEpochNeverOpensAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var a Authority
		var closed uint64
		now := clock.Instant(1)
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			now += clock.Instant(rapid.IntRange(0, 3).Draw(t, "pause"))
			session := SessionID(rapid.IntRange(1, 3).Draw(t, "session"))
			epoch := rapid.Uint64Range(1, 6).Draw(t, "epoch")
			open := a.Armed["d"]
			over := a.Grant.Session == session && now >= a.Grant.Deadline
			if _, lapsed := a.Expire(now); lapsed {
				closed = max(closed, open)
			}
			switch rapid.IntRange(0, 3).Draw(t, "request") {
			case 0, 1:
				if err := a.Extend(Grant{Session: session, Deadline: now + 5}, now); over && !errors.Is(err, ErrLapsed) {
					t.Fatal("a session came back after its deadline")
				}
			case 2:
				_ = a.Arm(session, "d", epoch, now)
			case 3:
				a.Close("d", epoch)
				closed = max(closed, min(epoch, open))
			}
			if a.Allows("d", epoch, now) == nil && (now >= a.Grant.Deadline || epoch <= closed) {
				t.Fatalf("epoch %d is allowed at %d: %+v", epoch, now, a)
			}
		}
	})
}
