package raftstore

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/storetest"
)

var (
	churnFaults = flag.Int("faults", 16, "how many faults TestChurn throws")
	churnSeed   = flag.Uint64("seed", 1, "the seed of TestChurn's faults; 0 picks one")
)

const (
	churnElection = 100 * time.Millisecond
	// churnLease outlasts an election, so that most leases meet a new leader before they end.
	churnLease = 1200 * time.Millisecond
	churnCall  = 500 * time.Millisecond
)

// churnJudge keeps its own clock, and believes only what callers were told.
type churnJudge struct {
	mu sync.Mutex
	// promised is until when a lease must last, and gone when it was first seen to have ended, both by its key.
	promised, gone map[string]time.Time
	// written holds the revision that each acknowledged write was given.
	written map[string]ha.Revision
}

func (j *churnJudge) promise(key string, called time.Time, ttl time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.promised[key] = called.Add(ttl)
}

func (j *churnJudge) sawEnd(key string) {
	now := time.Now()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.gone[key].IsZero() {
		j.gone[key] = now
	}
}

// storm is a cluster under random faults, with callers on every node.
type storm struct {
	*cluster
	random *rand.Rand
	judge  churnJudge
	serial atomic.Int64
	// callers holds what ends each running node's callers.
	callers map[string]func()
	all     map[string]ha.Member
}

// TestChurn checks the store's promises through partitions, restarts, transfers of the lead, joins,
// removals, wipes and snapshots. The seed fixes the faults, though not how the nodes' goroutines interleave.
func TestChurn(t *testing.T) {
	t.Parallel()
	seed := *churnSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-seed %d", seed)
	c := &storm{
		cluster: newCluster(t), random: rand.New(rand.NewPCG(seed, 0)), callers: map[string]func(){}, all: map[string]ha.Member{},
		judge: churnJudge{promised: map[string]time.Time{}, gone: map[string]time.Time{}, written: map[string]ha.Revision{}},
	}
	c.election = churnElection
	c.snapshotEvery = 100
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		c.all[name] = c.site.Member(name, 1)
	}
	c.members = []ha.Member{c.all["a"], c.all["b"], c.all["c"]}
	defer c.stopCallers()
	c.boot("a", "b", "c")
	c.settled()
	faults := []func(){c.cutLeader, c.partition, c.cutOneWay, c.restartSome, c.transfer, c.resize, c.resize, c.wipeOne}
	for i := 0; i < *churnFaults && !t.Failed(); i++ {
		if i%len(faults) == 0 {
			c.random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
			c.checkLeases()
		}
		faults[i%len(faults)]()
		c.linger()
		c.site.Hold(nil)
	}
	c.stopCallers()
	c.settled()
	c.agree()
	ended := c.checkLeases()
	c.checkWrites()
	t.Logf("%d leases ran out, and %d writes were acknowledged", ended, len(c.judge.written))
	if ended == 0 || len(c.judge.written) == 0 {
		t.Error("the judge had nothing to check")
	}
}

func (c *storm) linger() { time.Sleep(time.Duration(c.random.Int64N(int64(churnLease)))) }

func (c *storm) pick() string { return names(c.members)[c.random.IntN(len(c.members))] }

func (c *storm) cutLeader() {
	leader := c.leader()
	c.t.Log("cutting off the leader", leader)
	c.site.Isolate(leader)
	time.Sleep(churnLease / 2)
}

func (c *storm) partition() {
	side := []string{c.pick(), c.pick()}
	c.t.Log("cutting off", side)
	c.site.Isolate(side...)
}

// cutOneWay leaves a follower that misses renewals, and then takes the leader away.
func (c *storm) cutOneWay() {
	leader, deaf := c.leader(), c.pick()
	c.t.Log(deaf, "does not hear", leader)
	c.site.Hold(func(from, to, _ string) bool { return from == leader && to == deaf })
	c.linger()
	c.site.Isolate(leader)
}

func (c *storm) restartSome() {
	some := slices.Compact(slices.Sorted(slices.Values([]string{c.pick(), c.pick(), c.pick()})))
	c.t.Log("restarting", some)
	for _, name := range some {
		c.callers[name]()
		c.kill(name)
	}
	c.linger()
	c.boot(some...)
}

func (c *storm) transfer() {
	leader := c.leader()
	c.t.Log("moving the lead from", leader)
	c.steer(leader)
}

// resize adds or removes a member, while another may be cut off.
func (c *storm) resize() {
	c.settled()
	absent := slices.DeleteFunc(slices.Sorted(maps.Keys(c.all)), func(name string) bool { return c.stores[name] != nil })
	cut, leaver, grow := c.pick(), c.pick(), c.random.IntN(2) == 0
	c.site.Isolate(cut)
	if len(c.members) == 3 || (len(absent) > 0 && grow) {
		c.t.Log("adding", absent[0], "while", cut, "is cut off")
		c.members = append(slices.Clone(c.members), c.all[absent[0]])
		c.boot(absent[0])
		return
	}
	c.t.Log("removing", leaver, "while", cut, "is cut off")
	c.members = slices.DeleteFunc(slices.Clone(c.members), func(m ha.Member) bool { return m.Name == leaver })
	c.steer()
	c.linger()
	c.site.Hold(nil)
	c.settled()
	c.callers[leaver]()
	c.wipe(leaver)
}

// wipeOne waits until every member votes, so that a majority keeps its disk.
func (c *storm) wipeOne() {
	c.settled()
	name := c.pick()
	c.t.Log("wiping", name)
	c.callers[name]()
	c.wipe(name)
	c.boot(name)
}

func (c *storm) boot(nodes ...string) {
	c.start(nodes...)
	c.steer()
	for _, name := range nodes {
		s := c.stores[name]
		ctx, cancel := context.WithCancel(c.t.Context())
		var all sync.WaitGroup
		for _, caller := range []func(context.Context, *Store){c.watchLeases, c.write, c.holdLease, c.holdLease, c.holdLease} {
			all.Go(func() {
				for ctx.Err() == nil {
					caller(ctx, s)
				}
			})
		}
		c.callers[name] = func() {
			cancel()
			all.Wait()
		}
	}
}

func (c *storm) stopCallers() {
	for _, stop := range c.callers {
		stop()
	}
}

// watchLeases sees a lease end as the node that would take over does.
func (c *storm) watchLeases(ctx context.Context, s *Store) {
	for u := range s.Watch(ctx, "lease/") {
		for _, key := range u.Deleted {
			c.judge.sawEnd(key)
		}
	}
}

// holdLease renews one lease a few times, and then leaves it to run out.
func (c *storm) holdLease(ctx context.Context, s *Store) {
	key := fmt.Sprint("lease/", c.serial.Add(1))
	limited, cancel := context.WithTimeout(ctx, churnCall)
	defer cancel()
	called := time.Now()
	lease, err := s.Grant(limited, churnLease)
	if err == nil {
		c.judge.promise(key, called, lease.TTL)
		_, err = s.Commit(limited, ha.Txn{Then: []ha.Op{{Key: key, Lease: lease.ID}}})
	}
	for left := rand.N(8); left > 0 && ctx.Err() == nil && !errors.Is(err, ha.ErrLeaseEnded); left-- {
		time.Sleep(churnLease / 10)
		if lease.ID != 0 {
			err = c.renew(ctx, s, key, lease.ID)
		}
	}
	if errors.Is(err, ha.ErrLeaseEnded) {
		c.judge.sawEnd(key)
	}
}

func (c *storm) renew(ctx context.Context, s *Store, key string, id ha.LeaseID) error {
	ctx, cancel := context.WithTimeout(ctx, churnCall)
	defer cancel()
	called := time.Now()
	ttl, err := s.Renew(ctx, id)
	if err == nil {
		c.judge.promise(key, called, ttl)
	}
	return err
}

func (c *storm) write(ctx context.Context, s *Store) {
	key := fmt.Sprint("write/", c.serial.Add(1))
	ctx, cancel := context.WithTimeout(ctx, churnCall)
	defer cancel()
	rev, err := s.Commit(ctx, ha.Txn{If: []ha.Cond{{Key: key}}, Then: []ha.Op{{Key: key}}})
	if errors.Is(err, ha.ErrConflict) {
		c.t.Errorf("the write of %s met itself", key)
	} else if err == nil {
		c.judge.mu.Lock()
		c.judge.written[key] = rev
		c.judge.mu.Unlock()
	}
	time.Sleep(50 * time.Millisecond)
}

// checkLeases returns how many have ended. A slow judge only sees an end late, so it never blames the store wrongly.
func (c *storm) checkLeases() int {
	c.judge.mu.Lock()
	defer c.judge.mu.Unlock()
	for key, gone := range c.judge.gone {
		if early := c.judge.promised[key].Sub(gone); early > 0 {
			c.t.Errorf("%s ended %s early", key, early)
		}
	}
	return len(c.judge.gone)
}

func (c *storm) checkWrites() {
	for name, s := range c.stores {
		m := storetest.Watch(c.t, s, "write/")
		for key, rev := range c.judge.written {
			if got := m.Entries[key].Rev; got != rev {
				c.t.Fatalf("%s was acknowledged at revision %d, and %s has it at %d", key, rev, name, got)
			}
		}
		if reason, _ := s.Diverged(); reason != "" {
			c.t.Errorf("%s counts as diverged, though no disk went back: %s", name, reason)
		}
	}
}
