package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"smd/internal/driver"
	"smd/internal/guard/wire"
)

// teardown ends several units in a safe order, for an eviction or a shutdown.
// It goes through its fields from the first to the last.
type teardown struct {
	// tasks have been told to end, and kills are the stops that follow a Kill. Both
	// must be over first: a process must be dead before its file system can be unmounted.
	tasks []*task
	kills []*action
	// steps run one at a time, and next is the first that is not over.
	steps []step
	next  int
	// probes confirm the ends of agents. They are chosen once the steps are over.
	probes []*action
	probed bool

	done    bool
	callers []caller
}

type step struct {
	action *action
	// onlyIfFailed, if set, is an earlier step whose success makes this one needless.
	onlyIfFailed *action
	queued       bool
}

// inStopOrder lists the chosen units, each after those that the config stops before it, and otherwise the latest first.
// The starts alone do not give that order: a leftover had none, and a need may have restarted without its dependents.
func (g *Guard) inStopOrder(chosen func(*unit) bool) (units []*unit) {
	// A service that has left the config keeps its own ties. So do all under a daemon that is too old to send the order.
	own := wire.StopOrder{}
	for _, name := range slices.Sorted(maps.Keys(g.units)) {
		if _, configured := g.settings.StopOrder[name]; !configured {
			own.Add(&g.units[name].spec.Service)
		}
	}
	order := func(name string) uint64 {
		if u := g.units[name]; u != nil {
			return u.order
		}
		return 0
	}
	seen := map[string]bool{}
	var visit func(string)
	visit = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		before := slices.Concat(g.settings.StopOrder[name], own[name])
		slices.SortStableFunc(before, func(a, b string) int { return cmp.Compare(order(b), order(a)) })
		for _, earlier := range before {
			visit(earlier)
		}
		if u := g.units[name]; u != nil && chosen(u) {
			units = append(units, u)
		}
	}
	for _, u := range g.latestFirst(chosen) {
		visit(u.spec.Service.Name)
	}
	return units
}

// advanceTeardown does all that can be done without another event.
func (g *Guard) advanceTeardown(t *teardown) {
	if slices.ContainsFunc(t.tasks, (*task).running) || !allDone(t.kills) {
		return
	}
	for ; t.next < len(t.steps); t.next++ {
		s := &t.steps[t.next]
		if s.onlyIfFailed != nil && s.onlyIfFailed.result.OK() {
			continue
		}
		if !s.queued {
			s.queued = true
			g.enqueue(s.action)
		}
		if !s.action.done {
			return
		}
	}
	if !t.probed {
		t.probed = true
		t.probes = g.probeUnconfirmed()
	}
	t.done = allDone(t.probes)
}

func allDone(actions []*action) bool {
	return !slices.ContainsFunc(actions, func(a *action) bool { return !a.done })
}

// probeUnconfirmed probes the agents whose stop nothing has confirmed, if the
// watchdog depends on that. A daemon does so too, but there may be none.
func (g *Guard) probeUnconfirmed() []*action {
	if g.settings.Watchdog == nil {
		return nil
	}
	var probes []*action
	for _, u := range g.latestFirst(func(u *unit) bool { return u.unconfirmed != 0 }) {
		probe := g.ownAction(u, driver.Probe, 0)
		g.enqueue(probe)
		probes = append(probes, probe)
	}
	return probes
}

// result is Absent only if every stop succeeded. A failed demote does not count, since a stop follows it.
func (t *teardown) result() driver.Result {
	stops := slices.Clone(t.kills)
	for _, s := range t.steps {
		if s.queued && s.action.kind == driver.Stop {
			stops = append(stops, s.action)
		}
	}
	var failures []string
	for _, a := range stops {
		if !a.result.OK() {
			failures = append(failures, fmt.Sprintf("cannot stop %s: %s", a.want.Service.Name, a.result.Reason))
		}
	}
	if len(failures) > 0 {
		return driver.Result{Presence: driver.Unknown, Health: driver.Failed, Reason: strings.Join(failures, "; ")}
	}
	return absent
}
