package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/ha/guard/wire"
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
	for _, h := range c.Config.Hooks {
		if h.On == point {
			names = append(names, h.Name)
		}
	}
	return names
}

// hookTime is how long one run of every hook can take.
func (c Cluster) hookTime() time.Duration {
	var total time.Duration
	for _, h := range c.Config.Hooks {
		total += h.Timeout
	}
	return total
}

// turn returns the run whose turn it is. The cluster runs one hook at a time, so that they end in order too.
func (c Cluster) turn() (string, state.HookRun, bool) {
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

// awaitHooks asks for a run unless it has been, and returns it once it is over, or else what it waits for.
func (c Cluster) awaitHooks(wanted state.HookRun, ch *state.Change) (state.HookRun, string) {
	if run, asked := c.findRun(wanted.Point, wanted.Subject, wanted.Of); asked && len(run.Left) == 0 {
		return run, ""
	} else if asked {
		_, first, _ := c.turn()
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
		if last, _ = strconv.ParseUint(seq, 10, 64); len(old.Left) == 0 {
			over = append(over, seq)
		}
	}
	for _, seq := range over[:min(batch, max(0, len(over)-keptRuns))] {
		c.View.Hooks.Delete(ch, seq)
	}
	if c.View.Hooks.Len()-len(over) >= maxRuns {
		run.Failure = fmt.Sprintf("the %s hooks did not run: %d runs are waiting already", run.Point, maxRuns)
		ch.Log("hook-failed", run.Subject, run.Failure)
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

// wanted reports whether what a run comes before is still going to happen.
func (c Cluster) wanted(run state.HookRun) bool {
	if run.Point == config.BeforeSwact {
		s, leaving := c.leaving(run.Subject)
		return leaving && s.ID == run.Of
	}
	l := c.View.Locks.Value(run.Subject)
	return !vetoes(run.Point) || (l.ID == run.Of && string(l.Phase) == string(run.Point))
}

// TendHooks ends the run whose turn it is, if its node cannot.
func (c Cluster) TendHooks(ch *state.Change) {
	seq, run, ok := c.turn()
	switch session := c.View.Sessions.Value(run.Node).ID; {
	case !ok:
		return
	case run.Session != 0 && run.Session != session:
		// The guard ended the hook with the lease, so it is not running now.
		run.Failure = fmt.Sprintf("the %s hook %s was cut short: %s lost its lease", run.Point, run.Left[0], run.Node)
		ch.Log("hook-failed", run.Subject, run.Failure)
	case run.Session == 0 && !c.wanted(run):
		run.Skipped = true
	case !c.present(run.Node):
		run.Skipped = true
		ch.Log("hook-skipped", run.Subject, fmt.Sprintf("the %s hooks did not run: %s is offline", run.Point, run.Node))
	default:
		return
	}
	run.Left = nil
	c.View.Sessions.Hold(ch, run.Node)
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

// RunHook returns the task that a node should be running, if any. It stores
// that a run begins before it does, and each hook's result before the next starts.
func (c Cluster) RunHook(r Runner, ch *state.Change) *wire.Task {
	seq, run, ok := c.turn()
	switch {
	case !ok || run.Node != r.Node:
		return nil
	case run.Session == 0 && c.wanted(run):
		run.Session = r.Session
		c.View.Hooks.Swap(ch, seq, run)
		return nil
	case run.Session != r.Session:
		return nil
	}
	i := slices.IndexFunc(r.Hooks, func(h config.Hook) bool { return h.Name == run.Left[0] })
	if i < 0 {
		// It has been removed from the config.
		run.Left = run.Left[1:]
		c.View.Hooks.Swap(ch, seq, run)
		return nil
	}
	hook := r.Hooks[i]
	task := &wire.Task{ID: TaskPrefix + seq + "/" + hook.Name, Command: hook.Command, Env: run.Env, Timeout: hook.Timeout, Session: r.Session}
	if result := r.Results[task.ID]; result != nil {
		c.View.Hooks.Swap(ch, seq, c.afterHook(run, hook, *result, ch))
	}
	return task
}

func (c Cluster) afterHook(run state.HookRun, hook config.Hook, result wire.TaskResult, ch *state.Change) state.HookRun {
	event := state.Event{Kind: "hook-ran", Subject: run.Subject, Reason: fmt.Sprintf("the %s hook %s succeeded on %s", run.Point, hook.Name, run.Node)}
	if run.Left = run.Left[1:]; result.Status != 0 {
		event.Kind, event.Output = "hook-failed", result.Output[max(0, len(result.Output)-1024):]
		event.Reason = fmt.Sprintf("the %s hook %s failed on %s: %s", run.Point, hook.Name, run.Node, result.Reason)
		if !hook.IgnoreFailure {
			run.Failure = cmp.Or(run.Failure, event.Reason)
		}
	}
	if !c.wanted(run) || (run.Failure != "" && vetoes(run.Point)) {
		run.Left = nil
	}
	ch.Events = append(ch.Events, event)
	return run
}
