package config

import "iter"

// Node finds a node by name.
func (c *Config) Node(name string) (Node, bool) {
	for _, n := range c.Nodes {
		if n.Name == name {
			return n, true
		}
	}
	return Node{}, false
}

// NodeNames names every node, in the config's order.
func (c *Config) NodeNames() []string {
	var names []string
	for _, n := range c.Nodes {
		names = append(names, n.Name)
	}
	return names
}

// Controllers names the nodes that may be active, in the config's order.
func (c *Config) Controllers() []string {
	var names []string
	for _, n := range c.Nodes {
		if !n.Witness {
			names = append(names, n.Name)
		}
	}
	return names
}

// DomainNames names every domain, in the config's order.
func (c *Config) DomainNames() []string {
	var names []string
	for _, d := range c.Domains {
		names = append(names, d.Name)
	}
	return names
}

// Domain finds a domain by name.
func (c *Config) Domain(name string) (Domain, bool) {
	for _, d := range c.Domains {
		if d.Name == name {
			return d, true
		}
	}
	return Domain{}, false
}

// Services yields every service in the config's order.
func (c *Config) Services() iter.Seq[*Service] {
	return func(yield func(*Service) bool) {
		for g := range c.Groups {
			for s := range c.Groups[g].Services {
				if !yield(&c.Groups[g].Services[s]) {
					return
				}
			}
		}
	}
}

// Service finds a service by name.
func (c *Config) Service(name string) (*Service, bool) {
	for s := range c.Services() {
		if s.Name == name {
			return s, true
		}
	}
	return nil, false
}

// Dirty reports whether the domain has a service that the guard cannot be sure to undo.
func (c *Config) Dirty(domain string) bool {
	for s := range c.Services() {
		if s.Domain == domain && !s.Traits().Undo.Sure() {
			return true
		}
	}
	return false
}

// Protected reports whether the node has a watchdog or a fence agent. A takeover from it waits for that.
func (n Node) Protected() bool { return !n.Witness && (n.Watchdog != nil || n.Fence != nil) }

// HasAllActive reports whether some service runs on every controller, and so without a lease.
func (c *Config) HasAllActive() bool {
	for s := range c.Services() {
		if s.Domain == "" {
			return true
		}
	}
	return false
}

// Promotables lists the services that have a copy on each controller, as they were written.
func (c *Config) Promotables() []*Service { return c.promotables }

func (c *Config) listPromotables() {
	for s := range c.Services() {
		if s.Promotable() {
			c.promotables = append(c.promotables, s)
		}
	}
}
