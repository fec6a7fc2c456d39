package engine

import (
	"fmt"
	"log/slog"
	"slices"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/reconfig"
	"smd/internal/state"
)

// configs is the config that the node runs.
type configs struct {
	// whole is as written, and local has this node's values filled in.
	whole, local *config.Config
	// version is the stored config's, or zero for the local file.
	version uint64
	parsed  *Parsed
	seen    ha.Revision
	// broken says why the stored config, of version refused, cannot be used.
	broken  string
	refused uint64
	wishes  *ha.Wishes
}

// SetFile brings the local config, when it has been read again.
func (e *Engine) SetFile(file *config.Config) { e.tell(func() { e.File = file }) }

// followConfig makes the stored config the one that the node runs.
func (e *Engine) followConfig() {
	c := &e.configs
	stored, ok := e.view.Configs.Get(state.Current)
	// A view that is still catching up must not take the node back to an older config.
	if !ok || e.view.Configs.Rev(state.Current) == c.seen || (stored.Version < e.LastVersion && !e.calls.fresh) {
		return
	}
	c.seen, c.broken, c.refused = e.view.Configs.Rev(state.Current), "", 0
	if c.parsed = c.parsed.orParse(e.Node, stored.Source); c.parsed.err != nil {
		c.broken, c.refused = fmt.Sprintf("%s cannot use version %d of the config: %v", e.Node, stored.Version, c.parsed.err), stored.Version
		e.logf(slog.LevelError, "config", "%s", c.broken)
		return
	}
	e.useConfig(c.parsed, stored.Version)
}

func (e *Engine) useConfig(p *Parsed, version uint64) {
	c := &e.configs
	if c.version = version; p.whole == c.whole {
		return
	}
	c.whole, c.local = p.whole, p.local
	var specs []*config.Service
	if e.controller() {
		specs = slices.Collect(c.local.Services())
	}
	e.services.Configure(specs, c.whole.MaxParallelStarts)
	e.configureDomains()
	e.out.Config, e.publisher.sweep, e.stale = c.whole, true, true
}

func (e *Engine) controller() bool {
	node, member := e.configs.whole.Node(e.Node)
	return member && !node.Witness
}

// storeFirstConfig makes the local file the config of a cluster that has none.
func (e *Engine) storeFirstConfig() {
	if !e.calls.fresh || e.view.Configs.Rev(state.Current) != 0 {
		return
	}
	var c state.Change
	e.view.Configs.Swap(&c, state.Current, state.Config{Version: 1, Source: e.File.Source, By: e.Node, Time: e.wall.UTC(), Summary: "the first config"})
	c.Log("config", "cluster", "the cluster began with the config file of "+e.Node)
	e.propose("config", &c)
}

func (e *Engine) configProblems() []state.Alarm {
	if e.configs.broken == "" {
		return nil
	}
	return []state.Alarm{{Kind: reconfig.Unusable, Subject: e.Node, Severity: state.Major, Reason: e.configs.broken, Next: "smd members"}}
}

// steer tells the store who should vote, and who should not lead.
func (e *Engine) steer() {
	if !e.calls.fresh || e.configs.version == 0 {
		return
	}
	cfg := e.configs.whole
	w := ha.Wishes{Election: cfg.Timing.Election, AvoidLeader: e.departing(), Resting: e.resting()}
	// A node that was removed keeps its place until it has heard so, or its lease has ended.
	if e.configs.broken == "" && len(w.AvoidLeader) == 0 {
		w.Members = Members(cfg)
	}
	if e.removed() {
		w.AvoidLeader = append(w.AvoidLeader, e.Node)
	}
	// A witness that leads stays out of every failover, and need not give way after a swact.
	witness := slices.ContainsFunc(cfg.Nodes, func(n config.Node) bool { return n.Witness && e.staying(n.Name) })
	for _, n := range cfg.Nodes {
		active := slices.ContainsFunc(cfg.Domains, func(d config.Domain) bool { return e.view.Active(d.Name) == n.Name })
		if active || (witness && !n.Witness) || !e.staying(n.Name) {
			w.AvoidLeader = append(w.AvoidLeader, n.Name)
		}
	}
	if old := e.configs.wishes; old == nil || e.out.Config != nil || len(old.Members) != len(w.Members) ||
		!slices.Equal(old.AvoidLeader, w.AvoidLeader) || !slices.Equal(old.Resting, w.Resting) {
		e.configs.wishes, e.out.Wishes = &w, &w
	}
}

func (e *Engine) staying(node string) bool {
	report, ok := e.view.Report(node)
	return e.view.Online(node) && (!ok || !report.Leaving)
}

// Members lists a config's nodes as the store knows them.
func Members(cfg *config.Config) []ha.Member {
	members := make([]ha.Member, len(cfg.Nodes))
	for i, n := range cfg.Nodes {
		members[i] = ha.Member{Name: n.Name, Addresses: n.Addresses}
	}
	return members
}
