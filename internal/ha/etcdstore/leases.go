package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"smd/internal/ha"
	"smd/internal/ha/kv"
)

var errLeaderChanged = errors.New("the leader changed")

// Grant implements ha.Store. etcd counts in whole seconds, and has a minimum.
// A copy of the call may leave a spare lease, which holds nothing and runs out.
func (s *Store) Grant(ctx context.Context, ttl time.Duration) (ha.Lease, error) {
	if err := (kv.Command{Kind: kv.Grant, TTL: ttl}).Check(); err != nil {
		return ha.Lease{}, err
	}
	resp, err := callAnyMember(ctx, s, func(ctx context.Context, c *clientv3.Client) (*clientv3.LeaseGrantResponse, error) {
		return c.Grant(ctx, int64((ttl+time.Second-1)/time.Second))
	})
	if err != nil {
		return ha.Lease{}, err
	}
	return ha.Lease{ID: ha.LeaseID(resp.ID), TTL: time.Duration(resp.TTL) * time.Second}, nil
}

// Renew implements ha.Store.
func (s *Store) Renew(ctx context.Context, id ha.LeaseID) (time.Duration, error) {
	ttl, err := callAnyMember(ctx, s, func(ctx context.Context, c *clientv3.Client) (time.Duration, error) {
		ttl, err := s.renewOnce(ctx, c, id)
		if err == nil && ttl == 0 { // a new leader may not have applied the grant yet
			return s.renewOnce(ctx, c, id)
		}
		return ttl, err
	})
	if err == nil && ttl == 0 {
		return 0, ha.ErrLeaseEnded
	}
	return ttl, err
}

// renewOnce returns zero for a lease that has ended. etcd's leader renews from
// memory, even when it has been deposed, so a read in the same term must confirm it.
func (s *Store) renewOnce(ctx context.Context, c *clientv3.Client, id ha.LeaseID) (time.Duration, error) {
	resp, err := c.KeepAliveOnce(ctx, clientv3.LeaseID(id))
	if err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return 0, err
	}
	header, err := readHeader(ctx, c, s.opts.Etcd.Prefix)
	if err != nil {
		return 0, err
	}
	s.answered(header)
	switch {
	case resp == nil || resp.TTL <= 0:
		return 0, nil
	case resp.GetRaftTerm() != header.RaftTerm:
		return 0, errLeaderChanged
	}
	return time.Duration(resp.TTL) * time.Second, nil
}

// Revoke implements ha.Store.
func (s *Store) Revoke(ctx context.Context, id ha.LeaseID) error {
	if _, err := s.revision(ctx); err != nil {
		return err
	}
	_, err := callAnyMember(ctx, s, func(ctx context.Context, c *clientv3.Client) (*clientv3.LeaseRevokeResponse, error) {
		resp, err := c.Revoke(ctx, clientv3.LeaseID(id))
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return resp, nil
		}
		return resp, err
	})
	if err != nil {
		return fmt.Errorf("the lease may or may not have ended: %s", err.Error()) // not ErrUnavailable, which promises no change
	}
	return nil
}
