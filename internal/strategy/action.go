package strategy

import (
	"fmt"
	"time"

	"smd/internal/state"
)

// reportTime is how long after a deadline the task's own node has to report,
// with the output, before another node says that the task timed out.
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
	return action{d, i, false, &d.plan.Steps[i].Do, &d.s.Steps[i].Do}
}

func (d *decider) undo(i int) action {
	return action{d, i, true, d.plan.Steps[i].Undo, &d.s.Steps[i].Undo}
}

// actions lists every action that has begun.
func (d *decider) actions() []action {
	var all []action
	for i := range d.s.Steps {
		for _, a := range [...]action{d.do(i), d.undo(i)} {
			if a.spec != nil && (a.Status != state.RunPending || a.Task.Serial != 0) {
				all = append(all, a)
			}
		}
	}
	return all
}

func (a action) step() state.Step { return a.d.plan.Steps[a.index] }

// pinned is the node that the action must run on, if there is one. An undo runs where its step did.
func (a action) pinned() string {
	if a.step().Node == "" && a.undo {
		return a.d.s.Steps[a.index].Do.Node
	}
	return a.step().Node
}

func (a action) title() string {
	if a.undo {
		return "the undo of " + Title(a.step(), a.pinned())
	}
	return "step " + Title(a.step(), a.Node)
}

func (a action) failure() string { return a.title() + " failed: " + a.Reason }

func (a action) log(kind, reason string) {
	a.d.change.Events = append(a.d.change.Events, state.Event{Kind: "strategy-step-" + kind, Subject: a.d.plan.Name, Reason: reason, Output: a.Output})
}

// begin starts the action afresh. A task of an earlier try stays until it is dead.
func (a action) begin() {
	*a.Run = state.Run{Status: state.RunActive, Began: a.d.Now, Node: a.Node, Acted: a.Acted, Task: a.Task}
	a.log("started", a.title()+" has begun")
}

func (a action) end(status state.RunStatus, reason string) {
	a.Status, a.Reason, a.Ended, a.Try = status, reason, a.d.Now, state.Try{}
	if status == state.RunFailed {
		a.log("failed", a.failure())
	} else {
		a.log(string(status), fmt.Sprintf("%s is %s: %s", a.title(), status, reason))
	}
}

func (a action) succeed(format string, args ...any) {
	a.Output = ""
	a.end(state.RunDone, fmt.Sprintf(format, args...))
}

func (a action) wait(format string, args ...any) { a.Reason = fmt.Sprintf(format, args...) }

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
	a.log("retried", a.title()+": "+a.Reason)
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

// tend takes an action that is under way as far as it goes now.
func (a action) tend() {
	d := a.d
	if d.asked || a.Task.StopBy != 0 || d.before(a.Try.NotBefore) {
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
	if !d.before(deadline) && !d.asked {
		a.timeOut()
	}
}

// late says that the try may start nothing more, though what it has done still counts.
func (a action) late() bool { return a.d.Now >= a.Try.Deadline }

func (a action) timeOut() {
	reason := "it timed out after " + short(a.spec.Timeout)
	if a.Reason != runningCommand && a.Reason != "" {
		reason += ": " + a.Reason
	}
	a.fail(reason)
}

func (a action) act() {
	switch a.spec.Kind {
	case state.RunAction, state.RolloutAction, state.SnapshotAction:
		a.keepTask()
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
