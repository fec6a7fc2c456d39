package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/state"
)

const (
	// TaskPrefix begins the ID of each task that runs a hook.
	TaskPrefix = "hook/"
	// maxRuns bounds the runs that wait their turn, and keptRuns is how many are kept after their end.
	maxRuns  = 64
	keptRuns = 32
)

func (c Cluster) hookNames(point config.HookPoint) []string {
	var names []string
	for _, h := range c.Config.HooksOn(point) {
		names = append(names, h.Name)
	}
	return names
}

// hookTime is how long one run of every hook can take.
func (c Cluster) hookTime() time.Duration {
	var total time.Duration
	for _, h := range c.Config.Hooks {
		if h.On.InTurn() {
			total += h.Timeout
		}
	}
	return total
}

// currentRun returns the run whose turn it is. The cluster runs one hook at a time, so that they end in order too.
func (c Cluster) currentRun() (string, state.HookRun, bool) {
	for seq, run := range c.View.Hooks.All() {
		if len(run.Left) > 0 {
			return seq, run, true
		}
	}
	return "", state.HookRun{}, false
}

func (c Cluster) findRun(point config.HookPoint, subject string, of uint64) (state.HookRun, bool) {
	for _, run := range c.View.Hooks.All() {
		if run.Point == point && run.Subject == subject && run.Of == of {
			return run, true
		}
	}
	return state.HookRun{}, false
}

// awaitHooks queues a run of hooks unless it is queued already. It returns the run once that
// has ended, and until then what it waits for.
func (c Cluster) awaitHooks(wanted state.HookRun, ch *state.Change) (state.HookRun, string) {
	run, asked := c.findRun(wanted.Point, wanted.Subject, wanted.Of)
	if asked && len(run.Left) == 0 {
		return run, ""
	}
	if asked {
		_, first, _ := c.currentRun()
		return state.HookRun{}, fmt.Sprintf("the %s hook %s on %s", first.Point, first.Left[0], first.Node)
	}
	if len(c.hookNames(wanted.Point)) == 0 {
		return state.HookRun{}, ""
	}
	c.enqueueHooks(wanted, ch)
	return state.HookRun{}, fmt.Sprintf("the %s hooks", wanted.Point)
}

func (c Cluster) enqueueHooks(run state.HookRun, ch *state.Change) {
	var last uint64
	var over []string
	for seq, old := range c.View.Hooks.All() {
		last, _ = strconv.ParseUint(seq, 10, 64)
		if len(old.Left) == 0 {
			over = append(over, seq)
		}
	}
	for _, seq := range over[:min(batchSize, max(0, len(over)-keptRuns))] {
		c.View.Hooks.Delete(ch, seq)
	}
	if c.View.Hooks.Len()-len(over) >= maxRuns {
		run.Failure = fmt.Sprintf("the %s hooks did not run: %d runs are waiting already", run.Point, maxRuns)
		ch.Log(state.EventHookFailed, run.Subject, run.Failure)
	} else {
		run.Left = c.hookNames(run.Point)
	}
	run.Env = append(run.Env, "SMD_HOOK="+string(run.Point), "SMD_SEQUENCE="+strconv.FormatUint(last+1, 10))
	c.View.Hooks.Swap(ch, fmt.Sprintf("%012d", last+1), run)
}

// vetoes reports whether a hook point's failure stops the operation.
func vetoes(point config.HookPoint) bool {
	return point == config.BeforeLock || point == config.BeforeUnlock || point == config.BeforeSwact
}

// stillWanted reports whether a run still has a purpose. A before hook has none once its lock,
// unlock or swact has been given up.
func (c Cluster) stillWanted(run state.HookRun) bool {
	if run.Point == config.BeforeSwact {
		s, leaving := c.leaving(run.Subject)
		return leaving && s.ID == run.Of
	}
	l := c.View.Locks.Value(run.Subject)
	// A lock's phase has the name of the hook point that it waits for.
	return !vetoes(run.Point) || (l.ID == run.Of && string(l.Phase) == string(run.Point))
}

// EndAbandonedHooks ends the current run if its node cannot do so, or if it is no longer
// wanted.
func (c Cluster) EndAbandonedHooks(ch *state.Change) {
	seq, run, ok := c.currentRun()
	switch session := c.View.Sessions.Value(run.Node).ID; {
	case !ok:
		return
	case run.Session != 0 && run.Session != session:
		// The guard ended the hook with the lease, so it is not running now.
		run.Failure = fmt.Sprintf("the %s hook %s was cut short: %s lost its lease", run.Point, run.Left[0], run.Node)
		ch.Log(state.EventHookFailed, run.Subject, run.Failure)
	case run.Session == 0 && !c.stillWanted(run):
		run.Skipped = true
	case !c.hasLease(run.Node):
		run.Skipped = true
		ch.Log(state.EventHookSkipped, run.Subject, fmt.Sprintf("the %s hooks did not run: %s is offline", run.Point, run.Node))
	default:
		return
	}
	run.Left = nil
	c.View.Sessions.RequireUnchanged(ch, run.Node)
	c.View.Hooks.Swap(ch, seq, run)
}

// Runner is a node that runs hooks.
type Runner struct {
	Node    string
	Session ha.SessionID
	// Hooks are the config's, with the node's values filled in.
	Hooks []config.Hook
	// Results holds how the node's tasks have ended, by ID.
	Results map[string]*wire.TaskResult
}

// RunHook returns the task that a node should be running, if any. The start of a run is stored
// before its first hook runs, and each hook's result before the next one runs.
func (c Cluster) RunHook(r Runner, ch *state.Change) *wire.Task {
	seq, run, ok := c.currentRun()
	switch {
	case !ok || run.Node != r.Node:
		return nil
	case run.Session == 0 && c.stillWanted(run):
		run.Session = r.Session
		c.View.Hooks.Swap(ch, seq, run)
		return nil
	case run.Session != r.Session:
		return nil
	}
	i := slices.IndexFunc(r.Hooks, func(h config.Hook) bool { return h.Name == run.Left[0] && h.On == run.Point })
	if i < 0 {
		// It has been removed from the config.
		run.Left = run.Left[1:]
		c.View.Hooks.Swap(ch, seq, run)
		return nil
	}
	hook := r.Hooks[i]
	task := &wire.Task{ID: TaskPrefix + seq + "/" + hook.Name, Command: hook.Command, Env: hookEnv(run.Env), Timeout: hook.Timeout, Session: r.Session}
	if result := r.Results[task.ID]; result != nil {
		c.View.Hooks.Swap(ch, seq, c.afterHook(run, hook, *result, ch))
	}
	return task
}

func (c Cluster) afterHook(run state.HookRun, hook config.Hook, result wire.TaskResult, ch *state.Change) state.HookRun {
	event := state.Event{Kind: state.EventHookRan, Subject: run.Subject, Reason: fmt.Sprintf("the %s hook %s succeeded on %s", run.Point, hook.Name, run.Node)}
	run.Left = run.Left[1:]
	if result.Status != 0 {
		event.Kind = state.EventHookFailed
		event.Output = result.EndOfOutput()
		event.Reason = fmt.Sprintf("the %s hook %s failed on %s: %s", run.Point, hook.Name, run.Node, result.Reason)
		if !hook.IgnoreFailure {
			run.Failure = cmp.Or(run.Failure, event.Reason)
		}
	}
	if !c.stillWanted(run) || (run.Failure != "" && vetoes(run.Point)) {
		run.Left = nil
	}
	ch.Events = append(ch.Events, event)
	return run
}
