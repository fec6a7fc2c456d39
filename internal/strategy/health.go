package strategy

import (
	"cmp"
	"fmt"

	"smd/internal/config"
	"smd/internal/replica"
	"smd/internal/state"
	"smd/internal/text/say"
)

func (a action) awaitHealth() {
	if why := a.d.whyUnhealthy(a.pinnedNode()); why != "" {
		a.Try.HealthySince = 0
		a.wait("%s", why)
		return
	}
	a.Try.HealthySince = cmp.Or(a.Try.HealthySince, a.d.Now)
	if a.d.waitUntil(a.Try.HealthySince.Add(a.spec.For)) {
		a.wait("all is well, and must stay so for %s", say.Duration(a.spec.For))
	} else {
		a.succeed("all is well")
	}
}

// whyUnhealthy says what keeps a node from being healthy. If only is empty, it looks at every
// unlocked node.
func (c Cluster) whyUnhealthy(only string) string {
	for _, d := range c.Config.Domains {
		if c.View.Active(d.Name) == "" {
			return "domain " + d.Name + " has no active"
		}
		if c.View.Swacts.Value(d.Name).Open() {
			return "domain " + d.Name + " is in a swact"
		}
	}
	for _, n := range c.Config.Nodes {
		if n.Name == only || only == "" && c.View.Admin(n.Name) == state.Unlocked {
			if why := cmp.Or(c.whyUnavailable(n.Name), c.whyNodeUnhealthy(n)); why != "" {
				return why
			}
		}
	}
	return ""
}

func (c Cluster) whyNodeUnhealthy(n config.Node) string {
	if n.Witness {
		return ""
	}
	report, _ := c.View.Report(n.Name)
	for _, d := range c.Config.Domains {
		f := report.Domains[d.Name]
		if f.Probing {
			return n.Name + " is still looking for leftover services"
		}
		if why := cmp.Or(f.Unclean, f.Behind, f.Unreachable); why != "" {
			return fmt.Sprintf("on %s, %s", n.Name, why)
		}
	}
	evicted := c.View.Locks.Value(n.Name).Evict
	if why := c.View.NotReady(n.Name); why != "" && !evicted {
		return n.Name + " is not ready: " + why
	}
	for _, set := range replica.All(c.Config, c.View) {
		if why := set.Explain(n.Name); why != "" && set.Service.AllowedOn(n.Name) && !evicted && !c.stoppedByOperator(set.Service, n.Name) {
			return fmt.Sprintf("the copy of %s on %s is not in step: %s", set.Service.Name, n.Name, why)
		}
	}
	for s := range c.Config.Services() {
		r := c.View.Services.Value(state.OnNode(n.Name, s.Name))
		// The node's own idea of what is desired can lag behind an unlock or a swact.
		due := s.Domain == "" && s.AllowedOn(n.Name) && !evicted || s.Domain != "" && c.View.Active(s.Domain) == n.Name
		if r.Status != "" || due && r.State != state.EnabledActive && !c.stoppedByOperator(s, n.Name) {
			return fmt.Sprintf("%s on %s is %s: %s", s.Name, n.Name, cmp.Or(r.Status, r.State, state.Initial), cmp.Or(r.Reason, "it has yet to report"))
		}
	}
	return ""
}

// stoppedByOperator reports whether an operator has stopped a service on a node, or one that it needs.
func (c Cluster) stoppedByOperator(s *config.Service, node string) bool {
	seen := map[string]bool{s.Name: true}
	for queue := []*config.Service{s}; len(queue) > 0; queue = queue[1:] {
		if c.View.StoppedBy(node, queue[0].Name) != "" {
			return true
		}
		for _, name := range queue[0].Needs {
			if need, ok := c.Config.Service(name); ok && !seen[name] {
				seen[name] = true
				queue = append(queue, need)
			}
		}
	}
	return false
}
