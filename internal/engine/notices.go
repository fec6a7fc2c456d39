package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/notice"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const noticeLane = "notices"

// tellAlone queues word of an alarm on this node alone. That queue goes by the node's own clock.
func (e *Engine) tellAlone(point config.HookPoint, a state.Alarm) {
	id := fmt.Sprintf("%s-%x-%x", e.Node, e.wall.UnixNano(), e.serial())
	entries := notice.Make(e.configs.whole, id, state.Notice{Point: point, Alarm: a, Time: e.wall, Node: e.Node})
	e.memory.Notices = slices.Concat(e.memory.Notices, entries)
}

// tellCluster adds word of an alarm to the change that records it.
func (e *Engine) tellCluster(c *state.Change, point config.HookPoint, a state.Alarm) {
	id := fmt.Sprintf("%016x-%03d", e.view.Rev, c.Len())
	teller := notice.Teller(e.configs.whole, e.view, 0)
	for _, entry := range notice.Make(e.configs.whole, id, state.Notice{Point: point, Alarm: a, Time: e.wall.Round(time.Millisecond), Node: teller}) {
		e.view.Notices.Put(c, entry.ID, entry.Notice)
	}
}

// runNotices has the guard run the alarm hooks that are due on this node.
func (e *Engine) runNotices() {
	if !e.guard.connected {
		return
	}
	wanted := map[string]bool{}
	e.runOwnNotices(wanted)
	// An old view may hold notices that were told long ago, and lack those whose results the guard keeps.
	if !e.calls.fresh {
		return
	}
	e.runStoredNotices(wanted)
	for _, t := range e.tasksUnder(notice.TaskPrefix) {
		if !wanted[t.id] {
			e.dropTask(t)
		}
	}
}

func (e *Engine) hasBegun(entry notice.Entry) bool { return e.tasks[entry.TaskID()] != nil }

// tryNotice starts or follows a try, and returns its result once it has one.
func (e *Engine) tryNotice(entry notice.Entry, wanted map[string]bool) *wire.TaskResult {
	spec := entry.Task(e.configs.local)
	wanted[spec.ID] = true
	t := e.runTask(spec)
	if t.reply == nil || (t.reply.Refused != "" && e.ending.leaving) {
		return nil
	}
	return cmp.Or(t.reply.Task, &wire.TaskResult{Status: -1, Reason: t.reply.Refused})
}

func (e *Engine) runStoredNotices(wanted map[string]bool) {
	due, next := notice.Due(notice.Stored(e.view), e.configs.local, e.Node, e.clusterTime(), e.hasBegun)
	if next != 0 {
		// A retry is no deadline, so the time need not be stored for it.
		e.waitsUntil(e.instantAt(next))
	}
	c := &state.Change{}
	for _, entry := range due {
		// Without a lease the node starts none, since another takes its notices over.
		if e.sessionID() == 0 && !e.hasBegun(entry) {
			continue
		}
		result := e.tryNotice(entry, wanted)
		if result == nil || c.Len() >= housekeepingBatch {
			continue
		}
		after, done, events := entry.After(*result, e.clusterTime())
		c.Events = append(c.Events, events...)
		if done {
			e.view.Notices.RequireUnchanged(c, entry.ID)
			e.view.Notices.Delete(c, entry.ID)
		} else {
			after.Node = cmp.Or(notice.Teller(e.configs.whole, e.view, after.Failures), e.Node)
			e.view.Notices.Swap(c, entry.ID, after)
		}
	}
	if c.Len() > 0 {
		e.propose(noticeLane, c)
	}
}

func (e *Engine) runOwnNotices(wanted map[string]bool) {
	queue, now := slices.Clone(e.memory.Notices), state.Time(e.now)
	over := map[string]bool{}
	for _, entry := range notice.Surplus(queue, e.configs.local) {
		over[entry.ID] = true
	}
	for i := range queue {
		// The time may be of the clock of an earlier boot.
		queue[i].NextTry = min(queue[i].NextTry, now.Add(notice.LastPause))
	}
	due, next := notice.Due(queue, e.configs.local, e.Node, now, e.hasBegun)
	e.waitsUntil(clock.Instant(next))
	for _, entry := range due {
		result := e.tryNotice(entry, wanted)
		if result == nil {
			continue
		}
		after, done, events := entry.After(*result, now)
		for _, event := range events {
			e.event(event)
		}
		queue[slices.IndexFunc(queue, func(other notice.Entry) bool { return other.ID == entry.ID })].Notice = after
		over[entry.ID] = done
		e.stale = true
	}
	e.memory.Notices = slices.DeleteFunc(queue, func(entry notice.Entry) bool { return over[entry.ID] })
}

// rememberDomains keeps the epochs that the node holds, if it has hooks for their loss. The guard runs
// those by itself, but one that died or was rebooted with the node has to be told what it has lost.
func (e *Engine) rememberDomains() {
	before := e.memory.Held
	if !e.guard.connected || (len(before) == 0 && len(e.configs.local.HooksOn(config.DomainLost)) == 0) {
		return
	}
	held := map[string]uint64{}
	for name, d := range e.domains {
		if d.armed != 0 {
			held[name] = d.armed
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		switch {
		case held[name] == before[name]:
		case e.informed() && e.services.Summary(name).Stopped() || held[name] != 0:
			e.ask(wire.Request{Op: wire.Lost, Domain: name, Epoch: before[name]}, nil)
		default:
			held[name] = before[name]
		}
	}
	e.memory.Held = held
}

// lostHookEnded puts the outcome of a domain-lost hook in the history.
func (e *Engine) lostHookEnded(ended wire.Event) {
	event := state.Event{Kind: state.EventHookRan, Subject: ended.Domain, Reason: fmt.Sprintf("the %s hook %s succeeded on %s", config.DomainLost, ended.Hook, e.Node)}
	if r := ended.Task; r.Status != 0 {
		event.Kind = state.EventHookFailed
		event.Reason = fmt.Sprintf("the %s hook %s failed on %s: %s", config.DomainLost, ended.Hook, e.Node, r.Reason)
		event.Output = r.EndOfOutput()
	}
	e.event(event)
}
