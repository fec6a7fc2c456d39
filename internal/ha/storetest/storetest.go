// Package storetest is the conformance suite of ha.Store.
package storetest

import (
	"context"
	"errors"
	"testing"
	"time"

	"smd/internal/ha"
)

// Patience is how long anything that must happen may take, on a busy machine.
const Patience = 30 * time.Second

// Cluster is a running store with several nodes.
type Cluster interface {
	// Stores returns each node's handle.
	Stores() []ha.Store
	// Leader waits for a leader, and returns its place in Stores.
	Leader(t *testing.T) int
	// Isolate takes a node out, in silence, until heal is called.
	Isolate(t *testing.T, node int) (heal func())
}

// Run checks the contract. start gives a cluster of three with no keys. The
// checks that break nothing share one, and those that do share another.
func Run(t *testing.T, start func(*testing.T) Cluster) {
	t.Run("healthy", func(t *testing.T) {
		t.Parallel()
		c := start(t)
		c.Leader(t)
		stores := c.Stores()
		t.Run("transactions", func(t *testing.T) { transactions(t, stores) })
		t.Run("prefix conditions", func(t *testing.T) { prefixConditions(t, stores) })
		t.Run("limits", func(t *testing.T) { limits(t, stores) })
		t.Run("watches", func(t *testing.T) { watches(t, stores) })
		t.Run("a slow watch", func(t *testing.T) { slowWatch(t, stores) })
		t.Run("revoking", func(t *testing.T) { revoking(t, stores) })
		t.Run("expiry", func(t *testing.T) { expiry(t, stores) })
	})
	t.Run("faults", func(t *testing.T) {
		t.Parallel()
		c := start(t)
		t.Run("leader loss", func(t *testing.T) { leaderLoss(t, c) })
		t.Run("linearizability", func(t *testing.T) { linearizability(t, c) })
	})
}

// Context ends with the test, or after Patience.
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	tb.Cleanup(cancel)
	return ctx
}

// Eventually polls until holds does.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Put writes one key.
func Put(tb testing.TB, s ha.Store, key, value string) ha.Revision {
	tb.Helper()
	return commit(tb, s, nil, ha.Txn{Then: []ha.Op{{Key: key, Value: []byte(value)}}})
}

// Get reads one key.
func Get(tb testing.TB, s ha.Store, key string) ha.Entry {
	tb.Helper()
	e, _, err := s.Get(Context(tb), key)
	if err != nil {
		tb.Fatalf("Get(%q): %v", key, err)
	}
	return e
}

// Grant starts a lease that holds the keys.
func Grant(tb testing.TB, s ha.Store, ttl time.Duration, keys ...string) ha.Lease {
	tb.Helper()
	lease, err := s.Grant(Context(tb), ttl)
	if err != nil || lease.ID <= 0 || lease.TTL < ttl {
		tb.Fatalf("Grant(%s) = %+v, %v", ttl, lease, err)
	}
	for _, key := range keys {
		commit(tb, s, nil, ha.Txn{Then: []ha.Op{{Key: key, Lease: lease.ID}}})
	}
	return lease
}

func commit(tb testing.TB, s ha.Store, want error, txn ha.Txn) ha.Revision {
	tb.Helper()
	rev, err := s.Commit(Context(tb), txn)
	if !errors.Is(err, want) {
		tb.Fatalf("Commit of %d conditions and %d changes: got %v, want %v", len(txn.If), len(txn.Then), err, want)
	}
	return rev
}

// Mirror is what a watch has told so far. It fails the test on an update that breaks the contract.
type Mirror struct {
	Entries map[string]ha.Entry
	Rev     ha.Revision
	tb      testing.TB
	updates <-chan ha.Update
}

// Watch starts a mirror, and reads the first update.
func Watch(tb testing.TB, s ha.Store, prefix string) *Mirror {
	tb.Helper()
	m := &Mirror{Entries: map[string]ha.Entry{}, tb: tb, updates: s.Watch(tb.Context(), prefix)}
	if !m.Next().Reset {
		tb.Fatal("the first update is no Reset")
	}
	return m
}

// Next reads one update.
func (m *Mirror) Next() (u ha.Update) {
	m.tb.Helper()
	open := false
	select {
	case u, open = <-m.updates:
	case <-time.After(Patience):
	}
	if !open {
		m.tb.Fatalf("the watch gave nothing after revision %d", m.Rev)
	}
	if u.Rev < m.Rev {
		m.tb.Fatalf("the watch went back from revision %d to %d", m.Rev, u.Rev)
	}
	m.Rev = u.Rev
	if u.Reset {
		clear(m.Entries)
	}
	for _, key := range u.Deleted {
		delete(m.Entries, key)
	}
	for _, e := range u.Put {
		m.Entries[e.Key] = e
		if e.Rev > u.Rev {
			m.tb.Fatalf("update %d has %q at revision %d", u.Rev, e.Key, e.Rev)
		}
	}
	for _, key := range u.Deleted {
		if m.Has(key) {
			m.tb.Fatalf("update %d both puts and deletes %q", u.Rev, key)
		}
	}
	return u
}

// Reach reads updates until the mirror has a revision.
func (m *Mirror) Reach(rev ha.Revision) {
	m.tb.Helper()
	for m.Rev < rev {
		m.Next()
	}
}

// Has says whether the mirror has a key.
func (m *Mirror) Has(key string) bool { return m.Entries[key].Rev != 0 }
