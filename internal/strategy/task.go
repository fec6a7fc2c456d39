package strategy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/state"
	"smd/internal/text/say"
)

const (
	// returnTime is how long a node that lost its lease has to come back. A
	// daemon that crashed does, and its guard still knows how the task ended.
	returnTime = 10 * time.Second
	// stopTime bounds the wait for a killed task to be gone.
	stopTime = time.Minute
)

// ensureTask gives the action's work to a node, unless a live node has it already.
func (a action) ensureTask() {
	d := a.d
	if a.Task.Serial != 0 && !d.hasLease(a.Node) {
		if a.taskIsCommand() && d.mayReturn(a.Node) {
			a.wait("%s has lost its lease", a.Node)
			return
		}
		a.Task = state.Task{}
		a.interrupted(a.Node + " went offline")
	}
	if a.Task.Serial == 0 && a.Status == state.RunActive && a.Try.Deadline != 0 {
		a.assign()
	}
}

// taskIsCommand reports whether the action's task is its command. The other tasks, such as a
// poll, are safe to repeat.
func (a action) taskIsCommand() bool { return a.spec.Command != nil && !a.Try.Asked }

// mayReturn reports whether a node that is offline may still be on its way back.
func (d *decider) mayReturn(node string) bool {
	if d.record.Missing == nil {
		d.record.Missing = map[string]state.Time{}
	}
	d.record.Missing[node] = cmp.Or(d.record.Missing[node], d.Now)
	return d.waitUntil(d.record.Missing[node].Add(returnTime))
}

// assign stores the intent that a node do the work in its present session.
func (a action) assign() {
	d := a.d
	node := a.pinnedNode()
	if a.Try.Asked {
		node = cmp.Or(node, a.Node)
	}
	node = cmp.Or(node, d.active())
	if node == "" {
		a.wait("no controller is active")
		return
	}
	if why := d.whyUnavailable(node); why != "" {
		a.wait("%s", why)
		return
	}
	if a.pastDeadline() {
		return
	}
	d.record.Serial++
	a.Node = node
	a.Acted = true
	a.Task = state.Task{Serial: d.record.Serial, Session: d.View.Sessions.Value(node).ID}
	d.View.Sessions.RequireUnchanged(d.change, node)
	if a.taskIsCommand() {
		a.wait("its command is running")
		a.Try.CommandRunning = true
	} else {
		a.wait("it has no answer yet")
	}
}

// active is the node for a step that names none: the first domain's active, or any controller without domains.
func (c Cluster) active() string {
	if len(c.Config.Domains) > 0 {
		return c.View.Active(c.Config.Domains[0].Name)
	}
	controllers := c.Config.Controllers()
	return controllers[max(0, slices.IndexFunc(controllers, c.View.Online))]
}

// whyUnavailable says why a node can take no work now.
func (c Cluster) whyUnavailable(node string) string {
	switch report, reported := c.View.Report(node); {
	case !c.hasLease(node):
		return node + " is offline"
	case !c.View.Online(node):
		return "the daemon of " + node + " is restarting"
	case !reported:
		return node + " has only just joined"
	case report.Leaving:
		return node + " is shutting down"
	}
	return ""
}

// interrupted handles a task that was ended from outside, as when its node lost its lease.
func (a action) interrupted(why string) {
	switch reason := "it was interrupted: " + why; {
	case a.spec.Kind == state.RebootAction:
		// The reboot itself interrupts its command.
	case !a.taskIsCommand() || a.spec.OnInterrupt == state.ReactRetry:
		// The try goes on, under the deadline that it has.
		a.log(state.EventStrategyStepInterrupted, a.title()+" will run again: "+why)
	case a.spec.OnInterrupt == state.ReactPause:
		a.Pauses = true
		a.end(state.RunFailed, reason)
	default:
		a.fail(reason)
	}
}

// reboot runs the command once, and then waits for the node to be back from another boot.
func (a action) reboot() {
	d := a.d
	node := a.pinnedNode()
	boot := "boot " + d.View.Clocks.Value(node).Boot
	if a.Try.Boot == "" {
		a.assign()
		if a.Task.Serial != 0 {
			a.Try.Boot = boot
		}
		return
	}
	if a.Task.Session != d.View.Sessions.Value(node).ID {
		a.Task = state.Task{}
	}
	switch away := d.whyUnavailable(node); {
	case away != "":
		a.wait("%s", away)
	case boot != a.Try.Boot:
		a.succeed("%s is back", node)
	case a.Task.Serial == 0:
		a.wait("%s has not rebooted yet", node)
	}
}

// anyTaskStopping reports whether a task that was told to end may still be alive. Nothing new starts then.
func (d *decider) anyTaskStopping() bool {
	return slices.ContainsFunc(d.actions(), func(a action) bool { return a.Task.StopBy != 0 })
}

// dropStoppedTasks stops waiting for each task that was told to end, if its node has lost its
// lease or has not answered in time.
func (d *decider) dropStoppedTasks() {
	for _, a := range d.actions() {
		switch {
		case a.Task.StopBy == 0:
		case !d.hasLease(a.Node):
			a.Task = state.Task{} // its guard killed it before the lease ended
		case !d.waitUntil(a.Task.StopBy):
			a.Task = state.Task{}
			a.cannotStop()
		}
	}
}

// cannotStop handles a task that may still be running. It leaves the decision to an operator,
// since going on could run an undo beside its own step.
func (a action) cannotStop() {
	reason := fmt.Sprintf("%s has not confirmed within %s that the command is dead", a.Node, say.Duration(stopTime))
	if a.Status == state.RunActive {
		a.Pauses = true
		a.end(state.RunFailed, reason)
	}
	if a.d.record.State == state.Aborting {
		a.d.enter(state.AbortFailed, "%s: %s", a.title(), reason)
	}
}

// applyWorkStatus takes in what a node has to say of its tasks.
func (d *decider) applyWorkStatus(l Local) {
	for _, a := range d.actions() {
		status, ok := a.workStatus(l)
		switch {
		case !ok || a.Task.Serial == 0:
		case a.Task.StopBy != 0:
			if status.Outcome != Ongoing {
				a.Task = state.Task{}
				a.Output = cmp.Or(tail(status.Output), a.Output)
			}
		case status.Outcome == Ongoing:
			if status.Reason != "" {
				a.wait("%s", status.Reason)
			}
		default:
			a.Task = state.Task{}
			a.Output = tail(status.Output)
			a.taskEnded(status)
		}
	}
}

// workStatus is the node's own news of a task, or for the coordinator what a witness has reported of one.
func (a action) workStatus(l Local) (WorkStatus, bool) {
	if a.Node == l.Node {
		status, ok := l.Work[a.workID()]
		return status, ok
	}
	node, _ := a.d.Config.Node(a.Node)
	report, current := a.d.View.Report(a.Node)
	work, ok := report.Work[a.workID()]
	return WorkStatus{Outcome: Outcome(work.Outcome), Reason: work.Reason, Output: work.Output}, ok && current && node.Witness && l.Coordinating
}

func (a action) taskEnded(status WorkStatus) {
	rebooting := a.spec.Kind == state.RebootAction
	switch {
	case status.Outcome == TimedOut:
		a.timeOut()
	case status.Outcome == Interrupted:
		a.interrupted(status.Reason)
	case rebooting && status.Outcome != Failed: // a shutdown may kill the command that asked for it
	case status.Outcome != Succeeded:
		a.fail(status.Reason)
	case a.taskIsCommand() && a.spec.Poll != nil:
		a.Try.Asked = true
	default:
		a.succeed("%s", status.Reason)
	}
}
