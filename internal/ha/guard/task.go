package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/ha/guard/wire"
	"smd/internal/services/host"
	"smd/internal/services/output"
	"smd/internal/services/proc"
)

// maxTasks bounds the tasks that run or are kept. The oldest result makes way.
const maxTasks = 256

var errForgotten = errors.New("the task was cancelled")

type task struct {
	session ha.SessionID
	began   clock.Instant
	cancel  context.CancelCauseFunc
	callers []caller
	done    chan struct{}
	outcome *wire.Event
}

func (g *guard) run(from caller, spec wire.Task) {
	if t := g.tasks[spec.ID]; t != nil {
		if t.outcome != nil {
			from.reply(*t.outcome)
		} else {
			t.callers = append(t.callers, from)
		}
		return
	}
	if err := cmp.Or(g.admitTask(spec), g.makeRoomForTask()); err != nil {
		from.answer(err)
		return
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	t := &task{session: spec.Session, began: clock.Now(), cancel: cancel, callers: []caller{from}, done: make(chan struct{})}
	g.tasks[spec.ID] = t
	g.running++
	env := g.env
	go func() {
		defer cancel(nil)
		outcome := g.runTask(ctx, spec, env)
		g.mu.Lock()
		defer g.mu.Unlock()
		t.outcome = &outcome
		g.running--
		for _, c := range t.callers {
			c.reply(outcome)
		}
		t.callers = nil
		close(t.done)
	}()
}

func (g *guard) admitTask(spec wire.Task) error {
	switch {
	case g.closing:
		return errClosing
	case spec.Timeout <= 0:
		return errors.New("a task needs a timeout")
	case spec.Session != 0 && (spec.Session != g.authority.Grant.Session || g.authority.Lapsed):
		return ha.ErrLapsed
	}
	return nil
}

func (g *guard) makeRoomForTask() error {
	if len(g.tasks) < maxTasks {
		return nil
	}
	var oldest *task
	var oldestID string
	for id, t := range g.tasks {
		if t.outcome != nil && (oldest == nil || t.began < oldest.began) {
			oldest, oldestID = t, id
		}
	}
	if oldest == nil {
		return fmt.Errorf("%d tasks are running already", maxTasks)
	}
	delete(g.tasks, oldestID)
	return nil
}

func (g *guard) runTask(parent context.Context, spec wire.Task, env []string) wire.Event {
	spec.Env = slices.Concat(env, spec.Env)
	ctx, cancel := context.WithTimeoutCause(parent, spec.Timeout, fmt.Errorf("%w after %s", host.ErrTimeout, spec.Timeout))
	defer cancel()
	result := &wire.TaskResult{Status: -1}
	status, err := g.taskTree(ctx, spec, result)
	switch {
	case err == nil:
		result.Status, result.Reason = status.Code(), status.String()
	case parent.Err() != nil:
		result.Reason = err.Error()
		return wire.Event{Task: result, Refused: context.Cause(parent).Error()}
	default:
		result.Reason, result.TimedOut = err.Error(), errors.Is(err, host.ErrTimeout)
	}
	return wire.Event{Task: result}
}

// taskTree runs the task's command, fills in its output, and returns once its tree is gone.
func (g *guard) taskTree(ctx context.Context, spec wire.Task, result *wire.TaskResult) (proc.Status, error) {
	capture, err := (&output.Log{}).Capture(wire.MaxTaskOutput)
	if err != nil {
		return 0, err
	}
	tree, err := g.procs.Start(ctx, proc.Command{
		Name: "task", Args: spec.Command, Env: spec.Env, Stdout: capture.Stdout, Stderr: capture.Stderr,
		Allowed: func() error {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.expire()
			return context.Cause(ctx)
		},
	})
	capture.Started()
	if err != nil {
		return 0, err
	}
	select {
	case <-tree.Exited():
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	// No limit here: whatever follows a task counts on its being dead.
	_ = tree.Kill(context.Background())
	tree.Discard()
	result.Stdout, result.Output = capture.Text()
	return tree.Status(), err
}

func (g *guard) forget(from caller, id string) {
	t := g.tasks[id]
	if t == nil {
		from.answer(nil)
		return
	}
	delete(g.tasks, id)
	t.cancel(errForgotten)
	go func() {
		<-t.done
		from.answer(nil)
	}()
}

func (g *guard) killTasks(session ha.SessionID) {
	for _, t := range g.tasks {
		if session != 0 && t.session == session {
			t.cancel(ha.ErrLapsed)
		}
	}
}
