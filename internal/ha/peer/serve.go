package peer

import (
	"bufio"
	"context"
	"sync/atomic"
)

func (m *Mesh) accept(handler Handler) {
	for {
		accepted, err := m.listener.Accept()
		conn, ok := accepted.(*Conn)
		if err != nil || !ok {
			return
		}
		m.redialNow(conn.Node)
		go m.serve(conn, handler)
	}
}

func (m *Mesh) redialNow(node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.links[node] {
		l.redialNow.Raise()
	}
}

// serve is the answering side of one connection.
func (m *Mesh) serve(conn *Conn, handler Handler) {
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	setDeadTimeout(conn.tls.NetConn(), meshDeadTimeout)
	respond := func(id uint64, body []byte, err error) {
		if len(body) > MaxMessage {
			err = tooLarge(len(body))
		}
		f := frame{id: id, kind: replyOK, body: body}
		if err != nil {
			f.kind = replyError
			f.body = []byte(err.Error())
		}
		if _, err := conn.Write(f.encode()); err != nil { // TLS keeps each write whole
			cancel()
		}
	}
	answer := func(f frame) {
		body, err := handler.Serve(ctx, conn.Node, f.kind, f.body)
		respond(f.id, body, err)
	}
	var running atomic.Int32
	r := bufio.NewReaderSize(conn, 1024)
	for f, err := readFrame(r); err == nil; f, err = readFrame(r) {
		switch {
		case handler.Quick(f.kind):
			answer(f)
		case running.Load() >= maxCalls:
			respond(f.id, nil, errBusy)
		default:
			running.Add(1)
			go func() {
				defer running.Add(-1)
				answer(f)
			}()
		}
	}
}
