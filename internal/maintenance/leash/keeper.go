package leash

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

	"smd/internal/clock"
)

// Passed lists the signals that a holder passes on, less those that it was told to ignore, as by nohup.
func Passed() []os.Signal {
	all := []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}
	return slices.DeleteFunc(all, signal.Ignored)
}

// Keep is the keeper. It returns the command's exit status once the whole tree has ended.
func Keep(command []string) (int, error) {
	orders, err := readOrders()
	if err != nil {
		return 0, err
	}
	signal.Notify(make(chan os.Signal, 1), Passed()...)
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
	k := &keeper{pid: pid, term: first.Term, kill: first.Kill}
	k.watch(orders)
	return k.status, nil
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
	return orders, errors.Join(os.Unsetenv(ordersFD), adoptOrphans())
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

type keeper struct {
	// pid is the command's until it has ended.
	pid, status int
	term, kill  clock.Instant
	// ending says that the tree has had SIGTERM, after which no order gives it more time.
	ending bool
}

func (k *keeper) watch(orders <-chan order) {
	gone := make(chan struct{})
	for exited := reap(k.pid, gone); ; {
		select {
		case k.status = <-exited:
			// What the command leaves behind is work of the job too.
			k.pid = 0
			k.endNow()
		case o, held := <-orders:
			if !held {
				orders = nil
				k.endNow()
			}
			k.obey(o)
		case <-time.After(k.enforce()):
		case <-gone:
			if k.pid != 0 {
				k.status = <-exited
			}
			return
		}
	}
}

func (k *keeper) obey(o order) {
	switch {
	case o.Signal != 0 && k.pid != 0:
		_ = syscall.Kill(k.pid, o.Signal)
	case o.Kill != 0 && !k.ending:
		k.term, k.kill = o.Term, o.Kill
	}
}

// endNow brings SIGTERM forward, and keeps the time between it and SIGKILL.
func (k *keeper) endNow() {
	if now := clock.Now(); now < k.term {
		k.term, k.kill = now, now.Add(k.kill.Sub(k.term))
	}
}

// enforce sends what is due, and returns how long until it must look again.
func (k *keeper) enforce() time.Duration {
	now, next := clock.Now(), k.term
	if now >= k.kill {
		signalAll(0, syscall.SIGKILL)
		return killPause
	}
	if now >= k.term {
		if next = k.kill; !k.ending {
			k.ending = true
			signalAll(0, syscall.SIGTERM, syscall.SIGCONT)
		}
	}
	// Go's timers stand still while the machine is suspended.
	return min(next.Sub(clock.Now()), time.Second)
}
