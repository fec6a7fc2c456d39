package sim

import (
	"maps"
	"slices"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/guard/wire"
	"smd/internal/services/driver"
)

const (
	socketDelay = 50 * time.Microsecond
	// orphanLimit is how long a guard keeps services without a daemon.
	orphanLimit = 30 * time.Second
)

// guard stands in for the real one, around the same Authority.
type guard struct {
	node      *Node
	authority ha.Authority
	units     map[string]*unit
	client    *daemon
	frozen    bool
	onThaw    []func()
	lonely    int
	// agents holds the fence agents that run.
	agents map[string]*wire.Task
	hooks  map[string]*hookTask
	steps  map[string]*stepTask
}

type unit struct {
	wire.UnitState
	// queue holds the actions that wait for the one under way, and waiters those that it answers.
	queue   []func()
	waiters []func(wire.Event)
	serial  int
}

func newGuard(n *Node) *guard {
	n.sweep()
	return &guard{node: n, units: map[string]*unit{}, hooks: map[string]*hookTask{}, agents: map[string]*wire.Task{}}
}

// later does something in the guard's process, if that still exists, once it is not frozen.
func (g *guard) later(d time.Duration, do func()) {
	g.node.w.after(d, func() {
		switch {
		case g.node.guard != g:
		case g.frozen:
			g.onThaw = append(g.onThaw, do)
		default:
			g.expire()
			do()
		}
	})
}

// FreezeGuard stops or continues the guard.
func (n *Node) FreezeGuard(frozen bool) {
	g := n.guard
	if g == nil {
		return
	}
	if g.frozen = frozen; !frozen {
		for _, do := range g.onThaw {
			g.later(0, do)
		}
		g.onThaw = nil
	}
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
	// Its own children get the parent-death signal.
	maps.DeleteFunc(n.programs, func(_ string, p *program) bool { return p.spec.Exec != nil })
	if d := g.client; d != nil {
		d.guardGone()
	}
}

func (g *guard) attach(d *daemon) wire.Hello {
	g.expire()
	g.client = d
	g.lonely++
	h := wire.Hello{Authority: g.authority, Units: map[string]wire.UnitState{}}
	h.Authority.Armed, h.Authority.Closed = maps.Clone(h.Authority.Armed), maps.Clone(h.Authority.Closed)
	for name, u := range g.units {
		if u.Unit.Service.Name != "" {
			h.Units[name] = u.UnitState
		}
	}
	h.Tasks = append(h.Tasks, slices.Sorted(maps.Keys(g.agents))...)
	h.Tasks = append(h.Tasks, g.stepIDs()...)
	h.Tasks = append(h.Tasks, slices.Sorted(maps.Keys(g.hooks))...)
	return h
}

func (g *guard) detach() {
	g.client = nil
	g.lonely++
	lonely := g.lonely
	g.later(orphanLimit, func() {
		if g.lonely == lonely {
			g.quit()
		}
	})
}

func (g *guard) quit() {
	g.node.sweep()
	g.node.guard = nil
}

func (g *guard) tell(d *daemon, event wire.Event) {
	if d != nil && d == g.client {
		g.node.w.after(socketDelay, func() {
			if d.guard == g && !d.replacing {
				d.engine.FromGuard(event)
				d.poke()
			}
		})
	}
}

func (g *guard) receive(r wire.Request) {
	d := g.client
	reply := func(event wire.Event) {
		event.Kind, event.ID = wire.Reply, r.ID
		g.tell(d, event)
	}
	g.later(socketDelay, func() {
		if g.stepTask(r, reply) || g.fenceTask(r, reply) || g.hookTask(r, reply) {
			return
		}
		var err error
		switch now := g.node.clock(); r.Op {
		case wire.Extend:
			err = g.authority.Extend(r.Grant, now)
			g.later(g.node.until(g.authority.Grant.Deadline), func() {})
		case wire.Arm:
			err = g.authority.Arm(r.Session, r.Domain, r.Epoch, now)
		case wire.Disarm:
			g.authority.Close(r.Domain, r.Epoch)
			g.end(r.Domain)
		case wire.Act:
			g.act(r.Action, *r.Unit, reply)
			return
		case wire.Quit:
			defer g.quit()
		}
		if err != nil {
			reply(wire.Event{Refused: err.Error()})
			return
		}
		reply(wire.Event{})
	})
}

func (g *guard) expire() {
	domains, lapsed := g.authority.Expire(g.node.clock())
	if !lapsed {
		return
	}
	g.killSteps()
	g.tell(g.client, wire.Event{Kind: wire.Lapsed, Session: g.authority.Grant.Session})
	for _, id := range slices.Sorted(maps.Keys(g.hooks)) {
		g.hooks[id].end(wire.Event{Refused: "the lease has lapsed"})
	}
	for _, domain := range domains {
		g.node.w.note(g.node.Name, "the guard's deadline ends domain %s", domain)
		g.end(domain)
	}
}

// end kills what runs under a domain, and stops its agents as best it can.
func (g *guard) end(domain string) {
	for _, name := range slices.Sorted(maps.Keys(g.units)) {
		u := g.units[name]
		switch spec := &u.Unit.Service; {
		case spec.Domain != domain:
		case spec.Promotable():
			g.act(driver.Demote, u.Unit, func(wire.Event) {})
		case spec.Agent():
			g.act(driver.Stop, u.Unit, func(wire.Event) {})
		default:
			g.interrupt(u, "the lease has lapsed")
			delete(g.node.programs, name)
			u.Last = driver.Result{Presence: driver.Absent, Health: driver.Healthy}
		}
	}
}

func (g *guard) interrupt(u *unit, why string) {
	if u.Busy == driver.Start {
		g.finish(u, wire.Event{Refused: why})
	}
}

func (g *guard) act(action driver.Action, asked driver.Unit, reply func(wire.Event)) {
	spec := &asked.Service
	u := g.units[spec.Name]
	if u == nil {
		u = &unit{}
		g.units[spec.Name] = u
	}
	if action == driver.Stop && !spec.Agent() {
		g.interrupt(u, "it was stopped")
	}
	switch {
	case u.Busy == action && len(u.queue) == 0:
		u.waiters = append(u.waiters, reply)
		return
	case u.Busy != "":
		u.queue = append(u.queue, func() { g.act(action, asked, reply) })
		return
	case action == driver.Promote || (action == driver.Start && spec.Domain != "" && !spec.Promotable()):
		if err := g.authority.Allows(spec.Domain, asked.Epoch, g.node.clock()); err != nil {
			reply(wire.Event{Refused: err.Error()})
			return
		}
		fallthrough
	case action == driver.Start:
		u.Unit = asked
	}
	u.Busy, u.waiters = action, []func(wire.Event){reply}
	u.serial++
	serial := u.serial
	took, complete := g.node.perform(action, spec, asked.Epoch)
	g.later(took, func() {
		if u.serial == serial {
			g.completed(u, action, complete())
		}
	})
}

func (g *guard) completed(u *unit, action driver.Action, r driver.Result) {
	if action != driver.Probe {
		u.Last = r
	}
	if action == driver.Demote && r.OK() {
		u.Unit.Epoch = 0
	}
	if action == driver.Stop && r.Presence == driver.Absent {
		u.Unit = driver.Unit{}
	}
	g.finish(u, wire.Event{Result: r})
}

func (g *guard) finish(u *unit, event wire.Event) {
	waiters, queue := u.waiters, u.queue
	u.Busy, u.waiters, u.queue = "", nil, nil
	u.serial++
	for _, reply := range waiters {
		reply(event)
	}
	for _, next := range queue {
		next()
	}
}

// ended brings the news that a program has exited.
func (g *guard) ended(name string, r driver.Result) {
	g.later(0, func() {
		if u := g.units[name]; u != nil && (u.Busy == "" || u.Busy == driver.Probe) && u.Unit.Service.Name != "" && g.node.programs[name] == nil {
			u.Last = r
			g.tell(g.client, wire.Event{Kind: wire.Ended, Service: name, Result: r})
		}
	})
}
