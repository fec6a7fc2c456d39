package peer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"smd/internal/sys/wakeup"
)

const (
	minRedial = 10 * time.Millisecond
	// maxRedial is also the time between attempts while earlier ones hang:
	// TCP by itself would wait a second or more to repeat a lost SYN.
	maxRedial = 250 * time.Millisecond
	// maxCalls bounds the calls under way on one connection.
	maxCalls = 4096
)

var errBusy = errors.New("too many calls are under way")

// link keeps one connection open to one address.
type link struct {
	mesh          *Mesh
	node, address string
	cancel        context.CancelFunc
	redialNow     wakeup.Signal // signalled when the peer calls, which shows that it is back
	session       atomic.Pointer[session]
	down          atomic.Pointer[Link] // its state while there is no session
}

func (m *Mesh) newLink(node, address string) *link {
	ctx, cancel := context.WithCancel(m.ctx)
	l := &link{mesh: m, node: node, address: address, cancel: cancel, redialNow: wakeup.New()}
	l.down.Store(&Link{Node: node, Address: address, Reason: "connecting"})
	go func() {
		for conn := l.connect(ctx); conn != nil; conn = l.connect(ctx) {
			opened := time.Now()
			l.fail(l.use(ctx, conn), false)
			time.Sleep(minRedial - time.Since(opened))
		}
	}()
	return l
}

func (l *link) state() Link {
	if l.session.Load() != nil {
		return Link{Node: l.node, Address: l.address, Up: true}
	}
	return *l.down.Load()
}

func (l *link) fail(err error, connected bool) {
	// The bare cause has no port numbers, so it stays the same from one attempt to the next.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Addr != nil {
		err = op.Err
	}
	l.down.Store(&Link{
		Node: l.node, Address: l.address, Reason: fmt.Sprintf("%s: %v", l.address, err),
		Refused: errors.Is(err, syscall.ECONNREFUSED), Rejected: connected,
	})
}

// connect dials until it has a connection, or returns nil when ctx ends.
func (l *link) connect(ctx context.Context) *Conn {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won := make(chan *Conn)
	var greeting atomic.Int32
	for pause := minRedial; ctx.Err() == nil; pause = min(2*pause, maxRedial) {
		// A slow peer is not helped by more handshakes, but one may be stuck on a link that has healed.
		if n := greeting.Load(); n == 0 || (n == 1 && pause == maxRedial) {
			go l.attempt(ctx, &greeting, won)
		}
		select {
		case conn := <-won:
			return conn
		case <-l.redialNow:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return nil
}

func (l *link) attempt(ctx context.Context, greeting *atomic.Int32, won chan<- *Conn) {
	n := l.mesh.network
	var conn *Conn
	raw, err := n.dialTCP(ctx, l.address)
	if err == nil {
		defer greeting.Add(-1)
		// A machine that was paused answers every waiting attempt at once.
		if greeting.Add(1) > 2 {
			_ = raw.Close()
			return
		}
		conn, err = n.secure(ctx, raw, l.address, l.node, l.mesh.channel)
	}
	if err != nil {
		if ctx.Err() == nil {
			l.fail(err, raw != nil)
		}
		return
	}
	select {
	case won <- conn:
	case <-ctx.Done():
		_ = conn.Close()
	}
}

// use serves a connection until it breaks.
func (l *link) use(ctx context.Context, conn *Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	s := &session{link: l, queue: make(chan *frame, maxCalls), waiting: map[uint64]chan<- reply{}}
	go s.write(ctx, conn)
	l.session.Store(s)
	l.mesh.network.linkCameUp()
	err := s.read(conn)
	l.session.Store(nil)
	s.end(fmt.Errorf("lost the connection to %s: %w", l.node, err))
	return err
}

type reply struct {
	link *link
	body []byte
	err  error
}

// session is the calling side of one connection.
type session struct {
	link  *link
	queue chan *frame

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan<- reply
	err     error
}

// send never blocks. It puts at most one reply into to.
func (s *session) send(method byte, body []byte, to chan<- reply) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		to <- reply{err: s.err}
		return 0
	}
	s.lastID++
	select {
	case s.queue <- &frame{id: s.lastID, kind: method, body: body}:
		s.waiting[s.lastID] = to
	default:
		to <- reply{err: errBusy}
	}
	return s.lastID
}

func (s *session) forget(id uint64) chan<- reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	to := s.waiting[id]
	delete(s.waiting, id)
	return to
}

func (s *session) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	for _, to := range s.waiting {
		to <- reply{err: err}
	}
	clear(s.waiting)
}

func (s *session) write(ctx context.Context, conn *Conn) {
	for {
		select {
		case f := <-s.queue:
			if _, err := conn.Write(f.encode()); err != nil {
				_ = conn.Close()
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) read(conn *Conn) error {
	r := bufio.NewReaderSize(conn, 1024)
	for {
		f, err := readFrame(r)
		if err != nil {
			return err
		}
		if to := s.forget(f.id); to != nil && f.kind == replyOK {
			to <- reply{link: s.link, body: f.body}
		} else if to != nil {
			to <- reply{err: RefusedError(f.body)}
		}
	}
}
