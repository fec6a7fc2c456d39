package raftstore

import (
	"testing"
	"time"

	"smd/internal/ha/storetest"
)

// Load can only make the election later, so the bound holds on any machine.
func TestAShortTimeoutStartsNoElectionDuringACommonStall(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a", "b", "c")
	c.election = commonStall / 4
	c.start("a", "b", "c")
	c.settled()
	for range 3 {
		old := c.leader()
		next := c.stores[c.others(old)[0]]
		last := next.leader.get()
		c.site.Isolate(old)
		for end := time.Now().Add(time.Minute); next.leader.get().term == last.term; time.Sleep(time.Millisecond) {
			if time.Now().After(end) {
				t.Fatal("no leader was elected")
			}
		}
		// The other follower may have heard the leader last a heartbeat earlier.
		if after := time.Since(last.heard); nameOf(last.id) == old && after < commonStall*3/4 {
			t.Fatalf("a new leader was elected after %s of silence", after)
		}
		c.site.Hold(nil)
		storetest.Put(t, c.stores[old], "key", "value")
	}
}
