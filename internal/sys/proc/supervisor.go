// Package proc starts process trees, and ends them whole.
//
// A tree lives in a cgroup of its own where cgroup v2 is writable. Elsewhere
// it is a session whose processes carry an inherited tag.
//
// Processes that no supervisor has started are reached through Find and Descendants.
package proc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"smd/internal/sys/clock"

	"golang.org/x/sys/unix"
)

// Supervisor is the parent of every tree. It reaps all children of the
// process, so a process that has one must not use os/exec.
type Supervisor struct {
	scope Scope
	calls chan func()
	// waiting counts the calls that wait for the thread of Serve.
	waiting atomic.Int32
	scans   scanner[marks]

	mu       sync.Mutex
	serial   uint64
	leaders  map[int]*Tree
	heirs    map[int]*Heir
	marked   map[*Tree]bool
	forking  bool
	early    map[int]syscall.WaitStatus // reaped while a fork had not yet returned its PID
	reaped   chan struct{}              // closed and replaced after each round of reaping
	released []string                   // cgroups to remove once they are empty
}

// AdoptOrphans makes this process the reaper of its orphaned descendants.
func AdoptOrphans() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot become a subreaper: %w", err)
	}
	return nil
}

// NewSupervisor calls AdoptOrphans. Nothing starts or is reaped until Serve runs.
func NewSupervisor(scope Scope) (*Supervisor, error) {
	if err := AdoptOrphans(); err != nil {
		return nil, err
	}
	return &Supervisor{
		scope:   scope,
		scans:   scanner[marks]{list: allMarks},
		calls:   make(chan func()),
		serial:  rand.Uint64(),
		leaders: map[int]*Tree{},
		heirs:   map[int]*Heir{},
		marked:  map[*Tree]bool{},
		early:   map[int]syscall.WaitStatus{},
		reaped:  make(chan struct{}),
	}, nil
}

// Serve starts every tree from the calling thread, until ctx ends. The kernel
// sends the parent-death signal when the forking thread exits, not its
// process, so that must be one thread which stays.
func (s *Supervisor) Serve(ctx context.Context) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	defer signal.Stop(children)
	go func() {
		for clock.Sleep(ctx, upkeepInterval) {
			s.keepRoom()
			s.restoreMarks()
		}
	}()
	go func() {
		for {
			s.reap()
			select {
			case <-children:
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case call := <-s.calls:
			call()
		case <-ctx.Done():
			return
		}
	}
}

const upkeepInterval = time.Second

// liveTrees lists the trees whose leaders have not been reaped.
func (s *Supervisor) liveTrees() []*Tree {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.leaders))
}

// BackedUp reports whether a start waits for the fork of another.
func (s *Supervisor) BackedUp() bool { return s.waiting.Load() > 0 }

// onThread runs f on the thread of Serve.
func (s *Supervisor) onThread(ctx context.Context, f func() error) error {
	done := make(chan error, 1)
	s.waiting.Add(1)
	select {
	case s.calls <- func() { done <- f() }:
		s.waiting.Add(-1)
		return <-done
	case <-ctx.Done():
		s.waiting.Add(-1)
		return context.Cause(ctx)
	}
}

func (s *Supervisor) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	orphans := false
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			break
		}
		tree, known := s.leaders[pid]
		switch {
		case known:
			s.exited(tree, status)
		case s.heirs[pid] != nil:
			s.heirs[pid].status = Status(status)
			s.heirs[pid].reaped = true
			delete(s.heirs, pid)
		case s.forking:
			s.early[pid] = status
		}
		orphans = orphans || !known
	}
	close(s.reaped)
	s.reaped = make(chan struct{})
	if orphans && len(s.released) > 0 {
		go s.removeReleased()
	}
}

func (s *Supervisor) exited(t *Tree, status syscall.WaitStatus) {
	delete(s.leaders, t.id.PID)
	t.status = Status(status)
	close(t.exited)
}

func (s *Supervisor) nextReap() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reaped
}

// removeReleased removes the cgroups of released trees that have ended since.
func (s *Supervisor) removeReleased() {
	s.mu.Lock()
	dirs := s.released
	s.released = nil
	s.mu.Unlock()
	var busy []string
	for _, dir := range dirs {
		if Populated(dir) || RemoveCgroup(dir) != nil {
			busy = append(busy, dir)
		}
	}
	s.mu.Lock()
	s.released = append(s.released, busy...)
	s.mu.Unlock()
}

// Adopt takes over a tree that this process started before it replaced its
// own program. Call it before Serve.
func (s *Supervisor) Adopt(id ID) *Tree {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id.Mark == 0 && id.Cgroup != "" && len(loginsAtStart()[id.PID]) > 0 {
		id.Mark = takeMark(id.Cgroup)
		id.Mark.Adopt([]int{id.PID})
	}
	t := &Tree{sup: s, id: id, exited: make(chan struct{})}
	s.leaders[id.PID] = t
	s.noteMarked(t)
	return t
}

// AdoptLeaderless is Adopt for a tree whose leader has been reaped already.
func (s *Supervisor) AdoptLeaderless(id ID) *Tree {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &Tree{sup: s, id: id, exited: make(chan struct{})}
	close(t.exited)
	s.noteMarked(t)
	return t
}

// Exec replaces this process's program, and returns only if that fails.
// Children see no parent's death, since it is their own parent thread that
// carries on, as the new program's main thread. That program must call Serve there.
//
// Nothing is reaped from the moment that prepare is called.
func (s *Supervisor) Exec(ctx context.Context, path string, args []string, prepare func() (env []string, err error)) error {
	return s.onThread(ctx, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		env, err := prepare()
		if err != nil {
			return err
		}
		return syscall.Exec(path, args, env)
	})
}
