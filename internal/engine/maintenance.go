package engine

import (
	"maps"
	"slices"
	"strings"

	"smd/internal/clock"
	"smd/internal/ha/guard/wire"
	"smd/internal/maintenance"
	"smd/internal/state"
)

// hookTasks is the hooks that the guard runs or has run, by task ID.
type hookTasks struct {
	// asked is false for a task that only an earlier daemon has asked for.
	asked   map[string]bool
	results map[string]*wire.TaskResult
}

func (h *hookTasks) adopt(tasks []string) {
	h.asked, h.results = map[string]bool{}, map[string]*wire.TaskResult{}
	for _, id := range tasks {
		if strings.HasPrefix(id, maintenance.TaskPrefix) {
			h.asked[id] = false
		}
	}
}

func (e *Engine) maintenance() maintenance.Cluster {
	return maintenance.Cluster{Config: e.configs.whole, View: e.view, Now: e.clusterTime()}
}

// Maintenance is the input of the maintenance deciders for a command.
func (s *Snapshot) Maintenance(now state.Time) maintenance.Cluster {
	return maintenance.Cluster{Config: s.Config, View: s.Stored, Now: now}
}

// try stores what a decider writes, if it writes anything.
func (e *Engine) try(lane string, decide func(*state.Change)) {
	c := &state.Change{}
	if decide(c); c.Len() > 0 {
		e.propose(lane, c)
	}
}

// maintain does this node's part for locks, jobs and hooks.
func (e *Engine) maintain() {
	if !e.calls.fresh || e.sessionID() == 0 {
		return
	}
	m, coordinating := e.maintenance(), e.coordinating()
	for node, l := range e.view.Locks.All() {
		// A node moves its own lock. The coordinator stands in for it, and sees to the deadline.
		if node == e.Node || (coordinating && (!e.view.Online(node) || m.Now >= l.Deadline)) {
			e.try("lock/"+node, func(c *state.Change) { m.Advance(node, e.ownServices(node), c) })
		}
		if node == e.Node || coordinating {
			e.await(l.Deadline)
		}
	}
	for _, name := range e.domainNames() {
		if e.view.Active(name) == e.Node {
			e.try("domain/"+name, func(c *state.Change) { m.PrepareSwact(name, c) })
		}
	}
	e.runHooks(m)
	if !coordinating {
		return
	}
	e.try("jobs", func(c *state.Change) { e.await(m.TendJobs(c)) })
	e.try("hooks", m.TendHooks)
	if at := m.NextAlarm(); at != 0 {
		// An alarm is no deadline, so the time need not be stored for it.
		e.until(clock.Instant(at).Add(-e.time.offset))
	}
}

func (e *Engine) ownServices(node string) maintenance.Local {
	if node != e.Node || !e.guard.connected || !e.publisher.done {
		return maintenance.Local{}
	}
	whole := e.services.Whole()
	return maintenance.Local{Stopped: whole.Stopped(), Stuck: whole.Stuck, Settled: !whole.Pending && !whole.Probing, Missing: whole.Missing}
}

func (e *Engine) runHooks(m maintenance.Cluster) {
	if !e.guard.connected {
		return
	}
	h := &e.hooks
	var task *wire.Task
	e.try("hooks", func(c *state.Change) {
		task = m.RunHook(maintenance.Runner{Node: e.Node, Session: e.sessionID(), Hooks: e.configs.local.Hooks, Results: h.results}, c)
	})
	for _, id := range slices.Sorted(maps.Keys(h.asked)) {
		if task == nil || id != task.ID {
			delete(h.asked, id)
			delete(h.results, id)
			e.ask(wire.Request{Op: wire.Forget, Task: &wire.Task{ID: id}}, nil)
		}
	}
	if task == nil || h.asked[task.ID] {
		return
	}
	h.asked[task.ID] = true
	e.ask(wire.Request{Op: wire.Run, Task: task}, func(reply wire.Event) {
		if !h.asked[task.ID] {
			return
		}
		if h.results[task.ID], e.stale = reply.Task, true; reply.Task == nil {
			h.results[task.ID] = &wire.TaskResult{Status: -1, Reason: reply.Refused}
		}
	})
}
