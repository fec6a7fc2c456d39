package engine

import (
	"cmp"

	"smd/internal/guard/wire"
	"smd/internal/maintenance"
	"smd/internal/state"
)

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
	decide(c)
	if c.Len() > 0 {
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
			e.decideAt(l.Deadline)
		}
	}
	for _, name := range e.domainNames {
		if e.view.Active(name) == e.Node {
			e.try("domain/"+name, func(c *state.Change) { m.PrepareSwact(name, c) })
		}
	}
	e.runHooks(m)
	if !coordinating {
		return
	}
	e.try("jobs", func(c *state.Change) { e.decideAt(m.UpdateJobs(c)) })
	e.try("hooks", m.EndAbandonedHooks)
	if at := m.NextAlarm(); at != 0 {
		// An alarm is no deadline, so the time need not be stored for it.
		e.waitsUntil(e.instantAt(at))
	}
}

func (e *Engine) ownServices(node string) maintenance.Local {
	if node != e.Node || !e.guard.connected || !e.publisher.done {
		return maintenance.Local{}
	}
	whole := e.services.Whole()
	return maintenance.Local{
		Stopped: whole.Stopped(), Stuck: whole.Stuck, Settled: !whole.Pending && !whole.Probing, Missing: whole.Missing,
		QuorumNeedsIt: !e.configs.whole.Pair() && e.quorumNeedsNode(),
	}
}

func (e *Engine) runHooks(m maintenance.Cluster) {
	if !e.guard.connected {
		return
	}
	known := e.tasksUnder(maintenance.TaskPrefix)
	results := map[string]*wire.TaskResult{}
	for _, t := range known {
		if t.reply != nil && !t.dropped {
			results[t.id] = cmp.Or(t.reply.Task, &wire.TaskResult{Status: -1, Reason: t.reply.Refused})
		}
	}
	var task *wire.Task
	e.try("hooks", func(c *state.Change) {
		task = m.RunHook(maintenance.Runner{Node: e.Node, Session: e.sessionID(), Hooks: e.configs.local.Hooks, Results: results}, c)
	})
	for _, t := range known {
		if task == nil || t.id != task.ID {
			e.dropTask(t)
		}
	}
	if task != nil {
		e.runTask(*task)
	}
}
