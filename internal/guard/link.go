package guard

import (
	"bufio"
	"encoding/json"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/guard/wire"
	"smd/internal/sys/proc"
)

// greeting is the first message on a connection: from a daemon, or a query for output.
type greeting struct {
	Logs *logQuery `json:",omitzero"`
}

type logQuery struct {
	Service string
	After   int64
	Lines   int
	Wait    bool
	// Unsaved asks, in place of one service's lines, for all that the daemon has yet to save.
	Unsaved bool `json:",omitzero"`
}

// welcome answers a daemon's greeting.
type welcome struct {
	// Taken says that another daemon is connected, and Closing that the guard is on its way out.
	Taken, Closing bool
	Hello          wire.Hello
	Scope          proc.Scope
}

const (
	maxMessage = 64 << 20
	// maxBacklog is how much may wait for a peer that does not read, before it is dropped.
	maxBacklog = 64 << 20
)

// link is a connection that carries one JSON value on each line. Sending never blocks.
type link struct {
	conn *net.UnixConn
	in   *bufio.Reader
	// partial is the start of a message whose reading was interrupted.
	partial []byte

	mu      sync.Mutex
	backlog []byte
	drained chan struct{} // nil unless a backlog is being written
}

func newLink(conn *net.UnixConn) *link { return &link{conn: conn, in: bufio.NewReader(conn)} }

// message is whatever travels on a link.
type message interface {
	greeting | welcome | wire.Request | wire.Event | wire.LogPage
}

func receive[M message](l *link) (M, error) {
	var m M
	for {
		part, err := l.in.ReadSlice('\n')
		l.partial = append(l.partial, part...)
		switch {
		case err == nil:
			line := l.partial
			l.partial = nil
			return m, json.Unmarshal(line, &m)
		case !errors.Is(err, bufio.ErrBufferFull):
			return m, err
		case len(l.partial) > maxMessage:
			return m, errors.New("a message is too large")
		}
	}
}

func post[M message](l *link, m M) {
	line, err := json.Marshal(m)
	if err != nil {
		l.close()
		return
	}
	line = append(line, '\n')
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drained == nil {
		line = line[l.writeNow(line):]
		if len(line) == 0 {
			return
		}
		l.drained = make(chan struct{})
		go l.writeBacklog()
	}
	l.backlog = append(l.backlog, line...)
	if len(l.backlog) > maxBacklog {
		l.backlog = nil
		l.close()
	}
}

// writeNow writes what the socket takes at once.
func (l *link) writeNow(data []byte) (n int) {
	if raw, err := l.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.SendmsgN(int(fd), data, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) })
	}
	return max(n, 0)
}

func (l *link) writeBacklog() {
	for {
		l.mu.Lock()
		data := l.backlog
		l.backlog = nil
		if len(data) == 0 {
			close(l.drained)
			l.drained = nil
			l.mu.Unlock()
			return
		}
		l.mu.Unlock()
		_, _ = l.conn.Write(data) // the reader learns of a broken link
	}
}

// flush waits a while for the backlog to be written, and reports whether it was.
func (l *link) flush(limit time.Duration) bool {
	l.mu.Lock()
	drained := l.drained
	l.mu.Unlock()
	if drained == nil {
		return true
	}
	select {
	case <-drained:
		return true
	case <-time.After(limit):
		return false
	}
}

// close shuts the socket down first, since a child between fork and exec may hold a copy.
func (l *link) close() {
	_ = l.conn.CloseWrite()
	go l.conn.Close()
}
