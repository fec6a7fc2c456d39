package daemon

import (
	"fmt"
	"os"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"smd/internal/config"
	"smd/internal/datadir"
	"smd/internal/engine"
	"smd/internal/ha/etcdstore"
	"smd/internal/ha/raftstore"
	"smd/internal/reconfig"
	"smd/internal/state"
)

func (d *daemon) openStore(from startConfigs) error {
	cfg := from.last
	if _, member := cfg.Node(d.Node); !member {
		cfg = from.file
	}
	if err := d.checkStoreKind(cfg); err != nil {
		return err
	}
	members := reconfig.Members(cfg)
	if len(members) > 1 {
		// Either config may be the stale one, so the addresses of both count until the cluster has spoken.
		err := d.openNetwork(cfg.Cluster, slices.Concat(reconfig.Members(from.file), members))
		// With etcd only logs and the trial of a config need the peers, so an alarm will do.
		if err != nil && cfg.Etcd == nil {
			return err
		}
	} else {
		d.openLonePort(cfg.Cluster, members[0])
	}
	if cfg.Etcd != nil {
		return d.openEtcd(from.file)
	}
	store, err := raftstore.Open(raftstore.Options{
		Dir: datadir.StoreDir(d.DataDir), Cluster: cfg.Cluster, Self: d.Node, Members: members,
		OnSync: d.metrics.Fsync, Election: cfg.Timing.Election, Network: d.network.Load(), Logger: d.Logger,
	})
	if err == nil {
		d.store = store
	}
	return err
}

// checkStoreKind keeps a changed file from starting a second, empty cluster beside the real one.
func (d *daemon) checkStoreKind(cfg *config.Config) error {
	other := datadir.EtcdDir(d.DataDir)
	if cfg.Etcd != nil {
		other = datadir.StoreDir(d.DataDir)
	}
	if files, _ := os.ReadDir(other); len(files) > 0 {
		return fmt.Errorf("%s does not fit the data directory %s, which belongs to a cluster with another kind of store; "+
			"to change the store, use 'smd backup' and 'smd restore'", d.ConfigFile, d.DataDir)
	}
	return nil
}

// openEtcd goes by the local file, so that an operator can mend a way to etcd that no longer works.
func (d *daemon) openEtcd(file *config.Config) error {
	store, err := etcdstore.Open(etcdstore.Options{Etcd: *file.ForNode(d.Node).Etcd, Dir: datadir.EtcdDir(d.DataDir), Logger: d.Logger})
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
	d.closeLonePort()
	if network := d.network.Load(); network != nil {
		network.Close()
	}
}

func (d *daemon) followStoreStatus() {
	_, onEtcd := d.store.(*etcdstore.Store)
	var leaders uint64
	for {
		var problems []state.Alarm
		status := d.store.Status()
		if status.DirLost {
			problems = append(problems, state.AlarmDataDirLost.Raise(d.Node,
				fmt.Sprintf("the data directory of %s, %s, was deleted or replaced while smd ran, so the node stores nothing more", d.Node, d.DataDir),
				"smd-backup.json"))
		} else if disk := status.Disk; disk != "" {
			a := state.AlarmDisk.Raise(d.Node, fmt.Sprintf("the data directory of %s is in trouble: %s", d.Node, disk), d.DataDir)
			if status.DiskFull {
				a.Next = fmt.Sprintf(`du -xh -d 3 "$(stat -c %%m %s)" | sort -h | tail   # on %s, to see what fills it; free space outside that directory, and smd recovers by itself`,
					shellescape.Quote(d.DataDir), d.Node)
			}
			problems = append(problems, a)
		}
		if status.ReadOnly != "" {
			problems = append(problems, state.AlarmStoreReadOnly.Raise(d.Node, fmt.Sprintf("etcd takes no writes from %s: %s", d.Node, status.ReadOnly)))
		}
		d.tell(func(e *engine.Engine) {
			e.SetStoreStatus(status)
			e.SetRaftID(status.ClusterID)
			e.SetProblems("store", problems)
		})
		if onEtcd && leaders != 0 && status.LeaderChanges != leaders {
			d.tell((*engine.Engine).EtcdLeaderChanged)
		}
		leaders = status.LeaderChanges
		d.announce()
		select {
		case <-d.store.Changed():
		case <-d.done.Done():
			return
		}
	}
}

// lookAtReplica reports that this node's copy of the store was replaced, until the operator has taken note.
func lookAtReplica(d *daemon, _ *engine.Snapshot) []state.Alarm {
	store, ok := d.store.(*raftstore.Store)
	if !ok {
		return nil
	}
	reason, file := store.Diverged()
	if reason == "" {
		return nil
	}
	return []state.Alarm{state.AlarmStoreDiverged.Raise(d.Node,
		fmt.Sprintf("%s had diverged: %s; a voter may have started from an old copy of its disk, and acknowledged changes may be lost", d.Node, reason), file)}
}
