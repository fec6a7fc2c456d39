//go:build !race

// When an address changes, hashicorp/raft 1.7.3 rewrites a follower's entry while it reads the ID there without
// the lock. The ID stays the same, but the race detector objects, so make test runs this file by itself.

package raftstore

import (
	"slices"
	"testing"

	"smd/internal/ha"
	"smd/internal/ha/storetest"
)

func TestAddressesChangeOnALiveClusterAndAWrongOneCutsNobodyOff(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b", "c")
	c.settled()
	c.members = []ha.Member{c.site.Member("a", 1), c.site.Member("b", 1), c.site.Member("c", 1)}
	c.site.Hold(func(_, _, address string) bool {
		return slices.ContainsFunc(c.members, func(m ha.Member) bool { return m.Addresses[0] == address })
	})
	c.steer()
	for _, s := range c.stores {
		storetest.Put(t, s, "key", "value")
	}
	c.site.Hold(nil)
	c.settled()
	storetest.Eventually(t, "the old links are closed", func() bool { return len(c.networks["b"].Links()) == 2 })
}
