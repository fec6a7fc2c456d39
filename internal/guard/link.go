package guard

import (
	"bufio"
	"bytes"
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
	// batchSize is about how much an urgent message waits for, beyond what the socket holds.
	batchSize = 16 << 10
)

// link is a connection that carries one JSON value on each line. Sending never blocks.
type link struct {
	conn *net.UnixConn
	in   *bufio.Reader
	// partial is the start of a message whose reading was interrupted.
	partial []byte

	mu sync.Mutex
	// Both queues hold whole messages.
	backlog, urgent []byte
	drained         chan struct{} // nil unless a backlog is being written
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

func post[M message](l *link, m M) { enqueue(l, m, &l.backlog) }

// postFirst overtakes the messages of post that are still waiting.
func postFirst[M message](l *link, m M) { enqueue(l, m, &l.urgent) }

func enqueue[M message](l *link, m M, queue *[]byte) {
	line, err := json.Marshal(m)
	if err != nil {
		l.close()
		return
	}
	line = append(line, '\n')
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drained == nil {
		if rest := line[l.writeNow(line):]; len(rest) > 0 {
			l.drained = make(chan struct{})
			go l.writeBacklog(rest)
		}
		return
	}
	*queue = append(*queue, line...)
	if len(*queue) > maxBacklog {
		*queue = nil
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

func (l *link) writeBacklog(data []byte) {
	for len(data) > 0 {
		_, _ = l.conn.Write(data) // the reader learns of a broken link
		data = l.nextBatch()
	}
}

// nextBatch takes what is urgent, or else a few whole messages. With nothing left it ends the backlog.
func (l *link) nextBatch() (data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(l.urgent) > 0:
		data = l.urgent
		l.urgent = nil
	case len(l.backlog) > 0:
		end := min(batchSize, len(l.backlog)-1)
		end += bytes.IndexByte(l.backlog[end:], '\n') + 1
		data = l.backlog[:end]
		l.backlog = l.backlog[end:]
	default:
		l.backlog = nil
		close(l.drained)
		l.drained = nil
	}
	return data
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
