package status

import (
	"slices"

	"smd/internal/api"
)

// Members lists the nodes of the config, and those that the store has yet to let go.
func (f Facts) Members() api.Members {
	list := api.Members{Node: f.Node, Store: api.StoreRaft, Quorum: f.Store.Quorum, AgeSeconds: f.ageSeconds()}
	if f.Config.Etcd != nil {
		list.Store = api.StoreEtcd
	}
	nodes := f.nodes(f.domains())
	for _, m := range f.Store.Members {
		if !slices.ContainsFunc(nodes, func(n api.Node) bool { return n.Name == m.Name }) {
			nodes = append(nodes, api.Node{Name: m.Name, Online: f.View.Online(m.Name), Role: api.RoleRemoved, Address: m.Address})
		}
	}
	for _, n := range nodes {
		list.Members = append(list.Members, f.member(n))
	}
	return list
}

func (f Facts) member(n api.Node) api.Member {
	m := api.Member{Node: n, Config: f.View.Reports.Value(n.Name).Config}
	if f.Config.Etcd != nil {
		return m
	}
	m.Vote = api.VoteJoining
	for _, known := range f.Store.Members {
		// A node that was replaced is listed twice for a moment; the one that answers counts.
		if known.Name != n.Name || m.Reachable {
			continue
		}
		m.Reachable = known.Reachable
		m.Lag = known.Lag
		switch {
		case n.Role == api.RoleRemoved:
			m.Vote = api.VoteLeaving
		case n.Name == f.Store.Leader:
			m.Vote = api.VoteLeader
		case known.Voter:
			m.Vote = api.VoteVoter
		default:
			m.Vote = api.VoteCatchingUp
		}
	}
	return m
}
