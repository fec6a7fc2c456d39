package guard

import (
	"errors"
	"net"
	"os"
	"time"

	"smd/internal/guard/core"
	"smd/internal/guard/wire"
	"smd/internal/version"
)

const greetingWait = 10 * time.Second

// listenOn takes connections from a listener, in place of any earlier one.
func (g *guard) listenOn(listener *net.UnixListener) {
	g.mu.Lock()
	last := g.listener
	g.listener = listener
	g.mu.Unlock()
	if last != nil {
		_ = last.Close()
	}
	go g.accept(listener)
}

// listenAgain takes the guard's place in a directory that was removed, unless another guard has.
func (g *guard) listenAgain() error {
	if !g.home.lacks("lock") {
		return nil
	}
	lock, err := g.home.lock()
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.lock = lock // the last one stays open, since the journal's writer may be looking at it
	g.mu.Unlock()
	listener, err := g.home.listen()
	if err == nil {
		g.listenOn(listener)
	}
	return err
}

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
	if closing := g.core.Closing(); closing || g.core.HasDaemon() {
		post(l, welcome{Taken: !closing, Closing: closing})
		return false
	}
	// The core sends nothing in this step, so the welcome is the first message.
	g.daemon = l
	g.stepLocked(core.DaemonConnected{})
	hello := g.core.Hello()
	hello.PID = os.Getpid()
	hello.Version = version.Version
	post(l, welcome{Hello: hello, Scope: g.scope})
	return true
}

// serve takes the daemon's requests until it goes. Once there is a successor,
// the reading is interrupted now and then, to upgrade between two requests.
func (g *guard) serve(l *link, successors chan successor) {
	for {
		r, err := receive[wire.Request](l)
		if err == nil {
			g.step(core.Request{Request: r})
			continue
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		next := <-successors
		var again time.Time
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
	g.stepLocked(core.DaemonGone{})
	g.daemon = nil
}
