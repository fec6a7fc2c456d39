package engine

import (
	"fmt"
	"log/slog"
	"slices"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
)

// configs is the config that the node runs.
type configs struct {
	// whole is as written, and local has this node's values filled in.
	whole, local *config.Config
	// version is the stored config's, or zero for the local file.
	version        uint64
	hash, fileHash string
	seen           ha.Revision
	// broken says why the stored config cannot be used.
	broken string
	wishes *ha.Wishes
}

// SetFile brings the local config, when it has been read again.
func (e *Engine) SetFile(file *config.Config) {
	e.tell(func() { e.File, e.configs.fileHash, e.stale = file, file.Hash(), true })
}

// followConfig makes the stored config the one that the node runs.
func (e *Engine) followConfig() {
	stored, ok := e.view.Configs.Get(state.Current)
	if !ok || e.view.Configs.Rev(state.Current) == e.configs.seen {
		return
	}
	e.configs.seen = e.view.Configs.Rev(state.Current)
	cfg, err := e.File, error(nil)
	if stored.Source != e.File.Source {
		cfg, err = config.Parse("the stored config", []byte(stored.Source))
	}
	if err != nil {
		e.configs.broken = fmt.Sprintf("%s cannot use version %d of the config: %v", e.Node, stored.Version, err)
		e.logf(slog.LevelError, "config", "%s", e.configs.broken)
		return
	}
	e.configs.broken = ""
	e.useConfig(cfg, stored.Version)
}

func (e *Engine) useConfig(cfg *config.Config, version uint64) {
	c := &e.configs
	if c.version = version; cfg == c.whole {
		return
	}
	c.whole, c.local, c.hash = cfg, cfg, cfg.Hash()
	var specs []*config.Service
	if e.controller() {
		c.local = cfg.ForNode(e.Node)
		specs = slices.Collect(c.local.Services())
	}
	e.services.Configure(specs, cfg.MaxParallelStarts)
	e.configureDomains()
	e.out.Config, e.publisher.sweep, e.stale = cfg, true, true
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
	e.view.Configs.Swap(&c, state.Current, state.Config{Version: 1, Source: e.File.Source, By: e.Node})
	c.Log("config", "cluster", "the cluster began with the config file of "+e.Node)
	e.propose("config", &c)
}

func (e *Engine) configProblems() []state.Alarm {
	switch c := e.configs; {
	case c.broken != "":
		return []state.Alarm{{Kind: "config-unusable", Subject: e.Node, Severity: state.Major, Reason: c.broken, Next: "smd version"}}
	case c.hash != c.fileHash:
		return []state.Alarm{{
			Kind: "config-drift", Subject: e.Node, Severity: state.Minor, Next: "smd config diff FILE",
			Reason: fmt.Sprintf("the config file of %s differs from the cluster's config, which is what it runs", e.Node),
		}}
	}
	return nil
}

// steer tells the store who should vote, and who should not lead.
func (e *Engine) steer() {
	if !e.calls.fresh || e.configs.version == 0 {
		return
	}
	cfg := e.configs.whole
	w := ha.Wishes{Election: cfg.Timing.Election}
	if e.configs.broken == "" {
		w.Members = Members(cfg)
	}
	// A witness that leads stays out of every failover, and need not give way after a swact.
	witness := slices.ContainsFunc(cfg.Nodes, func(n config.Node) bool { return n.Witness && e.staying(n.Name) })
	for _, n := range cfg.Nodes {
		active := slices.ContainsFunc(cfg.Domains, func(d config.Domain) bool { return e.view.Active(d.Name) == n.Name })
		if active || (witness && !n.Witness) || !e.staying(n.Name) {
			w.AvoidLeader = append(w.AvoidLeader, n.Name)
		}
	}
	if old := e.configs.wishes; old == nil || e.out.Config != nil || !slices.Equal(old.AvoidLeader, w.AvoidLeader) {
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
