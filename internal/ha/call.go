package ha

import (
	"context"
	"time"
)

// Verb is the kind of a Call.
type Verb int

// The verbs.
const (
	// Read asks for the store's revision.
	Read Verb = iota
	Commit
	GrantLease
	RenewLease
	RevokeLease
)

// Call is a request to the store as a value, so that pure code can ask for one.
type Call struct {
	ID      uint64
	Verb    Verb
	Txn     Txn
	Lease   Lease // its TTL for a grant, its ID otherwise
	Timeout time.Duration
}

// Answer is the outcome of the Call with the same ID.
type Answer struct {
	ID    uint64
	Rev   Revision
	Lease Lease
	Err   error
}

// Do makes the call.
func (c Call) Do(ctx context.Context, s Store) Answer {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	a := Answer{ID: c.ID, Lease: c.Lease}
	switch c.Verb {
	case Read:
		_, a.Rev, a.Err = s.Get(ctx, "revision")
	case Commit:
		a.Rev, a.Err = s.Commit(ctx, c.Txn)
	case GrantLease:
		a.Lease, a.Err = s.Grant(ctx, c.Lease.TTL)
	case RenewLease:
		a.Lease.TTL, a.Err = s.Renew(ctx, c.Lease.ID)
	case RevokeLease:
		a.Err = s.Revoke(ctx, c.Lease.ID)
	}
	return a
}
