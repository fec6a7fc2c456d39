// Package leash runs a command that cannot outlive its deadline or its holder.
//
// The command's parent is a second process, the keeper, which holds the
// deadline. Holder and keeper both adopt orphans, so whichever of them is
// killed, the other ends the command's whole tree.
package leash

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"smd/internal/clock"
)

// ordersFD names the variable that tells the keeper where its orders come from.
const ordersFD = "SMD_LEASH_FD"

// order goes from the holder to the keeper. The first one starts the command.
type order struct {
	Env []string `json:",omitempty"`
	// Group is the holder's process group, which the command joins so that it can use the terminal.
	Group  int            `json:",omitempty"`
	Signal syscall.Signal `json:",omitempty"`
	// At Term the tree gets SIGTERM, and at Kill SIGKILL.
	Term, Kill clock.Instant `json:",omitempty"`
}

// Leash is the holder's end. A process that has one must start no other children.
type Leash struct {
	mu             sync.Mutex
	orders         *os.File
	done           chan struct{}
	keeper, status int
}

// New starts this program again with keeperArgs, which must lead to Keep. The command waits for Start.
func New(keeperArgs []string) (*Leash, error) {
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot make a pipe: %w", err)
	}
	defer unix.Close(pipe[0])
	l := &Leash{orders: os.NewFile(uintptr(pipe[1]), "orders"), done: make(chan struct{})}
	// The pipe keeps its own number, so that the command inherits every descriptor that the holder did.
	_, _ = unix.FcntlInt(uintptr(pipe[0]), unix.F_SETFD, 0)
	keeper, err := syscall.ForkExec("/proc/self/exe", keeperArgs, &syscall.ProcAttr{
		Env: append(os.Environ(), ordersFD+"="+strconv.Itoa(pipe[0])), Files: []uintptr{0, 1, 2},
		// In a group of its own, the keeper outlives Ctrl-Z and a kill of the holder's group.
		Sys: &syscall.SysProcAttr{Setpgid: syscall.Getpgrp() != 0},
	})
	if err != nil {
		l.orders.Close()
		return nil, fmt.Errorf("cannot start the command's keeper: %w", err)
	}
	l.keeper = keeper
	go func() {
		l.status = <-reap(keeper, nil)
		killAll()
		close(l.done)
	}()
	return l, nil
}

// Start runs the command, with env added to its environment.
func (l *Leash) Start(env []string, term, kill clock.Instant) {
	l.send(order{Env: env, Group: syscall.Getpgrp(), Term: term, Kill: kill})
}

// Until says when the tree gets SIGTERM, and when SIGKILL.
func (l *Leash) Until(term, kill clock.Instant) { l.send(order{Term: term, Kill: kill}) }

// Signal passes a signal on to the command.
func (l *Leash) Signal(sig syscall.Signal) { l.send(order{Signal: sig}) }

// Kill ends the tree without the keeper's help. It wakes the keeper, which alone knows the command's status.
func (l *Leash) Kill() {
	signalAll(l.keeper, syscall.SIGKILL)
	signalChild(l.keeper, os.Getpid(), []syscall.Signal{syscall.SIGCONT})
}

// Done is closed once the whole tree has ended.
func (l *Leash) Done() <-chan struct{} { return l.done }

// Status is the command's exit status as a shell gives it. It is valid once Done is closed.
func (l *Leash) Status() int { return l.status }

// Close lets go, which ends the command if it runs.
func (l *Leash) Close() {
	l.orders.Close()
	<-l.done
}

func (l *Leash) send(o order) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = json.NewEncoder(l.orders).Encode(o) // a keeper that has ended shows in Done
}
