package raftstore

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/ha/storetest"
)

func (c *cluster) hang(name string) (release func()) {
	gate := make(chan struct{})
	c.faults.Store(name, func() error { <-gate; return nil })
	release = sync.OnceFunc(func() { close(gate) })
	c.t.Cleanup(release)
	return release
}

func (c *cluster) fill(name string) (free func()) {
	c.faults.Store(name, func() error { return &fs.PathError{Op: "write", Path: dbFile, Err: syscall.ENOSPC} })
	return func() { c.faults.Delete(name) }
}

func (c *cluster) diskSays(name, words string) {
	c.t.Helper()
	storetest.Eventually(c.t, fmt.Sprintf("the disk of %s says %q", name, words), func() bool {
		disk := c.stores[name].Status().Disk
		return strings.Contains(disk, words) && (words != "" || disk == "")
	})
}

func TestALeaderWithABadDiskGivesWayAndStaysOfUse(t *testing.T) {
	t.Parallel()
	for words, fault := range map[string]func(*cluster, string) func(){"hang": (*cluster).hang, "no space left": (*cluster).fill} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			c := running(t, "a", "b", "c")
			c.settled()
			sick := c.leader()
			s := c.stores[sick]
			lease := storetest.Grant(t, s, time.Minute)
			m := storetest.Watch(t, s, "")
			heal := fault(c, sick)
			m.Reach(storetest.Put(t, s, "key", "value"))
			c.leader(c.others(sick)...) // this waits until one of them leads
			c.diskSays(sick, words)
			if _, err := s.Renew(storetest.Context(t), lease.ID); err != nil {
				t.Fatal(err)
			}
			heal()
			c.diskSays(sick, "")
			c.settled()
		})
	}
}

func TestLeasesLiveOnWhenEveryDiskIsFull(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b", "c")
	s := c.stores[c.others(r.node.store.opts.Self)[0]]
	lease := storetest.Grant(t, s, time.Minute)
	releases := []func(){c.fill("a"), c.fill("b"), c.fill("c")}
	if _, err := s.Commit(briefly(t), ha.Txn{Then: []ha.Op{{Key: "stuck"}}}); err == nil || errors.Is(err, ha.ErrUnavailable) {
		t.Fatalf("a write that is in doubt gave %v", err)
	}
	c.diskSays(r.node.store.opts.Self, "no space left")
	for range 15 {
		if _, err := s.Renew(storetest.Context(t), lease.ID); err != nil || r.node.silent.Load() {
			t.Fatalf("silent: %t, renewal: %v", r.node.silent.Load(), err)
		}
		time.Sleep(100 * time.Millisecond)
	}
	for _, release := range releases {
		release()
	}
	storetest.Put(t, s, "key", "value")
}

func TestAStalledFollowerShowsItsLagAndCatchesUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a", "b", "c")
	c.snapshotEvery = 50
	c.election = 3 * time.Second
	c.start("a", "b", "c")
	c.settled()
	leader := c.leader()
	stalled, other := c.others(leader)[0], c.others(leader)[1]
	release := c.hang(stalled)
	rev := c.churn(leader, 2*trailingEntries)
	storetest.Eventually(t, "a third node shows the lag", func() bool {
		m := c.stores[other].Status().Members[stalled[0]-'a']
		return m.Reachable && m.Lag >= 2*trailingEntries
	})
	storetest.Eventually(t, "the log is cut short", func() bool {
		first, _ := c.stores[leader].node.Load().disk.FirstIndex()
		return first > trailingEntries/2
	})
	release()
	c.settled()
	c.kill(stalled)
	c.start(stalled)
	storetest.Watch(t, c.stores[stalled], "").Reach(rev)
	c.kill(other)
	storetest.Put(t, c.stores[stalled], "key", "value")
}

// churn makes many writes, and returns the last revision.
func (c *cluster) churn(name string, writes int) ha.Revision {
	var all sync.WaitGroup
	s := c.stores[name]
	for i := range 16 {
		all.Go(func() {
			for range writes / 16 {
				if _, err := s.Commit(storetest.Context(c.t), ha.Txn{Then: []ha.Op{{Key: fmt.Sprint("churn/", i)}}}); err != nil {
					c.t.Error(err)
				}
			}
		})
	}
	all.Wait()
	return storetest.Put(c.t, s, "churn/last", "")
}

func TestARestartWithoutQuorumKnowsWhatWasCommittedAndNoMore(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b", "c")
	leader := r.node.store
	rev := storetest.Put(t, leader, "locked", "yes")
	c.settled()
	for _, s := range c.stores {
		storetest.Watch(t, s, "").Reach(rev)
	}
	c.site.Hold(func(_, _, _ string) bool { return true })
	if _, err := leader.Commit(briefly(t), ha.Txn{Then: []ha.Op{{Key: "locked", Delete: true}}}); err == nil {
		t.Fatal("a write went through without quorum")
	}
	for _, name := range c.others() {
		c.kill(name)
		c.start(name)
		if m := storetest.Watch(t, c.stores[name], ""); m.Rev != rev || !m.Has("locked") {
			t.Errorf("%s starts with revision %d: %v", name, m.Rev, m.Entries)
		}
	}
}

func TestACommandOfANewerVersionHaltsTheNodeAndSaysSo(t *testing.T) {
	t.Parallel()
	s := alone(t, t.TempDir())
	rev := storetest.Put(t, s, "key", "value")
	lead := s.node.Load().leadership.Load()
	newer := []byte{kv.Version + 1}
	if _, err := lead.write(t.Context(), newer); err == nil || !s.Status().Quorum {
		t.Fatalf("the leader proposed what it cannot read: %v", err)
	}
	lead.propose(t.Context(), newer, func() {})
	if status := s.Status(); status.Quorum || !strings.Contains(status.Reason, "upgrade") {
		t.Fatalf("status %+v", status)
	}
	if _, _, err := s.Get(briefly(t), "key"); !errors.Is(err, ha.ErrUnavailable) || storetest.Watch(t, s, "").Rev != rev {
		t.Fatalf("a halted node answered a read: %v", err)
	}
}
