package proc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"smd/internal/sys/clock"
	"smd/internal/sys/priority"

	"golang.org/x/sys/unix"
)

// ID is what a supervisor needs to find a tree again. One of Cgroup and Tag is set.
type ID struct {
	PID    int
	Cgroup string `json:",omitzero"`
	Tag    uint64 `json:",omitzero"`
	// Mark finds what has left the cgroup for a login session.
	Mark Mark `json:",omitzero"`
}

// Tree is a process and all that descend from it.
type Tree struct {
	sup       *Supervisor
	id        ID
	exited    chan struct{}
	status    Status
	sessions  Sessions
	killedFor atomic.Pointer[string]
	// released says that the tree has given up its mark, which another may have by now.
	released atomic.Bool
}

// ID identifies the tree.
func (t *Tree) ID() ID { return t.id }

// Exited is closed once the leader has exited.
func (t *Tree) Exited() <-chan struct{} { return t.exited }

// Status is how the leader ended. It is valid once Exited is closed.
func (t *Tree) Status() Status { return t.status }

// Signal signals the leader alone, which then ends its workers in its own way.
func (t *Tree) Signal(sig syscall.Signal) { t.signal(t.id.PID, sig) }

// signal uses the leader's PID only while it is unreaped, and so cannot be another's.
func (t *Tree) signal(target int, sig syscall.Signal) {
	t.sup.mu.Lock()
	defer t.sup.mu.Unlock()
	if t.sup.leaders[t.id.PID] == t {
		_ = syscall.Kill(target, sig)
	}
}

// SignalAll signals every process of the tree.
func (t *Tree) SignalAll(sig syscall.Signal) {
	if t.id.Cgroup == "" {
		for _, p := range t.members() {
			p.Signal(sig)
		}
		return
	}
	for _, dir := range t.busyCgroups() {
		for _, pid := range CgroupPIDs(dir) {
			_ = syscall.Kill(pid, sig)
		}
	}
}

// Strike kills the leader's process group, which is all of most trees.
func (t *Tree) Strike() { t.signal(-t.id.PID, syscall.SIGKILL) }

// Kill ends the whole tree, and returns nil only once it is gone.
func (t *Tree) Kill(ctx context.Context) error {
	t.Strike()
	defer time.AfterFunc(hurryAfter, t.hurry).Stop()
	return t.await(ctx, true)
}

// hurryAfter is how long a killed tree may take before it counts as waiting for the processor.
const hurryAfter = 10 * time.Millisecond

func (t *Tree) hurry() {
	t.sup.mu.Lock()
	defer t.sup.mu.Unlock()
	if t.sup.leaders[t.id.PID] == t {
		priority.Hurry(t.id.PID)
	}
}

// Wait returns nil once the whole tree is gone.
func (t *Tree) Wait(ctx context.Context) error { return t.await(ctx, false) }

func (t *Tree) await(ctx context.Context, kill bool) error {
	const longestPause = 100 * time.Millisecond
	// A tree's last process is a child of the subreaper, so its end shows as a
	// reap. The kernel can show it as present a little longer, so this also polls.
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, longestPause) {
		// While the leader lives, other trees' ends are of no interest.
		reaped, wait := t.Exited(), longestPause
		if t.hasExited() {
			reaped = t.sup.nextReap()
			wait = pause
		}
		if !t.hasProcesses(kill) && t.hasExited() {
			return nil
		}
		if !clock.SleepOrWake(ctx, wait, reaped) {
			return fmt.Errorf("the tree of process %d has not ended: %w", t.id.PID, context.Cause(ctx))
		}
	}
}

// Gone reports whether nothing of the tree is left.
func (t *Tree) Gone() bool { return t.hasExited() && !t.hasProcesses(false) }

func (t *Tree) hasExited() bool {
	select {
	case <-t.exited:
		return true
	default:
		return false
	}
}

// hasProcesses reports whether any process is left, and kills those if asked to.
func (t *Tree) hasProcesses(kill bool) bool {
	if t.id.Cgroup != "" {
		left := t.busyCgroups()
		if kill {
			for _, dir := range left {
				KillCgroup(dir)
			}
		}
		return len(left) > 0
	}
	members := t.members()
	if kill {
		for _, p := range members {
			p.Signal(syscall.SIGKILL)
		}
	}
	return len(members) > 0
}

// busyCgroups lists the tree's cgroup and those of its sessions, as far as they hold a process.
func (t *Tree) busyCgroups() []string {
	var busy []string
	if Populated(t.id.Cgroup) {
		busy = append(busy, t.id.Cgroup)
	}
	if t.id.Mark != 0 && !t.released.Load() {
		busy = append(busy, t.sessions.outside(t.id.Cgroup, t.id.Mark)...)
	}
	return busy
}

func (t *Tree) members() []Process {
	return alive(t.sup.scans.scan(), func(m marks) bool {
		return m.tag == t.id.Tag || m.session == t.id.PID
	})
}

// Release gives up the tree. What is left of it, such as the daemon that an
// agent started, runs on, and no sweep of the scope touches it.
func (t *Tree) Release() {
	if t.id.Cgroup == "" {
		if t.id.PID != 0 {
			for _, p := range t.members() {
				_ = setTag(p.PID, unix.RLIM_INFINITY)
			}
		}
		return
	}
	t.released.Store(true)
	t.sup.mu.Lock()
	delete(t.sup.marked, t)
	t.sup.mu.Unlock()
	defer t.id.Mark.release(t.id.Cgroup)
	if RemoveCgroup(t.id.Cgroup) == nil {
		return
	}
	_ = os.Mkdir(filepath.Join(t.id.Cgroup, releasedMark), 0o750)
	t.sup.mu.Lock()
	t.sup.released = append(t.sup.released, t.id.Cgroup)
	t.sup.mu.Unlock()
}

// Discard frees a tree that is gone, in the background.
func (t *Tree) Discard() {
	if t.id.Cgroup != "" {
		go t.Release()
	}
}

// Status is how a process ended.
type Status syscall.WaitStatus

// Code is the exit status, or -1 after a signal.
func (s Status) Code() int { return syscall.WaitStatus(s).ExitStatus() }

// Signal is the one that killed the process, or zero.
func (s Status) Signal() syscall.Signal { return max(syscall.WaitStatus(s).Signal(), 0) }

// String is a phrase such as "exited with status 3".
func (s Status) String() string {
	if w := syscall.WaitStatus(s); w.Signaled() {
		return "was killed by " + SignalName(w.Signal())
	}
	return fmt.Sprintf("exited with status %d", s.Code())
}

// SignalName is a name such as SIGTERM.
func SignalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", int(sig))
}
