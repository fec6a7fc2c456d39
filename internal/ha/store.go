// Package ha is the contract between smd and its store, and the logic of the
// lease that decides who may run services.
package ha

import (
	"context"
	"errors"
	"time"
)

// Revision counts the store's changes. It only grows, unless the store itself loses changes: a watch then gets a Reset.
type Revision int64

// LeaseID names a lease. It is positive and never used twice.
type LeaseID int64

// Entry is one key with its value.
type Entry struct {
	Key   string
	Value []byte
	Rev   Revision // of the key's last change
	Lease LeaseID  // if not zero, the key is deleted when this lease ends
}

// Cond is a condition of a transaction.
type Cond struct {
	Key string
	// Rev is the revision that the key must have; zero means that it must not exist.
	Rev Revision
	// Prefix changes the meaning to: no existing key that starts with Key has
	// a revision above Rev. A deleted key does not fail the condition.
	Prefix bool
}

// Op writes or deletes one key.
type Op struct {
	Key    string
	Value  []byte
	Lease  LeaseID
	Delete bool
}

// Txn is applied whole, under one revision, if all of its conditions hold.
// It names each key in Then at most once.
type Txn struct {
	If   []Cond
	Then []Op
}

// The limits of a transaction, which every store can meet.
const (
	MaxTxnOps   = 128 // in If, and again in Then
	MaxTxnBytes = 1280 << 10
)

// Update is one or more whole transactions, as a watch sees them.
type Update struct {
	// Reset says that Put is everything there is: forget all earlier updates.
	Reset bool
	Rev   Revision // of the last transaction in the update
	// Put and Deleted give the net effect; no key is in both.
	Put     []Entry
	Deleted []string
}

// Lease is a granted lease. TTL can be longer than was asked for.
type Lease struct {
	ID  LeaseID
	TTL time.Duration
}

// Place tells one etcd from another.
type Place struct {
	// Name is the ID of the etcd cluster, and the prefix.
	Name string
	// Voters holds the IDs of its voting members, sorted. It is empty if etcd does not tell.
	Voters []string
	// Seen holds those too, and the earlier voters that the answering member has listed since it last started.
	Seen []string
}

var (
	// ErrConflict means that a condition did not hold. Nothing was changed.
	ErrConflict = errors.New("the state changed meanwhile")
	// ErrLeaseEnded means that the lease is over for good. Nothing was changed.
	ErrLeaseEnded = errors.New("the lease has ended")
	// ErrUnavailable means that the request reached no leader. Nothing was changed.
	ErrUnavailable = errors.New("the cluster has no quorum")
	// ErrInvalid means that the request breaks the contract or a limit. Nothing was changed.
	ErrInvalid = errors.New("invalid request")
)

// Store is a small linearizable key-value store that knows no policy.
//
// A call waits for a leader until its context ends, and returns promptly
// then. After any error but the four above, a write may or may not have
// happened, and may still happen later.
type Store interface {
	// Get reads one key, and the store's revision. The entry's Rev is zero if it does not exist.
	Get(ctx context.Context, key string) (Entry, Revision, error)
	// List reads the keys under a prefix, sorted, and the store's revision.
	List(ctx context.Context, prefix string) ([]Entry, Revision, error)
	// Commit applies a transaction and returns its revision.
	Commit(ctx context.Context, txn Txn) (Revision, error)
	// Watch follows the keys under a prefix until ctx ends or the store closes.
	// The first update is a Reset with what this node last knew, and needs no
	// quorum. Updates come in order and can be merged. A watch of the empty
	// prefix reaches every revision that Get, List or Commit returns.
	Watch(ctx context.Context, prefix string) <-chan Update

	// Grant starts a lease. It lasts at least its TTL from the moment of the call.
	Grant(ctx context.Context, ttl time.Duration) (Lease, error)
	// Renew makes a lease last at least the returned time from the moment of the call.
	Renew(ctx context.Context, id LeaseID) (time.Duration, error)
	// Revoke ends a lease at once. Ending one that has ended is no error.
	Revoke(ctx context.Context, id LeaseID) error

	// Status tells what this node knows of the store's health. It never blocks.
	Status() Status
	// Changed is signalled when Status has changed in more than its ages and lags.
	Changed() <-chan struct{}
	// Steer says what the store should work toward. It never blocks.
	Steer(Goal)
	Close() error
}
