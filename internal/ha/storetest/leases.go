package storetest

import (
	"context"
	"errors"
	"testing"
	"time"

	"smd/internal/ha"
)

func revoking(t *testing.T, s []ha.Store) {
	if _, err := s[0].Grant(Context(t), 0); !errors.Is(err, ha.ErrInvalid) {
		t.Fatalf("a lease of no length: %v", err)
	}
	lease := Grant(t, s[0], time.Minute, "r/goes", "r/moves", "r/freed")
	other := Grant(t, s[1], time.Minute, "r/moves")
	Put(t, s[2], "r/freed", "")
	if e := Get(t, s[2], "r/goes"); e.Lease != lease.ID || other.ID == lease.ID {
		t.Fatalf("leases %d and %d, and the entry %+v", lease.ID, other.ID, e)
	}
	if ttl, err := s[2].Renew(Context(t), lease.ID); err != nil || ttl != lease.TTL {
		t.Fatalf("Renew = %s, %v", ttl, err)
	}
	for _, store := range s {
		if err := store.Revoke(Context(t), lease.ID); err != nil {
			t.Fatal(err)
		}
		if _, err := store.Renew(Context(t), lease.ID); !errors.Is(err, ha.ErrLeaseEnded) {
			t.Fatalf("renewing a revoked lease: %v", err)
		}
	}
	commit(t, s[1], ha.ErrLeaseEnded, ha.Txn{Then: []ha.Op{{Key: "r/other"}, {Key: "r/late", Lease: lease.ID}}})
	if list, _, err := s[0].List(Context(t), "r/"); err != nil || len(list) != 2 || list[0].Key != "r/freed" || list[1].Key != "r/moves" {
		t.Fatalf("after the lease ended: %v, %v", list, err)
	}
}

// expiry renews a lease part of the way through, and sees that it ends no sooner than promised.
func expiry(t *testing.T, s []ha.Store) {
	m := Watch(t, s[2], "")
	lease := Grant(t, s[0], 3*time.Second, "e/key")
	m.Reach(Get(t, s[0], "e/key").Rev)
	time.Sleep(lease.TTL / 10)
	sent := time.Now()
	ttl, err := s[1].Renew(Context(t), lease.ID)
	if err != nil {
		t.Fatal(err)
	}
	for m.Has("e/key") {
		m.Next()
	}
	if lasted := time.Since(sent); lasted < ttl {
		t.Fatalf("a lease renewed for %s ended after %s", ttl, lasted)
	}
	if _, err := s[1].Renew(Context(t), lease.ID); !errors.Is(err, ha.ErrLeaseEnded) {
		t.Fatalf("renewing an expired lease: %v", err)
	}
}

func leaderLoss(t *testing.T, c Cluster) {
	leader := c.Leader(t)
	lost, survivor := c.Stores()[leader], c.Stores()[(leader+1)%3]
	kept := Grant(t, survivor, time.Minute, "f/kept")
	m := Watch(t, survivor, "")
	sent := time.Now()
	dropped := Grant(t, lost, 3*time.Second, "f/dropped")
	m.Reach(Put(t, survivor, "f/mark", ""))
	behind := Watch(t, lost, "")
	behind.Reach(m.Rev)

	heal := c.Isolate(t, leader)
	defer heal()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := lost.Renew(ctx, dropped.ID); err == nil {
		t.Fatal("a leader that is cut off renewed a lease")
	}
	if _, err := survivor.Renew(Context(t), kept.ID); err != nil {
		t.Fatalf("a renewal did not find the new leader: %v", err)
	}
	Eventually(t, "the lost node knows that it has no quorum", func() bool { s := lost.Status(); return !s.Quorum && s.Reason != "" })
	if !Watch(t, lost, "f/").Has("f/kept") {
		t.Fatal("without quorum, a watch does not give what the node last knew")
	}
	ctx, cancel = context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := lost.Commit(ctx, ha.Txn{Then: []ha.Op{{Key: "f/refused"}}}); !errors.Is(err, ha.ErrUnavailable) {
		t.Fatalf("a write without quorum: %v", err)
	}
	for m.Has("f/dropped") {
		m.Next()
	}
	if lasted := time.Since(sent); lasted < dropped.TTL || !m.Has("f/kept") {
		t.Fatalf("a lease of %s ended after %s, leaving %v", dropped.TTL, lasted, m.Entries)
	}
	heal()
	behind.Reach(m.Rev)
	if behind.Has("f/dropped") || Get(t, lost, "f/refused").Rev != 0 {
		t.Fatalf("after healing, the lost node has %v", behind.Entries)
	}
}
