package etcdstore

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"smd/internal/sys/clock"
	"smd/internal/sys/wakeup"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

const (
	// hedge is how long one member has before the next is asked too.
	hedge = 50 * time.Millisecond
	// tryTimeout bounds the first try of a call. A member loses requests when the leader changes.
	tryTimeout = 500 * time.Millisecond
)

// failFast makes a call fail, with the cause, where the client would wait for a connection.
var failFast = grpc.WaitForReady(false)

// member has a client of its own. One client for all would send every third
// call to a member that died in silence, for longer than a lease lasts.
type member struct {
	endpoint string
	client   atomic.Pointer[clientv3.Client]
	fault    atomic.Pointer[string] // of the last call; nil if it was answered
	cluster  uint64                 // the ID in its last answer, under Store.mu
	// seen holds every voter that it has listed over connection. Both are under Store.mu.
	seen       []string
	connection net.Addr
}

func (m *member) fail(err error) {
	text := err.Error()
	if s, ok := status.FromError(err); ok {
		text = s.Message()
	}
	if errors.Is(err, context.DeadlineExceeded) || text == context.DeadlineExceeded.Error() {
		text = "no answer"
	}
	m.fault.Store(new(m.endpoint + ": " + text))
}

func (s *Store) keepConnecting(m *member) {
	for s.ctx.Err() == nil {
		client, err := connect(s.ctx, m.endpoint, s.opts.Etcd.EtcdAuth, s.refuseStrangers(m))
		if err == nil {
			m.client.Store(client)
			<-s.ctx.Done()
			_ = client.Close()
			return
		}
		m.fail(err)
		clock.Sleep(s.ctx, time.Second)
	}
}

// bound makes ctx end with the store too.
func (s *Store) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	stop := context.AfterFunc(s.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// callAnyMember makes a call that is safe to repeat, of one member after another
// until one answers. It does not wait for one to fail before it asks the next.
func callAnyMember[T any](ctx context.Context, s *Store, call func(context.Context, *clientv3.Client) (T, error)) (T, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	type answer struct {
		value T
		from  int
	}
	answers := make(chan answer, len(s.members))
	failed := wakeup.New()
	keepTrying := func(i int) {
		m := s.members[i]
		for timeout := tryTimeout; ; timeout = min(2*timeout, 20*time.Second) {
			if value, err := try(ctx, m, timeout, call); err == nil {
				answers <- answer{value, i}
				return
			}
			failed.Raise()
			if !clock.Sleep(ctx, hedge) {
				return
			}
		}
	}
	first := int(s.preferred.Load())
	for started := 0; ; started++ {
		if started < len(s.members) {
			go keepTrying((first + started) % len(s.members))
		}
		select {
		case a := <-answers:
			s.preferred.Store(int32(a.from))
			return a.value, nil
		case <-failed:
		case <-time.After(hedge):
		case <-ctx.Done():
			var zero T
			return zero, s.unavailable(ctx)
		}
	}
}

var errNotConnected = errors.New("not connected")

func try[T any](ctx context.Context, m *member, timeout time.Duration, call func(context.Context, *clientv3.Client) (T, error)) (value T, err error) {
	client := m.client.Load()
	if client == nil {
		return value, errNotConnected
	}
	short, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	value, err = call(short, client)
	if err == nil {
		m.fault.Store(nil)
	} else if ctx.Err() == nil {
		m.fail(err)
	}
	return value, err
}

// readHeader is the cheapest read that needs a quorum.
func readHeader(ctx context.Context, client *clientv3.Client, key string) (*etcdserverpb.ResponseHeader, error) {
	resp, err := etcdserverpb.NewKVClient(client.ActiveConnection()).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(key), CountOnly: true}, failFast)
	if err != nil {
		return nil, err
	}
	if resp.Header == nil {
		return nil, errors.New("an answer with no header")
	}
	return resp.Header, nil
}
