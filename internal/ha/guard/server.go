package guard

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"smd/internal/ha/guard/wire"
)

const (
	greetingWait = 10 * time.Second
	// logWait is how long a query for output waits for a new line.
	logWait = 3 * time.Second
)

func (g *guard) accept() {
	for {
		conn, err := g.listener.AcceptUnix()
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
		successors := make(chan successor, 1)
		go g.findSuccessor(l, successors)
		g.serve(l, successors)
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
	nudge(g.presence)
}

// serve takes the daemon's requests until it goes. Once there is a successor,
// the reading is interrupted now and then, to upgrade between two requests.
func (g *guard) serve(l *link, successors chan successor) {
	for {
		r, err := receive[wire.Request](l)
		if err == nil {
			g.handle(caller{l, r.ID}, r)
			continue
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		next, again := <-successors, time.Time{}
		if err := g.upgrade(l, next); errors.Is(err, errBusy) {
			successors <- next
			again = time.Now().Add(idleCheck)
		} else {
			g.log.Error("cannot upgrade the guard", "program", next.path, "error", err)
		}
		_ = l.conn.SetReadDeadline(again)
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
		page.Next = int64(line.Seq)
	}
	return page
}
