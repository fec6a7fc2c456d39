package etcdstore

import (
	"context"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"smd/internal/ha"
)

// Place says where the keys are. It waits until etcd answers.
func (s *Store) Place(ctx context.Context) (ha.Place, error) {
	return callAnyMember(ctx, s, func(ctx context.Context, c *clientv3.Client) (ha.Place, error) {
		// A member lists what it has applied, which this read brings up to date.
		header, err := readHeader(ctx, c, s.opts.Etcd.Prefix)
		if err != nil {
			return ha.Place{}, err
		}
		list, err := etcdserverpb.NewClusterClient(c.ActiveConnection()).MemberList(ctx, &etcdserverpb.MemberListRequest{}, failFast)
		if err != nil && !denied(err) {
			return ha.Place{}, err
		}
		place := ha.Place{Name: fmt.Sprintf("%x %s", header.GetClusterId(), s.opts.Etcd.Prefix)}
		for _, m := range list.GetMembers() {
			if m.ID != 0 && !m.IsLearner { // a proxy lists itself, without an ID
				place.Voters = append(place.Voters, fmt.Sprintf("%x", m.ID))
			}
		}
		slices.Sort(place.Voters)
		return place, nil
	})
}
