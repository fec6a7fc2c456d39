package config

import (
	"maps"
	"slices"
)

func allows(allowed []string, node string) bool {
	return allowed == nil || slices.Contains(allowed, node)
}

// Allows reports whether the domain may run on a controller.
func (d Domain) Allows(node string) bool { return allows(d.Nodes, node) }

// AllowedOn reports whether the service may run on a controller.
func (s *Service) AllowedOn(node string) bool { return allows(s.Nodes, node) }

// NodesOf names the controllers that may run a domain, the preferred first.
func (c *Config) NodesOf(d Domain) []string {
	if d.Nodes == nil {
		return c.Controllers()
	}
	return slices.Clone(d.Nodes)
}

// NodesFor names the controllers that may run a service, in the config's order.
func (c *Config) NodesFor(s *Service) []string {
	return slices.DeleteFunc(c.Controllers(), func(node string) bool { return !s.AllowedOn(node) })
}

// Spreads reports whether a domain goes to the controller that has the fewest. Its own order of nodes comes before that.
func (c *Config) Spreads(d Domain) bool { return c.Spread && d.Nodes == nil }

// DomainTolerates is the number of nodes, whichever they are, that can fail while a domain goes on and no other has to move.
func (c *Config) DomainTolerates(d Domain) int {
	nodes := c.NodesOf(d)
	if d.QuorumOptional {
		return len(nodes) - 1
	}
	return max(0, min(c.Tolerates(), len(nodes)-1-c.mostTaken(d, nodes)))
}

// mostTaken is how many of some nodes the domains that d must be apart from can hold at once.
func (c *Config) mostTaken(d Domain, nodes []string) int {
	holders := map[string]Domain{}
	// seat finds a node for a domain, and moves the holder of that one if it must.
	var seat func(other Domain, tried map[string]bool) bool
	seat = func(other Domain, tried map[string]bool) bool {
		for _, node := range nodes {
			if tried[node] || !other.Allows(node) {
				continue
			}
			tried[node] = true
			if holder, taken := holders[node]; !taken || seat(holder, tried) {
				holders[node] = other
				return true
			}
		}
		return false
	}
	for _, name := range d.ApartFrom {
		other, _ := c.Domain(name)
		seat(other, map[string]bool{})
	}
	return len(holders)
}

// apartGroups lists the sets of domains that apart_from ties together.
func (c *Config) apartGroups() (groups [][]Domain) {
	seen := map[string]bool{}
	for _, first := range c.Domains {
		if seen[first.Name] || first.ApartFrom == nil {
			continue
		}
		seen[first.Name] = true
		group := []Domain{first}
		for i := 0; i < len(group); i++ {
			for _, name := range group[i].ApartFrom {
				if other, _ := c.Domain(name); !seen[name] {
					seen[name] = true
					group = append(group, other)
				}
			}
		}
		groups = append(groups, group)
	}
	return groups
}

// Fit reports whether each domain can have one of its choices of node, with no two that must be apart on one.
// The search can be long, so after patience steps it takes them to fit.
func Fit(domains []Domain, choices map[string][]string, patience int) bool {
	return fit(domains, choices, &patience)
}

func fit(domains []Domain, choices map[string][]string, patience *int) bool {
	*patience -= len(domains)
	if len(domains) == 0 || *patience < 0 {
		return true
	}
	// The domain with the fewest choices is the first to show a dead end.
	next := slices.MinFunc(domains, func(a, b Domain) int { return len(choices[a.Name]) - len(choices[b.Name]) })
	rest := slices.DeleteFunc(slices.Clone(domains), func(d Domain) bool { return d.Name == next.Name })
	return slices.ContainsFunc(choices[next.Name], func(node string) bool {
		left := maps.Clone(choices)
		for _, other := range next.ApartFrom {
			left[other] = slices.DeleteFunc(slices.Clone(left[other]), func(n string) bool { return n == node })
		}
		return fit(rest, left, patience)
	})
}
