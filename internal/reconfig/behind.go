package reconfig

import (
	"slices"

	"smd/internal/config"
	"smd/internal/state"
)

// A node that was off may refuse the config that the others have gone on to. They counted on
// it to take that before it starts anything, so what it runs is judged by their config.

// Ahead lists the nodes whose word shows that the cluster has gone past a version of the config. The
// node's own config may be too old to name them. A witness counts only if it takes nothing on faith.
func (c Cluster) Ahead(self string, version uint64) (nodes []string) {
	for node, report := range c.View.Reports.All() {
		known, _ := c.Config.Node(node)
		if node != self && report.Config > version && (!known.Witness || report.Strict && report.Refused == 0) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// inForce returns the config that a change on a node with an older one really starts from: the latest that another node runs.
func (c Cluster) inForce(self string, own state.Config) (*config.Config, state.Config) {
	ahead := c.Ahead(self, own.Version)
	for _, stored := range History(c.View) {
		if !slices.ContainsFunc(ahead, func(node string) bool { return c.View.Reports.Value(node).Config == stored.Version }) {
			continue
		}
		if cfg, err := config.ParseStored("the stored config", []byte(stored.Source)); err == nil && SameCluster(c.Config, cfg) == nil {
			return cfg, stored
		}
	}
	return c.Config, own
}

// LostToDomain names a service that a node runs without a lease, and that a later config confines, under any name.
func LostToDomain(old, later *config.Config, node string) string {
	before, after := placementsOf(old), placementsOf(later)
	for s := range later.Services() {
		was := before.predecessors(s, after)
		if i := slices.IndexFunc(was, func(was *config.Service) bool { return confines(was, s) && was.AllowedOn(node) }); i >= 0 {
			return was[i].Name
		}
	}
	return ""
}

// ExclusiveOn names an all-active service of self that another node reports as a domain's, or a promotable one that it reports as a plain one.
func (c Cluster) ExclusiveOn(self, node string) string {
	for s := range c.Config.Services() {
		r, reported := c.View.Services.Get(state.OnNode(node, s.Name))
		if reported && !r.AllActive && (s.Domain == "" || s.Promotable() && !r.Copy) && s.AllowedOn(self) {
			return s.Name
		}
	}
	return ""
}
