package jobrun

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

// ForwardedSignals lists the signals that a holder passes on, less those that it was told to ignore, as by nohup.
func ForwardedSignals() []os.Signal {
	all := []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}
	return slices.DeleteFunc(all, signal.Ignored)
}

// Supervise is the supervisor. It returns the command's exit status once the whole tree has ended.
func Supervise(command []string) (int, error) {
	orders, err := readOrders()
	if err != nil {
		return 0, err
	}
	signal.Notify(make(chan os.Signal, 1), ForwardedSignals()...)
	// The kernel sends the parent-death signal when the forking thread ends.
	runtime.LockOSThread()
	first, ok := <-orders
	if !ok {
		return 0, nil
	}
	if clock.Now() >= first.Term {
		return 0, errors.New("the command's time was up before it could start")
	}
	pid, err := spawn(command, first)
	if err != nil {
		return 0, fmt.Errorf("cannot run %s: %w", command[0], err)
	}
	s := &supervisor{pid: pid, term: first.Term, kill: first.Kill}
	s.watch(orders)
	return s.status, nil
}

func readOrders() (<-chan order, error) {
	fd, err := strconv.Atoi(os.Getenv(ordersFD))
	if err != nil {
		return nil, errors.New("this is for 'smd job run' to call")
	}
	syscall.CloseOnExec(fd)
	orders := make(chan order)
	go func() {
		defer close(orders)
		for in := json.NewDecoder(os.NewFile(uintptr(fd), "orders")); ; {
			var o order
			if in.Decode(&o) != nil {
				return
			}
			orders <- o
		}
	}()
	return orders, errors.Join(os.Unsetenv(ordersFD), proc.AdoptOrphans())
}

func spawn(command []string, first order) (int, error) {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return 0, err
	}
	for _, pair := range first.Env {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(name, value); err != nil {
			return 0, err
		}
	}
	attr := &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2},
		Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: first.Group != 0, Pgid: first.Group},
	}
	pid, err := syscall.ForkExec(path, command, attr)
	if errors.Is(err, syscall.ENOEXEC) {
		// A script without a #! line, which a shell would run too.
		return syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", path}, command[1:]), attr)
	}
	return pid, err
}

type supervisor struct {
	// pid is the command's until it has ended.
	pid, status int
	term, kill  clock.Instant
	// ending says that the tree has had SIGTERM, after which no order gives it more time.
	ending bool
}

func (s *supervisor) watch(orders <-chan order) {
	gone := make(chan struct{})
	for exited := reap(s.pid, gone); ; {
		select {
		case s.status = <-exited:
			// What the command leaves behind is work of the job too.
			s.pid = 0
			s.endNow()
		case o, held := <-orders:
			if !held {
				orders = nil
				s.endNow()
			}
			s.obey(o)
		case <-time.After(s.enforce()):
		case <-gone:
			if s.pid != 0 {
				s.status = <-exited
			}
			return
		}
	}
}

func (s *supervisor) obey(o order) {
	switch {
	case o.Signal != 0 && s.pid != 0:
		_ = syscall.Kill(s.pid, o.Signal)
	case o.Kill != 0 && !s.ending:
		s.term = o.Term
		s.kill = o.Kill
	}
}

// endNow brings SIGTERM forward, and keeps the time between it and SIGKILL.
func (s *supervisor) endNow() {
	if now := clock.Now(); now < s.term {
		grace := s.kill.Sub(s.term)
		s.term = now
		s.kill = now.Add(grace)
	}
}

// enforce sends what is due, and returns how long until it must look again.
func (s *supervisor) enforce() time.Duration {
	now, next := clock.Now(), s.term
	if now >= s.kill {
		signalAll(0, syscall.SIGKILL)
		return killPause
	}
	if now >= s.term {
		next = s.kill
		if !s.ending {
			s.ending = true
			signalAll(0, syscall.SIGTERM, syscall.SIGCONT)
		}
	}
	// Go's timers stand still while the machine is suspended.
	return min(next.Sub(clock.Now()), time.Second)
}
