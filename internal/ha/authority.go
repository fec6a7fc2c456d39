package ha

import (
	"errors"
	"fmt"
	"maps"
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
}

// Extend takes a later or an earlier deadline for the session, or a new
// session once nothing is armed. Call Expire first.
func (a *Authority) Extend(g Grant, now clock.Instant) error {
	switch {
	case g.Session == a.Grant.Session && (a.Lapsed || now >= a.Grant.Deadline):
		return ErrLapsed
	case g.Session != a.Grant.Session && len(a.Armed) > 0:
		return errors.New("cannot change the session while a domain is armed")
	}
	a.Grant = g
	a.Lapsed = false
	return nil
}

// Expire closes every open epoch if the deadline has come, and returns the
// domains that were armed. It reports each lapse once.
func (a *Authority) Expire(now clock.Instant) (domains []string, lapsed bool) {
	if a.Lapsed || a.Grant.Session == 0 || now < a.Grant.Deadline {
		return nil, false
	}
	a.Lapsed = true
	domains = slices.Sorted(maps.Keys(a.Armed))
	for _, d := range domains {
		a.Close(d, a.Armed[d])
	}
	return domains, true
}

// Arm opens an epoch under a session. Arming the open epoch again is no error.
func (a *Authority) Arm(session SessionID, domain string, epoch uint64, now clock.Instant) error {
	if session != a.Grant.Session || a.Lapsed || now >= a.Grant.Deadline {
		return ErrLapsed
	}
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
	}
	if a.Closed == nil {
		a.Closed = map[string]uint64{}
	}
	a.Closed[domain] = max(a.Closed[domain], epoch)
}

// Allows returns nil if a service of the domain may start now under the epoch.
func (a *Authority) Allows(domain string, epoch uint64, now clock.Instant) error {
	if a.Lapsed || now >= a.Grant.Deadline {
		return ErrLapsed
	}
	if open, ok := a.Armed[domain]; !ok || open != epoch {
		return fmt.Errorf("the guard is not armed for epoch %d of domain %s", epoch, domain)
	}
	return nil
}
