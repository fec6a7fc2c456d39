package etcdstore

import (
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Place names where the keys are: the ID of the etcd cluster, and the prefix. It waits until etcd answers.
func (s *Store) Place(ctx context.Context) (string, error) {
	header, err := callAnyMember(ctx, s, func(ctx context.Context, c *clientv3.Client) (*etcdserverpb.ResponseHeader, error) {
		return readHeader(ctx, c, s.opts.Etcd.Prefix)
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%x %s", header.GetClusterId(), s.opts.Etcd.Prefix), nil
}
