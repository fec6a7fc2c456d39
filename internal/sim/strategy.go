package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"smd/internal/engine"
	"smd/internal/ha/guard/wire"
	"smd/internal/state"
	"smd/internal/strategy"
)

// upgrade is the world's side of a strategy: what its commands find, and what they have done.
type upgrade struct {
	// Plans holds the text of each plan that a script can create.
	Plans map[string][]byte
	facts map[string]string
	// Runs lists every command that has started, other than polls.
	Runs []*stepTask
}

// stepTask is a command of a step. The words of a made-up command are one of:
//
//	do DURATION, undo DURATION   succeed after that long
//	do FACT, undo FACT           fail unless the fact is set
//	print FACT                   print the fact
//	reboot                       turn the node off and on
//	stuck                        survive every kill
type stepTask struct {
	wire.Task
	guard   *guard
	outcome *wire.Event
	waiters []func(wire.Event)
}

func (t *stepTask) running() bool { return t.outcome == nil && t.guard.node.guard == t.guard }

func (t *stepTask) String() string {
	env := func(key string) string {
		return strings.TrimPrefix(t.Env[slices.IndexFunc(t.Env, func(e string) bool { return strings.HasPrefix(e, key) })], key)
	}
	return strings.TrimSpace(env("SMD_STEP=")+" "+env("SMD_ITEM=")) + " on " + t.guard.node.Name
}

func (t *stepTask) end(event wire.Event) {
	if t.outcome != nil || t.Command[0] == "stuck" {
		return
	}
	if event.Task.Status < 0 {
		t.guard.node.w.note(t.guard.node.Name, "the guard kills %q", strings.Join(t.Command, " "))
	}
	t.outcome = &event
	for _, reply := range t.waiters {
		reply(event)
	}
}

func (t *stepTask) kill(why string) {
	t.end(wire.Event{Refused: why, Task: &wire.TaskResult{Status: -1}})
}

// stepTask takes the request if it is about a step.
func (g *guard) stepTask(r wire.Request, reply func(wire.Event)) bool {
	if r.Task == nil || !strings.HasPrefix(r.Task.ID, strategy.WorkPrefix) {
		return false
	}
	switch t := g.steps[r.Task.ID]; {
	case r.Op == wire.Forget && t == nil:
		reply(wire.Event{})
	case r.Op == wire.Forget:
		if t.kill("the task was cancelled"); t.outcome != nil {
			delete(g.steps, t.ID)
			reply(wire.Event{})
		}
	case t != nil && t.outcome != nil:
		reply(*t.outcome)
	case t != nil:
		t.waiters = append(t.waiters, reply)
	case r.Task.Session != g.authority.Grant.Session || g.authority.Lapsed:
		reply(wire.Event{Refused: "the lease has lapsed"})
	default:
		g.startStep(&stepTask{Task: *r.Task, guard: g, waiters: []func(wire.Event){reply}})
	}
	return true
}

func (g *guard) startStep(t *stepTask) {
	n, w := g.node, g.node.w
	if g.steps == nil {
		g.steps = map[string]*stepTask{}
	}
	g.steps[t.ID] = t
	result, last := &wire.TaskResult{Reason: "exited with status 0"}, t.Command[len(t.Command)-1]
	took, err := time.ParseDuration(last)
	if t.Command[0] != "print" {
		w.note(n.Name, "run %q", strings.Join(t.Command, " "))
		w.judgeStep(t)
		w.Runs = append(w.Runs, t)
	}
	switch {
	case err == nil:
	case t.Command[0] == "print":
		result.Stdout, result.Output = w.facts[last], w.facts[last]
	case t.Command[0] == "reboot":
		g.later(100*time.Millisecond, func() { n.Signal((*engine.Engine).Leave) })
		w.after(time.Second, n.Crash)
		w.after(20*time.Second, n.Start)
	case w.facts[last] == "":
		result = &wire.TaskResult{Status: 1, Reason: "exited with status 1", Output: "no " + last}
	}
	g.later(max(w.about(took), time.Millisecond), func() { t.end(wire.Event{Task: result}) })
	g.later(t.Timeout, func() { t.end(wire.Event{Task: &wire.TaskResult{Status: -1, TimedOut: true}}) })
}

func (g *guard) stepIDs() []string { return slices.Sorted(maps.Keys(g.steps)) }

func (g *guard) killSteps() {
	for _, id := range g.stepIDs() {
		g.steps[id].kill("the lease has lapsed")
	}
}

// judgeStep holds that an undo runs alone, and that a step does not run beside itself.
func (w *World) judgeStep(t *stepTask) {
	for _, other := range w.Runs {
		alone := t.Command[0] == "undo" || other.Command[0] == "undo" || t.String() == other.String()
		if other.running() && other.Command[0] != "stuck" && alone && w.judge.verdict == nil {
			w.judge.verdict = fmt.Errorf("%s %s began while %s %s was running", t.Command[0], t, other.Command[0], other)
		}
	}
}

func strategyCommand(n *Node, args []string) error {
	n.Command(func(s *engine.Snapshot, now state.Time, change *state.Change) error {
		c := strategy.Cluster{Config: s.Config, View: s.Stored, Now: now}
		if args[0] != "create" {
			order := strategy.Order{Verb: strategy.Verb(args[0]), By: operator, Force: slices.Contains(args, "--force"), Alarms: engine.Alarms(c.Config, c.View, now)}
			return strategy.Carry(c, order, change)
		}
		plan, err := strategy.Parse(args[1], n.w.Plans[args[1]], s.Config)
		if err != nil {
			return err
		}
		return strategy.Create(c, plan, operator, change)
	}, n.refused)
	return nil
}

// setFact sets what commands find, or with no value unsets it.
func setFact(w *World, args []string) error {
	if w.facts == nil {
		w.facts = map[string]string{}
	}
	w.facts[args[0]] = strings.Join(args[1:], " ")
	return nil
}
