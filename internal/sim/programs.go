package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/engine"
)

const (
	startTime = 10 * time.Millisecond
	stopTime  = 5 * time.Millisecond
	probeTime = time.Millisecond
)

// Habit is how a service misbehaves on a node.
type Habit struct {
	// CrashAfter makes it exit this long after each start.
	CrashAfter time.Duration
	// ExitsCleanly makes that an exit with status 0.
	ExitsCleanly                             bool
	FailsToStart, FailsToStop, FailsToReload bool
	// StartsIn and StopsIn make it slow.
	StartsIn, StopsIn time.Duration
	// Lies makes its stop report success and do nothing.
	Lies bool
	// KillsNode makes the node lose power while the service starts.
	KillsNode bool
	// Sick fails its checks, and SlowChecks is a number of them that time out.
	Sick       bool
	SlowChecks int
	// Condition is what its agent says of it.
	Condition string
	// Lag is how far its copy stays behind the primary. Deaf cuts its stream alone.
	Lag  time.Duration
	Deaf bool
	// FailsToPromote leaves it a standby.
	FailsToPromote bool
	// NoPosition fails its position command.
	NoPosition bool
}

// program is a service that really runs.
type program struct {
	spec     *config.Service
	promoted bool
	epoch    uint64
	// announces says that it is an address whose announcements have begun.
	announces bool
	database
	// foundAt is when a probe first came upon a program that smd did not start.
	foundAt time.Duration
	// reportable says that its node has since had the time and the means to tell the cluster.
	reportable bool
	// assumedStopped says that it has outlasted the config's assumption, which is the operator's fault.
	assumedStopped bool
}

// exclusive reports whether no other node may have the same.
func (p *program) exclusive() bool {
	return p.spec.Domain != "" && p.promoted == p.spec.Promotable()
}

// perform begins an action. A service counts as running from the beginning of its start to the end of its stop.
func (n *Node) perform(action driver.Action, unit driver.Unit) (time.Duration, func() driver.Result) {
	spec, epoch := &unit.Service, unit.Epoch
	w, name, habit := n.w, spec.Name, n.Habits[spec.Name]
	found := func() driver.Result {
		if p := n.programs[name]; p != nil && p.epoch == 0 && p.foundAt == 0 {
			p.foundAt = w.Now
		}
		return n.probe(name)
	}
	if action == driver.Probe {
		return w.about(probeTime), found
	}
	if action == driver.Follow {
		return w.about(probeTime), func() driver.Result { return n.follow(spec, unit.Copies) }
	}
	w.note(n.Name, "%s %s", action, name)
	if action == driver.Reload {
		return w.about(startTime), func() driver.Result {
			if habit.FailsToReload {
				return driver.Result{Presence: driver.Running, Health: driver.Failed, Reason: "its reload action exited with status 1"}
			}
			return driver.Result{Presence: driver.Running, Health: driver.Healthy}
		}
	}
	if action == driver.Promote && habit.FailsToPromote {
		return w.about(startTime), func() driver.Result {
			return driver.Result{Presence: driver.Running, Health: driver.Failed, Reason: "its promote action exited with status 1"}
		}
	}
	if action == driver.Start && n.lacking[name] {
		return w.about(probeTime), func() driver.Result {
			return driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: "has no program", Hopeless: true}
		}
	}
	if action == driver.Stop || action == driver.Demote {
		return w.about(stopTime) + habit.StopsIn, func() driver.Result { return n.stop(name, action) }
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
		if action == driver.Promote && !p.promoted && spec.Positioned() {
			n.promoted(p)
		}
		p.promoted = p.promoted || action == driver.Promote
		p.epoch = max(p.epoch, epoch)
		w.judge.started(w, n, p)
		n.keepAnnouncing(p)
	}
	if habit.KillsNode {
		w.after(startTime/4, func() {
			w.note(n.Name, "loses power")
			n.Crash()
		})
	}
	return w.about(startTime) + habit.StartsIn, func() driver.Result {
		if habit.FailsToStart || n.programs[name] == nil {
			delete(n.programs, name)
			return driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: "exited with status 1", Output: "no luck on " + n.Name}
		}
		w.judge.cameUp(w, spec)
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
	if n.programs[name].spec.Positioned() {
		r.Position = n.position(name)
	}
	r.Condition = n.Habits[name].Condition
	if r.Condition != "" {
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
	case action == driver.Demote && !p.spec.PromotedByCommand():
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
	r := driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: "exited with status 0", CleanExit: n.Habits[name].ExitsCleanly}
	if !r.CleanExit {
		r.Reason = "exited with status 200"
		r.Output = fmt.Sprintf("%s gave up on %s", name, n.Name)
	}
	if n.guard != nil {
		n.guard.ended(name, r)
	}
}

func (n *Node) setLacking(service string, lacking bool) {
	if n.lacking[service] == lacking {
		return
	}
	n.lacking[service] = lacking
	if n.daemon != nil {
		n.daemon.lookAtPrograms()
		n.daemon.poke()
	}
}

func (d *daemon) lookAtPrograms() {
	var lacks []engine.Lack
	for s := range d.node.w.Config.Services() {
		if d.node.lacking[s.Name] && slices.Contains(d.node.w.Config.NodesFor(s), d.node.Name) {
			lacks = append(lacks, engine.Lack{Service: s.Name, Reason: "no such file", Probe: "type " + s.Name})
		}
	}
	d.engine.SetLacks(lacks)
}

// Plant starts a service behind smd's back.
func (n *Node) Plant(spec *config.Service) {
	if n.programs[spec.Name] == nil {
		n.programs[spec.Name] = &program{spec: spec}
	}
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
