package raftstore

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
	"smd/internal/ha/peer/peertest"
	"smd/internal/ha/storetest"
)

func (c *cluster) offline(name string) Offline {
	return Offline{Dir: filepath.Join(c.dir, name), Cluster: peertest.Cluster, Self: name}
}

func (c *cluster) votes(viewer, name string) bool {
	return c.stores[viewer].Status().Members[name[0]-'a'].Voter
}

func TestRecoverKeepsTheDataAndShutsOldMembersOut(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b", "c")
	storetest.Put(t, c.stores["a"], "lock", "held")
	c.settled()
	if err := Recover(c.offline("a"), nil); !errors.Is(err, ErrInUse) {
		t.Fatalf("recovering a running node: %v", err)
	}
	storetest.Eventually(t, "a has stored everything", func() bool {
		return c.stores["a"].node.Load().raft.LastIndex() == c.stores[c.leader()].node.Load().raft.LastIndex()
	})
	c.kill("a")
	lost := storetest.Grant(t, c.stores["b"], time.Minute)
	lostRev := storetest.Put(t, c.stores["b"], "lost", "")
	c.kill("b")
	c.kill("c")
	err := Recover(c.offline("a"), func(entries []ha.Entry) ([]ha.Entry, error) {
		return append(entries, ha.Entry{Key: "epoch", Value: []byte("1000")}), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	c.members = []ha.Member{c.site.Member("a", 1), c.site.Member("b", 1), c.site.Member("c", 1)}
	c.start("a", "b")
	c.steer()
	c.reasonHas("b", "a is in another cluster")
	s := c.stores["a"]
	if lease := storetest.Grant(t, s, time.Minute); lease.ID <= lost.ID || storetest.Get(t, s, "epoch").Rev <= lostRev {
		t.Fatalf("lease %d or revision %d may be used again", lost.ID, lostRev)
	}
	c.wipe("b")
	c.start("b")
	c.members = c.members[:2]
	c.steer()
	c.settled()
	if m := storetest.Watch(t, c.stores["b"], ""); !m.Has("lock") || !m.Has("epoch") || m.Has("lost") {
		t.Fatalf("the recovered cluster has %v", m.Entries)
	}
}

func TestRestoreMakesANewClusterAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	used := alone(t, usedDir(t))
	entries, rev, err := used.List(storetest.Context(t), "")
	if err != nil || len(entries) != 2 {
		t.Fatalf("List = %v, %v", entries, err)
	}
	at := Offline{filepath.Join(t.TempDir(), "new"), peertest.Cluster, "a"}
	if err := Recover(at, nil); err == nil {
		t.Fatal("recovered from nothing")
	}
	if err := Restore(at, append(entries, entries[0])); !errors.Is(err, ha.ErrInvalid) {
		t.Fatalf("restoring a key twice: %v", err)
	}
	if err := Restore(at, append(entries, ha.Entry{Key: "session", Lease: 7})); err != nil {
		t.Fatal(err)
	}
	if err := Restore(at, nil); err == nil || !strings.Contains(err.Error(), "holds data already") {
		t.Fatalf("restoring over data: %v", err)
	}
	s := alone(t, at.Dir)
	if m := storetest.Watch(t, s, ""); len(m.Entries) != 2 || storetest.Put(t, s, "key", "") <= rev {
		t.Fatalf("the restored store has %v", m.Entries)
	}
}

func TestTheSurvivorOfAPairCarriesOnAndItsPeerRejoins(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b")
	c.steer()
	lease := storetest.Grant(t, c.stores["a"], time.Minute, "held")
	for round, names := range [][2]string{{"a", "b"}, {"b", "a"}, {"b", "a"}} {
		fenced := names[0]
		s := c.stores[names[1]]
		m := storetest.Watch(t, s, "")
		before := storetest.Put(t, c.stores[fenced], "before", "")
		oldID := c.stores[fenced].Status().NodeID
		c.kill(fenced)
		for range 2 {
			if err := s.Shrink(storetest.Context(t)); err != nil {
				t.Fatal(err)
			}
		}
		after := storetest.Put(t, s, "after", "")
		m.Reach(after)
		if m.Entries["before"].Rev != before || s.Generation() != uint64(round+1) {
			t.Fatalf("generation %d has %v", s.Generation(), m.Entries)
		}
		if _, err := s.Renew(storetest.Context(t), lease.ID); err != nil {
			t.Fatal(err)
		}
		c.start(fenced)
		c.steer()
		storetest.Watch(t, c.stores[fenced], "").Reach(after)
		c.settled()
		aside, _ := filepath.Glob(filepath.Join(c.dir, fenced, asidePrefix+"*"))
		if c.stores[fenced].Status().NodeID == oldID || len(aside) == 0 {
			t.Fatal("the peer did not start over")
		}
	}
}

func TestTwoHalvesThatBothShrankStayApart(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b")
	c.settled()
	c.site.Isolate("a")
	for name, s := range c.stores {
		if err := s.Shrink(storetest.Context(t)); err != nil {
			t.Fatal(err)
		}
		storetest.Put(t, s, "key", name)
	}
	c.site.Hold(nil)
	c.steer()
	storetest.Eventually(t, "they meet", func() bool { _, err := c.stores["a"].greet(t.Context(), "b"); return err == nil })
	for name, s := range c.stores {
		if next, _ := s.node.Load().leadership.Load().plan(time.Time{}); next.action == add || string(storetest.Get(t, s, "key").Value) != name {
			t.Fatalf("%s lost its data, or takes the step %+v", name, next)
		}
	}
}

func TestOnlyOneOfTwoVotersCanShrink(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b", "c")
	c.settled()
	if err := c.stores["b"].Shrink(t.Context()); !errors.Is(err, ha.ErrInvalid) {
		t.Fatalf("one of three: %v", err)
	}
}

func TestANodeThatShutsDownGivesUpItsVoteAndEarnsItBack(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b")
	c.settled()
	nonVoter := c.leader()
	other := c.others(nonVoter)[0]
	for _, s := range c.stores {
		s.Steer(ha.Goal{Members: c.members, Leaving: []string{nonVoter}})
	}
	storetest.Eventually(t, "it knows that its vote is gone", func() bool { return !c.votes(nonVoter, nonVoter) && !c.votes(other, nonVoter) })
	c.kill(nonVoter)
	storetest.Put(t, c.stores[other], "key", "written alone")
	c.site.Isolate(nonVoter)
	c.start(nonVoter)
	if err := c.stores[nonVoter].Shrink(t.Context()); !errors.Is(err, ha.ErrInvalid) || c.votes(nonVoter, nonVoter) {
		t.Fatalf("a node without a vote shrank: %v", err)
	}
	c.site.Hold(nil)
	c.steer()
	c.settled()
	c.kill(other)
	if err := c.stores[nonVoter].Shrink(storetest.Context(t)); err != nil || storetest.Get(t, c.stores[nonVoter], "key").Rev == 0 {
		t.Fatalf("with its vote back: %v", err)
	}
}

func TestANodeThatMissedTheLossOfItsVoteCannotShrink(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b")
	leader := r.node.store
	missed := c.others(leader.opts.Self)[0]
	// Its log takes nothing more, as if it died just as the change came.
	if _, err := c.stores[missed].node.Load().lockLog(t.Context()); err != nil {
		t.Fatal(err)
	}
	leader.Steer(ha.Goal{Leaving: []string{missed}})
	storetest.Put(t, leader, "key", "written alone")
	c.site.Isolate(missed)
	c.kill(missed)
	c.start(missed)
	if err := c.stores[missed].Shrink(storetest.Context(t)); !errors.Is(err, ha.ErrInvalid) || c.votes(missed, missed) {
		t.Fatalf("it shrank, and lost a write: %v", err)
	}
}

func TestShrinkRefusesWhileThePeerMayHaveAMajorityWithAThirdMember(t *testing.T) {
	t.Parallel()
	third := raft.ServerID("c/joining")
	change := func(t *testing.T, f raft.Future) {
		if err := f.Error(); err != nil {
			t.Fatal(err)
		}
	}
	start := func(t *testing.T) (*cluster, *node) {
		c := newCluster(t, "a", "b")
		c.election = 3 * time.Second
		c.start("a", "b")
		storetest.Put(t, c.stores["a"], "key", "")
		n := c.stores[c.leader()].node.Load()
		change(t, n.raft.AddNonvoter(third, raft.ServerAddress(third), 0, 0))
		return c, n
	}
	t.Run("joining", func(t *testing.T) {
		t.Parallel()
		c, n := start(t)
		if err := c.stores[c.others(n.store.opts.Self)[0]].Shrink(storetest.Context(t)); !errors.Is(err, ha.ErrInvalid) {
			t.Fatalf("it shrank: %v", err)
		}
		change(t, n.raft.RemoveServer(third, 0, 0))
		if err := c.stores[c.others(n.store.opts.Self)[0]].Shrink(storetest.Context(t)); err != nil {
			t.Fatalf("once the third is gone: %v", err)
		}
	})
	t.Run("removed in one log only", func(t *testing.T) {
		t.Parallel()
		c, n := start(t)
		c.site.Isolate("a")
		n.raft.RemoveServer(third, 0, 0)
		storetest.Eventually(t, "the leader has the entry", func() bool { return len(n.servers()) == 2 })
		if err := n.store.Shrink(storetest.Context(t)); !errors.Is(err, ha.ErrInvalid) {
			t.Fatalf("it shrank: %v", err)
		}
	})
}
