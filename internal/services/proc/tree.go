package proc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ID is what a supervisor needs to find a tree again. One of Cgroup and Tag is set.
type ID struct {
	PID    int
	Cgroup string `json:",omitzero"`
	Tag    uint64 `json:",omitzero"`
}

// Tree is a process and all that descend from it.
type Tree struct {
	sup    *Supervisor
	id     ID
	exited chan struct{}
	status Status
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
			p.signal(sig)
		}
		return
	}
	for _, pid := range cgroupPIDs(t.id.Cgroup) {
		_ = syscall.Kill(pid, sig)
	}
}

// Kill ends the whole tree, and returns nil only once it is gone.
func (t *Tree) Kill(ctx context.Context) error {
	t.signal(-t.id.PID, syscall.SIGKILL)
	return t.await(ctx, true)
}

// Wait returns nil once the whole tree is gone.
func (t *Tree) Wait(ctx context.Context) error { return t.await(ctx, false) }

func (t *Tree) await(ctx context.Context, kill bool) error {
	const longestPause = 100 * time.Millisecond
	// A tree's last process is a child of the subreaper, so its end shows as a
	// reap. The pause is for the kernel's books, which can lag behind that.
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, longestPause) {
		// While the leader lives, other trees' ends are of no interest.
		reaped, wait := t.Exited(), longestPause
		if t.hasExited() {
			reaped, wait = t.sup.nextReap(), pause
		}
		if !t.inhabited(kill) && t.hasExited() {
			return nil
		}
		select {
		case <-reaped:
		case <-time.After(wait):
		case <-ctx.Done():
			return fmt.Errorf("the tree of process %d has not ended: %w", t.id.PID, context.Cause(ctx))
		}
	}
}

// Gone reports whether nothing of the tree is left.
func (t *Tree) Gone() bool { return t.hasExited() && !t.inhabited(false) }

func (t *Tree) hasExited() bool {
	select {
	case <-t.exited:
		return true
	default:
		return false
	}
}

// inhabited reports whether any process is left, and kills those if asked to.
func (t *Tree) inhabited(kill bool) bool {
	if t.id.Cgroup != "" {
		left := Populated(t.id.Cgroup)
		if left && kill {
			KillCgroup(t.id.Cgroup)
		}
		return left
	}
	members := t.members()
	if kill {
		for _, p := range members {
			p.signal(syscall.SIGKILL)
		}
	}
	return len(members) > 0
}

func (t *Tree) members() []process {
	return alive(t.sup.scans.scan(), func(p process) bool {
		return p.tag == t.id.Tag || p.session == t.id.PID
	})
}

// Release gives up the tree. What is left of it, such as the daemon that an
// agent started, runs on, and no sweep of the scope touches it.
func (t *Tree) Release() {
	if t.id.Cgroup == "" {
		if t.id.PID != 0 {
			for _, p := range t.members() {
				_ = setTag(p.pid, unix.RLIM_INFINITY)
			}
		}
		return
	}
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
