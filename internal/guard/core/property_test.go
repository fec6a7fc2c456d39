package core

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/clock"
	_ "smd/internal/testenv/seeded"
)

// machine is a shell whose drivers answer late and in any order. It keeps its
// own account of the lease and of what runs, and holds the core to its promises.
type machine struct {
	t   *rapid.T
	g   *Guard
	now clock.Instant

	// The lease, by the requests that the core has accepted. The open epoch is zero if there is none.
	grant       ha.Grant
	open, epoch uint64
	wake        clock.Instant

	// exclusive holds the epoch of each service that may be running under one.
	exclusive map[string]uint64
	// killed holds those for which a Kill has been ordered since.
	killed    map[string]bool
	instances map[string]ID
	actions   map[string]RunAction
	kills     []ID
	tasks     []ID
	waiting   map[uint64]wire.Request
	lastID    uint64
}

func TestPromisesHoldInAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{
			t: t, g: New(Options{Patience: DefaultPatience}), now: clock.Instant(time.Hour),
			exclusive: map[string]uint64{}, killed: map[string]bool{}, instances: map[string]ID{},
			actions: map[string]RunAction{}, waiting: map[uint64]wire.Request{},
		}
		m.step(Started{})
		m.step(DaemonConnected{})
		m.ask(wire.Request{Op: wire.Configure, Settings: &wire.Settings{Watchdog: &config.Watchdog{Device: "dog"}}})
		m.activate()
		moves := []func(){m.act, m.act, m.act, m.answer, m.answer, m.answer, m.activate, m.disarm, m.passTime, m.crash, m.task, m.upgrade}
		for range 200 {
			moves[rapid.IntRange(0, len(moves)-1).Draw(t, "move")]()
		}
		m.ask(wire.Request{Op: wire.Quit})
		for len(m.actions)+len(m.kills)+len(m.tasks) > 0 {
			m.answer()
		}
		if len(m.waiting) > 0 {
			t.Fatalf("some requests got no reply: %v", m.waiting)
		}
	})
}

func draw[T any](m *machine, from ...T) T { return rapid.SampledFrom(from).Draw(m.t, "choice") }

func (m *machine) step(event Event) {
	if m.now >= m.grant.Deadline {
		m.open = 0
	}
	for _, effect := range m.g.Step(m.now, event) {
		m.carryOut(effect)
	}
	if m.open != 0 && (m.wake == 0 || m.wake > m.grant.Deadline) {
		m.t.Fatalf("nothing wakes the guard at its deadline")
	}
	for name, epoch := range m.exclusive {
		if epoch == m.open {
			continue
		}
		if s := services[name]; !s.Agent() && !m.killed[name] {
			m.t.Fatalf("%s outlives epoch %d without a kill", name, epoch)
		}
		if !m.g.Watchdog(m.now, true).Starve {
			m.t.Fatalf("the watchdog is fed while %s is left of epoch %d", name, epoch)
		}
	}
}

func (m *machine) carryOut(effect Effect) {
	switch e := effect.(type) {
	case Send:
		m.hear(e.Event)
	case Wake:
		m.wake = e.At
	case OpenInstance:
		m.instances[e.Service.Name] = e.ID
	case CloseInstance:
		delete(m.instances, e.Service)
	case RunAction:
		m.begin(e)
	case Kill:
		m.needInstance(e.Service)
		m.killed[e.Service] = true
		m.kills = append(m.kills, e.ID)
	case StartTask:
		m.tasks = append(m.tasks, e.ID)
	}
}

func (m *machine) needInstance(name string) {
	if m.instances[name] == 0 {
		m.t.Fatalf("%s has no instance", name)
	}
}

func (m *machine) begin(e RunAction) {
	s := &e.Unit.Service
	m.needInstance(s.Name)
	if other, busy := m.actions[s.Name]; busy {
		m.t.Fatalf("%s of %s began during its %s", e.Action, s.Name, other.Action)
	}
	m.actions[s.Name] = e
	if e.Action == driver.Promote || (e.Action == driver.Start && s.Domain != "" && !s.Promotable()) {
		if m.open == 0 || e.Unit.Epoch != m.open {
			m.t.Fatalf("%s of %s began under epoch %d, while %d is open", e.Action, s.Name, e.Unit.Epoch, m.open)
		}
		m.exclusive[s.Name] = m.open
		delete(m.killed, s.Name)
	}
}

func (m *machine) hear(e wire.Event) {
	if e.Kind != wire.Reply {
		return
	}
	r, asked := m.waiting[e.ID]
	if !asked {
		m.t.Fatalf("request %d got a second reply", e.ID)
	}
	delete(m.waiting, e.ID)
	switch {
	case e.Refused != "":
	case r.Op == wire.Extend && r.Grant.Session == m.grant.Session && m.now >= m.grant.Deadline:
		m.t.Fatalf("a lapsed session was extended")
	case r.Op == wire.Extend:
		m.grant = r.Grant
	case r.Op == wire.Arm:
		m.open = r.Epoch
	}
}

func (m *machine) ask(r wire.Request) {
	m.lastID++
	r.ID = m.lastID
	m.waiting[r.ID] = r
	m.step(Request{r})
}

// activate renews the lease, or takes a new one if that fails, and opens an epoch if none is.
func (m *machine) activate() {
	grant := ha.Grant{Session: m.grant.Session, Deadline: m.now.Add(lease)}
	m.ask(wire.Request{Op: wire.Extend, Grant: grant})
	if m.grant != grant {
		grant.Session++
		m.ask(wire.Request{Op: wire.Extend, Grant: grant})
	}
	if m.open == 0 {
		m.epoch++
		m.ask(wire.Request{Op: wire.Arm, Session: grant.Session, Domain: domain, Epoch: m.epoch})
	}
}

func (m *machine) disarm() {
	m.open = 0
	m.ask(wire.Request{Op: wire.Disarm, Domain: domain, Epoch: m.epoch})
}

// passTime may leave out the Tick, as a guard that was frozen does.
func (m *machine) passTime() {
	m.now = m.now.Add(draw(m, lease/4, lease/2, lease))
	if draw(m, true, false) {
		m.step(Tick{})
	}
}

func (m *machine) act() {
	unit := driver.Unit{Service: services[draw(m, slices.Sorted(maps.Keys(services))...)], Epoch: m.epoch - draw[uint64](m, 0, 0, 0, 1)}
	m.ask(wire.Request{Op: wire.Act, Unit: &unit, Action: draw(m, driver.Start, driver.Promote, driver.Stop, driver.Demote, driver.Probe)})
}

func (m *machine) task() {
	task := &wire.Task{ID: draw(m, "a", "b"), Timeout: time.Minute, Session: draw(m, m.grant.Session, 0)}
	m.ask(wire.Request{Op: draw(m, wire.Run, wire.Forget), Task: task})
}

func (m *machine) crash() {
	name := draw(m, slices.Sorted(maps.Keys(services))...)
	if _, busy := m.actions[name]; !busy && m.instances[name] != 0 {
		delete(m.exclusive, name)
		m.step(ServiceEnded{Service: name, Instance: m.instances[name], Result: results["crashed"]})
	}
}

func (m *machine) upgrade() {
	m.step(Tick{})
	if !m.g.Idle(0, m.now) {
		return
	}
	if len(m.waiting) > 0 {
		m.t.Fatalf("the guard is idle while requests wait: %v", m.waiting)
	}
	saved := m.g.Save()
	m.g = New(m.g.opts)
	m.wake = 0
	clear(m.instances)
	m.step(Resumed{Saved: saved})
}

// answer ends one of the things that the core waits for.
func (m *machine) answer() {
	names := slices.Sorted(maps.Keys(m.actions))
	count := len(names) + len(m.kills) + len(m.tasks)
	if count == 0 {
		return
	}
	switch i := rapid.IntRange(0, count-1).Draw(m.t, "which"); {
	case i < len(names):
		m.endAction(names[i])
	case i < len(names)+len(m.kills):
		m.step(KillDone{ID: take(&m.kills, i-len(names))})
	default:
		m.step(TaskDone{ID: take(&m.tasks, i-len(names)-len(m.kills))})
	}
}

func take(ids *[]ID, i int) ID {
	id := (*ids)[i]
	*ids = slices.Delete(*ids, i, i+1)
	return id
}

// endAction fails now and then, but never lies.
func (m *machine) endAction(name string) {
	e := m.actions[name]
	delete(m.actions, name)
	outcome := "running"
	switch {
	case draw(m, false, false, false, true):
		outcome = "failed"
	case e.Action == driver.Stop:
		outcome = "absent"
		delete(m.exclusive, name)
	case e.Action == driver.Demote:
		delete(m.exclusive, name)
	case e.Action == driver.Promote:
		outcome = "promoted"
	case e.Action == driver.Probe && m.exclusive[name] == 0:
		outcome = "absent"
	}
	m.step(ActionDone{ID: e.ID, Result: results[outcome]})
}
