package proc

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
)

// Heir is a process of a tree that has taken the leader's place, as the successor in an upgrade does.
type Heir struct {
	PID    int
	handle *os.File
	exited chan struct{}
	cancel context.CancelFunc
	// status is known only if the supervisor has reaped the process. Its lock guards both.
	status Status
	reaped bool
}

// PIDs lists the tree's processes.
func (t *Tree) PIDs() (pids []int) {
	if t.id.Cgroup == "" {
		for _, p := range t.members() {
			pids = append(pids, p.PID)
		}
		return pids
	}
	for _, dir := range t.busyCgroups() {
		pids = append(pids, CgroupPIDs(dir)...)
	}
	return pids
}

// Heir watches a process, which must be of the tree.
func (t *Tree) Heir(pid int) (*Heir, error) {
	// The handle comes first, so that it cannot be of a later process with the same PID.
	handle, err := OpenPID(pid)
	if err != nil {
		return nil, fmt.Errorf("there is no process %d", pid)
	}
	if !slices.Contains(t.PIDs(), pid) {
		_ = handle.Close()
		return nil, fmt.Errorf("process %d is not one of the service's", pid)
	}
	ctx, cancel := context.WithCancel(context.Background())
	h := &Heir{PID: pid, handle: handle, exited: make(chan struct{}), cancel: cancel}
	s := t.sup
	s.mu.Lock()
	s.heirs[pid] = h
	s.mu.Unlock()
	go func() {
		defer handle.Close()
		err := AwaitPID(ctx, handle)
		// The next round of reaping has its status, if it is a child of this process.
		for next := s.nextReap(); err == nil && Parent(pid) == os.Getpid() && s.awaits(h); next = s.nextReap() {
			<-next
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.heirs[pid] == h {
			delete(s.heirs, pid)
		}
		if err == nil {
			close(h.exited)
		}
	}()
	return h, nil
}

func (s *Supervisor) awaits(h *Heir) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heirs[h.PID] == h
}

// Exited is closed once the process has exited.
func (h *Heir) Exited() <-chan struct{} { return h.exited }

// Status is how it ended, unless its own parent was still there to take that. It is valid once Exited is closed.
func (h *Heir) Status() (status Status, known bool) { return h.status, h.reaped }

// Signal signals the process, if it still lives.
func (h *Heir) Signal(sig syscall.Signal) { SignalPID(h.handle, sig) }

// Drop ends the watch.
func (h *Heir) Drop() { h.cancel() }
