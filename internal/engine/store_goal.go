package engine

import (
	"slices"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/reconfig"
)

// setStoreGoal tells the store who should vote, and who should not lead.
func (e *Engine) setStoreGoal() {
	if !e.calls.fresh || e.configs.version == 0 {
		return
	}
	cfg := e.configs.whole
	w := ha.Goal{Election: e.electionTimeout(), AvoidLeader: e.departing(), Leaving: e.leavers("")}
	// A node that was removed keeps its place until it has heard so, or its lease has ended.
	if !e.unfitConfig() && len(w.AvoidLeader) == 0 {
		w.Members = reconfig.Members(cfg)
	}
	if e.removed() {
		w.AvoidLeader = append(w.AvoidLeader, e.Node)
	}
	// A witness that leads stays out of every failover, and need not give way after a swact.
	witness := slices.ContainsFunc(cfg.Nodes, func(n config.Node) bool { return n.Witness && e.staying(n.Name) })
	for _, n := range cfg.Nodes {
		active := slices.ContainsFunc(cfg.Domains, func(d config.Domain) bool { return e.view.Active(d.Name) == n.Name && !e.promoting(d.Name) })
		if active || (witness && !n.Witness) || !e.staying(n.Name) || slices.Contains(w.Leaving, n.Name) {
			w.AvoidLeader = append(w.AvoidLeader, n.Name)
		}
	}
	if old := e.configs.storeGoal; old == nil || e.out.Config != nil || old.Election != w.Election || len(old.Members) != len(w.Members) ||
		!slices.Equal(old.AvoidLeader, w.AvoidLeader) || !slices.Equal(old.Leaving, w.Leaving) {
		e.configs.storeGoal = &w
		e.out.StoreGoal = &w
	}
}

func (e *Engine) staying(node string) bool {
	report, ok := e.view.Report(node)
	return e.view.Online(node) && (!ok || !report.Leaving)
}
