package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/guard/core"
	"smd/internal/guard/wire"
	"smd/internal/sys/proc"
	"smd/internal/text/say"
)

func (g *guard) startTask(e core.StartTask) {
	env := g.env
	g.background(e.ID, func(ctx context.Context) core.Event {
		result, killed := g.runTask(ctx, e.Task, env)
		return core.TaskDone{ID: e.ID, Result: *result, Killed: killed}
	})
}

// runTask returns how a task ended, and whether the end of parent killed it.
func (g *guard) runTask(parent context.Context, spec wire.Task, env []string) (*wire.TaskResult, bool) {
	spec.Env = slices.Concat(env, []string{wire.DirVariable + "=" + string(g.home)}, spec.Env)
	ctx, cancel := context.WithTimeoutCause(parent, spec.Timeout, fmt.Errorf("%w after %s", host.ErrTimeout, say.Duration(spec.Timeout)))
	defer cancel()
	result := &wire.TaskResult{Status: -1}
	status, err := g.taskTree(ctx, spec, result)
	switch {
	case err == nil:
		result.Status = status.Code()
		result.Reason = status.String()
		result.Signal = status.Signal()
	case parent.Err() != nil:
		result.Reason = err.Error()
		return result, true
	default:
		result.Reason = err.Error()
		result.TimedOut = errors.Is(err, host.ErrTimeout)
	}
	return result, false
}

// taskTree runs the task's command, fills in its output, and returns once its tree is gone.
func (g *guard) taskTree(ctx context.Context, spec wire.Task, result *wire.TaskResult) (proc.Status, error) {
	capture, err := (&output.Log{}).Capture(wire.MaxTaskOutput)
	if err != nil {
		return 0, err
	}
	tree, err := g.procs.Start(ctx, proc.Command{
		Name: "task", Args: spec.Command, Env: spec.Env, Input: spec.Input, Stdout: capture.Stdout, Stderr: capture.Stderr,
		Allowed: func() error {
			g.step(core.Tick{}) // if the lease has lapsed, this cancels ctx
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
