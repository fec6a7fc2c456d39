package kv

import (
	"slices"
	"testing"
	"time"

	"smd/internal/ha"
)

func TestTheDigestFollowsTheContentAndSurvivesASnapshot(t *testing.T) {
	t.Parallel()
	state := New()
	seen := []uint64{state.Digest()}
	for _, c := range []Command{
		{Kind: Grant, TTL: time.Second},
		{Kind: Commit, Txn: ha.Txn{Then: []ha.Op{{Key: "a", Lease: 1}, {Key: "b"}}}},
		{Kind: Commit, Txn: ha.Txn{Then: []ha.Op{{Key: "b", Value: []byte("value")}}}},
		{Kind: End, Leases: []ha.LeaseID{1}},
	} {
		state.Do(c)
		loaded, err := Load(state.Snapshot().Encode())
		if err != nil || loaded.Digest() != state.Digest() || slices.Contains(seen, state.Digest()) {
			t.Fatalf("after %+v the digest is %x, and %x before: %v", c, state.Digest(), seen, err)
		}
		seen = append(seen, state.Digest())
	}
	// Replicas of different versions compare digests.
	if got := state.Digest(); got != 0x6264dfea624fe214 {
		t.Errorf("the digest has changed to %#x", got)
	}
}
