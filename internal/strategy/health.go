package strategy

import (
	"cmp"
	"fmt"

	"smd/internal/config"
	"smd/internal/state"
)

func (a action) awaitHealth() {
	if why := a.d.ailment(a.pinned()); why != "" {
		a.Try.HealthySince = 0
		a.wait("%s", why)
		return
	}
	a.Try.HealthySince = cmp.Or(a.Try.HealthySince, a.d.Now)
	if a.d.before(a.Try.HealthySince.Add(a.spec.For)) {
		a.wait("all is well, and must stay so for %s", short(a.spec.For))
	} else {
		a.succeed("all is well")
	}
}

// ailment says what keeps a node, or without one every unlocked node, from being healthy.
func (c Cluster) ailment(only string) string {
	for _, d := range c.Config.Domains {
		if c.View.Active(d.Name) == "" {
			return "domain " + d.Name + " has no active"
		} else if c.View.Swacts.Value(d.Name).Open() {
			return "domain " + d.Name + " is in a swact"
		}
	}
	for _, n := range c.Config.Nodes {
		if n.Name == only || only == "" && c.View.Admin(n.Name) == state.Unlocked {
			if why := cmp.Or(c.absence(n.Name), c.nodeAilment(n)); why != "" {
				return why
			}
		}
	}
	return ""
}

func (c Cluster) nodeAilment(n config.Node) string {
	if n.Witness {
		return ""
	}
	report, _ := c.View.Report(n.Name)
	for _, d := range c.Config.Domains {
		f := report.Domains[d.Name]
		if f.Probing {
			return n.Name + " is still looking for leftover services"
		} else if why := cmp.Or(f.Unclean, f.Behind, f.Unreachable); why != "" {
			return fmt.Sprintf("on %s, %s", n.Name, why)
		}
	}
	evicted := c.View.Locks.Value(n.Name).Evict
	for s := range c.Config.Services() {
		r := c.View.Services.Value(state.OnNode(n.Name, s.Name))
		// The node's own idea of what is desired can lag behind an unlock or a swact.
		due := s.Domain == "" && !evicted || s.Domain != "" && c.View.Active(s.Domain) == n.Name
		if r.Status != "" || due && r.State != state.EnabledActive && !c.heldBack(s) {
			return fmt.Sprintf("%s on %s is %s: %s", s.Name, n.Name, cmp.Or(r.Status, r.State, state.Initial), cmp.Or(r.Reason, "it has yet to report"))
		}
	}
	return ""
}

// heldBack reports whether an operator has stopped a service, or one that it needs.
func (c Cluster) heldBack(s *config.Service) bool {
	seen := map[string]bool{s.Name: true}
	for queue := []*config.Service{s}; len(queue) > 0; queue = queue[1:] {
		if c.View.Controls.Value(queue[0].Name).StoppedBy != "" {
			return true
		}
		for _, name := range queue[0].Needs {
			if need, ok := c.Config.Service(name); ok && !seen[name] {
				seen[name], queue = true, append(queue, need)
			}
		}
	}
	return false
}
