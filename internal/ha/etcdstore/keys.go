package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/sys/clock"
)

func (s *Store) entry(e *mvccpb.KeyValue) ha.Entry {
	return ha.Entry{
		Key: strings.TrimPrefix(string(e.Key), s.opts.Etcd.Prefix), Value: e.Value,
		Rev: ha.Revision(e.ModRevision), Lease: ha.LeaseID(e.Lease),
	}
}

func (s *Store) read(ctx context.Context, key string, opts ...clientv3.OpOption) ([]ha.Entry, ha.Revision, error) {
	resp, err := callAnyMember(ctx, s, func(ctx context.Context, c *clientv3.Client) (*clientv3.GetResponse, error) {
		return c.Get(ctx, s.opts.Etcd.Prefix+key, opts...)
	})
	if err != nil {
		return nil, 0, err
	}
	var entries []ha.Entry
	for _, e := range resp.Kvs {
		entries = append(entries, s.entry(e))
	}
	return entries, s.answered(resp.Header), nil
}

// Get implements ha.Store.
func (s *Store) Get(ctx context.Context, key string) (ha.Entry, ha.Revision, error) {
	entries, rev, err := s.read(ctx, key)
	if len(entries) == 0 {
		return ha.Entry{Key: key}, rev, err
	}
	return entries[0], rev, nil
}

// List implements ha.Store.
func (s *Store) List(ctx context.Context, prefix string) ([]ha.Entry, ha.Revision, error) {
	return s.read(ctx, prefix, clientv3.WithPrefix())
}

// Commit implements ha.Store.
func (s *Store) Commit(ctx context.Context, txn ha.Txn) (ha.Revision, error) {
	if err := (kv.Command{Kind: kv.Commit, Txn: txn}).Check(); err != nil {
		return 0, err
	}
	conds, ops := s.translate(txn)
	began := time.Now()
	ctx, cancel := s.bound(ctx)
	defer cancel()
	for {
		// A write cannot be repeated, so it goes to a member that has just shown that it has a quorum.
		if _, err := s.revision(ctx); err != nil {
			return 0, err
		}
		resp, err := s.members[s.preferred.Load()].client.Load().Txn(ctx).If(conds...).Then(ops...).Commit()
		s.noteWrite(err)
		if errors.Is(err, rpctypes.ErrTooManyRequests) && clock.Sleep(ctx, hedge) {
			continue
		}
		if err != nil {
			return 0, writeError(err)
		}
		rev := s.answered(resp.Header)
		if !resp.Succeeded {
			return 0, ha.ErrConflict
		}
		if s.opts.OnCommit != nil {
			s.opts.OnCommit(time.Since(began))
		}
		return rev, nil
	}
}

func writeError(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrLeaseNotFound):
		return ha.ErrLeaseEnded
	case errors.Is(err, rpctypes.ErrRequestTooLarge), errors.Is(err, rpctypes.ErrTooManyOps):
		return fmt.Errorf("%w: %w; smd needs etcd's default limits or higher", ha.ErrInvalid, err)
	}
	// Even "database space exceeded" can come after the write was made.
	return fmt.Errorf("the write may or may not have been made: %w", err)
}

func (s *Store) translate(txn ha.Txn) (conds []clientv3.Cmp, ops []clientv3.Op) {
	prefix := s.opts.Etcd.Prefix
	for _, c := range txn.If {
		if rev := clientv3.ModRevision(prefix + c.Key); c.Prefix {
			conds = append(conds, clientv3.Compare(rev.WithPrefix(), "<", min(int64(c.Rev), math.MaxInt64-1)+1))
		} else {
			conds = append(conds, clientv3.Compare(rev, "=", int64(c.Rev)))
		}
	}
	for _, op := range txn.Then {
		if op.Delete {
			ops = append(ops, clientv3.OpDelete(prefix+op.Key))
		} else {
			ops = append(ops, clientv3.OpPut(prefix+op.Key, string(op.Value), clientv3.WithLease(clientv3.LeaseID(op.Lease))))
		}
	}
	return conds, ops
}
