package etcdstore

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"smd/internal/ha"
)

// ListInterval is how often to call Place, since the voters change without notice. etcd removes none until the rest have been connected for 5 s.
const ListInterval = 2 * time.Second

// Place says where the keys are. It waits until etcd answers.
func (s *Store) Place(ctx context.Context) (ha.Place, error) {
	place, err := callAnyMember(ctx, s, s.place)
	if err != nil {
		return place, err // it has asked every member
	}
	for i, m := range s.members {
		// A member that is not in use may be the one that is left, so what it lists is noted too. The next call makes up for a failure.
		if i != int(s.preferred.Load()) {
			go func() { _, _ = try(clientv3.WithRequireLeader(s.ctx), m, ListInterval, s.place) }()
		}
	}
	return place, nil
}

func (s *Store) place(ctx context.Context, c *clientv3.Client) (ha.Place, error) {
	// A member lists what it has applied, which this read brings up to date.
	header, err := readHeader(ctx, c, s.opts.Etcd.Prefix)
	if err != nil {
		return ha.Place{}, err
	}
	var over peer.Peer
	list, err := etcdserverpb.NewClusterClient(c.ActiveConnection()).MemberList(ctx, &etcdserverpb.MemberListRequest{}, failFast, grpc.Peer(&over))
	if err != nil && !denied(err) {
		return ha.Place{}, err
	}
	place := ha.Place{Name: fmt.Sprintf("%x %s", header.GetClusterId(), s.opts.Etcd.Prefix)}
	var ownURLs []string
	for _, m := range list.GetMembers() {
		if m.ID != 0 && !m.IsLearner { // a proxy lists itself, without an ID
			place.Voters = append(place.Voters, fmt.Sprintf("%x", m.ID))
		}
		if m.ID == list.GetHeader().GetMemberId() {
			ownURLs = m.ClientURLs
		}
	}
	slices.Sort(place.Voters)
	place.Seen = place.Voters
	for _, m := range s.members {
		// Any other endpoint may be a proxy, whose connection outlasts the member.
		if m.client.Load() == c && slices.Contains(ownURLs, m.endpoint) {
			place.Seen = s.noteVoters(m, over.LocalAddr, place.Voters)
		}
	}
	return place, nil
}

// noteVoters returns all that a member has listed over one connection. It takes a restart
// to force a member to go on alone, so those that it no longer lists were removed by consensus.
func (s *Store) noteVoters(m *member, connection net.Addr, voters []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.connection != connection { // by pointer, since a port can come again
		m.seen = nil
	}
	m.connection = connection
	m.seen = slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.seen, voters))))
	return m.seen
}
