package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/services/driver"
)

const (
	startTime = 10 * time.Millisecond
	stopTime  = 5 * time.Millisecond
	probeTime = time.Millisecond
)

// Habit is how a service misbehaves on a node.
type Habit struct {
	// CrashAfter makes it exit this long after each start.
	CrashAfter                time.Duration
	FailsToStart, FailsToStop bool
	// Lies makes its stop report success and do nothing.
	Lies bool
	// KillsNode makes the node lose power while the service starts.
	KillsNode bool
	// Sick fails its checks, and SlowChecks is a number of them that time out.
	Sick       bool
	SlowChecks int
	// Condition is what its agent says of it.
	Condition string
}

// program is a service that really runs.
type program struct {
	spec     *config.Service
	promoted bool
	epoch    uint64
}

// exclusive reports whether no other node may have the same.
func (p *program) exclusive() bool {
	return p.spec.Domain != "" && p.promoted == p.spec.Promotable()
}

// perform begins an action. A service counts as running from the beginning of its start to the end of its stop.
func (n *Node) perform(action driver.Action, spec *config.Service, epoch uint64) (time.Duration, func() driver.Result) {
	w, name, habit := n.w, spec.Name, n.Habits[spec.Name]
	found := func() driver.Result { return n.probe(name) }
	if action == driver.Probe {
		return w.about(probeTime), found
	}
	w.note(n.Name, "%s %s", action, name)
	if action == driver.Stop || action == driver.Demote {
		return w.about(stopTime), func() driver.Result { return n.stop(name, action) }
	}
	p := n.programs[name]
	if p == nil && action == driver.Start {
		p = &program{spec: spec}
		n.programs[name] = p
		if habit.CrashAfter > 0 {
			w.after(habit.CrashAfter, func() { n.exit(p, habit.CrashAfter) })
		}
	}
	if p != nil {
		p.promoted, p.epoch = p.promoted || action == driver.Promote, max(p.epoch, epoch)
		w.judge.started(w, n, p)
	}
	if habit.KillsNode {
		w.after(startTime/4, func() {
			w.note(n.Name, "loses power")
			n.Crash()
		})
	}
	return w.about(startTime), func() driver.Result {
		if habit.FailsToStart || n.programs[name] == nil {
			delete(n.programs, name)
			return driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: "exited with status 1", Output: "no luck on " + n.Name}
		}
		return found()
	}
}

func (n *Node) probe(name string) driver.Result {
	r := driver.Result{Presence: driver.Running, Health: driver.Healthy}
	switch p := n.programs[name]; {
	case p == nil:
		r.Presence = driver.Absent
		return r
	case p.promoted:
		r.Presence = driver.Promoted
	}
	if r.Condition = n.Habits[name].Condition; r.Condition != "" {
		r.Health = driver.Degraded
	}
	return r
}

func (n *Node) stop(name string, action driver.Action) driver.Result {
	switch p := n.programs[name]; {
	case p == nil:
	case n.Habits[name].FailsToStop:
		return driver.Result{Presence: driver.Unknown, Health: driver.Failed, Reason: "the device is busy"}
	case n.Habits[name].Lies:
		return driver.Result{Presence: driver.Absent, Health: driver.Healthy}
	case action == driver.Demote:
		p.promoted = false
	default:
		delete(n.programs, name)
	}
	return n.probe(name)
}

// exit ends a program that has the habit, unless it has lost it since it started.
func (n *Node) exit(p *program, after time.Duration) {
	if n.programs[p.spec.Name] == p && n.Habits[p.spec.Name].CrashAfter == after {
		n.KillService(p.spec.Name)
	}
}

// KillService makes a service exit by itself.
func (n *Node) KillService(name string) {
	if n.programs[name] == nil {
		return
	}
	delete(n.programs, name)
	if n.guard != nil {
		n.guard.ended(name, driver.Result{
			Presence: driver.Absent, Health: driver.Failed, Reason: "exited with status 200",
			Output: fmt.Sprintf("%s gave up on %s", name, n.Name),
		})
	}
}

// Plant starts a service behind smd's back.
func (n *Node) Plant(spec *config.Service) { n.programs[spec.Name] = &program{spec: spec} }

// sweep ends what a guard that is gone had started.
func (n *Node) sweep() {
	maps.DeleteFunc(n.programs, func(name string, p *program) bool {
		planted := p.epoch == 0 && p.exclusive()
		return !planted && !n.Habits[name].FailsToStop
	})
}

// Running names what runs on the node. A promotable service that is not promoted is marked as a standby.
func (n *Node) Running() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(n.programs)) {
		if p := n.programs[name]; p.spec.Promotable() && !p.promoted {
			name += "(standby)"
		}
		names = append(names, name)
	}
	return names
}
