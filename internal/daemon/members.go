package daemon

import (
	"context"
	"slices"
	"time"

	"smd/internal/api"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/version"
)

// Members lists the nodes of the config, and those that the store has yet to let go.
func (d *daemon) Members(ctx context.Context, _ api.None) (api.Members, error) {
	s := d.scene(ctx)
	list := api.Members{Node: s.Node, Store: "raft", Quorum: s.store.Quorum}
	if s.Config.Etcd != nil {
		list.Store = "etcd"
	}
	if !s.current {
		list.AgeSeconds = s.store.Silence.Round(time.Millisecond).Seconds()
	}
	nodes := s.nodes(s.domains())
	for _, m := range s.store.Members {
		if !slices.ContainsFunc(nodes, func(n api.Node) bool { return n.Name == m.Name }) {
			nodes = append(nodes, api.Node{Name: m.Name, Online: s.View.Online(m.Name), Role: "removed", Address: m.Address})
		}
	}
	for _, n := range nodes {
		list.Members = append(list.Members, s.member(n))
	}
	return list, nil
}

func (s scene) member(n api.Node) api.Member {
	m := api.Member{Node: n, Config: s.View.Reports.Value(n.Name).Config}
	if s.Config.Etcd != nil {
		return m
	}
	m.Vote = "joining"
	for _, known := range s.store.Members {
		// A node that was replaced is listed twice for a moment; the one that answers counts.
		if known.Name != n.Name || m.Reachable {
			continue
		}
		switch m.Reachable, m.Lag = known.Reachable, known.Lag; {
		case n.Role == "removed":
			m.Vote = "leaving"
		case n.Name == s.store.Leader:
			m.Vote = "leader"
		case known.Voter:
			m.Vote = "voter"
		default:
			m.Vote = "catching-up"
		}
	}
	return m
}

// Backup returns every record that rests on no lease.
func (d *daemon) Backup(ctx context.Context, _ api.Caller, _ api.None) (api.Backup, error) {
	ctx, cancel := context.WithTimeout(ctx, changePatience)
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

// ownAlarms adds what this node knows of itself to a list, which lacks it while the node holds no lease.
func (s scene) ownAlarms(found []state.Alarm) []state.Alarm {
	own := s.Own.Problems
	if _, member := s.Config.Node(s.Node); !member {
		own = []state.Alarm{{
			Kind: "node-removed", Subject: s.Node, Severity: state.Critical, Next: "systemctl disable --now smd smd-guard",
			Reason: s.Node + " is not in the cluster's config, so it runs nothing",
		}}
	}
	for _, a := range own {
		switch {
		case slices.ContainsFunc(found, func(other state.Alarm) bool { return other.Name() == a.Name() }):
		case a.Severity == state.Critical:
			found = slices.Insert(found, 0, a)
		default:
			found = append(found, a)
		}
	}
	return found
}

func (s scene) certificateExpiry(node string) time.Time {
	expiry := s.View.Reports.Value(node).CertificateExpiry
	if node == s.Node {
		expiry = s.Own.CertificateExpiry
	}
	if expiry == 0 {
		return time.Time{}
	}
	return time.Unix(expiry, 0).UTC()
}
