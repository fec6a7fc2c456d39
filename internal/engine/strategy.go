package engine

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"smd/internal/guard/wire"
	"smd/internal/state"
	"smd/internal/strategy"
	"smd/internal/sys/clock"
)

// stepRun is a piece of a strategy's work that the store has given to this node.
type stepRun struct {
	news strategy.WorkStatus
	// task is the guard's task whose reply is awaited.
	task     *guardTask
	nextPoll clock.Instant
}

func (e *Engine) decideStrategy() {
	// An old view could ask for a task that has run and been forgotten, and an old time would stretch its deadline.
	if !e.calls.fresh || !e.time.sure {
		return
	}
	if e.vouching.strategyRefused {
		return
	}
	work := e.runSteps()
	if e.sessionID() != 0 {
		e.advanceStrategy(work)
	}
}

// runSteps makes what runs here match the store, and returns the news of it.
func (e *Engine) runSteps() map[string]strategy.WorkStatus {
	if !e.guard.ready() || e.view.Strategies.Unreadable(state.Current) {
		return nil
	}
	news, needed := map[string]strategy.WorkStatus{}, map[string]bool{}
	for _, w := range strategy.WorkFor(e.configs.whole, e.view, e.Node) {
		run := e.steps[w.ID]
		if run == nil {
			run = &stepRun{}
			e.steps[w.ID] = run
		}
		e.readStepReply(w, run)
		if run.news.Outcome == strategy.Ongoing {
			e.runStep(w, run)
		}
		news[w.ID] = run.news
		// A command's result stays with the guard until the store has it.
		needed[w.ID] = w.StopBy == 0
		if run.task != nil {
			needed[run.task.id] = w.StopBy == 0
		}
	}
	maps.DeleteFunc(e.steps, func(id string, _ *stepRun) bool {
		_, current := news[id]
		return !current
	})
	for _, t := range e.tasksUnder(strategy.WorkPrefix) {
		if !needed[t.id] {
			e.dropTask(t)
		}
	}
	return news
}

func (e *Engine) runStep(w strategy.Work, run *stepRun) {
	kept := e.tasks[w.ID]
	left := w.Deadline.Sub(e.clusterTime())
	e.decideAt(w.Deadline)
	switch {
	case run.task != nil:
	case kept != nil && !kept.dropped:
		e.runStepTask(w, run, wire.Task{ID: w.ID}) // joins what an earlier daemon began
	case w.StopBy != 0:
		// The work has stopped once the guard has neither its command nor a poll of it.
		if kept == nil && len(e.tasksUnder(w.ID+"-")) == 0 {
			run.news.Outcome = strategy.Interrupted
		}
	case w.Command == nil && w.Poll == nil:
		run.news = backgroundStep(e.inBackground(w.ID, BackgroundTask{Timeout: max(left, time.Millisecond), Rollout: w.Rollout, Snapshot: w.Snapshot}))
	case e.sessionID() == 0:
	case e.sessionID() != w.Session:
		run.news = strategy.WorkStatus{Outcome: strategy.Interrupted, Reason: e.Node + " rebooted, or lost its guard or its lease"}
	case left <= 0:
		run.news.Outcome = strategy.TimedOut
	case e.ending.leaving:
	case w.Command != nil:
		e.runStepTask(w, run, wire.Task{ID: w.ID, Command: w.Command, Timeout: left})
	case !e.waitsUntil(run.nextPoll):
		id := fmt.Sprintf("%s-poll-%d", w.ID, e.now)
		e.runStepTask(w, run, wire.Task{ID: id, Command: w.Poll.Command, Timeout: min(left+time.Second, w.Poll.Timeout)})
	}
}

func (e *Engine) runStepTask(w strategy.Work, run *stepRun, task wire.Task) {
	task.Session = w.Session
	task.Env = append(slices.Clip(w.Env), "SMD_EPOCH="+strconv.FormatUint(e.firstEpoch(), 10))
	run.task = e.runTask(task)
}

// readStepReply takes in how the step's command, or one run of its poll, has ended.
func (e *Engine) readStepReply(w strategy.Work, run *stepRun) {
	task := run.task
	if task == nil || task.reply == nil {
		return
	}
	run.task = nil
	if task.id == w.ID {
		run.news = strategy.CommandStatus(*task.reply)
		return
	}
	run.news = strategy.PollStatus(w.Poll, *task.reply)
	run.nextPoll = e.now.Add(w.Poll.Interval)
}

// firstEpoch is the epoch of the first domain, which is the one that steps follow.
func (e *Engine) firstEpoch() uint64 {
	if domains := e.configs.whole.Domains; len(domains) > 0 {
		return e.view.Domains.Value(domains[0].Name).Epoch
	}
	return 0
}

func backgroundStep(n BackgroundStatus) strategy.WorkStatus {
	news := strategy.WorkStatus{Reason: n.Reason}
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

// advanceStrategy stores this node's part in the strategy. Where its progress
// must be vouched for, only controllers write it, and a witness reports to them.
func (e *Engine) advanceStrategy(work map[string]strategy.WorkStatus) {
	j := e.judge()
	local := strategy.Local{Node: e.Node, Coordinating: e.coordinating(), Work: work}
	if j.Enforcing() {
		local.Coordinating = e.view.CoordinatingController(e.configs.whole) == e.Node
		if !e.controller() {
			e.reportWork(strategy.ReportWork(work))
			return
		}
	}
	d := strategy.Decide(strategy.Cluster{Config: e.configs.whole, View: e.view, Now: e.clusterTime()}, local)
	e.decideAt(d.Wake)
	if e.laneFree("strategy") && e.signed(j.VouchForStrategy(e.view, d.Change)) {
		e.propose("strategy", d.Change)
	}
}

func (e *Engine) reportWork(work map[string]state.WorkReport) {
	if !maps.Equal(work, e.vouching.work) {
		e.vouching.work = work
		e.stale = true
	}
}
