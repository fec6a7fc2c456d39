package engine

import (
	"cmp"
	"log/slog"
	"time"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// guardLink is the engine's side of the connection to the guard.
type guardLink struct {
	connected bool
	// settings are the last that the guard was given, which came from the config settingsOf.
	settings   *wire.Settings
	settingsOf *config.Config
	protection wire.Protection
	replies    map[uint64]func(wire.Event)
	// giveUpAt, if set, is when a guard that has not answered a challenge is given up.
	giveUpAt clock.Instant
}

func (g *guardLink) ready() bool { return g.connected && g.giveUpAt == 0 }

// GuardFound brings the state of a guard that the shell has connected to.
func (e *Engine) GuardFound(h wire.Hello) {
	e.queue(func() {
		e.guard.connected = true
		e.stale = true
		e.guard.protection = h.Protection
		e.guard.settings = nil
		e.configureGuard()
		if id := h.Authority.Grant.Session; id != 0 {
			e.session.noteHeld(id)
		}
		e.ending.leaving = e.ending.leaving || h.Leaving
		e.services.Adopt(h.Units)
		e.pair.inStep = e.pair.inStep || h.Authority.Grant.Session != 0 && !e.memory.Suspended
		e.resumePair(h.Authority.Grant.QuorumAt)
		e.adoptTasks(h.Tasks)
		clear(e.steps)
		for _, t := range e.tasksUnder(fencePrefix) {
			// An earlier daemon's attempt to fence must not fire now that nobody waits for it.
			e.dropTask(t)
		}
		for name, epoch := range h.Authority.Closed {
			d := e.domain(name)
			d.closed = max(d.closed, epoch)
		}
		for name, epoch := range h.Authority.Armed {
			d := e.domain(name)
			d.armed = epoch
			if keep, kept := h.Authority.Kept[name]; kept {
				d.keeping = keeping{epoch: epoch, unbacked: keep.Unbacked, told: keep}
			}
		}
		if a := h.Authority; a.Grant.Session != 0 && !a.Lapsed {
			e.session.holder = ha.ResumeLeaseHolder(a.Grant, e.configs.whole.Timing.Margin)
			e.session.joined = e.now
			e.logf(slog.LevelInfo, e.Node, "resuming the lease that the guard still holds, with %d services", len(h.Units))
			e.checkDeadline()
		}
	})
}

// GuardLost says that the guard is gone, and that the shell is doing its killing.
func (e *Engine) GuardLost() {
	e.queue(func() {
		if !e.guard.connected {
			return
		}
		e.guard.connected = false
		e.guard.giveUpAt = 0
		e.stale = true
		clear(e.guard.replies)
		if e.ending.quitting {
			return
		}
		e.event(state.Event{Kind: state.EventGuardLost, Subject: e.Node, Reason: "the guard of " + e.Node + " died or froze, so the daemon ended its services"})
		for _, d := range e.domains {
			d.close()
			d.keeping.unanswered = 0
		}
		e.lapse("the guard is gone", false)
		e.services.Forget()
	})
}

// FromGuard brings something that the guard has said.
func (e *Engine) FromGuard(event wire.Event) {
	e.queue(func() {
		switch event.Kind {
		case wire.Reply:
			if handle := e.guard.replies[event.ID]; handle != nil {
				delete(e.guard.replies, event.ID)
				handle(event)
			}
		case wire.Ended:
			e.services.Ended(event.Service, event.Result)
		case wire.Inspected:
			e.services.Inspected(event.Service, event.Result)
		case wire.Changed:
			e.services.Changed(event.Service)
		case wire.Told:
			e.services.Told(event.Service, event.Result)
		case wire.Lapsed:
			if holder := e.session.holder; holder != nil && holder.Session == event.Session {
				e.lapse(cmp.Or(event.Refused, "it was not renewed in time"), false)
			}
		case wire.Closed:
			e.epochClosed(event)
		case wire.Protected:
			e.guard.protection = event.Protection
			e.stale = true
		case wire.Upgraded:
			e.ask(wire.Request{Op: wire.Configure, Settings: e.guard.settings}, nil)
		case wire.HookEnded:
			e.lostHookEnded(event)
		case wire.Leaving:
			e.ending.leaving = true
			e.stale = true
		}
	})
}

// ask sends a request to the guard. If the guard is lost, no reply comes.
func (e *Engine) ask(r wire.Request, handle func(reply wire.Event)) {
	if !e.guard.connected {
		return
	}
	r.ID = e.serial()
	if handle != nil {
		e.guard.replies[r.ID] = handle
	}
	e.out.Requests = append(e.out.Requests, r)
}

// challengeGuard makes sure that a deadline which has passed is enforced, by the guard or without it.
func (e *Engine) challengeGuard(over ha.Grant, patience time.Duration) {
	if !e.guard.connected {
		return
	}
	e.guard.giveUpAt = e.now.Add(patience)
	e.ask(wire.Request{Op: wire.Extend, Grant: over}, func(wire.Event) { e.guard.giveUpAt, e.stale = 0, true })
}

func (e *Engine) watchGuard() {
	switch at := e.guard.giveUpAt; {
	case at == 0:
	case e.now < at:
		e.wake(at)
	default:
		e.out.KillGuard = true
	}
}
