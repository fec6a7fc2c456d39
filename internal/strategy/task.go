package strategy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/state"
)

const (
	// returnTime is how long a node that lost its lease has to come back. A
	// daemon that crashed does, and its guard still knows how the task ended.
	returnTime = 10 * time.Second
	// stopTime bounds the wait for a killed task to be gone.
	stopTime = time.Minute

	runningCommand = "its command is running"
)

// keepTask sees to it that some node has the action's work.
func (a action) keepTask() {
	d := a.d
	if a.Task.Serial != 0 && !d.alive(a.Node) {
		if a.commanding() && d.expected(a.Node) {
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

// commanding says that the action's task is its command, and not something that only looks.
func (a action) commanding() bool { return a.spec.Command != nil && !a.Try.Asked }

// expected reports whether a node that is offline may still be on its way back.
func (d *decider) expected(node string) bool {
	if d.s.Missing == nil {
		d.s.Missing = map[string]state.Time{}
	}
	d.s.Missing[node] = cmp.Or(d.s.Missing[node], d.Now)
	return d.before(d.s.Missing[node].Add(returnTime))
}

// assign stores the intent that a node do the work in its present session.
func (a action) assign() {
	d, node := a.d, a.pinned()
	if a.Try.Asked {
		node = cmp.Or(node, a.Node)
	}
	if node = cmp.Or(node, d.active()); node == "" {
		a.wait("no controller is active")
		return
	}
	if why := d.absence(node); why != "" {
		a.wait("%s", why)
		return
	}
	if a.late() {
		return
	}
	d.s.Serial++
	a.Node, a.Acted = node, true
	a.Task = state.Task{Serial: d.s.Serial, Session: d.View.Sessions.Value(node).ID}
	d.View.Sessions.Hold(d.change, node)
	if a.Reason = "it has no answer yet"; a.commanding() {
		a.Reason = runningCommand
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

// absence says why a node can take no work now.
func (c Cluster) absence(node string) string {
	switch report, reported := c.View.Report(node); {
	case !c.alive(node):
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

// interrupted follows a task that is dead through no fault of its own.
func (a action) interrupted(why string) {
	switch reason := "it was interrupted: " + why; {
	case a.spec.Kind == state.RebootAction:
	case !a.commanding() || a.spec.OnInterrupt == state.ReactRetry:
		// The try goes on, under the deadline that it has.
		a.log("interrupted", a.title()+" will run again: "+why)
	case a.spec.OnInterrupt == state.ReactPause:
		a.Pauses = true
		a.end(state.RunFailed, reason)
	default:
		a.fail(reason)
	}
}

// reboot runs the command once, and then waits for the node to be back from another boot.
func (a action) reboot() {
	d, node := a.d, a.pinned()
	boot := "boot " + d.View.Clocks.Value(node).Boot
	if a.Try.Boot == "" {
		if a.assign(); a.Task.Serial != 0 {
			a.Try.Boot = boot
		}
		return
	}
	if a.Task.Session != d.View.Sessions.Value(node).ID {
		a.Task = state.Task{}
	}
	switch away := d.absence(node); {
	case away != "":
		a.wait("%s", away)
	case boot != a.Try.Boot:
		a.succeed("%s is back", node)
	case a.Task.Serial == 0:
		a.wait("%s has not rebooted yet", node)
	}
}

// stopping reports whether a task that was told to end may still be alive. Nothing new starts then.
func (d *decider) stopping() bool {
	return slices.ContainsFunc(d.actions(), func(a action) bool { return a.Task.StopBy != 0 })
}

// reap drops the ended tasks whose node cannot say so itself.
func (d *decider) reap() {
	for _, a := range d.actions() {
		switch {
		case a.Task.StopBy == 0:
		case !d.alive(a.Node):
			a.Task = state.Task{} // its guard killed it before the lease ended
		case !d.before(a.Task.StopBy):
			a.Task = state.Task{}
			a.cannotStop()
		}
	}
}

// cannotStop leaves it to an operator, since going on could run an undo beside its step.
func (a action) cannotStop() {
	reason := fmt.Sprintf("%s has not confirmed within %s that the command is dead", a.Node, short(stopTime))
	if a.Status == state.RunActive {
		a.Pauses = true
		a.end(state.RunFailed, reason)
	}
	if a.d.s.State == state.Aborting {
		a.d.enter(state.AbortFailed, "%s: %s", a.title(), reason)
	}
}

// hear takes in what a node has to say of its tasks.
func (d *decider) hear(l Local) {
	for _, a := range d.actions() {
		news, ok := l.News[a.workID()]
		switch {
		case !ok || a.Task.Serial == 0 || a.Node != l.Node:
		case a.Task.StopBy != 0:
			if news.Outcome != Ongoing {
				a.Task, a.Output = state.Task{}, cmp.Or(tail(news.Output), a.Output)
			}
		case news.Outcome == Ongoing:
			a.Reason = cmp.Or(news.Reason, a.Reason)
		default:
			a.Task, a.Output = state.Task{}, tail(news.Output)
			a.taskEnded(news)
		}
	}
}

func (a action) taskEnded(news News) {
	rebooting := a.spec.Kind == state.RebootAction
	switch {
	case news.Outcome == TimedOut:
		a.timeOut()
	case news.Outcome == Interrupted:
		a.interrupted(news.Reason)
	case rebooting && news.Outcome != Failed: // a shutdown may kill the command that asked for it
	case news.Outcome != Succeeded:
		a.fail(news.Reason)
	case a.commanding() && a.spec.Poll != nil:
		a.Try.Asked = true
	default:
		a.succeed("%s", news.Reason)
	}
}
