package guard

import (
	"context"
	"errors"
	"net"
	"time"

	"smd/internal/ha/guard/wire"
)

const (
	greetingWait = 10 * time.Second
	// logWait is how long a query for output waits for a new line.
	logWait = 3 * time.Second
)

func (g *guard) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		go g.greet(newLink(conn))
	}
}

func (g *guard) greet(l *link) {
	defer l.close()
	if _, err := peerPID(l.conn); err != nil {
		return
	}
	_ = l.conn.SetReadDeadline(time.Now().Add(greetingWait))
	hi, err := receive[greeting](l)
	if err != nil {
		return
	}
	_ = l.conn.SetReadDeadline(time.Time{})
	if hi.Logs != nil {
		post(l, g.logs(*hi.Logs))
	} else if g.welcome(l) {
		g.serve(l)
	}
	l.flush(greetingWait)
}

// welcome makes the peer this guard's daemon, if it has none.
func (g *guard) welcome(l *link) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.daemon != nil || g.closing {
		post(l, welcome{Taken: !g.closing, Closing: g.closing})
		return false
	}
	g.expire()
	post(l, welcome{Hello: g.hello(), Scope: g.scope})
	g.setDaemon(l)
	return true
}

func (g *guard) setDaemon(l *link) {
	g.daemon = l
	select {
	case g.presence <- struct{}{}:
	default:
	}
}

// serve takes the daemon's requests until it goes.
func (g *guard) serve(l *link) {
	for {
		r, err := receive[wire.Request](l)
		if err != nil {
			break
		}
		g.handle(caller{l, r.ID}, r)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.setDaemon(nil)
}

func (g *guard) logs(q logQuery) wire.LogPage {
	g.mu.Lock()
	u := g.units[q.Service]
	g.mu.Unlock()
	var wait time.Duration
	if q.Wait {
		wait = logWait
	}
	page := wire.LogPage{Next: q.After}
	if u == nil {
		time.Sleep(wait)
		return page
	}
	if q.After != 0 {
		q.Lines = 0
	}
	for _, line := range u.log.Lines(context.Background(), uint64(max(q.After, 0)), q.Lines, wait) {
		page.Lines = append(page.Lines, wire.LogLine{Time: line.Time, Text: line.Text})
		page.Next = int64(line.Seq) //nolint:gosec // a count of lines
	}
	return page
}
