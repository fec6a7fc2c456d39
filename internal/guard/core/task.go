package core

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"smd/internal/guard/wire"
	"smd/internal/ha"
)

// maxTasks bounds the tasks that run or are kept. The oldest result makes way.
const maxTasks = 256

var errForgotten = errors.New("the task was cancelled")

type task struct {
	id      ID
	session ha.SessionID
	// callers wait for its outcome, and forgetters only for its end.
	callers, forgetters []caller
	// cause says why it was told to end, if it was.
	cause   error
	outcome *wire.Event
	// report is set for a hook that the guard has started by itself.
	report *wire.Event
}

func (t *task) running() bool { return t.outcome == nil }

// runTask starts a task, unless one with its ID runs or has left a result.
func (g *Guard) runTask(from caller, spec wire.Task) {
	switch t := g.tasks[spec.ID]; {
	case t == nil:
		g.startTask(from, spec)
	case t.running():
		t.callers = append(t.callers, from)
	default:
		g.reply(*t.outcome, from)
	}
}

func (g *Guard) startTask(from caller, spec wire.Task) {
	err := g.admitTask(spec)
	if err == nil {
		err = g.makeRoomForTask()
	}
	if err != nil {
		g.answer(from, err)
		return
	}
	g.launch(spec).callers = []caller{from}
}

func (g *Guard) launch(spec wire.Task) *task {
	t := &task{id: g.newID(), session: spec.Session}
	g.tasks[spec.ID] = t
	g.runningTasks[t.id] = t
	g.emit(StartTask{ID: t.id, Task: spec})
	return t
}

func (g *Guard) admitTask(spec wire.Task) error {
	switch {
	case g.Closing():
		return ErrClosing
	case spec.Timeout <= 0:
		return errors.New("a task needs a timeout")
	case spec.Session != 0 && (spec.Session != g.authority.Grant.Session || g.authority.Lapsed):
		return ha.ErrLapsed
	}
	return nil
}

func (g *Guard) makeRoomForTask() error {
	if len(g.tasks) < maxTasks {
		return nil
	}
	var oldest *task
	for _, t := range g.tasks {
		if !t.running() && (oldest == nil || t.id < oldest.id) {
			oldest = t
		}
	}
	if oldest == nil {
		return fmt.Errorf("%d tasks are running already", maxTasks)
	}
	maps.DeleteFunc(g.tasks, func(_ string, t *task) bool { return t == oldest })
	return nil
}

func (g *Guard) taskDone(e TaskDone) {
	t := g.runningTasks[e.ID]
	delete(g.runningTasks, e.ID)
	t.outcome = &wire.Event{Task: &e.Result}
	if e.Killed {
		t.outcome.Refused = t.cause.Error()
	}
	g.reply(*t.outcome, t.callers...)
	g.reply(wire.Event{}, t.forgetters...)
	t.callers = nil
	if t.report != nil {
		g.reportHook(*t.report, e.Result)
	}
}

// forgetTask drops a task's result, and replies once nothing of the task runs.
func (g *Guard) forgetTask(from caller, id string) {
	t := g.tasks[id]
	delete(g.tasks, id)
	if t == nil || !t.running() {
		g.answer(from, nil)
		return
	}
	t.forgetters = append(t.forgetters, from)
	g.killTask(t, errForgotten)
}

func (g *Guard) killTask(t *task, cause error) {
	if t.running() && t.cause == nil {
		t.cause = cause
		g.emit(KillTask{ID: t.id, Cause: cause})
	}
}

// killTasksOf ends the tasks that depend on a session.
func (g *Guard) killTasksOf(session ha.SessionID) {
	for _, id := range slices.Sorted(maps.Keys(g.runningTasks)) {
		if t := g.runningTasks[id]; session != 0 && t.session == session {
			g.killTask(t, ha.ErrLapsed)
		}
	}
}
