package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"smd/internal/text/say"
)

// Pair reports whether the cluster is two controllers alone that can fence each other.
func (c *Config) Pair() bool {
	return c.Etcd == nil && len(c.Nodes) == 2 &&
		!slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Witness || n.Fence == nil })
}

// Tolerates is the number of nodes, whichever they are, that can fail while the services go on.
func (c *Config) Tolerates() int {
	spare := len(c.Controllers()) - 1
	if c.Etcd != nil || c.Pair() {
		return spare
	}
	return min(spare, (len(c.Nodes)-1)/2)
}

// Summary says what the config gives, one sentence on each line.
func (c *Config) Summary() []string {
	services := 0
	for _, g := range c.Groups {
		services += len(g.Services)
	}
	controllers := len(c.Controllers())
	lines := []string{
		fmt.Sprintf("Cluster %s has %s, %s and %s in %s.", c.Cluster, say.Count(controllers, "controller"),
			say.Count(len(c.Nodes)-controllers, "witness"), say.Count(services, "service"), say.Count(len(c.Groups), "group")),
		c.tolerance(),
	}
	lines = append(lines, c.optionalQuorums()...)
	if c.Tolerates() == 0 {
		return lines
	}
	lines = append(lines, c.domainTolerances()...)
	if c.Pair() {
		delay := max(c.Nodes[0].Fence.Delay, c.Nodes[1].Fence.Delay)
		return append(lines, fmt.Sprintf("A failover starts about %s after the active dies (the lease and the fence delay), plus the time to power it off.",
			say.Duration(c.Timing.Lease+delay)))
	}
	lines = append(lines, c.failover())
	for _, d := range c.Domains {
		if len(d.Nodes) == 1 || d.QuorumOptional {
			continue
		}
		if c.Dirty(d.Name) {
			lines = append(lines, fmt.Sprintf("The domain %s has agents or mounts, so its failover also waits for %s.", d.Name, c.protection(d)))
		} else if slices.ContainsFunc(c.Nodes, Node.Protected) {
			lines = append(lines, fmt.Sprintf("A failover of the domain %s also waits for %s.", d.Name, c.protection(d)))
		}
	}
	return lines
}

func (c *Config) tolerance() string {
	failures := say.Count(c.Tolerates(), "node")
	switch {
	case c.Tolerates() == 0 && !c.needsQuorum() && len(c.Controllers()) > 1:
		return "If a controller fails, the services go on, but no command can change anything until it is back."
	case c.Tolerates() == 0:
		return "It tolerates no failure of a controller."
	case c.Etcd != nil:
		return fmt.Sprintf("It tolerates the failure of %s, as long as etcd keeps its own quorum.", failures)
	case c.Pair():
		return "It tolerates the failure of 1 node, as long as the other can fence it (two-controller mode)."
	}
	return fmt.Sprintf("It tolerates the failure of %s: %d of its %d voters make a quorum.", failures, len(c.Nodes)/2+1, len(c.Nodes))
}

// domainTolerances says how many failures each domain tolerates, if rules can make that differ from the cluster's number.
func (c *Config) domainTolerances() (lines []string) {
	if !slices.ContainsFunc(c.Domains, func(d Domain) bool { return d.Nodes != nil || d.ApartFrom != nil }) {
		return nil
	}
	for _, d := range c.Domains {
		where := "any controller"
		if d.Nodes != nil {
			where = say.Or(d.Nodes)
		}
		if d.ApartFrom != nil {
			where += ", apart from " + strings.Join(d.ApartFrom, ", ")
		}
		tolerates := "no failure of its node"
		if n := c.DomainTolerates(d); n > 0 {
			tolerates = "the failure of " + say.Count(n, "node")
		}
		lines = append(lines, fmt.Sprintf("The domain %s runs on %s, and tolerates %s.", d.Name, where, tolerates))
	}
	return lines
}

func (c *Config) failover() string {
	lease := say.Duration(c.Timing.Lease)
	if c.Etcd != nil {
		return fmt.Sprintf("A failover starts about %s after the active dies (the lease).", lease)
	}
	return fmt.Sprintf("A failover starts at most %s after the active dies (the lease).", lease)
}

// protection names what a dirty takeover of the domain can wait for.
func (c *Config) protection(d Domain) string {
	var fence bool
	var watchdog time.Duration
	for _, n := range c.Nodes {
		fence = fence || !n.Witness && n.Fence != nil
		if !n.Witness && n.Watchdog != nil {
			watchdog = max(watchdog, n.Watchdog.Timeout)
		}
	}
	var ways []string
	if fence {
		ways = append(ways, "the fence agent to power the node off")
	}
	if watchdog > 0 {
		ways = append(ways, fmt.Sprintf("the watchdog's worst case (at least twice its timeout of %s)", say.Duration(watchdog)))
	}
	if d.AssumeStoppedAfter > 0 {
		ways = append(ways, fmt.Sprintf("assume_stopped_after (%s, so about %s in all)",
			say.Duration(d.AssumeStoppedAfter), say.Duration(c.Timing.Lease+d.AssumeStoppedAfter)))
	}
	return say.Or(ways)
}

// Warnings lists what is legal in the config but may not be what its author wants.
func (c *Config) Warnings() []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	switch voters := len(c.Nodes); {
	case c.Etcd != nil || c.Pair() || !c.needsQuorum():
	case voters == 2:
		warn("two voters alone tolerate no failure: when either is lost without a clean shutdown, the active/standby services stop on both. " +
			"Add a witness, or give two controllers a fence agent each")
	case voters%2 == 0:
		warn("%d voters tolerate no more failures than %d do; add or remove a witness", voters, voters-1)
	}
	for _, d := range c.Domains {
		if !slices.ContainsFunc(c.Groups, func(g Group) bool { return g.Domain == d.Name }) {
			warn("the domain %s has no group, so its settings have no effect", d.Name)
		}
		if slow := c.slowerToStop(d); len(slow) > 0 {
			warn("the domain %s assumes that its services have stopped after %s, but %s may take longer to stop",
				d.Name, say.Duration(d.AssumeStoppedAfter), strings.Join(slow, ", "))
		}
	}
	for s := range c.Services() {
		_, block := s.Driver()
		if block.Traits().Exclusive && s.Domain == "" && len(c.NodesFor(s)) > 1 && !strings.Contains(block.resource(), varPrefix) {
			warn("%s is all-active, so every controller will hold %s at once", s.Name, block.resource())
		}
	}
	for _, problem := range c.unworkable {
		warn("%s", problem.Message)
	}
	return slices.Concat(warnings, c.timingWarnings(), c.secretWarnings(), c.variableWarnings())
}

// slowerToStop names the agents whose stop may outlast the domain's assumption.
func (c *Config) slowerToStop(d Domain) []string {
	var names []string
	for s := range c.Services() {
		if s.Domain != d.Name || !s.Agent() || d.AssumeStoppedAfter == 0 {
			continue
		}
		timeout := s.StopTimeout
		if s.Promotable() {
			timeout = s.Traits().DemoteTimeout
		}
		if timeout > d.AssumeStoppedAfter {
			names = append(names, s.Name)
		}
	}
	return names
}
