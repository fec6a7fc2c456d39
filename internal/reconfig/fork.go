package reconfig

import (
	"smd/internal/state"
	"smd/internal/swact"
)

// When etcd goes back to an older config, a node that has run a later one keeps it, and a node that was off takes
// the older. The two may have one service in different domains, so only one side at a time may run any.

// RunsAcrossFork names a node that may run a domain other than the given one, under a config that no
// checked change leads from or to that of the node self. own is that node's report.
func (c Cluster) RunsAcrossFork(self string, own state.Report, domain string) (node, other string) {
	for node, report := range c.View.Reports.All() {
		if node == self || !report.Forked(own) {
			continue
		}
		for name := range c.View.Domains.All() {
			if name != domain && c.mayRun(node, name) {
				return node, name
			}
		}
		// The store may have lost the domain's record too.
		for _, l := range c.View.Leftovers.All() {
			if l.Node == node && l.Domain != domain {
				return node, l.Domain
			}
		}
	}
	return "", ""
}

// AllActiveAcrossFork names a node on the other side that may run one of a domain's services as all-active.
func (c Cluster) AllActiveAcrossFork(self string, own state.Report, domain string) (node, service string) {
	for node, report := range c.View.Reports.All() {
		if node == self || !report.Forked(own) {
			continue
		}
		for s := range c.Config.Services() {
			if key := state.OnNode(node, s.Name); s.Domain == domain && c.outlivesLease(key, s) && c.View.Services.Value(key).State != state.Disabled {
				return node, s.Name
			}
		}
	}
	return "", ""
}

// ExclusiveAcrossFork names a node with a newer config, in which one of the all-active services of self belongs to a domain.
func (c Cluster) ExclusiveAcrossFork(self string, own state.Report) (node, service string) {
	for node, report := range c.View.Reports.All() {
		if node == self || !report.Supersedes(own) || c.View.StillOff(node) {
			continue
		}
		if service := c.ExclusiveOn(self, node); service != "" {
			return node, service
		}
	}
	return "", ""
}

func (c Cluster) mayRun(node, domain string) bool {
	spec, _ := c.Config.Domain(domain)
	spec.Name = domain
	o, lost := swact.Cluster{Config: c.Config, View: c.View, Now: c.Now, Domain: spec}.Obstacle()
	return c.View.Active(domain) == node || (lost && o.Node == node)
}

// checkFork refuses a change that was not checked against what another node runs.
func (c Cluster) checkFork(r Request) error {
	own, next := c.View.Reports.Value(r.Node), Cluster{Config: r.Config, View: c.View}
	for _, d := range r.Config.Domains {
		if node, service := next.AllActiveAcrossFork(r.Node, own, d.Name); node != "" {
			return state.Refuse(state.NotNow, "since the store went back, %s runs %s as all-active, under another config than %s has; %s", node, service, r.Node, c.wayOn(node))
		}
		if node, other := c.RunsAcrossFork(r.Node, own, d.Name); node != "" {
			return state.Refuse(state.NotNow, "since the store went back, %s runs domain %s under another config than %s has, and may run the services of domain %s there; "+
				"first run 'systemctl stop smd smd-guard' on %[1]s, or if it is off, 'smd node confirm-down %[1]s'", node, other, r.Node, d.Name)
		}
	}
	return nil
}
