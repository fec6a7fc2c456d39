package guard

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"smd/internal/services/output"
	"smd/internal/version"
)

// After an upgrade the services are children of the main thread. Main must run
// there, and only an init function can see to that.
func init() {
	if os.Getenv(handoverVar) != "" {
		runtime.LockOSThread()
	}
}

// resume carries on from the handover in a descriptor.
func resume(o Options, from string, quit context.CancelFunc) (*guard, error) {
	_ = os.Unsetenv(handoverVar)
	fd, _ := strconv.Atoi(from)
	file := os.NewFile(uintptr(fd), "handover")
	defer file.Close()
	var h handover
	if err := json.NewDecoder(file).Decode(&h); err != nil {
		return nil, fmt.Errorf("cannot read the handover: %w", err)
	}
	for _, fd := range h.descriptors() {
		unix.CloseOnExec(fd)
	}
	// Older kernels drop the lock when a program with threads is replaced.
	_ = unix.FcntlFlock(uintptr(h.Lock), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	listener, daemon, err := h.sockets()
	if err != nil {
		return nil, fmt.Errorf("cannot take over the guard's sockets: %w", err)
	}
	g, err := newGuard(o, h.Scope, quit)
	if err != nil {
		return nil, err
	}
	g.lock, g.listener = h.Lock, listener
	g.restore(&h, daemon)
	g.runLoops()
	go g.accept()
	go func() {
		defer daemon.close()
		g.serve(daemon, nil)
	}()
	g.log.Info("the guard has been upgraded in place", "version", version.Version)
	return g, nil
}

func (h *handover) sockets() (*net.UnixListener, *link, error) {
	listening, connected := os.NewFile(uintptr(h.Listener), "listener"), os.NewFile(uintptr(h.Daemon), "daemon")
	defer listening.Close()
	defer connected.Close()
	listener, err := net.FileListener(listening)
	if err != nil {
		return nil, nil, err
	}
	conn, err := net.FileConn(connected)
	if err != nil {
		return nil, nil, err
	}
	l := &link{conn: conn.(*net.UnixConn), in: bufio.NewReader(io.MultiReader(bytes.NewReader(h.Unread), conn))}
	return listener.(*net.UnixListener), l, nil
}

func (g *guard) restore(h *handover, daemon *link) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.authority, g.watchdog.armedDog = h.Authority, h.Watchdog
	g.setDaemon(daemon)
	g.timer.set(h.Authority.Grant.Deadline)
	for id, outcome := range h.Tasks {
		t := &task{outcome: &outcome, cancel: func(error) {}, done: make(chan struct{})}
		close(t.done)
		g.tasks[id] = t
	}
	for name, s := range h.Units {
		u := &unit{spec: s.Spec, last: s.Last, order: s.Order, unconfirmed: s.Unconfirmed, held: s.Held, live: s.Live, evicted: s.Evicted, up: s.Instance.Up}
		u.log, s.Instance.Pipe = output.Restore(s.Log)
		if u.live {
			u.instance = g.newInstance(u)
			u.instance.Resume(s.Instance)
		}
		g.units[name], g.starts = u, max(g.starts, u.order)
	}
	if h.Settings.Node != "" {
		g.configure(h.Settings)
	}
}
