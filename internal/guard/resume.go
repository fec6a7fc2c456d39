package guard

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"smd/internal/driver/output"
	"smd/internal/guard/core"
	"smd/internal/guard/wire"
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
	g, err := newGuard(o, cmp.Or(h.Home, homeOf(o.Socket)), h.Scope, quit)
	if err != nil {
		return nil, err
	}
	g.lock = h.Lock
	g.restore(&h, daemon)
	g.runLoops()
	g.startSentinel()
	if h.Sentinel != 0 {
		dismiss(os.NewFile(uintptr(h.Sentinel), "sentinel")) // it holds the last program
	}
	g.listenOn(listener)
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

// coreState picks out what the core needs of a handover.
func (h *handover) coreState() core.Saved {
	state := core.Saved{Authority: h.Authority, Settings: h.Settings, Tasks: h.Tasks, Units: map[string]core.SavedUnit{}}
	for name, u := range h.Units {
		state.Units[name] = core.SavedUnit{
			Spec: u.Spec, Last: u.Last, Order: u.Order, Unconfirmed: u.Unconfirmed, FailedIn: u.FailedIn,
			Held: u.Held, Live: u.Live, Up: u.Instance.Up, Evicted: u.Evicted,
		}
	}
	return state
}

// restore holds the lock throughout, so that no event finds an instance that has yet to resume.
func (g *guard) restore(h *handover, daemon *link) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watchdog.Armed = h.Watchdog
	g.watchdog.Unstoppable = h.Unstoppable
	g.daemon = daemon
	pipes := map[string]*output.Pipe{}
	for name, u := range h.Units {
		log, pipe := output.Restore(u.Log)
		g.services[name] = &service{log: log}
		pipes[name] = pipe
	}
	g.stepLocked(core.Resumed{Saved: h.coreState()})
	for name, u := range h.Units {
		if u.Live {
			u.Instance.Pipe = pipes[name]
			g.services[name].instance.Resume(u.Instance)
		}
	}
	post(daemon, wire.Event{Kind: wire.Upgraded})
}
