package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// calmTime is how long a healed cluster gets to recover: enough for a dirty takeover and the slowest retry.
const calmTime = 45 * time.Second

// lastTurn is how long the configs' pair can take to fence a peer that was restarting: two rounds for the restart, and a third.
const lastTurn = time.Minute

// Storm throws random faults and commands at a rough world, heals it, and
// expects it to recover. Every fault is a line of script in the trace.
func (w *World) Storm(faults int) error {
	if err := w.playAll("start all", "wait 2s"); err != nil {
		return err
	}
	for range faults {
		lines := append(w.randomFault(), "wait "+w.randomPause().String())
		if w.chance(w.Doubts) {
			lines = slices.Concat(lines, []string{"kill-if-well"}, w.mending())
		}
		if err := w.playAll(lines...); err != nil {
			return err
		}
	}
	if err := w.playAll(w.healing()...); err != nil {
		return err
	}
	if w.Config.Pair() && slices.ContainsFunc(w.Nodes, func(n *Node) bool { return !n.on }) {
		// A fence that was owed from the storm has come late, and the survivor goes on alone only in its turn.
		if err := w.playAll("wait "+lastTurn.String(), "start all", "wait "+calmTime.String()); err != nil {
			return err
		}
	}
	return w.Recovered(nil)
}

func (w *World) playAll(lines ...string) error {
	for _, line := range lines {
		if err := w.play(line); err != nil {
			return err
		}
	}
	return nil
}

func (w *World) play(line string) error {
	w.note("script", "%s", line)
	return w.Do(line)
}

// randomPause is often about a lease long, or very short, since that is where the races are.
func (w *World) randomPause() time.Duration {
	lease := w.Config.Timing.Lease
	switch w.rand.IntN(3) {
	case 0:
		return w.between(0, 30*time.Millisecond)
	case 1:
		return w.between(lease*3/4, lease*5/4)
	}
	return w.between(0, 2*lease)
}

func pick[T any](w *World, from ...T) T { return from[w.rand.IntN(len(from))] }

// victim is more often than not an active.
func (w *World) victim() *Node {
	if active := w.Truth().Active(pick(w, w.Config.Domains...).Name); active != "" && w.chance(0.5) {
		return w.Node(active)
	}
	return pick(w, w.Nodes...)
}

func (w *World) randomFault() []string {
	n, other := w.victim(), pick(w, w.Nodes...)
	if w.chance(w.Maintenance) {
		return w.randomMaintenance(other, n)
	}
	if w.DataFaults > 0 && w.chance(w.DataFaults) {
		return w.randomDataFault(n)
	}
	if w.RuleChanges > 0 && w.chance(w.RuleChanges) {
		return []string{"smd " + other.Name + " config " + w.randomRuleChange()}
	}
	if w.chance(w.Hazards) {
		return w.randomHazard(n, other)
	}
	service := pick(w, slices.Collect(w.Config.Services())...).Name
	one := func(format string, args ...any) []string { return []string{fmt.Sprintf(format, args...)} }
	choices := [][]string{
		{"heal"}, {"heal", "thaw all", "start all"}, {"thaw-guard all", "start all"}, {"start all"}, {"thaw all"},
		one("isolate %s", n.Name),
		one("cut %s %s", n.Name, other.Name),
		one("cut %s %s", other.Name, n.Name),
		one("noise %.2f %s", w.rand.Float64()/3, w.between(0, w.Config.Timing.Lease/2)),
		one("slow-disk %s %s", other.Name, pick(w, 0, w.between(0, w.Config.Timing.Lease))),
		one("crash %s", n.Name), {"crash all", "start all"},
		one("kill %s %s", n.Name, service),
		one("habit %s %s %s", pick(w, n.Name, "all"), service, pick(w, "crashes-after 300ms", "fails-to-start", "sick", "slow-checks 1", "well")),
		one("%s %s", pick(w, "plug", "unplug"), n.Name),
		one("smd %s swact --domain %s %s", other.Name, pick(w, w.Config.Domains...).Name, pick(w, "", "--force")),
		one("smd %s swact --domain %s", other.Name, pick(w, w.Config.Domains...).Name),
		one("smd %s service %s %s %s", other.Name, pick(w, "start", "stop", "restart", "restart", "reset", "manage", "unmanage"), service, pick(w, "", "--alone")),
		one("smd %s config %s", other.Name, w.randomConfigChange(service)), one("smd %s config %s", n.Name, w.randomConfigChange(service)),
		one("smd %s %s", other.Name, pick(w, "pause", "resume", "resume")),
	}
	if w.Config.Nodes[0].Fence != nil {
		choices = append(choices, one("bmc %s unreachable", n.Name), one("bmc all well"), one("start all"))
	}
	if w.Config.Domains[0].QuorumOptional {
		choices = append(choices, one("split %s", n.Name), []string{"split " + n.Name, "isolate " + n.Name}, []string{"heal"})
	}
	if w.Pauses > 0 && w.chance(w.Pauses) {
		return one("smd %s %s", other.Name, pick(w, "pause", "pause", "resume"))
	}
	if w.Doubts > 0 {
		choices = append(choices, one("uninstall %s %s", other.Name, service), one("cut %s %s", other.Name, pick(w, w.Nodes...).Name))
	}
	// The promise of one active holds while either of guard and daemon can act.
	if n.guard != nil && !n.guard.frozen {
		choices = append(choices,
			one("freeze %s", n.Name), one("kill-daemon %s", n.Name), one("die-mid-step %s", n.Name), one("sigint %s", n.Name), one("sigterm %s", n.Name),
			[]string{"sigterm " + n.Name, "wait 100ms", "start " + n.Name}, []string{"kill-daemon " + n.Name, "start " + n.Name})
	}
	if n.running() && !n.daemon.dying && !n.daemon.ending {
		choices = append(choices, one("kill-guard %s", n.Name), one("freeze-guard %s", n.Name))
	}
	return pick(w, choices...)
}

// mending takes most faults away, so that the next one meets a cluster that is well again.
func (w *World) mending() []string {
	if w.chance(0.3) {
		return nil
	}
	first := w.Nodes[0].Name
	lines := []string{"heal", "thaw all", "thaw-guard all", "slow-disk all 0s", "plug all", "bmc all well", "start all", "wait 3s", "smd " + first + " resume"}
	for s := range w.Config.Services() {
		lines = append(lines, "habit all "+s.Name+" well", "supply all "+s.Name)
		for _, order := range []string{"start", "manage", "reset"} {
			lines = append(lines, "smd "+first+" service "+order+" "+s.Name)
		}
	}
	return append(lines, "wait 2s")
}

func (w *World) healing() []string {
	lines := []string{"heal", "thaw all", "thaw-guard all", "slow-disk all 0s", "plug all", "bmc all well", "watchdog all well", "end-twins"}
	for s := range w.Config.Services() {
		lines = append(lines, "supply all "+s.Name)
	}
	for _, n := range w.Nodes {
		// A service that the config has lost may still have to stop.
		for _, service := range slices.Sorted(maps.Keys(n.Habits)) {
			lines = append(lines, "habit "+n.Name+" "+service+" well")
		}
		if n.daemon != nil {
			n.daemon.dying = false
		}
	}
	// A daemon that was told to end does so first.
	lines = append(lines, "start all", "wait 10s", "start all", "wait 10s")
	first := w.Nodes[0].Name
	lines = append(lines, "smd "+first+" resume")
	if w.Hazards > 0 || w.DataFaults > 0 {
		// A lease of a restart, a slow stop and a watchdog's reset all have to pass first.
		lines = append(lines, "wait 1m", "start all", "wait 5s", "confirm-gone "+first, "wait 5s", "smd "+first+" config first", "wait 10s")
	}
	for _, n := range w.Nodes {
		lines = append(lines, "smd "+first+" unlock "+n.Name+" --force")
	}
	for s := range w.Config.Services() {
		lines = append(lines, "smd "+first+" service start "+s.Name, "smd "+first+" service manage "+s.Name)
	}
	if w.RuleChanges > 0 {
		// Random rules can need several domains to move for one to fit, and no swact goes where a service has a mark.
		for s := range w.Config.Services() {
			lines = append(lines, "smd "+first+" service reset "+s.Name)
		}
		lines = append(lines, "wait 1m", "smd "+first+" config first", "wait 1m")
	}
	if w.Hazards > 0 || w.controllerRetired {
		// The only current copy may have been on a machine that is gone, or that became a witness.
		lines = append(lines, "wait "+calmTime.String(), "accept-loss "+first)
	}
	return append(lines, "wait "+calmTime.String())
}
