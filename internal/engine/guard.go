package engine

import (
	"log/slog"
	"strings"
	"time"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/ha/guard/wire"
	"smd/internal/state"
)

// guardLink is the engine's side of the connection to the guard.
type guardLink struct {
	connected bool
	replies   map[uint64]func(wire.Event)
	// abolishAt, if set, is when a guard that has not answered a challenge is given up.
	abolishAt clock.Instant
}

func (g *guardLink) ready() bool { return g.connected && g.abolishAt == 0 }

// GuardFound brings the state of a guard that the shell has connected to.
func (e *Engine) GuardFound(h wire.Hello) {
	e.tell(func() {
		e.guard.connected, e.stale = true, true
		e.ending.leaving = e.ending.leaving || h.Leaving
		e.services.Adopt(h.Units)
		e.pair.inStep = e.pair.inStep || h.Authority.Grant.Session != 0
		for _, id := range h.Tasks {
			// An earlier daemon's attempt to fence must not fire now that nobody waits for it.
			if strings.HasPrefix(id, "fence/") {
				e.ask(wire.Request{Op: wire.Forget, Task: &wire.Task{ID: id}}, nil)
			}
		}
		e.hooks.adopt(h.Tasks)
		e.steps.adopt(h.Tasks)
		for name, epoch := range h.Authority.Closed {
			d := e.domain(name)
			d.closed = max(d.closed, epoch)
		}
		for name, epoch := range h.Authority.Armed {
			e.domain(name).armed = epoch
		}
		if a := h.Authority; a.Grant.Session != 0 && !a.Lapsed {
			e.session = session{keeper: ha.ResumeKeeper(a.Grant, e.configs.whole.Timing.Margin), joined: e.now}
			e.logf(slog.LevelInfo, e.Node, "resuming the lease that the guard still holds, with %d services", len(h.Units))
			e.checkDeadline()
		}
	})
}

// GuardLost says that the guard is gone, and that the shell is doing its killing.
func (e *Engine) GuardLost() {
	e.tell(func() {
		if !e.guard.connected {
			return
		}
		e.guard.connected, e.guard.abolishAt, e.stale = false, 0, true
		clear(e.guard.replies)
		if e.ending.quitting {
			return
		}
		e.event(state.Event{Kind: "guard-lost", Subject: e.Node, Reason: "the guard of " + e.Node + " died or froze, so the daemon ended its services"})
		e.lapse("the guard is gone", false)
		e.services.Forget()
	})
}

// FromGuard brings something that the guard has said.
func (e *Engine) FromGuard(event wire.Event) {
	e.tell(func() {
		switch event.Kind {
		case wire.Reply:
			if handle := e.guard.replies[event.ID]; handle != nil {
				delete(e.guard.replies, event.ID)
				handle(event)
			}
		case wire.Ended:
			e.services.Ended(event.Service, event.Result)
		case wire.Lapsed:
			if k := e.session.keeper; k != nil && k.Session == event.Session {
				e.lapse("it was not renewed in time", false)
			}
		case wire.Leaving:
			e.ending.leaving, e.stale = true, true
		}
	})
}

// ask sends a request to the guard. If the guard is lost, no reply comes.
func (e *Engine) ask(r wire.Request, handle func(reply wire.Event)) {
	if !e.guard.connected {
		return
	}
	if r.ID = e.serial(); handle != nil {
		e.guard.replies[r.ID] = handle
	}
	e.out.Requests = append(e.out.Requests, r)
}

// challengeGuard makes sure that a deadline which has passed is enforced, by the guard or without it.
func (e *Engine) challengeGuard(over ha.Grant, patience time.Duration) {
	if !e.guard.connected {
		return
	}
	e.guard.abolishAt = e.now.Add(patience)
	e.ask(wire.Request{Op: wire.Extend, Grant: over}, func(wire.Event) { e.guard.abolishAt, e.stale = 0, true })
}

func (e *Engine) watchGuard() {
	switch at := e.guard.abolishAt; {
	case at == 0:
	case e.now < at:
		e.wake(at)
	default:
		e.out.Abolish = true
	}
}
