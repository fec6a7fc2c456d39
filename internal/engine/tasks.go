package engine

import (
	"slices"
	"strings"

	"smd/internal/guard/wire"
)

// guardTask is a command that the guard runs or has run: a hook, a step of a
// strategy or a fence agent. The guard keeps its result until it is dropped, so
// that a restarted daemon can still read it.
type guardTask struct {
	id string
	// asked is false for a task that only an earlier daemon has asked for.
	asked bool
	// dropped says that the guard was told to kill and forget it, and has yet to confirm that.
	dropped bool
	// reply is set once the task has ended.
	reply *wire.Event
}

// adoptTasks starts over with a guard, which may have tasks of an earlier daemon.
func (e *Engine) adoptTasks(ids []string) {
	e.tasks = map[string]*guardTask{}
	for _, id := range ids {
		e.tasks[id] = &guardTask{id: id}
	}
}

// runTask starts a task, or joins the one with its ID. Asking again changes nothing.
func (e *Engine) runTask(spec wire.Task) *guardTask {
	if t := e.tasks[spec.ID]; t != nil && t.asked && !t.dropped {
		return t
	}
	t := &guardTask{id: spec.ID, asked: true}
	e.tasks[spec.ID] = t
	e.ask(wire.Request{Op: wire.Run, Task: &spec}, func(reply wire.Event) {
		t.reply = &reply
		e.stale = true
	})
	return t
}

// dropTask kills a task if it still runs, and has the guard forget it. The task may be nil.
func (e *Engine) dropTask(t *guardTask) {
	if t == nil || t.dropped || e.tasks[t.id] != t {
		return
	}
	t.dropped = true
	e.ask(wire.Request{Op: wire.Forget, Task: &wire.Task{ID: t.id}}, func(wire.Event) {
		if e.tasks[t.id] == t {
			delete(e.tasks, t.id)
		}
		e.stale = true
	})
}

// tasksUnder lists the tasks that the guard may have whose IDs begin with a prefix.
func (e *Engine) tasksUnder(prefix string) []*guardTask {
	var tasks []*guardTask
	for id, t := range e.tasks {
		if strings.HasPrefix(id, prefix) {
			tasks = append(tasks, t)
		}
	}
	slices.SortFunc(tasks, func(a, b *guardTask) int { return strings.Compare(a.id, b.id) })
	return tasks
}
