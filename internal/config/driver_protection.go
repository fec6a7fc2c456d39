package config

import (
	"fmt"
	"slices"
)

// Unprotected reports whether only an operator could end the wait for a lost controller, if a kill is not sure to end the service there.
func (c *Config) Unprotected(node string, s *Service) bool {
	n, _ := c.Node(node)
	domain, _ := c.Domain(s.Domain)
	controllers := c.NodesFor(s)
	return s.Domain != "" && len(controllers) > 1 && slices.Contains(controllers, node) && !n.Protected() && domain.AssumeStoppedAfter == 0
}

// UnprotectedReason tells people of that, given the driver's reason why the service lingers.
func UnprotectedReason(node string, s *Service, why string) string {
	return fmt.Sprintf("smd could not be sure to stop %s if it lost %s, so it would not fail over: %s; "+
		"give %[2]s a watchdog or a fence agent, or set assume_stopped_after on the domain %[4]s", s.Name, node, why, s.Domain)
}
