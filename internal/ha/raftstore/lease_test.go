package raftstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/ha/storetest"
	"smd/internal/sys/clock"
)

// stubborn is a cluster whose leader takes long to notice that it is cut off.
func stubborn(t *testing.T, nodes ...string) (*cluster, *leadership) {
	t.Helper()
	c := newCluster(t, nodes...)
	c.election = 3 * time.Second
	c.start(nodes...)
	storetest.Put(t, c.stores[nodes[0]], "key", "old")
	c.steer()
	c.settled()
	return c, c.stores[c.leader()].node.Load().leadership.Load()
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func supportedSince(n *node, since clock.Instant) bool {
	n.support.mu.Lock()
	defer n.support.mu.Unlock()
	return n.support.latest > since
}

func TestANonVoterCannotConfirmARenewal(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b", "c", "d")
	leader := r.node.store
	nonVoter := c.others(leader.opts.Self)[0]
	lease := storetest.Grant(t, leader, time.Minute)
	leader.Steer(ha.Goal{Leaving: c.others(leader.opts.Self)[:2]})
	storetest.Eventually(t, "there are three voters", func() bool { return len(votersOf(r.node.servers())) == 3 })
	c.site.Isolate(leader.opts.Self, nonVoter)
	if _, err := leader.Renew(briefly(t), lease.ID); !errors.Is(err, ha.ErrUnavailable) {
		t.Fatalf("a leader that reaches only a non-voter answered %v", err)
	}
}

func TestAnAnswerToAnEarlierRequestCannotConfirmARenewal(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b", "c")
	leader := r.node.store
	name := r.node.store.opts.Self
	lease := storetest.Grant(t, leader, time.Minute)
	c.site.Hold(func(_, to, _ string) bool { return to == name })
	asked := clock.Now()
	go func() { _ = r.confirm(t.Context()) }()
	voter := c.stores[c.others(name)[0]].node.Load()
	storetest.Eventually(t, "a voter has answered", func() bool { return supportedSince(r.node, asked) && supportedSince(voter, asked) })

	c.site.Isolate(name)
	late := make(chan error, 1)
	go func() { _, err := leader.Renew(briefly(t), lease.ID); late <- err }()
	storetest.Eventually(t, "the renewal waits for its confirmation", func() bool {
		leader.machine.mu.Lock()
		defer leader.machine.mu.Unlock()
		return r.leases.Next() > asked.Add(time.Minute) || len(late) > 0
	})
	c.site.Hold(func(from, _, _ string) bool { return from == name })
	if err := <-late; !errors.Is(err, ha.ErrUnavailable) {
		t.Fatalf("a renewal after the cut got %v", err)
	}
}

func TestADeposedLeaderConfirmsNothing(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b", "c")
	old := r.node.store
	name := r.node.store.opts.Self
	lease := storetest.Grant(t, old, time.Minute)
	c.settled()
	c.site.Isolate(name)
	next := c.stores[c.others(name)[0]]
	next.node.Load().campaign()
	storetest.Put(t, next, "key", "new")
	// Now its calls are answered, but it gets no call that would tell it of its successor.
	c.site.Hold(func(_, _, address string) bool { return address == c.members[name[0]-'a'].Addresses[0] })
	if r.node.raft.State() != raft.Leader {
		t.Log("the machine was too slow to catch the old leader unaware")
	}
	if _, err := r.renew(briefly(t), lease.ID); err == nil {
		t.Fatal("the old leader renewed a lease")
	}
	if resp, err := r.read(briefly(t), request{Verb: verbGet, Key: "key"}); err == nil {
		t.Fatalf("the old leader read %q", resp.Entries[0].Value)
	}
}

func TestAnEndDecidedInAnotherTermIsVoid(t *testing.T) {
	t.Parallel()
	s := alone(t, t.TempDir())
	lease := storetest.Grant(t, s, time.Minute, "held")
	lead := s.node.Load().leadership.Load()
	end := kv.Command{Kind: kv.End, Leases: []ha.LeaseID{lease.ID}, Term: lead.term - 1}
	if result := lead.propose(t.Context(), end.Encode(), func() {}); result.Err == nil || storetest.Get(t, s, "held").Rev == 0 {
		t.Fatalf("the end took effect: %+v", result)
	}
}

// One after the other, the two would cost a far leader a round trip for which the lease has no room.
func TestARenewalIsConfirmedDuringANewLeadersBarrierAndAnsweredAfterIt(t *testing.T) {
	t.Parallel()
	s := alone(t, t.TempDir())
	lease := storetest.Grant(t, s, time.Minute)
	present := s.node.Load().leadership.Load()
	lead := &leadership{node: present.node, term: present.term, ctx: present.ctx, leases: present.leases, ready: make(chan struct{})}
	asked := clock.Now()
	answered := make(chan error, 1)
	go func() {
		_, err := lead.renew(t.Context(), lease.ID)
		answered <- err
	}()
	storetest.Eventually(t, "the term is confirmed", func() bool { return supportedSince(lead.node, asked) })
	select {
	case err := <-answered:
		t.Fatalf("before the barrier, a renewal got %v", err)
	case <-briefly(t).Done():
	}
	close(lead.ready)
	if err := <-answered; err != nil {
		t.Fatal(err)
	}
}

func TestALeaseThatIsEndingIsNotRenewed(t *testing.T) {
	t.Parallel()
	c := running(t, "a")
	s := c.stores["a"]
	lease := storetest.Grant(t, s, 2*time.Second)
	release := c.hang("a")
	storetest.Eventually(t, "the end waits for the disk", func() bool {
		s.machine.mu.Lock()
		defer s.machine.mu.Unlock()
		return s.machine.leadership.leases.Next() == 0
	})
	if _, err := s.Renew(briefly(t), lease.ID); !errors.Is(err, ha.ErrUnavailable) {
		t.Fatalf("while its end was not stored, a renewal got %v", err)
	}
	release()
	if _, err := s.Renew(storetest.Context(t), lease.ID); !errors.Is(err, ha.ErrLeaseEnded) {
		t.Fatalf("after its end, a renewal got %v", err)
	}
}

// wantFullLength waits for the end of the lease of the key "held", whose last renewal left at sent.
func wantFullLength(t *testing.T, m *storetest.Mirror, lease ha.Lease, sent time.Time) {
	t.Helper()
	for m.Has("held") {
		m.Next()
	}
	if lasted := time.Since(sent); lasted < lease.TTL {
		t.Fatalf("the lease ended %s after its renewal", lasted)
	}
}

func TestANewLeaderEndsNoLeaseEarly(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b", "c")
	leader := c.leader()
	s := c.stores[c.others(leader)[0]]
	lease := storetest.Grant(t, s, 3*time.Second, "held")
	m := storetest.Watch(t, s, "")
	m.Reach(storetest.Get(t, s, "held").Rev)
	time.Sleep(lease.TTL / 10)
	sent := time.Now()
	if _, err := s.Renew(storetest.Context(t), lease.ID); err != nil {
		t.Fatal(err)
	}
	c.kill(leader)
	wantFullLength(t, m, lease, sent)
}

func TestANewLeaderHearsOfRenewalsThatItMissed(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b", "c")
	old := r.node.store.opts.Self
	successorName, supporter := c.others(old)[0], c.others(old)[1]
	successor := c.stores[successorName]
	lease := storetest.Grant(t, successor, 4*time.Second, "held")
	m := storetest.Watch(t, successor, "")
	m.Reach(storetest.Get(t, successor, "held").Rev)
	storetest.Eventually(t, "the successor has the whole log", func() bool { return successor.node.Load().raft.LastIndex() == r.node.raft.LastIndex() })
	c.site.Isolate(successorName)
	time.Sleep(time.Second)
	sent := time.Now()
	if _, err := c.stores[supporter].Renew(storetest.Context(t), lease.ID); err != nil {
		t.Fatal(err)
	}
	c.site.Isolate(old)
	successor.node.Load().campaign()
	wantFullLength(t, m, lease, sent)
}

func TestAnElectionCountsAgainstALeaseAndALossOfQuorumDoesNot(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b", "c")
	old := r.node.store.opts.Self
	lease := storetest.Grant(t, r.node.store, time.Minute)
	c.site.Isolate(old)
	const gap = 300 * time.Millisecond
	time.Sleep(2 * gap)
	c.stores[c.others(old)[0]].node.Load().campaign()
	next := c.stores[c.leader(c.others(old)...)]
	<-next.node.Load().leadership.Load().ready
	next.machine.mu.Lock()
	defer next.machine.mu.Unlock()
	if left := next.machine.leadership.leases.Next().Sub(clock.Now()); left > lease.TTL-gap {
		t.Errorf("the lease has %s left", left)
	}
	if counted := kv.ElectionGap(time.Minute, c.election); counted != 0 {
		t.Errorf("%s of a minute without quorum counts", counted)
	}
}

func TestAnIdleClusterWritesNothing(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b", "c")
	lease := storetest.Grant(t, r.node.store, time.Minute)
	c.settled()
	before := c.syncs.Load()
	for range 50 {
		for _, s := range c.stores {
			if _, err := s.Renew(t.Context(), lease.ID); err != nil {
				t.Fatal(err)
			}
			storetest.Get(t, s, "key")
		}
		time.Sleep(10 * time.Millisecond)
	}
	if writes := c.syncs.Load() - before; writes != 0 {
		t.Fatalf("renewals and reads made %d writes", writes)
	}
}

func TestAThousandLeasesEndWhileOneLivesOn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a", "b", "c")
	c.election = 3 * time.Second
	c.start("a", "b", "c")
	s := c.stores[c.others(c.leader())[0]]
	kept := storetest.Grant(t, s, time.Minute, "kept")
	var jobs sync.WaitGroup
	for i := range 100 {
		jobs.Go(func() {
			for j := range 10 {
				ctx := storetest.Context(t)
				lease, err := s.Grant(ctx, 500*time.Millisecond)
				if err == nil {
					_, err = s.Commit(ctx, ha.Txn{Then: []ha.Op{{Key: fmt.Sprint("job/", i, ".", j), Lease: lease.ID}}})
				}
				if err != nil && !errors.Is(err, ha.ErrLeaseEnded) {
					t.Error(err)
				}
			}
		})
	}
	jobs.Wait()
	storetest.Eventually(t, "only the kept lease is left", func() bool {
		entries, _, _ := s.List(storetest.Context(t), "")
		return len(entries) == 1 && entries[0].Lease == kept.ID
	})
}

func TestAWriteWhoseAnswerWasLostIsMadeOnce(t *testing.T) {
	t.Parallel()
	c, r := stubborn(t, "a", "b", "c")
	leader := r.node.store.opts.Self
	caller, other := c.others(leader)[0], c.others(leader)[1]
	c.site.Hold(func(from, to, _ string) bool { return from == leader && to == caller })
	result := make(chan error, 1)
	go func() {
		_, err := c.stores[caller].Commit(storetest.Context(t), ha.Txn{If: []ha.Cond{{Key: "once"}}, Then: []ha.Op{{Key: "once"}}})
		result <- err
	}()
	storetest.Eventually(t, "the write is made", func() bool { return storetest.Get(t, c.stores[other], "once").Rev != 0 })
	c.site.Isolate(leader)
	c.stores[other].node.Load().campaign()
	if err := <-result; err != nil {
		t.Fatalf("the caller was told: %v", err)
	}
}
