package maintenance

import (
	"fmt"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/state"
)

// DryRunLock lists what a lock that has just been asked for will do.
func (c Cluster) DryRunLock(node string, l state.Lock) []string {
	steps := []string{"bar new jobs that need " + node}
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			steps = append(steps, fmt.Sprintf(format, args...))
		}
	}
	hooks := func(point config.HookPoint) {
		names := c.hookNames(point)
		add(len(names) > 0 && c.hasLease(node), "run the %s hooks: %s", point, strings.Join(names, ", "))
	}
	jobs := c.Blockers(node, l.Jobs)
	add(len(jobs) > 0 && l.Force, "cancel %s", describeJobs(jobs))
	add(len(jobs) > 0 && !l.Force, "wait up to %s for %s", l.Deadline.Sub(c.Now).Round(time.Second), describeJobs(jobs))
	add(c.inKubernetes(node), "wait for labelled Kubernetes Jobs and pods")
	hooks(config.BeforeLock)
	steps = append(steps, c.dryRunMoves(node)...)
	add(c.inKubernetes(node) && c.evicts(node), "cordon, drain and taint %s in Kubernetes", node)
	add(c.evicts(node), "stop every service on %s", node)
	hooks(config.AfterLock)
	return steps
}

// dryRunMoves says where each of a node's domains would go, and why not to the other nodes.
func (c Cluster) dryRunMoves(node string) (steps []string) {
	for _, d := range c.domainsToMove(node, false) {
		domain := c.domain(d)
		if domain.Confined() {
			steps = append(steps, fmt.Sprintf("stop domain %s, which may run nowhere else", d.Name))
			continue
		}
		to := domain.Ranking(node)[0].Node
		steps = append(steps, fmt.Sprintf("swact domain %s to %s%s", d.Name, to, inBrackets(strings.Join(domain.PassedOver(to), "; "))))
		var move state.Change
		c.View.Swacts.Put(&move, d.Name, state.Swact{To: to, Phase: state.Waiting, Epoch: c.View.Domains.Value(d.Name).Epoch})
		c.View = c.View.With(&move)
	}
	return steps
}
