package storetest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"smd/internal/ha"
)

func transactions(t *testing.T, s []ha.Store) {
	create := ha.Txn{If: []ha.Cond{{Key: "t/a"}}, Then: []ha.Op{{Key: "t/b", Value: []byte{0, 0xff}}, {Key: "t/a", Value: []byte("1")}, {Key: "t/\xff"}}}
	first := commit(t, s[0], nil, create)
	commit(t, s[1], ha.ErrConflict, create)
	Put(t, s[1], "t0", "outside the prefix")
	list, rev, err := s[2].List(Context(t), "t/")
	if err != nil || rev <= first || !slices.Equal(keysOf(list), []string{"t/a", "t/b", "t/\xff"}) {
		t.Fatalf("List = %v, %d, %v", list, rev, err)
	}
	if list[0].Rev != first || list[1].Rev != first || !bytes.Equal(list[1].Value, []byte{0, 0xff}) {
		t.Fatalf("a transaction at revision %d left %v", first, list)
	}

	swap := ha.Txn{If: []ha.Cond{{Key: "t/a", Rev: first}, {Key: "t/b", Rev: first + 1}}, Then: []ha.Op{{Key: "t/a", Delete: true}, {Key: "t/c"}}}
	commit(t, s[2], ha.ErrConflict, swap)
	if Get(t, s[0], "t/a").Rev != first || Get(t, s[0], "t/c").Rev != 0 {
		t.Fatal("a refused transaction changed something")
	}
	swap.If[1].Rev = first
	if second := commit(t, s[2], nil, swap); second <= rev || Get(t, s[1], "t/a").Rev != 0 || Get(t, s[1], "t/c").Rev != second {
		t.Fatalf("the transaction at revision %d was not applied whole", second)
	}
	commit(t, s[0], nil, ha.Txn{If: []ha.Cond{{Key: "t/a"}}, Then: []ha.Op{{Key: "t/never", Delete: true}}})
	commit(t, s[0], ha.ErrConflict, ha.Txn{If: []ha.Cond{{Key: "t/c"}}})

	for _, store := range s {
		Get(t, store, "t/b").Value[0] = 'x'
		if Get(t, store, "t/b").Value[0] != 0 {
			t.Fatal("a caller changed the store's own copy of a value")
		}
	}
}

func keysOf(entries []ha.Entry) []string {
	var keys []string
	for _, e := range entries {
		keys = append(keys, e.Key)
	}
	return keys
}

func prefixConditions(t *testing.T, s []ha.Store) {
	unchanged := func(rev ha.Revision) ha.Txn {
		return ha.Txn{If: []ha.Cond{{Key: "p/", Rev: rev, Prefix: true}}, Then: []ha.Op{{Key: "p0"}}}
	}
	commit(t, s[0], nil, unchanged(0))
	seen := Put(t, s[0], "p/1", "")
	commit(t, s[1], ha.ErrConflict, unchanged(0))
	commit(t, s[1], nil, unchanged(seen))
	Put(t, s[2], "p/2", "")
	commit(t, s[1], ha.ErrConflict, unchanged(seen))
	commit(t, s[2], nil, ha.Txn{Then: []ha.Op{{Key: "p/2", Delete: true}}})
	commit(t, s[1], nil, unchanged(seen))
	commit(t, s[1], ha.ErrConflict, ha.Txn{If: []ha.Cond{{Rev: seen, Prefix: true}}})
}

func limits(t *testing.T, s []ha.Store) {
	var full ha.Txn
	for i := range ha.MaxTxnOps {
		key := fmt.Sprintf("l/%03d", i)
		full.If = append(full.If, ha.Cond{Key: key})
		full.Then = append(full.Then, ha.Op{Key: key, Value: make([]byte, ha.MaxTxnBytes/ha.MaxTxnOps-2*len(key))})
	}
	for _, txn := range []ha.Txn{
		{If: make([]ha.Cond, 1)},
		{Then: make([]ha.Op, 1)},
		{Then: []ha.Op{{Key: "l/twice"}, {Key: "l/twice", Delete: true}}},
		{If: append(slices.Clone(full.If), ha.Cond{Key: "l/x"})},
		{Then: append(slices.Clone(full.Then), ha.Op{Key: "l/x"})},
		{Then: []ha.Op{{Key: "l/x", Value: make([]byte, ha.MaxTxnBytes)}}},
	} {
		commit(t, s[1], ha.ErrInvalid, txn)
	}
	rev := commit(t, s[1], nil, full)
	for _, store := range s {
		if list, _, err := store.List(Context(t), "l/"); err != nil || len(list) != ha.MaxTxnOps || list[0].Rev != rev {
			t.Fatalf("the largest transaction left %d keys: %v", len(list), err)
		}
	}
}

func watches(t *testing.T, s []ha.Store) {
	old := Put(t, s[0], "w/old", "1")
	for i, store := range s {
		all := Watch(t, store, "")
		all.Reach(old)
		some := Watch(t, store, "w/")
		if !some.Has("w/old") {
			t.Fatalf("a Reset lacks what its node has seen: %v", some.Entries)
		}
		key := "w/" + strconv.Itoa(i)
		rev := commit(t, s[0], nil, ha.Txn{Then: []ha.Op{{Key: key, Value: []byte("v")}, {Key: "w0"}}})
		some.Reach(rev)
		if string(some.Entries[key].Value) != "v" || some.Entries[key].Rev != rev || some.Has("w0") {
			t.Fatalf("after revision %d the watch has %v", rev, some.Entries)
		}
		some.Reach(commit(t, s[1], nil, ha.Txn{Then: []ha.Op{{Key: key, Delete: true}}}))
		if some.Has(key) {
			t.Fatal("the watch missed a deletion")
		}
		all.Reach(commit(t, store, nil, ha.Txn{}))
		_, rev, err := store.Get(Context(t), "w/none")
		if err != nil {
			t.Fatal(err)
		}
		all.Reach(rev)
	}
	ctx, cancel := context.WithCancel(t.Context())
	updates := s[0].Watch(ctx, "")
	cancel()
	Eventually(t, "a cancelled watch closes", func() bool { _, open := <-updates; return !open })
}

// slowWatch reads only once the writes are over, and never sees half a transaction.
func slowWatch(t *testing.T, s []ha.Store) {
	m := Watch(t, s[1], "s/")
	var last ha.Revision
	for i := range 30 {
		value := []byte(strconv.Itoa(i))
		last = commit(t, s[i%len(s)], nil, ha.Txn{Then: []ha.Op{{Key: "s/a", Value: value}, {Key: "s/b", Value: value}, {Key: "s/odd", Delete: i%2 == 1}}})
	}
	for m.Rev < last {
		m.Next()
		if m.Entries["s/a"].Rev != m.Entries["s/b"].Rev {
			t.Fatalf("half a transaction: %v", m.Entries)
		}
	}
	if string(m.Entries["s/a"].Value) != "29" || m.Has("s/odd") {
		t.Fatalf("the watch ended with %v", m.Entries)
	}
}
