package config

import (
	"iter"
	"strings"
)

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
		if s.Domain == domain && s.lingers() {
			return true
		}
	}
	return false
}

// Protected reports whether the node has a watchdog or a fence agent. A takeover from it waits for that.
func (n Node) Protected() bool { return !n.Witness && (n.Watchdog != nil || n.Fence != nil) }

// Agent reports whether an OCF or LSB agent runs the service.
func (s *Service) Agent() bool { return s.OCF != nil || s.LSB != nil }

// lingers reports whether only a command, and no kill, undoes the service.
func (s *Service) lingers() bool {
	return s.Agent() || (s.Systemd != nil && strings.HasSuffix(s.Systemd.Unit, ".mount"))
}

// Promotable reports whether the service has a started and a promoted state.
func (s *Service) Promotable() bool { return s.OCF != nil && s.OCF.Promotable }

// Driver names the service's driver.
func (s *Service) Driver() string {
	switch {
	case s.Exec != nil:
		return "exec"
	case s.IP != nil:
		return "ip"
	case s.Systemd != nil:
		return "systemd"
	case s.OCF != nil:
		return "ocf"
	default:
		return "lsb"
	}
}
