package daemon

import (
	"context"
	"time"

	"smd/internal/api"
	"smd/internal/engine/command"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/version"
)

// Backup returns every record that rests on no lease.
func (d *daemon) Backup(ctx context.Context, _ api.Caller, _ api.None) (api.Backup, error) {
	ctx, cancel := context.WithTimeout(ctx, command.Patience)
	defer cancel()
	s, current := d.recent(ctx)
	if s.Stored.Configs.Rev(state.Current) == 0 {
		return api.Backup{}, api.Errorf(api.Unavailable, "%s has not heard from the cluster yet, so it has nothing to save", d.Node)
	}
	// A watch begins with all that the node has, which is now at least as new as s.
	var all ha.Update
	select {
	case all = <-d.store.Watch(ctx, ""):
	case <-ctx.Done():
	}
	if !all.Reset || all.Rev < s.Stored.Rev {
		return api.Backup{}, api.Errorf(api.Unavailable, "the store of %s did not answer; try again", d.Node)
	}
	backup := api.Backup{
		Cluster: s.Config.Cluster, Node: d.Node, Version: version.Version, Time: time.Now().UTC(),
		Revision: int64(all.Rev), Quorum: current, Records: map[string]string{},
	}
	for _, e := range all.Put {
		if e.Lease == 0 {
			backup.Records[e.Key] = string(e.Value)
		}
	}
	return backup, nil
}
