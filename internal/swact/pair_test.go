package swact

import (
	"testing"
	"time"

	"smd/internal/config"
)

// Under two orders of the domains, each node could take itself for the one with the first turn.
func TestTheScheduleOfAPairNamesItsFirstDomain(t *testing.T) {
	node := config.Node{Fence: &config.Fence{Delay: 15 * time.Second}}
	schedule := func(first, second string) string {
		cfg := &config.Config{Nodes: []config.Node{node, node}, Domains: []config.Domain{{Name: first}, {Name: second}}}
		return Pair{Config: cfg}.Schedule()
	}
	if schedule("a", "b") == schedule("b", "a") {
		t.Error("another first domain leaves the schedule as it was")
	}
	if schedule("a", "b") != schedule("a", "c") {
		t.Error("another second domain changes the schedule")
	}
}
