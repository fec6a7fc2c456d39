package daemon

import (
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/ha/peer"
	"smd/internal/ha/raftstore"
	"smd/internal/state"
)

func (d *daemon) openStore(cfg *config.Config) error {
	members := engine.Members(cfg)
	if len(members) > 1 {
		network, err := peer.Listen(peer.Options{Cluster: cfg.Cluster, Self: d.Node, Members: members, TLSDir: d.TLSDir, Logger: d.Logger})
		if err != nil {
			return err
		}
		d.network.Store(network)
		server := &http.Server{Handler: api.LogsHandler(d.localLogs), ReadHeaderTimeout: 5 * time.Second}
		go d.serve("peers", func() error { return server.Serve(network.Listener(peer.API)) })
	}
	store, err := raftstore.Open(raftstore.Options{
		Dir: filepath.Join(d.DataDir, "store"), Cluster: cfg.Cluster, Self: d.Node, Members: members,
		OnSync: d.metrics.Fsync, Election: cfg.Timing.Election, Network: d.network.Load(), Logger: d.Logger,
	})
	if err != nil {
		return err
	}
	d.store = store
	return nil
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
