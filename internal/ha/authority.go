package ha

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"smd/internal/sys/clock"
)

// SessionID names one unbroken tenure of a lease by a node. A session can
// move from lease to lease, but once it has lapsed it never comes back.
type SessionID int64

// Grant is what the daemon tells the guard after each renewal.
type Grant struct {
	Session SessionID
	// Lease carries the session. The guard keeps it for a daemon that restarts.
	Lease    Lease
	Deadline clock.Instant
	// Margin is how long after Deadline the store may end the lease. The guard only keeps it for the next daemon.
	Margin time.Duration
	// QuorumAt is when the node last had quorum. The guard only keeps it for the next daemon.
	QuorumAt clock.Instant `json:",omitempty"`
}

// Keep lets one epoch outlast the lease. The domain's record must say so first.
type Keep struct {
	// Until is when the epoch ends, whatever becomes of the lease.
	Until clock.Instant
	// Rank, if not zero, says that the link decides between two holders of the domain: the one with the lower rank yields.
	Rank uint64 `json:",omitempty"`
	// Unbacked says that the store does not know of this holder, so that there may well be another.
	Unbacked bool `json:",omitempty"`
}

// Forever is an Until that never comes.
const Forever = clock.Instant(math.MaxInt64 / 2)

// ErrLapsed means that the session's deadline has passed, for good.
var ErrLapsed = errors.New("the lease has lapsed")

// Authority is the guard's rule of what may run. It reads no clock.
type Authority struct {
	Grant Grant
	// Lapsed says that Grant's deadline has been enforced.
	Lapsed bool
	// Armed holds each domain's open epoch.
	Armed map[string]uint64
	// Closed holds each domain's last closed epoch.
	Closed map[string]uint64
	// Kept has an entry for each open epoch that does not end with the lease.
	Kept map[string]Keep `json:",omitempty"`
}

// Deadline is when a domain's open epoch ends.
func (a *Authority) Deadline(domain string) clock.Instant {
	if keep, kept := a.Kept[domain]; kept {
		return keep.Until
	}
	return a.Grant.Deadline
}

// Extend takes a later or an earlier deadline for the session, or a new
// session once nothing is armed under the old one. Call Expire first.
func (a *Authority) Extend(g Grant, now clock.Instant) error {
	switch {
	case g.Session == a.Grant.Session && (a.Lapsed || now >= a.Grant.Deadline):
		return ErrLapsed
	case g.Session != a.Grant.Session && len(a.Armed) > len(a.Kept):
		return errors.New("cannot change the session while a domain is armed")
	}
	a.Grant = g
	a.Lapsed = false
	return nil
}

// Expire closes each open epoch whose deadline has come, and returns those
// domains. It reports each lapse of the lease once.
func (a *Authority) Expire(now clock.Instant) (domains []string, lapsed bool) {
	lapsed = !a.Lapsed && a.Grant.Session != 0 && now >= a.Grant.Deadline
	a.Lapsed = a.Lapsed || lapsed
	for domain, epoch := range a.Armed {
		if now >= a.Deadline(domain) {
			domains = append(domains, domain)
			a.Close(domain, epoch)
		}
	}
	slices.Sort(domains)
	return domains, lapsed
}

// Keep opens an epoch, unless it is open, and gives it a deadline of its own.
// With a zero keep the epoch ends with the lease again. Call Expire before and after.
func (a *Authority) Keep(domain string, epoch uint64, keep Keep) error {
	if err := a.open(domain, epoch); err != nil {
		return err
	}
	if keep == (Keep{}) {
		delete(a.Kept, domain)
		return nil
	}
	if a.Kept == nil {
		a.Kept = map[string]Keep{}
	}
	a.Kept[domain] = keep
	return nil
}

// Arm opens an epoch under a session. Arming the open epoch again is no error.
func (a *Authority) Arm(session SessionID, domain string, epoch uint64, now clock.Instant) error {
	if session != a.Grant.Session || a.Lapsed || now >= a.Grant.Deadline {
		return ErrLapsed
	}
	return a.open(domain, epoch)
}

func (a *Authority) open(domain string, epoch uint64) error {
	if epoch <= a.Closed[domain] {
		return fmt.Errorf("epoch %d of domain %s is closed", epoch, domain)
	}
	if open, ok := a.Armed[domain]; ok && open != epoch {
		return fmt.Errorf("epoch %d of domain %s is still open", open, domain)
	}
	if a.Armed == nil {
		a.Armed = map[string]uint64{}
	}
	a.Armed[domain] = epoch
	return nil
}

// Close ends an epoch for good.
func (a *Authority) Close(domain string, epoch uint64) {
	if a.Armed[domain] <= epoch {
		delete(a.Armed, domain)
		delete(a.Kept, domain)
	}
	if a.Closed == nil {
		a.Closed = map[string]uint64{}
	}
	a.Closed[domain] = max(a.Closed[domain], epoch)
}

// Allows returns nil if a service of the domain may start now under the epoch.
func (a *Authority) Allows(domain string, epoch uint64, now clock.Instant) error {
	if now >= a.Deadline(domain) {
		return ErrLapsed
	}
	if open, ok := a.Armed[domain]; !ok || open != epoch {
		return fmt.Errorf("the guard is not armed for epoch %d of domain %s", epoch, domain)
	}
	return nil
}
