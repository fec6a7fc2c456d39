package sim

import (
	"maps"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/core"
	"smd/internal/guard/watchdog"
	"smd/internal/guard/wire"
	"smd/internal/sys/clock"
)

const socketDelay = 50 * time.Microsecond

// guard is the shell around the real guard's core, with made-up programs for drivers.
type guard struct {
	node   *Node
	core   *core.Guard
	client *daemon
	feeder watchdog.Feeder
	// inbox holds what is on its way through the socket.
	inbox  []core.Event
	wakeAt clock.Instant
	frozen bool
	// onThaw is what could not be done while it was frozen.
	onThaw []func()

	instances map[string]core.ID
	// actions and tasks hold those that the core has had no answer to.
	actions map[core.ID]core.RunAction
	tasks   map[core.ID]*task
}

// newGuard starts a guard, which first clears up after the last.
func newGuard(n *Node) *guard {
	g := &guard{
		node:      n,
		feeder:    watchdog.Feeder{Calls: watchdogCalls{n}},
		core:      core.New(core.Options{Patience: core.DefaultPatience}),
		instances: map[string]core.ID{},
		actions:   map[core.ID]core.RunAction{},
		tasks:     map[core.ID]*task{},
	}
	g.step(core.Started{Left: n.journal, StopOrder: n.stopOrder, Swept: n.sweep()})
	n.journal = g.core.Journal()
	return g
}

// step passes an event to the core, and carries out what that decides.
func (g *guard) step(event core.Event) {
	for _, effect := range g.core.Step(g.node.clock(), event) {
		g.carryOut(effect)
	}
	g.updateWatchdog()
}

// carryOut must not step, since the core takes no event between the effects of another.
func (g *guard) carryOut(effect core.Effect) {
	n, w := g.node, g.node.w
	switch e := effect.(type) {
	case core.Send:
		g.send(e.Event)
	case core.Wake:
		g.setTimer(e.At)
	case core.OpenInstance:
		g.instances[e.Service.Name] = e.ID
	case core.CloseInstance:
		delete(g.instances, e.Service)
	case core.RunAction:
		g.runAction(e)
	case core.CancelAction:
		g.cancelAction(e)
	case core.Kill:
		n.kill(e.Service)
		g.later(0, func() { g.step(core.KillDone{ID: e.ID}) })
	case core.StartTask:
		g.startTask(e)
	case core.KillTask:
		g.killTask(e)
	case core.PruneJournal:
		n.journal = g.core.Journal()
	case core.ApplySettings:
		n.stopOrder = g.core.StopOrder()
	case core.DeadlineMoved:
		// Only the real driver needs this, for an address's lifetime.
	case core.ReportLapse:
		for _, domain := range e.Domains {
			w.note(n.Name, "the guard's deadline ends domain %s", domain)
		}
	case core.Log:
		w.trace = append(w.trace, traceLine{at: w.Now, node: n.Name, text: "guard: " + e.Message, detail: true})
	case core.Exit:
		g.releaseWatchdog()
		n.guard = nil
	default:
		w.judge.fail("the simulated guard does not handle the effect %T", effect)
	}
}

// later does something in the guard's process, if that still exists, once it is not frozen.
func (g *guard) later(d time.Duration, do func()) {
	g.node.w.after(d, func() {
		switch {
		case g.node.guard != g:
		case g.frozen:
			g.onThaw = append(g.onThaw, do)
		default:
			do()
		}
	})
}

func (g *guard) setTimer(at clock.Instant) {
	g.wakeAt = at
	if at == 0 {
		return
	}
	g.later(g.node.until(at), func() {
		if g.wakeAt == at {
			g.step(core.Tick{})
		}
	})
}

// FreezeGuard stops or continues the guard.
func (n *Node) FreezeGuard(frozen bool) {
	g := n.guard
	if g == nil {
		return
	}
	g.frozen = frozen
	if frozen {
		n.starveWatchdog()
		return
	}
	// The deadline comes first, so that no task acts on a lease that has run out.
	g.later(0, func() { g.step(core.Tick{}) })
	for _, do := range g.onThaw {
		g.later(0, do)
	}
	g.onThaw = nil
}

// KillGuard ends the guard at once.
func (n *Node) KillGuard() {
	if n.guard != nil {
		n.guard.die()
	}
}

func (g *guard) die() {
	n := g.node
	if n.guard != g {
		return
	}
	n.guard = nil
	g.abandonWatchdog()
	// Its own children get the parent-death signal.
	maps.DeleteFunc(n.programs, func(_ string, p *program) bool { return p.spec.Traits().Undo == config.UndoByKill })
	if d := g.client; d != nil {
		d.guardGone()
	}
}

// sweep kills what a guard that is gone has left, but for its agents. It reports whether that worked.
func (n *Node) sweep() bool {
	swept := true
	for _, u := range n.journal {
		if !u.Service.Agent() && !n.kill(u.Service.Name) {
			swept = false
		}
	}
	return swept
}

// closing reports whether the guard refuses a new daemon, once it has read all that the last one sent.
func (g *guard) closing() bool {
	for len(g.inbox) > 0 {
		g.readInbox()
	}
	return g.core.Closing()
}

func (g *guard) attach(d *daemon) wire.Hello {
	g.client = d
	g.step(core.DaemonConnected{})
	return g.core.Hello()
}

func (g *guard) detach() {
	g.client = nil
	g.post(core.DaemonGone{})
}

func (g *guard) receive(r wire.Request) { g.post(core.Request{Request: r}) }

func (g *guard) post(event core.Event) {
	g.inbox = append(g.inbox, event)
	g.later(socketDelay, g.readInbox)
}

func (g *guard) readInbox() {
	if len(g.inbox) > 0 {
		event := g.inbox[0]
		g.inbox = g.inbox[1:]
		g.step(event)
	}
}

func (g *guard) send(event wire.Event) {
	d := g.client
	if d == nil {
		return
	}
	g.node.w.after(socketDelay, func() {
		if d.guard == g && !d.replacing {
			d.engine.FromGuard(event)
			d.poke()
		}
	})
}

// ended brings the news that a program has exited.
func (g *guard) ended(name string, r driver.Result) {
	if instance, watched := g.instances[name]; watched {
		g.later(0, func() { g.step(core.ServiceEnded{Service: name, Instance: instance, Result: r}) })
	}
}
