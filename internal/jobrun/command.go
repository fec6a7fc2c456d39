// Package jobrun runs a command that cannot outlive its deadline or its holder.
//
// The command's parent is a second process, the supervisor, which holds the
// deadline. Holder and supervisor both adopt orphans, so whichever of them is
// killed, the other ends the command's whole tree.
package jobrun

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

// ordersFD names the variable that tells the supervisor where its orders come from.
const ordersFD = "SMD_ORDERS_FD"

// order goes from the holder to the supervisor. The first one starts the command.
type order struct {
	Env []string `json:",omitempty"`
	// Group is the holder's process group, which the command joins so that it can use the terminal.
	Group  int            `json:",omitempty"`
	Signal syscall.Signal `json:",omitempty"`
	// At Term the tree gets SIGTERM, and at Kill SIGKILL.
	Term, Kill clock.Instant `json:",omitempty"`
}

// Command is the holder's end. A process that has one must start no other children.
type Command struct {
	mu                 sync.Mutex
	orders             *os.File
	done               chan struct{}
	supervisor, status int
}

// New starts this program again with supervisorArgs, which must lead to Supervise. The command waits for Start.
func New(supervisorArgs []string) (*Command, error) {
	if err := proc.AdoptOrphans(); err != nil {
		return nil, err
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot make a pipe: %w", err)
	}
	defer unix.Close(pipe[0])
	c := &Command{orders: os.NewFile(uintptr(pipe[1]), "orders"), done: make(chan struct{})}
	// The pipe keeps its own number, so that the command inherits every descriptor that the holder did.
	_, _ = unix.FcntlInt(uintptr(pipe[0]), unix.F_SETFD, 0)
	supervisor, err := syscall.ForkExec("/proc/self/exe", supervisorArgs, &syscall.ProcAttr{
		Env: append(os.Environ(), ordersFD+"="+strconv.Itoa(pipe[0])), Files: []uintptr{0, 1, 2},
		// In a group of its own, the supervisor outlives Ctrl-Z and a kill of the holder's group.
		Sys: &syscall.SysProcAttr{Setpgid: syscall.Getpgrp() != 0},
	})
	if err != nil {
		c.orders.Close()
		return nil, fmt.Errorf("cannot start the command's supervisor: %w", err)
	}
	c.supervisor = supervisor
	go func() {
		c.status = <-reap(supervisor, nil)
		killAll()
		close(c.done)
	}()
	return c, nil
}

// Start runs the command, with env added to its environment.
func (c *Command) Start(env []string, term, kill clock.Instant) {
	c.send(order{Env: env, Group: syscall.Getpgrp(), Term: term, Kill: kill})
}

// Until says when the tree gets SIGTERM, and when SIGKILL.
func (c *Command) Until(term, kill clock.Instant) { c.send(order{Term: term, Kill: kill}) }

// Signal passes a signal on to the command.
func (c *Command) Signal(sig syscall.Signal) { c.send(order{Signal: sig}) }

// Kill ends the tree without the supervisor's help. It wakes the supervisor, which alone knows the command's status.
func (c *Command) Kill() {
	signalAll(c.supervisor, syscall.SIGKILL)
	proc.Child(c.supervisor).Signal(syscall.SIGCONT)
}

// Done is closed once the whole tree has ended.
func (c *Command) Done() <-chan struct{} { return c.done }

// Status is the command's exit status as a shell gives it. It is valid once Done is closed.
func (c *Command) Status() int { return c.status }

// Close lets go, which ends the command if it runs.
func (c *Command) Close() {
	c.orders.Close()
	<-c.done
}

func (c *Command) send(o order) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = json.NewEncoder(c.orders).Encode(o) // a supervisor that has ended shows in Done
}
