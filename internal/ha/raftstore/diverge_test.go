package raftstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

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

func TestANodeWhoseDirectoryIsLostAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(dir, older string) error{
		"deleted":  func(dir, _ string) error { return os.RemoveAll(dir) },
		"replaced": func(dir, older string) error { return errors.Join(os.Rename(dir, dir+".old"), os.Rename(older, dir)) },
		"copied over": func(dir, older string) error {
			data, err := os.ReadFile(filepath.Join(older, liveDir, dbFile))
			return errors.Join(err, os.WriteFile(filepath.Join(dir, liveDir, dbFile), data, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, older := filepath.Join(t.TempDir(), "store"), filepath.Join(t.TempDir(), "older")
			s := alone(t, dir)
			lease := storetest.Grant(t, s, time.Minute)
			if err := os.CopyFS(older, os.DirFS(dir)); err != nil {
				t.Fatal(err)
			}
			storetest.Put(t, s, "key", "")
			if err := lose(dir, older); err != nil {
				t.Fatal(err)
			}
			if _, err := s.Commit(briefly(t), ha.Txn{Then: []ha.Op{{Key: "lost"}}}); err == nil {
				t.Fatal("a write was acknowledged")
			}
			if _, err := s.Renew(storetest.Context(t), lease.ID); err != nil || !s.Status().DirLost {
				t.Fatalf("renewal: %v, status: %+v", err, s.Status())
			}
		})
	}
}

func TestEveryFlippedBitOfASnapshotsDescriptionIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b")
	storetest.Put(t, c.stores["a"], "key", "")
	leader := c.leader()
	n := c.stores[leader].node.Load()
	if err := n.takeSnapshot(); err != nil {
		t.Fatal(err)
	}
	c.kill(leader)
	want, _, err := n.snapshots.newest()
	path := filepath.Join(n.snapshots.dir, want.ID, "meta.json")
	good, readErr := os.ReadFile(path)
	file, openErr := os.OpenFile(path, os.O_WRONLY, 0)
	if err := errors.Join(err, readErr, openErr); err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for bit := range 8 * len(good) {
		bad := slices.Clone(good)
		bad[bit/8] ^= 1 << (bit % 8)
		if _, err := file.WriteAt(bad, 0); err != nil {
			t.Fatal(err)
		}
		got, _, err := n.snapshots.newest()
		if err != nil {
			continue
		}
		// Raft only asks whether this index is committed, which any within the snapshot is.
		got.ConfigurationIndex = want.ConfigurationIndex
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("this description was believed: %s", bad)
		}
	}
}

func TestALeaderReplacesItsDamagedSnapshotForAFollowerThatNeedsIt(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"meta.json", "state.bin"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			c, lead := stubborn(t, "a", "b", "c")
			n := lead.node
			late := c.others(n.store.opts.Self)[0]
			c.wipe(late)
			rev := c.churn(n.store.opts.Self, 2*trailingEntries)
			err := n.takeSnapshot()
			paths, _ := filepath.Glob(filepath.Join(n.snapshots.dir, "*", file))
			if err := errors.Join(err, os.Truncate(paths[0], 20)); err != nil {
				t.Fatal(err)
			}
			c.start(late)
			storetest.Watch(t, c.stores[late], "").Reach(rev)
		})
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
	soon, cancel := context.WithTimeout(storetest.Context(t), 300*time.Millisecond)
	defer cancel()
	_, err = follower.Grant(soon, time.Minute)
	release()
	if !errors.Is(err, ha.ErrUnavailable) {
		t.Fatalf("its write ended with %v", err)
	}
	storetest.Put(t, follower, "key", "healed")
	c.agree()
}
