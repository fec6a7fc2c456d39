package raftstore

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/storetest"
)

func (c *cluster) wipe(name string) {
	c.kill(name)
	if err := os.RemoveAll(filepath.Join(c.dir, name)); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) clusterID(name string) string {
	return c.stores[name].node.Load().disk.identity().ClusterID
}

func TestANewClusterWaitsForEveryNodeWithTheSameList(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a", "b", "c")
	c.start("a", "b")
	c.reasonHas("a", "c does not")
	all := c.members
	c.members = all[1:]
	c.start("c")
	c.reasonHas("a", "c lists b, c")
	c.reasonHas("b", "c lists b, c")
	c.kill("c")
	c.members = all
	c.start("c")
	c.settled()
}

func TestAClusterGrowsFromOneNodeWithoutANetworkAndShrinksAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a")
	c.stores["a"] = alone(t, filepath.Join(c.dir, "a"))
	lease := storetest.Grant(t, c.stores["a"], time.Minute, "held")
	c.networks["a"] = c.site.Listen(t, "a", c.members)
	c.stores["a"].Attach(c.networks["a"])
	for _, more := range [][]string{{"b"}, {"c"}, {"d", "e"}} {
		for _, name := range more {
			c.members = append(c.members, c.site.Member(name, 1))
		}
		c.start(more...)
		c.reasonHas(more[0], "waiting for its leader to add this node")
		c.steer()
		c.settled()
	}
	c.members = c.members[2:] // without the first leader
	c.steer()
	c.settled()
	c.reasonHas("a", "not a member")
	for _, name := range []string{"a", "b", "c"} {
		c.kill(name)
	}
	if _, err := c.stores["e"].Renew(storetest.Context(t), lease.ID); err != nil {
		t.Fatal(err)
	}
}

func TestAWipedNodeHasNoVoteUntilItHasCaughtUp(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b", "c")
	c.settled()
	c.kill("c")
	rev := storetest.Put(t, c.stores["a"], "key", "only on a and b")
	c.kill("b")
	c.wipe("a")
	c.start("a", "c")
	c.steer()
	c.reasonHas("a", "c is in a cluster already")
	c.reasonHas("c", "a has a new data directory")
	if _, _, err := c.stores["c"].Get(briefly(t), "key"); !errors.Is(err, ha.ErrUnavailable) {
		t.Fatalf("a wiped node and a stale one made a quorum: %v", err)
	}
	c.start("b")
	c.steer()
	c.settled()
	c.kill("b")
	if e := storetest.Get(t, c.stores["a"], "key"); e.Rev != rev {
		t.Fatalf("the key is %+v", e)
	}
}

func TestANodeOfAnotherClusterIsRefusedAndNeitherSideChanges(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a", "b", "c", "d")
	all := c.members
	c.members = all[2:]
	c.start("c", "d")
	storetest.Put(t, c.stores["c"], "theirs", "")
	theirs := c.clusterID("c")
	c.kill("c")
	c.kill("d")
	c.members = all[:2]
	c.start("a", "b")
	storetest.Put(t, c.stores["a"], "ours", "")

	c.members = all[:3]
	c.start("c")
	c.steer()
	c.reasonHas("c", "a is in another cluster")
	n := c.stores["a"].node.Load()
	stranger := c.stores["c"].node.Load()
	if _, err := ask[report](t.Context(), n, stranger.id, callHeartbeat, uint64(99)); err == nil {
		t.Fatal("the stranger took a heartbeat")
	}
	if len(n.servers()) != 2 || c.clusterID("c") != theirs || storetest.Watch(t, c.stores["c"], "").Has("ours") {
		t.Fatalf("the clusters mixed: %v", n.servers())
	}
}

func TestTheLeadMovesOffAvoidedNodesAndThenStays(t *testing.T) {
	t.Parallel()
	c, _ := stubborn(t, "a", "b", "c")
	for _, want := range []string{"c", "b", "a"} {
		c.steer(c.others(want)...)
		storetest.Eventually(t, want+" leads", func() bool { return c.leader() == want })
	}
	changes := c.stores["b"].Status().LeaderChanges
	for name, s := range c.stores {
		s.Steer(ha.Goal{AvoidLeader: []string{name}})
	}
	storetest.Eventually(t, "no successor is found", func() bool {
		_, found := c.stores[c.leader()].node.Load().leadership.Load().successor(t.Context(), false)
		return !found
	})
	changes = max(changes, c.stores["b"].Status().LeaderChanges)
	time.Sleep(500 * time.Millisecond)
	if now := c.stores["b"].Status().LeaderChanges; now > changes+1 {
		t.Fatalf("the lead went round %d times", now-changes)
	}
}

func TestALeaderThatClosesPassesOnTheLead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a", "b", "c")
	c.election = time.Hour
	c.start("a", "b", "c")
	c.settled()
	storetest.Put(t, c.stores["a"], "key", "value")
	storetest.Eventually(t, "a has a successor", func() bool {
		_, found := c.stores["a"].node.Load().leadership.Load().successor(t.Context(), false)
		return found
	})
	if err := c.stores["a"].Close(); err != nil {
		t.Fatal(err)
	}
	c.kill("a")
	storetest.Put(t, c.stores["b"], "key", "value")
}

func TestTheElectionTimeoutChangesOnALiveCluster(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b", "c")
	for _, election := range []time.Duration{2 * time.Second, 400 * time.Millisecond} {
		for _, s := range c.stores {
			s.Steer(ha.Goal{Election: election})
		}
		for name, s := range c.stores {
			storetest.Eventually(t, name+" has the new timeout", func() bool { return s.node.Load().election == election })
			storetest.Put(t, s, "key", "value")
		}
	}
}

func TestOnePulledCableCostsNoElection(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.election = 2 * time.Second
	c.members = []ha.Member{c.site.Member("a", 2), c.site.Member("b", 2), c.site.Member("c", 2)}
	c.start("a", "b", "c")
	c.settled()
	lease := storetest.Grant(t, c.stores["b"], time.Minute)
	changes := c.stores["b"].Status().LeaderChanges
	for link := range 2 {
		c.site.Hold(func(_, _, address string) bool {
			return slices.ContainsFunc(c.members, func(m ha.Member) bool { return m.Addresses[link] == address })
		})
		for until := time.Now().Add(5 * c.election / 4); time.Now().Before(until); time.Sleep(50 * time.Millisecond) {
			storetest.Put(t, c.stores["b"], "key", "value")
			if _, err := c.stores["c"].Renew(storetest.Context(t), lease.ID); err != nil {
				t.Fatal(err)
			}
		}
	}
	if now := c.stores["b"].Status().LeaderChanges; now != changes {
		t.Fatalf("there were %d elections", now-changes)
	}
}
