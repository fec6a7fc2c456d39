package etcdstore

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// strangerPatience is how long the etcd in use must be silent before a lone member of another is believed. It outlasts an election.
const strangerPatience = 10 * time.Second

var errStranger = errors.New("it is a member of another etcd cluster")

// refuseStrangers fails the calls that another etcd answers. A member that was wiped or restored
// alone founds one, and a moment's slowness of the others would send the node there for good.
func (s *Store) refuseStrangers(m *member) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := invoke(ctx, method, req, reply, conn, opts...)
		answer, ok := reply.(interface {
			GetHeader() *etcdserverpb.ResponseHeader
		})
		if err == nil && ok && !s.believes(m, answer.GetHeader().GetClusterId()) {
			return errStranger
		}
		return err
	})
}

// believes notes which etcd a member has answered for, and goes over to that one if it has replaced the one in use.
func (s *Store) believes(m *member, cluster uint64) bool {
	if cluster == 0 {
		return true // a proxy's own answer
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m.cluster = cluster
	agreeing := 0
	for _, other := range s.members {
		if other.cluster == cluster {
			agreeing++
		}
	}
	if s.cluster == 0 || 2*agreeing > len(s.members) || time.Since(s.heard) >= strangerPatience {
		s.cluster = cluster
	}
	return s.cluster == cluster
}
