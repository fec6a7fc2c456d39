package config

import "net"

// Hosts lists the node's addresses without their ports.
func (n Node) Hosts() []string { return each(n.Addresses, hostOf) }

// Host is the node's main address without its port, or empty if it has none.
func (n Node) Host() string {
	if len(n.Addresses) == 0 {
		return ""
	}
	return hostOf(n.Addresses[0])
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address) // Parse has checked it
	return host
}
