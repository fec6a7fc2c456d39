package sim

import (
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
)

// randomHazard draws a fault that the lease alone does not cover: a stop that goes wrong, a
// device that is not what the config says, a second machine of one name, a change of protection,
// or a cluster that loses its time. Several are drawn with the fault that makes them matter.
func (w *World) randomHazard(n, other *Node) []string {
	line := fmt.Sprintf
	service := pick(w, slices.Collect(w.Config.Services())...)
	lingering := slices.DeleteFunc(slices.Collect(w.Config.Services()), func(s *config.Service) bool {
		return s.Domain == "" || s.Promotable() || s.Traits().Undo.Sure()
	})
	badStop := pick(w, "fails-to-stop", "lies", "stops-in "+w.between(0, 40*time.Second).String())
	change := "smd " + other.Name + " config "
	silence := "isolate " + n.Name
	// The promise of one active holds while either of guard and daemon can act.
	if n.guard != nil && !n.guard.frozen && w.chance(0.5) {
		silence = "sigterm " + n.Name
	}
	var reboots []string
	for _, peer := range w.Nodes {
		if peer != n {
			reboots = append(reboots, "crash "+peer.Name, "start "+peer.Name)
		}
	}
	choices := [][]string{
		{"heal", "start all", "wait " + w.between(0, 3*time.Minute).String()},
		{"heal", "start all", "thaw all", "thaw-guard all", "slow-disk all 0s", "wait 10s"},
		{line("habit %s %s starts-in %s", n.Name, service.Name, w.between(0, 4*time.Second)), line("kill %s %s", n.Name, service.Name)},
		{line("habit %s %s stops-in %s", n.Name, service.Name, w.between(0, 4*time.Second))},
		{"isolate " + n.Name, "wait " + w.between(0, 30*time.Second).String()},
		slices.Concat([]string{"isolate " + n.Name}, reboots, []string{"wait " + w.between(0, 15*time.Second).String(), "heal"}),
		{change + "assume " + pick(w, "3s", "10s", "45s", "never")},
		{change + line("watchdog %s %s", n.Name, pick(w, "3s", "5s", "20s", "none"))},
		{line("watchdog %s %s", n.Name, pick(w, "missing", "two-stages", "stops-on-close", "at-least 30s", "well"))},
		{change + pick(w, "add-agent mount", "remove mount")},
		{line("bmc %s %s", pick(w, n.Name, "all"), pick(w, "unreachable", "silent", "well", "well", "takes 2s"))},
	}
	if w.Config.Pair() {
		choices = append(choices, []string{
			"bmc all takes 2s", "bmc all " + pick(w, "unreachable", "silent"), "isolate " + n.Name,
			"wait " + w.between(0, 30*time.Second).String(), "bmc all well", "wait 30s",
		}, w.reunionInATurn(n, other))
	}
	if len(lingering) > 0 {
		agent := pick(w, lingering...).Name
		choices = append(choices,
			[]string{line("habit %s %s %s", n.Name, agent, badStop)},
			[]string{line("habit %s %s %s", n.Name, agent, badStop), "isolate " + n.Name, "wait 20s"},
			[]string{
				change + "assume " + pick(w, "3s", "45s"), "wait 1s",
				line("habit %s %s starts-in 20s", n.Name, service.Name), line("kill %s %s", n.Name, service.Name), "wait 500ms",
				change + "assume " + pick(w, "3s", "45s"), "wait 1s", line("habit %s %s %s", n.Name, agent, badStop), "isolate " + n.Name, "wait 20s",
			},
			[]string{line("habit %s %s fails-to-stop", other.Name, agent), line("plant %s %s", other.Name, agent), "wait 35s"})
	}
	if !w.File.Pair() {
		// The model of the store has no room for a pair's changes of membership.
		choices = append(choices,
			[]string{line("twin %s spare", n.Name)},
			[]string{
				silence, "wait 100ms", line("twin %s %s", n.Name, pick(w, "clone", "spare", "guard")),
				"wait " + w.between(0, 2*w.Config.Timing.Lease).String(), "end-twins",
			},
			[]string{"end-twins"},
			[]string{line("%s %s", pick(w, "wipe", "roll-back"), n.Name), "start " + n.Name},
			[]string{change + line("fence %s %s", n.Name, pick(w, "fence_ipmilan", "fence_redfish", "none"))})
	}
	if len(w.Config.Controllers()) > 2 {
		choices = append(choices, []string{change + "remove-node " + n.Name}, []string{change + "first"})
	}
	return pick(w, choices...)
}

// reunionInATurn heals a pair's link at about the time of the standby's power-off, and then gives cause for another.
func (w *World) reunionInATurn(n, other *Node) []string {
	turn := w.Config.Timing.Lease + w.Config.Nodes[0].Fence.Delay
	return []string{
		"heal", "bmc all well", "start all", "wait 10s",
		"bmc all takes 2400ms", "bmc " + other.Name + " unreachable", "isolate " + n.Name,
		"wait " + w.between(turn, turn+time.Second).String(), "bmc all well", "heal", "wait 500ms",
		pick(w, "isolate "+n.Name, "fence-with-care "+n.Name+" "+other.Name), "wait 30s",
	}
}
