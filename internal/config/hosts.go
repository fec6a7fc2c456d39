package config

import "net"

// Hosts lists the node's addresses without their ports.
func (n Node) Hosts() []string {
	return each(n.Addresses, func(address string) string {
		host, _, _ := net.SplitHostPort(address) // Parse has checked it
		return host
	})
}
