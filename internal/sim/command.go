package sim

import (
	"errors"
	"iter"
	"slices"
	"time"

	"smd/internal/engine"
	"smd/internal/engine/command"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

var errNoDaemon = errors.New("the daemon does not answer")

// commandShell runs one command as a coroutine. The command blocks as it does in
// the real daemon, but only ever runs when the world's agenda says so. It
// implements command.Shell.
type commandShell struct {
	d *daemon
	// resume runs the command until it next waits, and wait returns from there to the agenda.
	resume func() (struct{}, bool)
	wait   func(struct{}) bool
	stop   func()
	// ended says that the command has returned, or that its daemon is gone.
	ended bool
	// watching says that the command waits for a change of the engine's state.
	watching bool
}

// Command runs a command on this node, and tells how it ended unless the daemon dies first.
func (n *Node) Command(body func(command.Runner) error, done func(error)) {
	if !n.running() {
		done(errNoDaemon)
		return
	}
	d := n.daemon
	s := &commandShell{d: d}
	d.commands = append(d.commands, s)
	s.resume, s.stop = iter.Pull(func(wait func(struct{}) bool) {
		s.wait = wait
		err := body(command.Runner{Shell: s})
		if !s.ended {
			s.ended = true
			d.commands = slices.DeleteFunc(d.commands, func(other *commandShell) bool { return other == s })
			done(err)
		}
	})
	s.resume()
}

// wake lets the command look again at what it waits for.
func (s *commandShell) wake() {
	s.d.node.w.after(0, func() {
		switch {
		case s.ended:
		case s.d.frozen:
			s.d.onThaw = append(s.d.onThaw, s.wake)
		default:
			s.resume()
		}
	})
}

// waitFor blocks the command until something is so, or reports false if its daemon is gone.
func (s *commandShell) waitFor(done func() bool) bool {
	for !s.ended && !done() {
		s.wait(struct{}{})
	}
	return !s.ended
}

func (d *daemon) wakeCommands() {
	for _, s := range d.commands {
		if s.watching {
			s.wake()
		}
	}
}

func (d *daemon) endCommands() {
	for _, s := range take(&d.commands) {
		s.ended = true
		s.stop()
	}
}

func (s *commandShell) Now() (clock.Instant, time.Time) { return s.d.node.clock(), s.d.node.w.wall() }

func (s *commandShell) Call(c ha.Call) ha.Answer {
	var answer *ha.Answer
	if !s.ended {
		s.d.node.w.store.call(s.d, c, func(a ha.Answer) {
			answer = &a
			s.wake()
		})
	}
	if !s.waitFor(func() bool { return answer != nil }) {
		return ha.Answer{Err: errNoDaemon}
	}
	return *answer
}

func (s *commandShell) Send(c ha.Call) {
	if !s.ended {
		s.d.node.w.store.call(s.d, c, func(ha.Answer) {})
	}
}

func (s *commandShell) Await(limit time.Duration, satisfies func(*engine.Snapshot) bool) (*engine.Snapshot, bool) {
	d, w := s.d, s.d.node.w
	deadline := w.Now + limit
	w.after(limit, s.wake)
	satisfied := false
	s.watching = true
	s.waitFor(func() bool {
		satisfied = satisfies(d.look())
		return satisfied || w.Now >= deadline
	})
	s.watching = false
	return d.look(), satisfied
}

// look returns the engine's state, which is copied once for each change.
func (d *daemon) look() *engine.Snapshot {
	if d.snapshot == nil {
		d.snapshot = d.engine.Snapshot()
	}
	return d.snapshot
}

func (s *commandShell) Gone() error {
	if s.ended {
		return errNoDaemon
	}
	return nil
}

func (s *commandShell) StoreStatus() ha.Status { return s.d.status }

func (s *commandShell) GoOnAlone(order engine.FenceOrder) error {
	outcome, answered := errNoDaemon, false
	order.Done = func(err error) {
		outcome = err
		answered = true
		s.wake()
	}
	s.d.engine.GoOnAlone(order)
	s.d.poke()
	s.waitFor(func() bool { return answered })
	return outcome
}

func (s *commandShell) Serial() uint64 {
	s.d.node.w.serial++
	return s.d.node.w.serial
}

// Stored does nothing, since the judge traces every stored event.
func (*commandShell) Stored([]state.Event) {}

// AwaitCommands lets time pass until no command is under way, or for the limit, as for an operator who waits for the prompt.
func (w *World) AwaitCommands(limit time.Duration) error {
	busy := func(n *Node) bool { return n.daemon != nil && len(n.daemon.commands) > 0 }
	for end := w.Now + limit; w.Now < end && slices.ContainsFunc(w.Nodes, busy); {
		if err := w.Run(time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
