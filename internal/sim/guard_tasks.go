package sim

import (
	"strings"
	"time"

	"smd/internal/engine"
	"smd/internal/guard/core"
	"smd/internal/guard/wire"
	"smd/internal/maintenance"
	"smd/internal/notice"
	"smd/internal/strategy"
)

// task is a made-up command that runs under a guard: a fence agent, a hook or a step of a strategy.
type task struct {
	wire.Task
	id    core.ID
	guard *guard
	// killed says that the core has ordered its end.
	killed bool
}

func (t *task) running() bool { return t.guard.tasks[t.id] == t && t.guard.node.guard == t.guard }

func (t *task) isStep() bool { return strings.HasPrefix(t.ID, strategy.WorkPrefix) }

func (g *guard) startTask(e core.StartTask) {
	t := &task{Task: e.Task, id: e.ID, guard: g}
	g.tasks[t.id] = t
	switch {
	case strings.HasPrefix(t.ID, "fence/"):
		t.playFenceAgent()
	case strings.HasPrefix(t.ID, maintenance.TaskPrefix):
		t.playHook()
	case strings.HasPrefix(t.ID, notice.TaskPrefix), strings.HasPrefix(t.ID, core.LostPrefix):
		t.playTelling()
	case t.isStep():
		t.playStep()
	default:
		g.node.w.judge.fail("the simulated guard cannot play the task %s", t.ID)
	}
	t.after(t.Timeout, func() { t.end(wire.TaskResult{Status: -1, TimedOut: true, Reason: "timed out"}) })
}

func (g *guard) killTask(e core.KillTask) {
	t := g.tasks[e.ID]
	if t == nil {
		return // its end is the event of this very step
	}
	t.killed = true
	g.later(0, func() { t.end(wire.TaskResult{Status: -1, Reason: e.Cause.Error()}) })
}

// after lets the task do something later, unless it has been ended by then.
func (t *task) after(d time.Duration, do func()) {
	t.guard.later(d, func() {
		if t.running() && !t.killed {
			do()
		}
	})
}

func (t *task) end(result wire.TaskResult) {
	g := t.guard
	if !t.running() || t.Command[0] == "stuck" {
		return
	}
	if t.isStep() && result.Status < 0 {
		g.node.w.note(g.node.Name, "the guard kills %q", strings.Join(t.Command, " "))
	}
	delete(g.tasks, t.id)
	g.step(core.TaskDone{ID: t.id, Result: result, Killed: t.killed})
}

// playHook takes the command's arguments for how long it takes, and for its exit status.
func (t *task) playHook() {
	n, w := t.guard.node, t.guard.node.w
	w.judge.hookStarted(w, n, t)
	result := wire.TaskResult{Status: int(share(t.Command[2])), Reason: "exited with status " + t.Command[2]}
	t.after(duration(t.Command[1]), func() { t.end(result) })
}

// playTelling is playHook for a hook that tells of an alarm or a lost domain. It fails while the fact of its name is set.
func (t *task) playTelling() {
	n, w := t.guard.node, t.guard.node.w
	t.after(duration(t.Command[1]), func() {
		if w.facts[t.Command[0]] != "" {
			t.end(wire.TaskResult{Status: 1, Reason: "exited with status 1"})
			return
		}
		about := t.env("SMD_ALARM_KIND=") + " " + t.env("SMD_ALARM_SUBJECT=") + t.env("SMD_DOMAIN=")
		w.note(n.Name, "%s hears: %s %s", t.Command[0], t.env("SMD_HOOK="), strings.TrimSpace(about))
		t.end(wire.TaskResult{})
	})
}

func (t *task) env(prefix string) string {
	for _, pair := range t.Env {
		if value, found := strings.CutPrefix(pair, prefix); found {
			return value
		}
	}
	return ""
}

// playStep runs a command of a strategy. Its words are one of:
//
//	do DURATION, undo DURATION   succeed after that long
//	do FACT, undo FACT           fail unless the fact is set
//	print FACT                   print the fact
//	reboot                       turn the node off and on
//	stuck                        survive every kill
func (t *task) playStep() {
	n, w := t.guard.node, t.guard.node.w
	if t.Command[0] != "print" {
		w.note(n.Name, "run %q", strings.Join(t.Command, " "))
		w.judgeStep(t)
		w.Runs = append(w.Runs, t)
	}
	result := wire.TaskResult{Reason: "exited with status 0"}
	last := t.Command[len(t.Command)-1]
	took, err := time.ParseDuration(last)
	switch {
	case err == nil:
	case t.Command[0] == "print":
		result.Stdout = w.facts[last]
		result.Output = w.facts[last]
	case t.Command[0] == "reboot":
		t.guard.later(100*time.Millisecond, func() { n.Signal((*engine.Engine).Leave) })
		w.after(time.Second, n.Crash)
		w.after(20*time.Second, n.Start)
	case w.facts[last] == "":
		result = wire.TaskResult{Status: 1, Reason: "exited with status 1", Output: "no " + last}
	}
	t.after(max(w.about(took), time.Millisecond), func() { t.end(result) })
}

// String names a step's command by its step, its item and its node.
func (t *task) String() string {
	return strings.TrimSpace(t.env("SMD_STEP=")+" "+t.env("SMD_ITEM=")) + " on " + t.guard.node.Name
}
