package api

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Those who may make changes and those who may only read have separate
// allowances, so that no reader can lock an operator out. Reads and changes
// have too, so that no flood of reads can starve a job's renewals.
const (
	ownerConnections  = 2048
	readerConnections = 64
	// This many connections past the limit get an error that says why. Any more are closed at once.
	politeRefusals = 64
	ownerReadRate  = 500
	readerReadRate = 100
	changeRate     = 5000
	// A read counts once more for each of these in its answer.
	bytesPerRead = 16 << 10
	// maxQueue is how long a request waits for its turn.
	maxQueue = time.Second
)

// An allowance is what one class of callers may use.
type allowance struct {
	maxConns int64
	conns    atomic.Int64
	reads    *rate.Limiter
	changes  *rate.Limiter // nil: may only read
}

func perSecond(n int) *rate.Limiter { return rate.NewLimiter(rate.Limit(n), n) }

func awaitTurn(ctx context.Context, limiter *rate.Limiter) error {
	if limiter.Allow() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxQueue)
	defer cancel()
	if limiter.Wait(ctx) != nil {
		return Errorf(Unavailable, "too many requests: smd takes %d of this kind a second; try again", limiter.Burst())
	}
	return nil
}

// charge makes later reads pay for a large answer.
func (a *allowance) charge(size int) {
	if n := min(size/bytesPerRead, a.reads.Burst()); n > 0 {
		a.reads.ReserveN(time.Now(), n)
	}
}

// A peerConn is a connection that counts against an allowance.
type peerConn struct {
	net.Conn
	uid       int
	allowance *allowance
	// excess says that it came past the limit, and gets only a refusal.
	excess bool
	closed sync.Once
}

func (c *peerConn) Close() error {
	c.closed.Do(func() { c.allowance.conns.Add(-1) })
	return c.Conn.Close()
}

// A gate identifies each connection, and turns away those past the limit.
type gate struct {
	net.Listener
	allowanceOf func(uid int) *allowance
}

func (g gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		uid, err := peerUID(conn)
		if err != nil {
			_ = conn.Close()
			continue
		}
		peer := &peerConn{Conn: conn, uid: uid, allowance: g.allowanceOf(uid)}
		over := peer.allowance.conns.Add(1) - peer.allowance.maxConns
		peer.excess = over > 0
		if over <= politeRefusals {
			return peer, nil
		}
		_ = peer.Close()
	}
}
