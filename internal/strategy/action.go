package strategy

import (
	"cmp"
	"fmt"
	"time"

	"smd/internal/state"
	"smd/internal/text/say"
)

// reportTime delays the timeout of a task a little. That lets the task's own
// node report the timeout first, since only it has the command's output.
const reportTime = 300 * time.Millisecond

// action is a step's work or its undo, with its progress.
type action struct {
	d     *decider
	index int
	undo  bool
	spec  *state.Action
	*state.Run
}

func (d *decider) do(i int) action {
	return action{d: d, index: i, spec: &d.plan.Steps[i].Do, Run: &d.record.Steps[i].Do}
}

func (d *decider) undo(i int) action {
	return action{d: d, index: i, undo: true, spec: d.plan.Steps[i].Undo, Run: &d.record.Steps[i].Undo}
}

// actions lists every action that has begun.
func (d *decider) actions() []action {
	var all []action
	for i := range d.record.Steps {
		for _, a := range [...]action{d.do(i), d.undo(i)} {
			if a.spec != nil && (a.Status != state.RunPending || a.Task.Serial != 0) {
				all = append(all, a)
			}
		}
	}
	return all
}

func (a action) step() state.Step { return a.d.plan.Steps[a.index] }

// pinnedNode is the node that the action must run on, if there is one. An undo runs where its step did.
func (a action) pinnedNode() string {
	if a.step().Node == "" && a.undo {
		return a.d.record.Steps[a.index].Do.Node
	}
	return a.step().Node
}

func (a action) title() string {
	if a.undo {
		return "the undo of " + Title(a.step(), a.pinnedNode())
	}
	return "step " + Title(a.step(), a.Node)
}

func (a action) failure() string { return a.title() + " failed: " + a.Reason }

func (a action) log(kind state.EventKind, reason string) {
	a.d.change.Events = append(a.d.change.Events, state.Event{Kind: kind, Subject: a.d.plan.Name, Reason: reason, Output: a.Output})
}

// begin starts the action afresh. A task of an earlier try stays until it is dead.
func (a action) begin() {
	*a.Run = state.Run{Status: state.RunActive, Began: a.d.Now, Node: a.Node, Acted: a.Acted, Task: a.Task}
	a.log(state.EventStrategyStepStarted, a.title()+" has begun")
}

func (a action) end(status state.RunStatus, reason string) {
	a.Status = status
	a.Reason = reason
	a.Ended = a.d.Now
	a.Try = state.Try{}
	if status == state.RunFailed {
		a.log(state.EventStrategyStepFailed, a.failure())
	} else {
		a.log(state.StepEndEvents[status], fmt.Sprintf("%s is %s: %s", a.title(), status, reason))
	}
}

func (a action) succeed(format string, args ...any) {
	a.Output = ""
	a.end(state.RunDone, fmt.Sprintf(format, args...))
}

// wait says what the action is waiting for.
func (a action) wait(format string, args ...any) {
	a.Reason = fmt.Sprintf(format, args...)
	a.Try.CommandRunning = false
}

// fail ends the try, and the action if that was its last.
func (a action) fail(reason string) {
	a.withdraw()
	if a.Tries > a.spec.Retries {
		if a.Tries > 1 {
			reason += fmt.Sprintf(", on the last of %d tries", a.Tries)
		}
		a.Pauses = a.spec.OnFailure == state.ReactPause
		a.end(state.RunFailed, reason)
		return
	}
	a.Try = state.Try{NotBefore: a.d.Now.Add(a.spec.RetryDelay)}
	a.wait("try %d of %d failed: %s", a.Tries, a.spec.Retries+1, reason)
	a.log(state.EventStrategyStepRetried, a.title()+": "+a.Reason)
}

// withdraw takes back whatever the try has under way.
func (a action) withdraw() {
	if a.Task.Serial != 0 && a.Task.StopBy == 0 {
		a.Task.StopBy = a.d.Now.Add(stopTime)
	}
	switch a.spec.Kind {
	case state.SwactAction:
		a.cancelSwact()
	case state.LockAction:
		a.cancelLock()
	}
}

// advance takes an action that is under way as far as it goes now.
func (a action) advance() {
	d := a.d
	if d.asked || a.Task.StopBy != 0 || d.waitUntil(a.Try.NotBefore) {
		return
	}
	if a.Try.Deadline == 0 {
		a.Tries++
		a.Try.Deadline = d.Now.Add(a.spec.Timeout)
	}
	a.act()
	deadline := a.Try.Deadline
	if a.Status != state.RunActive || deadline == 0 {
		return
	}
	if a.Task.Serial != 0 && d.View.Online(a.Node) {
		deadline = deadline.Add(reportTime)
	}
	if !d.waitUntil(deadline) && !d.asked {
		a.timeOut()
	}
}

// pastDeadline reports whether the try may start nothing more. What it has done already still
// counts.
func (a action) pastDeadline() bool { return a.d.Now >= a.Try.Deadline }

func (a action) timeOut() {
	reason := "it timed out after " + say.Duration(a.spec.Timeout)
	if !a.Try.CommandRunning && a.Reason != "" {
		reason += ": " + a.Reason
	}
	a.fail(reason)
}

func (a action) act() {
	switch a.spec.Kind {
	case state.RunAction, state.RolloutAction, state.SnapshotAction:
		a.ensureTask()
	case state.RebootAction:
		a.reboot()
	case state.LockAction:
		a.lock()
	case state.UnlockAction:
		a.unlock()
	case state.SwactAction:
		a.swact()
	case state.HealthyAction:
		a.awaitHealth()
	default:
		a.wait("this version of smd does not know a step of kind %q", a.spec.Kind)
	}
}

// Title names a step for people.
func Title(step state.Step, node string) string {
	title := step.Stage + "/" + step.Name
	if step.Item != "" {
		title += " for " + step.Item
	}
	node = cmp.Or(step.Node, node)
	if node != "" {
		title += " on " + node
	}
	return title
}
