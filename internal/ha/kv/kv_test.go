package kv_test

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/sys/clock"
	_ "smd/internal/testenv/seeded"
)

func put(key string) kv.Command {
	return kv.Command{Kind: kv.Commit, Txn: ha.Txn{If: []ha.Cond{{Key: key}}, Then: []ha.Op{{Key: key, Value: []byte("v")}}}}
}

func drawCommand(t *rapid.T) kv.Command {
	key, lease := rapid.SampledFrom([]string{"a", "a/1", "a/2", "b", "\xff"}), rapid.SampledFrom([]ha.LeaseID{0, 0, 1, 2, 3})
	c := kv.Command{Kind: rapid.SampledFrom([]kv.Kind{kv.Commit, kv.Commit, kv.Grant, kv.End}).Draw(t, "kind"), TTL: time.Second}
	c.Request = rapid.Uint64Range(0, 30).Draw(t, "request")
	c.Leases = []ha.LeaseID{lease.Draw(t, "ended")}
	for range rapid.IntRange(0, 1).Draw(t, "conditions") {
		c.Txn.If = append(c.Txn.If, ha.Cond{Key: key.Draw(t, "key"), Rev: ha.Revision(rapid.IntRange(0, 9).Draw(t, "rev")), Prefix: rapid.Bool().Draw(t, "prefix")})
	}
	for range rapid.IntRange(0, 3).Draw(t, "changes") {
		c.Txn.Then = append(c.Txn.Then, ha.Op{Key: key.Draw(t, "key"), Value: []byte("v"), Lease: lease.Draw(t, "lease"), Delete: rapid.Bool().Draw(t, "delete")})
	}
	return c
}

func TestAReplicaFromASnapshotAndAWatchBothStayEqualToTheState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := kv.New()
		replica := kv.New()
		watched := map[string]ha.Entry{}
		for index := range rapid.Uint64Range(1, 60).Draw(t, "commands") {
			data := drawCommand(t).Encode()
			result := state.Apply(index+1, 1, data)
			if other := replica.Apply(index+1, 1, data); !reflect.DeepEqual(result, other) {
				t.Fatalf("results differ: %+v and %+v", result, other)
			}
			for _, e := range result.Update.Put {
				watched[e.Key] = e
			}
			for _, key := range result.Update.Deleted {
				delete(watched, key)
			}
			var err error // a key under a lease that has ended would fail here
			replica, err = kv.Load(replica.Snapshot().Encode())
			if err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(state.Snapshot().Encode(), replica.Snapshot().Encode()) {
			t.Fatal("the replicas differ")
		}
		for _, key := range slices.Collect(maps.Keys(watched)) {
			if !reflect.DeepEqual(watched[key], state.Get(key)) {
				t.Fatalf("the watch has %+v, and the state %+v", watched[key], state.Get(key))
			}
		}
		if len(watched) != len(state.List("")) {
			t.Fatalf("the watch has %v, and the state %v", watched, state.List(""))
		}
	})
}

func TestACopyOfARequestNeverTakesEffectTwice(t *testing.T) {
	s := kv.New()
	c := put("key")
	c.Request = 1
	first := s.Apply(1, 1, c.Encode())
	s.Apply(2, 1, kv.Command{Kind: kv.Commit, Txn: ha.Txn{Then: []ha.Op{{Key: "key", Delete: true}}}}.Encode())
	if again := s.Apply(3, 2, c.Encode()); again.Err != nil || again.Rev != first.Rev || !again.Repeat {
		t.Fatalf("the copy gave %+v", again)
	}
	for index := uint64(4); index < 5000; index++ {
		if r := s.Apply(index, 2, kv.Command{Kind: kv.Commit, Request: index, Since: index - 1}.Encode()); r.Err != nil {
			t.Fatal(r.Err)
		}
	}
	if late := s.Apply(5000, 2, c.Encode()); !errors.Is(late.Err, kv.ErrStale) || s.Get("key").Rev != 0 {
		t.Fatalf("a copy that came after its receipt was dropped gave %+v", late)
	}
}

func TestANewerCommandHaltsAndABadOneIsSkipped(t *testing.T) {
	s := kv.New()
	if r := s.Apply(1, 1, []byte{kv.Version, 0xff}); !errors.Is(r.Err, ha.ErrInvalid) || s.Halted() || s.Index() != 1 {
		t.Fatalf("a bad command gave %+v", r)
	}
	s.Apply(2, 1, []byte{kv.Version + 1})
	if r := s.Apply(3, 1, put("key").Encode()); !errors.Is(r.Err, kv.ErrTooNew) || s.Get("key").Rev != 0 || s.Index() != 1 {
		t.Fatalf("after a newer command, the next gave %+v", r)
	}
}

func TestALeaseEndsExactlyAFullLengthAfterItsLastRenewal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := kv.New()
		now := clock.Instant(1)
		table := kv.NewLeaseTable(nil, now, 0)
		due := map[ha.LeaseID]clock.Instant{}
		someLease := rapid.Custom(func(t *rapid.T) ha.LeaseID { return ha.LeaseID(rapid.IntRange(1, 8).Draw(t, "id")) })
		t.Repeat(map[string]func(*rapid.T){
			"grant": func(t *rapid.T) {
				r := state.Do(kv.Command{Kind: kv.Grant, TTL: time.Duration(rapid.IntRange(1, 9).Draw(t, "ttl"))})
				table.Observe(r, now)
				due[r.Lease.ID] = now.Add(r.Lease.TTL)
			},
			"renew": func(t *rapid.T) {
				id := someLease.Draw(t, "lease")
				ttl, err := table.Renew(id, now)
				if _, alive := due[id]; alive != (err == nil) {
					t.Fatalf("alive: %t, renewal: %v", alive, err)
				} else if alive {
					due[id] = now.Add(ttl)
				}
			},
			"end": func(t *rapid.T) {
				id := someLease.Draw(t, "lease")
				table.Observe(state.Do(kv.Command{Kind: kv.End, Leases: []ha.LeaseID{id}}), now)
				delete(due, id)
			},
			"elect": func(t *rapid.T) {
				gap := time.Duration(rapid.IntRange(0, 9).Draw(t, "gap"))
				table = kv.NewLeaseTable(state.Leases(), now, gap)
				for _, l := range state.Leases() {
					due[l.ID] = now.Add(max(l.TTL-gap, l.TTL-l.TTL/2))
				}
			},
			"tick": func(t *rapid.T) {
				now++
				for _, id := range table.Expire(now) {
					if due[id] != now {
						t.Fatalf("at %d, lease %d ends, which is due at %d", now, id, due[id])
					}
					delete(due, id)
				}
			},
			"": func(t *rapid.T) {
				var next clock.Instant
				for _, at := range due {
					next = clock.Earliest(next, at)
				}
				if table.Next() != next || (next != 0 && next <= now) {
					t.Fatalf("at %d the next end is %d, not %d", now, table.Next(), next)
				}
			},
		})
	})
}

func FuzzApplyAndLoad(f *testing.F) {
	used := func() *kv.State {
		s := kv.New()
		s.Apply(1, 1, kv.Command{Kind: kv.Grant, TTL: time.Second, Request: 1}.Encode())
		s.Apply(2, 1, kv.Command{Kind: kv.Commit, Txn: ha.Txn{Then: []ha.Op{{Key: "held", Lease: 1}}}}.Encode())
		return s
	}
	end := kv.Command{Kind: kv.End, Leases: []ha.LeaseID{1, 1, 0}, Request: 2}.Encode()
	f.Add(put("key").Encode())
	f.Add(end)
	f.Add(used().Snapshot().Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		s := used()
		s.Apply(3, 1, data)
		if _, err := kv.Load(s.Snapshot().Encode()); err != nil {
			t.Fatalf("the command left a broken state: %v", err)
		}
		if loaded, err := kv.Load(data); err == nil {
			loaded.Apply(loaded.Index()+1, 1, end)
		}
	})
}
