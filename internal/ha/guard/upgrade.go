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

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/ha/guard/wire"
	"smd/internal/services/driver"
	"smd/internal/services/host"
	"smd/internal/services/output"
	"smd/internal/services/proc"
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
type handover struct {
	Scope     proc.Scope
	Authority ha.Authority
	Settings  wire.Settings
	Watchdog  armedDog
	Units     map[string]savedUnit
	Tasks     map[string]wire.Event
	// The descriptors, and what had been read from the daemon's but not handled.
	Lock, Listener, Daemon int
	Unread                 []byte
}

type savedUnit struct {
	Spec                driver.Unit
	Last                driver.Result
	Order, Unconfirmed  uint64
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
	if r := g.runTask(context.Background(), query, ownEnvironment()).Task; r.Stdout != handoverFormat {
		g.log.Warn("the daemon's program cannot take the guard over; restart the guard when this node is a standby", "program", path, "it", r.Reason)
		return
	}
	found <- successor{path: path, needs: min(max(3*time.Since(began), 100*time.Millisecond), time.Second)}
	_ = l.conn.SetReadDeadline(time.Now())
}

// upgrade replaces the guard's program. It returns only if that cannot be done now.
func (g *guard) upgrade(l *link, next successor) error {
	g.watchdog.mu.Lock()
	defer g.watchdog.mu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.idle(next.needs) || !l.flush(0) {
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

// idle reports whether nothing is under way, and no deadline is near.
func (g *guard) idle(needs time.Duration) bool {
	g.expire()
	if g.leaving || g.closing || g.evictions > 0 || (len(g.authority.Armed) > 0 && g.authority.Grant.Deadline.Sub(clock.Now()) < needs) {
		return false
	}
	for _, u := range g.units {
		if len(u.queue) > 0 {
			return false
		}
	}
	return g.running == 0
}

func (g *guard) save(l *link, undo *[]func()) (handover, error) {
	buffered, _ := l.in.Peek(l.in.Buffered())
	h := handover{
		Scope: g.scope, Authority: g.authority, Settings: g.settings, Watchdog: g.watchdog.armedDog,
		Units: map[string]savedUnit{}, Tasks: map[string]wire.Event{},
		Lock: g.lock, Listener: descriptor(g.listener), Daemon: descriptor(l.conn), Unread: slices.Concat(l.partial, buffered),
	}
	for id, t := range g.tasks {
		h.Tasks[id] = *t.outcome
	}
	for name, u := range g.units {
		saved := savedUnit{Spec: u.spec, Last: u.last, Order: u.order, Unconfirmed: u.unconfirmed, Held: u.held, Live: u.live, Evicted: u.evicted}
		if u.live {
			var steady bool
			if saved.Instance, steady = u.instance.Save(); !steady {
				return h, errBusy
			}
			saved.Instance.Up = u.up
		}
		var thaw func()
		saved.Log, thaw = u.log.Freeze()
		h.Units[name], *undo = saved, append(*undo, thaw)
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
	if h.Watchdog.Device != "" {
		fds = append(fds, h.Watchdog.FD)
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
	if fd, err = unix.MemfdCreate("smd-handover", 0); err != nil {
		return 0, err
	}
	if n, err := unix.Pwrite(fd, data, 0); n != len(data) {
		_ = unix.Close(fd)
		return 0, fmt.Errorf("cannot write the handover: %w", errors.Join(err, io.ErrShortWrite))
	}
	return fd, nil
}
