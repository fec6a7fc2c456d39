package engine

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"smd/internal/clock"
	"smd/internal/ha/guard/wire"
	"smd/internal/state"
	"smd/internal/strategy"
)

// stepRunner is this node's part in a strategy: it runs the work that the store gives it.
type stepRunner struct {
	runs map[string]*stepRun
	// kept holds the tasks that the guard has, running or ended; true once it was told to forget one.
	kept map[string]bool
}

type stepRun struct {
	news strategy.News
	// task is the guard's task whose reply is awaited.
	task     string
	nextPoll clock.Instant
}

// adopt starts over with a guard, which may have tasks of an earlier daemon.
func (r *stepRunner) adopt(tasks []string) {
	r.runs, r.kept = map[string]*stepRun{}, map[string]bool{}
	for _, id := range tasks {
		if strings.HasPrefix(id, strategy.WorkPrefix) {
			r.kept[id] = false
		}
	}
}

func (e *Engine) decideStrategy() {
	// An old view could ask for a task that has run and been forgotten, and an old time would stretch its deadline.
	if !e.calls.fresh || !e.time.inStep && !e.heardTime() {
		return
	}
	local := strategy.Local{Node: e.Node, Coordinating: e.coordinating(), News: e.runSteps()}
	if e.sessionID() == 0 {
		return
	}
	d := strategy.Decide(strategy.Cluster{Config: e.configs.whole, View: e.view, Now: e.clusterTime()}, local)
	e.await(d.Wake)
	e.propose("strategy", d.Change)
}

// runSteps makes what runs here match the store, and returns the news of it.
func (e *Engine) runSteps() map[string]strategy.News {
	if !e.guard.ready() || e.view.Strategies.Unreadable(state.Current) {
		return nil
	}
	news, needed := map[string]strategy.News{}, map[string]bool{}
	for _, w := range strategy.WorkFor(e.configs.whole, e.view, e.Node) {
		run := e.steps.runs[w.ID]
		if run == nil {
			run = &stepRun{}
			e.steps.runs[w.ID] = run
		}
		if run.news.Outcome == strategy.Ongoing {
			e.runStep(w, run)
		}
		news[w.ID] = run.news
		// A command's result stays with the guard until the store has it.
		needed[w.ID], needed[run.task] = w.StopBy == 0, w.StopBy == 0
	}
	maps.DeleteFunc(e.steps.runs, func(id string, _ *stepRun) bool { _, ok := news[id]; return !ok })
	for _, id := range slices.Sorted(maps.Keys(e.steps.kept)) {
		if !needed[id] && !e.steps.kept[id] {
			e.steps.kept[id] = true
			e.ask(wire.Request{Op: wire.Forget, Task: &wire.Task{ID: id}}, func(wire.Event) {
				delete(e.steps.kept, id)
				e.stale = true
			})
		}
	}
	return news
}

func (e *Engine) runStep(w strategy.Work, run *stepRun) {
	forgotten, kept := e.steps.kept[w.ID]
	left := w.Deadline.Sub(e.clusterTime())
	e.await(w.Deadline)
	switch {
	case run.task != "":
	case kept && !forgotten:
		e.runTask(w, run, wire.Task{ID: w.ID}) // joins what an earlier daemon began
	case w.StopBy != 0:
		if !e.steps.keeps(w.ID) {
			run.news.Outcome = strategy.Interrupted
		}
	case w.Command == nil && w.Poll == nil:
		run.news = errandStep(e.errand(w.ID, Errand{Timeout: max(left, time.Millisecond), Rollout: w.Rollout, Snapshot: w.Snapshot}))
	case e.sessionID() == 0:
	case e.sessionID() != w.Session:
		run.news = strategy.News{Outcome: strategy.Interrupted, Reason: e.Node + " rebooted, or lost its guard or its lease"}
	case left <= 0:
		run.news.Outcome = strategy.TimedOut
	case e.ending.leaving:
	case w.Command != nil:
		e.runTask(w, run, wire.Task{ID: w.ID, Command: w.Command, Timeout: left})
	case !e.until(run.nextPoll):
		id := fmt.Sprintf("%s-poll-%d", w.ID, e.now)
		e.runTask(w, run, wire.Task{ID: id, Command: w.Poll.Command, Timeout: min(left+time.Second, w.Poll.Timeout)})
	}
}

// keeps reports whether the guard may still have a task of that work.
func (r *stepRunner) keeps(work string) bool {
	for id := range r.kept {
		if id == work || strings.HasPrefix(id, work+"-") {
			return true
		}
	}
	return false
}

func (e *Engine) runTask(w strategy.Work, run *stepRun, task wire.Task) {
	task.Session, task.Env = w.Session, append(w.Env, "SMD_EPOCH="+strconv.FormatUint(e.firstEpoch(), 10))
	run.task, e.steps.kept[task.ID] = task.ID, false
	e.ask(wire.Request{Op: wire.Run, Task: &task}, func(reply wire.Event) {
		if run.task, e.stale = "", true; task.ID == w.ID {
			run.news = strategy.CommandNews(reply)
		} else {
			run.news, run.nextPoll = strategy.PollNews(w.Poll, reply), e.now.Add(w.Poll.Interval)
		}
	})
}

// firstEpoch is the epoch of the first domain, which is the one that steps follow.
func (e *Engine) firstEpoch() uint64 {
	if domains := e.configs.whole.Domains; len(domains) > 0 {
		return e.view.Domains.Value(domains[0].Name).Epoch
	}
	return 0
}

func errandStep(n ErrandNews) strategy.News {
	news := strategy.News{Reason: n.Reason}
	switch {
	case n.TimedOut:
		news.Outcome = strategy.TimedOut
	case n.Failed:
		news.Outcome = strategy.Failed
	case n.Ended:
		news.Outcome = strategy.Succeeded
	}
	return news
}
