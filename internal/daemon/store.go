package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/ha/etcdstore"
	"smd/internal/ha/raftstore"
	"smd/internal/state"
)

// StoreDir is the store's part of a data directory.
func StoreDir(dataDir string) string { return filepath.Join(dataDir, "store") }

func (d *daemon) openStore(from beginning) error {
	cfg := from.last
	if _, member := cfg.Node(d.Node); !member {
		cfg = from.file
	}
	if err := d.checkStoreKind(cfg); err != nil {
		return err
	}
	members := engine.Members(cfg)
	if len(members) > 1 {
		// Either config may be the stale one, so the addresses of both count until the cluster has spoken.
		err := d.openNetwork(cfg.Cluster, slices.Concat(engine.Members(from.file), members))
		// With etcd only logs and the trial of a config need the peers, so an alarm will do.
		if err != nil && cfg.Etcd == nil {
			return err
		}
	}
	if cfg.Etcd != nil {
		return d.openEtcd(from.file)
	}
	store, err := raftstore.Open(raftstore.Options{
		Dir: StoreDir(d.DataDir), Cluster: cfg.Cluster, Self: d.Node, Members: members,
		OnSync: d.metrics.Fsync, Election: cfg.Timing.Election, Network: d.network.Load(), Logger: d.Logger,
	})
	if err == nil {
		d.store = store
	}
	return err
}

func (d *daemon) etcdDir() string { return filepath.Join(d.DataDir, "etcd") }

// checkStoreKind keeps a changed file from starting a second, empty cluster beside the real one.
func (d *daemon) checkStoreKind(cfg *config.Config) error {
	other := d.etcdDir()
	if cfg.Etcd != nil {
		other = StoreDir(d.DataDir)
	}
	if files, _ := os.ReadDir(other); len(files) > 0 {
		return fmt.Errorf("%s does not fit the data directory %s, which belongs to a cluster with another kind of store; "+
			"to change the store, use 'smd backup' and 'smd restore'", d.ConfigFile, d.DataDir)
	}
	return nil
}

// openEtcd goes by the local file, so that an operator can mend a way to etcd that no longer works.
func (d *daemon) openEtcd(file *config.Config) error {
	store, err := etcdstore.Open(etcdstore.Options{Etcd: *file.ForNode(d.Node).Etcd, Dir: d.etcdDir(), Logger: d.Logger})
	if err == nil {
		d.store = store
	}
	return err
}

func (d *daemon) closeStore() {
	if client := d.guard.Load(); client != nil {
		client.Close()
	}
	if d.store != nil {
		d.store.Close()
	}
	if network := d.network.Load(); network != nil {
		network.Close()
	}
}

func (d *daemon) followStoreStatus() {
	for {
		var problems []state.Alarm
		status := d.store.Status()
		if disk := status.Disk; disk != "" {
			problems = append(problems, state.Alarm{
				Kind: "disk", Subject: d.Node, Severity: state.Major, Next: "df -h " + d.DataDir + "   # on " + d.Node,
				Reason: fmt.Sprintf("the data directory of %s is in trouble: %s", d.Node, disk),
			})
		}
		d.tell(func(e *engine.Engine) {
			e.SetStoreStatus(status)
			e.SetProblems("store", problems)
		})
		d.announce()
		select {
		case <-d.store.Changed():
		case <-d.done.Done():
			return
		}
	}
}
