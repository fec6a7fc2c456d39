package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/guard/core"
	"smd/internal/sys/proc"
)

const (
	// sentinelScript waits on a socket whose other end only the guard has. A line dismisses it. If the socket
	// closes instead, it becomes the guard's program, which it has as descriptor 3, and that sweeps.
	// The last word is in a variable, so that no search for smd or its guard finds the command line.
	sentinelScript = `trap '' HUP INT TERM; read -r line || exec /proc/self/fd/3 $WORD`
	// sweepVar holds the sweepOrders of a sentinel.
	sweepVar = "SMD_GUARD_SWEEP"
	// sentinelRetry spaces the attempts to start a sentinel that will not start, or will not stay.
	sentinelRetry = time.Second
)

// sentinel is a third process, which ends what the guard leaves if the daemon dies with it. The kernel
// ends only the guard's own children. It is a shell: that takes little memory, and has neither
// smd's name nor its program, so it outlives pkill and killall. Under a unit, systemd does its work.
type sentinel struct {
	mu sync.Mutex
	// socket is nil while there is no sentinel.
	socket    *os.File
	dismissed bool
}

type sweepOrders struct {
	Home  home
	Scope proc.Scope
}

// startSentinel returns once there is a sentinel, or the core knows why not. It keeps one from then on.
func (g *guard) startSentinel() {
	// If smd is the first process of a container, the kernel ends everything with it.
	if os.Getenv(UnitVar) != "" || sameFile("/proc/1/exe", "/proc/self/exe") {
		return
	}
	socket := g.replaceSentinel()
	go func() {
		for pace := time.Tick(sentinelRetry); ; <-pace {
			if socket != nil {
				_, _ = socket.Read(make([]byte, 1)) // this returns when the sentinel has gone
			}
			socket = g.replaceSentinel()
		}
	}()
}

func (g *guard) replaceSentinel() *os.File {
	s := &g.sentinel
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dismissed {
		return nil
	}
	if s.socket != nil {
		_ = s.socket.Close()
	}
	var err error
	s.socket, err = spawnSentinel(g.opts.Shell, sweepOrders{Home: g.home, Scope: g.scope})
	var exposed core.Exposed
	if err != nil {
		exposed.Reason = fmt.Sprintf("the guard cannot start its sentinel with %s: %v", g.opts.Shell, err)
	}
	g.step(exposed)
	return s.socket
}

func spawnSentinel(shell string, orders sweepOrders) (*os.File, error) {
	text, err := json.Marshal(orders)
	if err != nil {
		return nil, err
	}
	program, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(ends[1])
	_ = unix.SetNonblock(ends[0], true)
	socket := os.NewFile(uintptr(ends[0]), "sentinel")
	_, err = syscall.ForkExec(shell, []string{"sh", "-c", sentinelScript}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   append(ownEnvironment(), "WORD=guard", sweepVar+"="+string(text)),
		Files: []uintptr{uintptr(ends[1]), 1, 2, program.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return socket, nil
}

// dismissSentinel is for a guard that leaves nothing behind.
func (g *guard) dismissSentinel() {
	s := &g.sentinel
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dismissed = true
	if s.socket != nil {
		dismiss(s.socket)
	}
}

func dismiss(socket *os.File) {
	_, _ = socket.WriteString("\n") // it may have gone already
	_ = socket.Close()
}

// sweepForSentinel is what a sentinel turns into.
func sweepForSentinel(text string) error {
	var orders sweepOrders
	if err := json.Unmarshal([]byte(text), &orders); err != nil {
		return fmt.Errorf("%s is for the guard's own use: %w", sweepVar, err)
	}
	return orders.Home.sweep(context.Background(), orders.Scope)
}
