package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/guard/core"
	"smd/internal/guard/watchdog"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/proc"
)

const (
	// handoverVar holds the descriptor of a handover, or handoverQuery.
	handoverVar   = "SMD_GUARD_HANDOVER"
	handoverQuery = "query"
	// handoverFormat changes when a handover of one version would be misread by another.
	handoverFormat = "smd guard handover 1"
	// idleCheck is the time between looks for a moment to upgrade in.
	idleCheck = 20 * time.Millisecond
)

// handover is the guard's state, as it passes to a new program in the same process.
// The two programs are of different versions, so add fields and never rename one.
type handover struct {
	// Home is empty if it is that of the socket on the command line.
	Home        home `json:",omitzero"`
	Scope       proc.Scope
	Authority   ha.Authority
	Settings    wire.Settings
	Watchdog    watchdog.Open
	Unstoppable []watchdog.Open `json:",omitempty"`
	Units       map[string]savedUnit
	Tasks       map[string]wire.Event
	// The descriptors, and what had been read from the daemon's but not handled.
	Lock, Listener, Daemon int
	Unread                 []byte
	// Sentinel is the descriptor that the sentinel waits on, or zero if there is none.
	Sentinel int `json:",omitzero"`
}

type savedUnit struct {
	Spec                driver.Unit
	Last                driver.Result
	Order, Unconfirmed  uint64
	FailedIn            uint64 `json:",omitzero"`
	Held, Live, Evicted bool
	Log                 output.Saved
	Instance            host.Saved
}

// successor is a program that the guard should become.
type successor struct {
	path string
	// needs is a generous guess at how long it takes to start.
	needs time.Duration
}

var errBusy = errors.New("the guard is busy")

// findSuccessor offers the daemon's program if it is another, and can take over.
func (g *guard) findSuccessor(l *link, found chan<- successor) {
	pid, _ := peerPID(l.conn)
	path := fmt.Sprintf("/proc/%d/exe", pid)
	if _, err := os.Stat(path); err != nil || sameFile(path, "/proc/self/exe") {
		return
	}
	if name, err := os.Readlink(path); err == nil && sameFile(name, path) {
		path = name
	}
	began := time.Now()
	query := wire.Task{Command: slices.Concat([]string{path}, os.Args[1:]), Env: []string{handoverVar + "=" + handoverQuery}, Timeout: time.Minute}
	if r, _ := g.runTask(context.Background(), query, ownEnvironment()); r.Stdout != handoverFormat {
		g.log.Warn("the daemon's program cannot take the guard over; restart the guard when this node is a standby", "program", path, "it", r.Reason)
		return
	}
	found <- successor{path: path, needs: min(max(3*time.Since(began), 100*time.Millisecond), time.Second)}
	_ = l.conn.SetReadDeadline(time.Now())
}

// upgrade replaces the guard's program. It returns only if that cannot be done now.
func (g *guard) upgrade(l *link, next successor) error {
	g.sentinel.mu.Lock()
	defer g.sentinel.mu.Unlock()
	g.watchdog.mu.Lock()
	defer g.watchdog.mu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.stepLocked(core.Tick{})
	if !g.core.Idle(next.needs, now) || !l.flush(0) {
		return errBusy
	}
	var undo []func()
	defer func() {
		for _, f := range undo {
			f()
		}
	}()
	// The thread that forks may be waiting for the guard's lock, so this must not wait for it in turn.
	ctx, cancel := context.WithTimeoutCause(context.Background(), idleCheck, errBusy)
	defer cancel()
	return g.procs.Exec(ctx, next.path, os.Args, func() ([]string, error) {
		h, err := g.save(l, &undo)
		if err != nil {
			return nil, err
		}
		fd, err := h.write()
		if err != nil {
			return nil, err
		}
		undo = append(undo, func() { _ = unix.Close(fd) })
		for _, fd := range h.descriptors() {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0)
			undo = append(undo, func() { unix.CloseOnExec(fd) })
		}
		return append(os.Environ(), fmt.Sprint(handoverVar, "=", fd)), nil
	})
}

// save describes the guard. It stops the reading of the services' output, and adds to undo what resumes that.
func (g *guard) save(l *link, undo *[]func()) (handover, error) {
	state := g.core.Save()
	buffered, _ := l.in.Peek(l.in.Buffered())
	h := handover{
		Home:        g.home,
		Scope:       g.scope,
		Authority:   state.Authority,
		Settings:    state.Settings,
		Watchdog:    g.watchdog.Armed,
		Unstoppable: g.watchdog.Unstoppable,
		Units:       map[string]savedUnit{},
		Tasks:       state.Tasks,
		Lock:        g.lock,
		Listener:    descriptor(g.listener),
		Daemon:      descriptor(l.conn),
		Unread:      slices.Concat(l.partial, buffered),
	}
	if g.sentinel.socket != nil {
		h.Sentinel = descriptor(g.sentinel.socket)
	}
	for name, u := range state.Units {
		s := g.service(name)
		saved := savedUnit{
			Spec: u.Spec, Last: u.Last, Order: u.Order, Unconfirmed: u.Unconfirmed, FailedIn: u.FailedIn,
			Held: u.Held, Live: u.Live, Evicted: u.Evicted,
		}
		if u.Live {
			instance, steady := s.instance.Save()
			if !steady {
				return h, errBusy
			}
			saved.Instance = instance
			saved.Instance.Up = u.Up
		}
		log, thaw := s.log.Freeze()
		*undo = append(*undo, thaw)
		saved.Log = log
		h.Units[name] = saved
	}
	return h, nil
}

func descriptor(c syscall.Conn) (fd int) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(own uintptr) { fd = int(own) })
	}
	return fd
}

// descriptors lists all that the next program inherits.
func (h *handover) descriptors() []int {
	fds := []int{h.Lock, h.Listener, h.Daemon}
	if h.Sentinel != 0 {
		fds = append(fds, h.Sentinel)
	}
	if h.Watchdog.Device != "" {
		fds = append(fds, h.Watchdog.FD)
	}
	for _, o := range h.Unstoppable {
		fds = append(fds, o.FD)
	}
	for _, u := range h.Units {
		for _, p := range u.Log.Pipes {
			fds = append(fds, p.FD)
		}
		if u.Instance.Socket != 0 {
			fds = append(fds, u.Instance.Socket)
		}
	}
	return fds
}

// write puts the handover in a file that is only memory.
func (h *handover) write() (fd int, err error) {
	data, err := json.Marshal(h)
	if err != nil {
		return 0, err
	}
	fd, err = unix.MemfdCreate("smd-handover", 0)
	if err != nil {
		return 0, err
	}
	if n, err := unix.Pwrite(fd, data, 0); n != len(data) {
		_ = unix.Close(fd)
		return 0, fmt.Errorf("cannot write the handover: %w", errors.Join(err, io.ErrShortWrite))
	}
	return fd, nil
}
