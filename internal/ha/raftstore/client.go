package raftstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/ha/peer"
	"smd/internal/sys/clock"
)

// forwardedTimeout bounds the leader's work on another node's request.
const forwardedTimeout = 10 * time.Second

type verb uint8

const (
	verbGet verb = iota + 1
	verbList
	verbRenew
	verbWrite
)

// request is a call of ha.Store on its way to the leader.
type request struct {
	Verb    verb
	Key     string     `cbor:",omitempty"`
	Lease   ha.LeaseID `cbor:",omitempty"`
	Command []byte     `cbor:",omitempty"`
	// State, in a write from another node, stands for that node's copy. An older smd sends none.
	State *digest `cbor:",omitempty"`
}

type response struct {
	Outcome outcome     `cbor:",omitempty"`
	Rev     ha.Revision `cbor:",omitempty"`
	Entries []ha.Entry  `cbor:",omitempty"`
	Lease   ha.Lease    `cbor:",omitempty"`
	// Index is how far the leader has applied the log.
	Index uint64 `cbor:",omitempty"`
}

type outcome uint8

const (
	done outcome = iota
	conflict
	leaseEnded
	invalid
	stale   // this copy of a write changed nothing
	again   // nothing was changed: ask again
	unknown // a write may have been made
)

var errUnknown = errors.New("the leader was lost before it answered")

func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return done
	case errors.Is(err, ha.ErrConflict):
		return conflict
	case errors.Is(err, ha.ErrLeaseEnded):
		return leaseEnded
	case errors.Is(err, ha.ErrInvalid), errors.Is(err, kv.ErrTooNew):
		return invalid
	case errors.Is(err, kv.ErrStale):
		return stale
	case errors.Is(err, errNotLeading), errors.Is(err, kv.ErrEnding), errors.Is(err, peer.ErrNotSent):
		return again
	}
	return unknown
}

// Get implements ha.Store.
func (s *Store) Get(ctx context.Context, key string) (ha.Entry, ha.Revision, error) {
	r, err := s.call(ctx, request{Verb: verbGet, Key: key}, nil)
	if len(r.Entries) == 0 {
		return ha.Entry{Key: key}, r.Rev, err
	}
	return r.Entries[0], r.Rev, err
}

// List implements ha.Store.
func (s *Store) List(ctx context.Context, prefix string) ([]ha.Entry, ha.Revision, error) {
	r, err := s.call(ctx, request{Verb: verbList, Key: prefix}, nil)
	return r.Entries, r.Rev, err
}

// Renew implements ha.Store.
func (s *Store) Renew(ctx context.Context, id ha.LeaseID) (time.Duration, error) {
	r, err := s.call(ctx, request{Verb: verbRenew, Lease: id}, nil)
	return r.Lease.TTL, err
}

// Commit implements ha.Store.
func (s *Store) Commit(ctx context.Context, txn ha.Txn) (ha.Revision, error) {
	r, err := s.write(ctx, kv.Command{Kind: kv.Commit, Txn: txn})
	return r.Rev, err
}

// Grant implements ha.Store.
func (s *Store) Grant(ctx context.Context, ttl time.Duration) (ha.Lease, error) {
	r, err := s.write(ctx, kv.Command{Kind: kv.Grant, TTL: ttl})
	return r.Lease, err
}

// Revoke implements ha.Store.
func (s *Store) Revoke(ctx context.Context, id ha.LeaseID) error {
	_, err := s.write(ctx, kv.Command{Kind: kv.End, Leases: []ha.LeaseID{id}})
	return err
}

// write numbers a command, so that it can be sent again until some leader answers.
func (s *Store) write(ctx context.Context, c kv.Command) (response, error) {
	if err := c.Check(); err != nil {
		return response{}, err
	}
	began := time.Now()
	c.Request = rand.Uint64() | 1
	c.Since = s.machine.position().Index
	r, err := s.call(ctx, request{Verb: verbWrite, Command: c.Encode()}, func(index uint64) []byte {
		c.Since = index
		return c.Encode()
	})
	if err == nil && s.opts.OnCommit != nil {
		s.opts.OnCommit(time.Since(began))
	}
	return r, err
}

// call sends a request to the leader, and follows each change of leader until ctx ends.
// If a write is refused as too old to be checked for repeats, refresh encodes it with a newer index.
func (s *Store) call(ctx context.Context, req request, refresh func(index uint64) []byte) (response, error) {
	maybeWritten := false
	for wait := time.Millisecond; ctx.Err() == nil && s.ctx.Err() == nil; wait = min(2*wait, s.electionTimeout()/4) {
		n := s.node.Load()
		view, inTouch := n.currentLeader()
		r := response{Outcome: again}
		repeated := false
		// A leader that has gone quiet may still confirm a renewal. A write sent to it would only be left in doubt.
		if inTouch || (view.id != "" && req.Verb != verbWrite) {
			r, repeated = n.attempt(ctx, view, req)
		}
		maybeWritten = maybeWritten || (req.Verb == verbWrite && (repeated || r.Outcome >= unknown))
		switch r.Outcome {
		case done:
			return r, nil
		case conflict:
			return response{}, ha.ErrConflict
		case leaseEnded:
			return response{}, ha.ErrLeaseEnded
		case invalid:
			return response{}, fmt.Errorf("%w: the leader, %s, cannot read it", ha.ErrInvalid, nameOf(view.id))
		case stale:
			if maybeWritten || refresh == nil {
				return response{}, errUnknown
			}
			req.Command = refresh(r.Index)
		case again, unknown:
		}
		if view.ctx.Err() != nil && n.ctx.Err() != nil {
			clock.Sleep(ctx, wait)
		} else {
			clock.SleepOrWake(ctx, wait, view.ctx.Done())
		}
	}
	return response{}, s.giveUp(ctx, maybeWritten)
}

func (s *Store) giveUp(ctx context.Context, maybeWritten bool) error {
	cause := ctx.Err()
	if cause == nil {
		cause = errClosed
	}
	if status := s.Status(); status.Disk != "" {
		cause = fmt.Errorf("%w; %s", cause, status.Disk)
	} else if status.Reason != "" {
		cause = fmt.Errorf("%w; %s", cause, status.Reason)
	}
	if maybeWritten {
		return fmt.Errorf("the write may or may not have been made: %w", cause)
	}
	return fmt.Errorf("%w: %w", ha.ErrUnavailable, cause)
}

// attempt asks one leader, and stops waiting as soon as a newer one is known.
func (n *node) attempt(ctx context.Context, view leaderView, req request) (r response, repeated bool) {
	ctx, cancel := either(ctx, view.ctx)
	defer cancel()
	if view.id == n.id {
		r = n.serve(ctx, req)
		for i, e := range r.Entries {
			r.Entries[i].Value = bytes.Clone(e.Value)
		}
		return r, false
	}
	call := callRequest
	if req.Verb == verbRenew {
		call = callRenew
	}
	if req.Verb == verbWrite {
		req.State = new(n.store.machine.digest())
	}
	answer, err := n.store.send(ctx, nameOf(view.id), call, n.inEnvelope(view.id, encode(req)))
	if err == nil {
		r, err = decode[response](answer.Body)
	}
	if err != nil {
		return response{Outcome: outcomeOf(err)}, false
	}
	return r, answer.Repeated
}
