package rescue

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/etcdstore"
	"smd/internal/state"
)

const (
	// etcdTimeout bounds each call to etcd.
	etcdTimeout = 10 * time.Second
	// A batch takes one more record of any size while it is below batchBytes.
	batchBytes = 32 << 10
)

// restoreToEtcd writes the config last. Until then the prefix holds no cluster, and a failed restore can be repeated.
func (s Site) restoreToEtcd(ctx context.Context, entries []ha.Entry) error {
	scratch, err := os.MkdirTemp("", "smd-restore")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	spec := *s.File.ForNode(s.Node).Etcd
	store, err := etcdstore.Open(etcdstore.Options{Etcd: spec, Dir: scratch})
	if err != nil {
		return err
	}
	defer store.Close()
	key := state.NewView().Configs.Key(state.Current)
	last := slices.IndexFunc(entries, func(e ha.Entry) bool { return e.Key == key })
	for _, ops := range append(batches(slices.Concat(entries[:last], entries[last+1:])), batches(entries[last:last+1])...) {
		limited, cancel := context.WithTimeout(ctx, etcdTimeout)
		_, err := store.Commit(limited, ha.Txn{If: []ha.Cond{{Key: key}}, Then: ops})
		cancel()
		if errors.Is(err, ha.ErrConflict) {
			return fmt.Errorf("etcd holds a cluster under %s already: choose another prefix, or stop every daemon and delete those keys", spec.Prefix)
		} else if err != nil {
			return fmt.Errorf("cannot write to etcd: %w", err)
		}
	}
	return nil
}

func batches(entries []ha.Entry) (all [][]ha.Op) {
	size := batchBytes
	for _, e := range entries {
		if size >= batchBytes || len(all[len(all)-1]) == state.MaxWrites {
			all = append(all, nil)
			size = 0
		}
		all[len(all)-1] = append(all[len(all)-1], ha.Op{Key: e.Key, Value: e.Value})
		size = size + len(e.Key) + len(e.Value)
	}
	return all
}
