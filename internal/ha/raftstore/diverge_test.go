package raftstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/ha/storetest"
)

// copyDisk restarts a node, and returns what puts its directory back as it was then.
func (c *cluster) copyDisk(name string) (putBack func()) {
	dir, saved := filepath.Join(c.dir, name), c.t.TempDir()
	c.kill(name)
	if err := os.CopyFS(saved, os.DirFS(dir)); err != nil {
		c.t.Fatal(err)
	}
	c.start(name)
	return func() {
		if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(saved))); err != nil {
			c.t.Fatal(err)
		}
	}
}

// forgetWrites leaves a alone with some acknowledged writes: b was down, and c is back from a copy. Neither runs.
func forgetWrites(t *testing.T, writes int) *cluster {
	c := running(t, "a", "b", "c")
	c.settled()
	putBack := c.copyDisk("c")
	c.settled()
	c.kill("b")
	for i := range writes {
		storetest.Put(t, c.stores["a"], fmt.Sprint("lock/", i), "held")
	}
	c.kill("c")
	putBack()
	return c
}

// agree waits until every node has the same state.
func (c *cluster) agree() {
	c.t.Helper()
	storetest.Eventually(c.t, "the replicas agree", func() bool {
		var all [][]ha.Entry
		for _, s := range c.stores {
			s.machine.mu.Lock()
			all = append(all, s.machine.state.List(""))
			s.machine.mu.Unlock()
		}
		return !slices.ContainsFunc(all, func(entries []ha.Entry) bool { return !reflect.DeepEqual(entries, all[0]) })
	})
}

func TestAReplicaThatHasDivergedIsNamedAndHealed(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		lost, later int
		snapshot    bool
	}{
		"ahead of the leader":     {lost: 20, later: 1},
		"behind the leader":       {lost: 1, later: 20},
		"inside its own snapshot": {lost: 5, later: 20, snapshot: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := forgetWrites(t, tc.lost)
			a := c.stores["a"]
			id := a.Status().NodeID
			if n := a.node.Load(); tc.snapshot {
				config := n.raft.ReloadableConfig()
				config.TrailingLogs = 0
				if err := errors.Join(n.raft.ReloadConfig(config), n.takeSnapshot()); err != nil {
					t.Fatal(err)
				}
			}
			c.site.Isolate("a")
			c.start("b", "c")
			for i := range tc.later {
				storetest.Put(t, c.stores["b"], fmt.Sprint("later/", i), "")
			}
			c.site.Hold(nil)
			c.agree()
			c.settled()
			for name, s := range c.stores {
				if reason, _ := s.Diverged(); (reason != "") != (name == "a") {
					t.Errorf("%s says of divergence: %q", name, reason)
				}
			}
			// It still votes, also after a restart.
			c.kill("a")
			c.start("a")
			c.kill("c")
			storetest.Put(t, c.stores["a"], "key", "")
			c.agree()
			if c.stores["a"].Status().NodeID != id {
				t.Error("the node has a new ID")
			}
		})
	}
}

func TestAVoterFromAnOldCopyElectsNoLeaderThatLacksWhatAPeerHasCommitted(t *testing.T) {
	t.Parallel()
	c := forgetWrites(t, 1)
	// The node that has the write stands for no election meanwhile.
	c.kill("a")
	c.election = time.Minute
	c.start("a")
	c.election = 0
	c.start("b", "c")
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if leader := c.stores["c"].Status().Leader; leader != "" {
			t.Fatalf("%s was elected without the write", leader)
		}
	}
	c.stores["a"].node.Load().campaign()
	if storetest.Get(t, c.stores["b"], "lock/0").Rev == 0 {
		t.Fatal("the write is lost")
	}
}

// Until it is healed, such a replica would judge its own claim by records that no other has.
func TestAReplicaThatHasDivergedGetsNoWriteIn(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b", "c")
	c.settled()
	follower := c.stores["a"]
	if follower.Status().Leader == "a" {
		follower = c.stores["b"]
	}
	storetest.Put(t, follower, "key", "")
	c.agree()
	// Its healing is held up, and its copy has a lease that no other has.
	release, err := follower.node.Load().lockLog(storetest.Context(t))
	if err != nil {
		t.Fatal(err)
	}
	follower.machine.mu.Lock()
	follower.machine.state.Do(kv.Command{Kind: kv.Grant, TTL: time.Minute})
	follower.machine.digests[len(follower.machine.digests)-1].Sum = follower.machine.state.Digest()
	follower.machine.mu.Unlock()
	_, err = follower.Grant(briefly(t), time.Minute)
	release()
	if err == nil {
		t.Fatal("its write ended with success")
	}
	storetest.Put(t, follower, "key", "healed")
	c.agree()
	// The error leaves the write in doubt if its time ran out during a try.
	follower.machine.mu.Lock()
	defer follower.machine.mu.Unlock()
	if leases := follower.machine.state.Leases(); len(leases) > 0 {
		t.Fatalf("its write ended with the leases %v", leases)
	}
}
