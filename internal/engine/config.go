package engine

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/reconfig"
	"smd/internal/state"
	"smd/internal/swact"
)

// configs is the config that the node runs.
type configs struct {
	// whole is as written, and local has this node's values filled in.
	whole, local *config.Config
	// supervised is the one that the services' summaries were made under.
	supervised *config.Config
	// heldOver lists the domains whose services the node has only because it still holds them.
	heldOver []string
	// version is the stored config's, or zero for the local file.
	version uint64
	parsed  *Parsed
	outline swact.ConfigOutline
	// saved is the version on the node's disk, once the shell has said.
	saved *uint64
	// seen is what the stored config was last judged by.
	seen vouchingInputs
	// broken says why the stored config, of version refused, cannot be used.
	broken  string
	refused uint64
	// unvouched says that the reason is the lack of a voucher.
	unvouched bool
	// superseded says why the node must run nothing under this config.
	superseded string
	lost       lostService
	storeGoal  *ha.Goal
	retimed    retimed
}

// lostService is an all-active service that a config which the node refuses gives to a domain. It is slow to work out.
type lostService struct {
	by   *Parsed
	name string
}

// SetFile brings the local config, when it has been read again.
func (e *Engine) SetFile(file *config.Config) { e.queue(func() { e.File = file }) }

// SetSavedConfig brings the version of the config that the next daemon would start from.
func (e *Engine) SetSavedConfig(version uint64) {
	e.queue(func() {
		e.configs.saved = &version
		e.stale = true
	})
}

// unsaved is by how many versions the node's disk is behind the config that it runs.
func (c *configs) unsaved() uint64 {
	if c.saved == nil {
		return 0
	}
	return c.version - min(*c.saved, c.version)
}

// followConfig makes the stored config the one that the node runs.
func (e *Engine) followConfig() {
	c := &e.configs
	stored, ok := e.view.Configs.Get(state.Current)
	inputs := e.vouchingInputs()
	// A verdict on a config that the node has come to know cannot change.
	settled := inputs.config == c.seen.config && !c.unvouched && e.vouching.memory.Config.Version == stored.Version
	// A view that is still catching up must not take the node back to an older config.
	if !ok || settled || inputs == c.seen || (stored.Version < e.LastVersion && !e.calls.fresh) {
		return
	}
	c.seen = inputs
	c.parsed = c.parsed.orParse(e.Node, stored.Source)
	if !e.trustsConfig(stored) {
		e.refuseUnvouched(stored.Version)
		return
	}
	c.unvouched = false
	if c.parsed.err != nil {
		e.refuseConfig(stored.Version, c.parsed.err.Error())
		return
	}
	c.broken = ""
	c.refused = 0
	if !e.judge().Enforcing() {
		known := &e.vouching.memory.Config
		*known = known.OnFaith(e.view, stored.Version, c.parsed.whole)
	}
	e.useConfig(c.parsed, stored.Version)
}

func (e *Engine) refuseConfig(version uint64, why string) {
	c := &e.configs
	reason := fmt.Sprintf("%s cannot use version %d of the config: %s", e.Node, version, why)
	if reason != c.broken {
		e.logf(slog.LevelError, "config", "%s", reason)
	}
	c.broken = reason
	c.refused = version
}

// refuseUnvouched leaves the node with the config that it has. Until the view is the present, the voucher may be on its way.
func (e *Engine) refuseUnvouched(version uint64) {
	c := &e.configs
	c.unvouched = true
	if e.calls.fresh {
		c.version = cmp.Or(c.version, e.LastVersion)
		e.refuseConfig(version, "no controller that it trusts has vouched for it, or it is not the newest that one has")
	}
}

// unfitConfig reports whether the node must take no domain and choose no voters, since the others may go by a config that it lacks.
// A forged config is no such reason: every controller keeps the same one then.
func (e *Engine) unfitConfig() bool {
	return e.configs.broken != "" && (!e.configs.unvouched || e.behindOnConfig() || len(e.nodesAhead()) > 0)
}

// nodesAhead lists those that run a later config than this node, which has not taken the stored one.
func (e *Engine) nodesAhead() []string {
	c := &e.configs
	version := cmp.Or(c.version, e.LastVersion)
	if (c.broken == "" && !c.unvouched) || e.view.Configs.Value(state.Current).Version <= version {
		return nil
	}
	cluster, _ := e.sideOfFork()
	return cluster.Ahead(e.Node, version)
}

// lostTo names a service that is all-active here, and a domain's on a node that is ahead.
// An untrusted text may stop a service, as any record in the store can.
func (e *Engine) lostTo(node string) string {
	c := &e.configs
	if c.parsed.err != nil {
		cluster, _ := e.sideOfFork()
		return cluster.ExclusiveOn(e.Node, node)
	}
	if c.lost.by != c.parsed {
		c.lost = lostService{by: c.parsed, name: reconfig.LostToDomain(c.whole, c.parsed.whole, e.Node)}
	}
	return c.lost.name
}

// configFork says why the node must not take a domain while it and another run different configs, of which
// the store has lost one. The node that runs a domain keeps the other out, and if neither does, the newer config goes first.
func (e *Engine) configFork(domain string) string {
	cluster, own := e.sideOfFork()
	if node, other := cluster.RunsAcrossFork(e.Node, own, domain); node != "" {
		return fmt.Sprintf("%s runs domain %s under another config", node, other) + e.ifOff(node)
	}
	if node, service := cluster.AllActiveAcrossFork(e.Node, own, domain); node != "" {
		return fmt.Sprintf("%s runs %s as all-active under another config", node, service) + e.ifOff(node)
	}
	for node, report := range e.view.Reports.All() {
		if node != e.Node && report.Supersedes(own) && e.view.Online(node) {
			return node + " runs a newer config, which the store has lost"
		}
	}
	return ""
}

// followFork keeps the node out of service while its config would start on every node what a newer one gives to a domain.
func (e *Engine) followFork() {
	cluster, own := e.sideOfFork()
	e.configs.superseded = ""
	if e.rivals.mayRunThem {
		e.configs.superseded = e.rivals.otherServices
	}
	if node, service := cluster.ExclusiveAcrossFork(e.Node, own); node != "" {
		e.configs.superseded = fmt.Sprintf("%s has a newer config, which the store has lost, and in which %s is not all-active", node, service) + e.ifOff(node)
	}
	for _, node := range e.nodesAhead() {
		if service := e.lostTo(node); service != "" {
			e.configs.superseded = fmt.Sprintf("%s has a newer config, which %s cannot use, and in which %s is not all-active", node, e.Node, service)
		}
	}
	// No store tells a node that was removed while it was off.
	if node := e.peerWithLater(func(node string, later swact.ConfigOutline) bool {
		return slices.Contains(e.configs.outline.Controllers, node) && !slices.Contains(later.Controllers, e.Node)
	}); node != "" && e.controller() {
		e.configs.superseded = fmt.Sprintf("%s has a newer config, in which %s is not a controller", node, e.Node)
	}
}

// doubtsAllActive says why the node must not start what its config has as all-active: by another node's, that may be a domain's.
func (e *Engine) doubtsAllActive() string {
	if node := e.peerWithLater(func(_ string, later swact.ConfigOutline) bool { return later.AllActive != e.configs.outline.AllActive }); node != "" {
		return "waiting for the store, as " + node + " has a newer config with other all-active services"
	}
	return e.rivals.otherServices
}

// peerWithLater names a peer that says it runs a later config of some kind. It may have joined since the node's own.
// Once the node has reached the store, only that counts.
func (e *Engine) peerWithLater(kind func(node string, later swact.ConfigOutline) bool) string {
	if e.calls.fresh {
		return ""
	}
	for _, node := range slices.Sorted(maps.Keys(e.rivals.heard)) {
		said := e.rivals.heard[node]
		// What a recovery has left behind counts its versions apart.
		if !e.lineage.own.DescendsFrom(said.Lineage.ID) && said.Config.Version > e.configs.outline.Version && kind(node, said.Config) {
			return node
		}
	}
	return ""
}

// lacksLostConfig reports whether another node has a newer config, which the store has lost. The records of what only that one lists must stay.
func (e *Engine) lacksLostConfig() bool {
	_, own := e.sideOfFork()
	for node, report := range e.view.Reports.All() {
		if node != e.Node && report.Supersedes(own) && !e.view.StillOff(node) {
			return true
		}
	}
	return false
}

func (e *Engine) sideOfFork() (reconfig.Cluster, state.Report) {
	return reconfig.Cluster{Config: e.configs.whole, View: e.view, Now: e.clusterTime()}, state.Report{Config: e.configs.version, Refused: e.configs.refused}
}

// ifOff names the command that ends a wait for a node without a lease.
func (e *Engine) ifOff(node string) string {
	if e.view.Sessions.Rev(node) != 0 {
		return ""
	}
	return "; if it is off, say so with 'smd node confirm-down " + node + "'"
}

func (e *Engine) useConfig(p *Parsed, version uint64) {
	c := &e.configs
	live := c.version != 0
	c.version = version
	c.outline.Version = cmp.Or(version, e.LastVersion)
	if p.whole == c.whole {
		return
	}
	c.outline.Controllers, c.outline.AllActive = p.whole.Controllers(), p.whole.LeaselessDigest()
	if live && !e.onEtcd() && p.whole.Timing.Election != c.whole.Timing.Election {
		c.retimed = retimed{from: c.whole.Timing, at: e.now}
	}
	c.whole = p.whole
	c.local = p.local
	e.configureServices()
	e.configureDomains()
	e.configureGuard()
	e.out.Config = c.whole
}

// configureServices gives the supervisor the services that this node has. It does not even look for the others, whose programs it may lack.
func (e *Engine) configureServices() {
	c := &e.configs
	c.heldOver = e.heldOver()
	var specs []*config.Service
	for s := range c.local.Services() {
		if e.controller() && (s.AllowedOn(e.Node) || slices.Contains(c.heldOver, s.Domain)) {
			specs = append(specs, s)
		}
	}
	e.services.Controllers = c.whole.Controllers()
	e.services.Configure(specs, c.whole.MaxParallelStarts)
	c.supervised = nil
	e.publisher.sweep = true
	e.stale = true
}

// heldOver lists the domains that the node may no longer run, and has yet to release.
func (e *Engine) heldOver() (names []string) {
	for _, spec := range e.configs.whole.Domains {
		if spec.Allows(e.Node) {
			continue
		}
		if d := e.domains[spec.Name]; e.view.Domains.Value(spec.Name).Holder == e.Node || (d != nil && d.armed != 0) {
			names = append(names, spec.Name)
		}
	}
	return names
}

func (e *Engine) followHeldOver() {
	if !slices.Equal(e.heldOver(), e.configs.heldOver) {
		e.configureServices()
	}
}

func (e *Engine) controller() bool {
	node, member := e.configs.whole.Node(e.Node)
	return member && !node.Witness
}

// storeFirstConfig makes a controller's local file the config of a cluster that has none.
func (e *Engine) storeFirstConfig() {
	if !e.calls.fresh || e.view.Configs.Rev(state.Current) != 0 || !e.controller() || e.rivals.noClaim != "" || !e.laneFree("config") {
		return
	}
	j := e.judge()
	known := j.Memory.Config
	cfg := e.File
	first := state.Config{Version: 1, By: e.Node, Time: e.wall.UTC(), Summary: "the first config"}
	reason := "the cluster began with the config file of " + e.Node
	if (j.Enforcing() || e.onEtcd()) && known.Version != 0 {
		// Deleting the record must be no way back to a stale file.
		cfg = e.configs.whole
		first.Version = known.Version + 1
		first.Summary = "the config that " + e.Node + " last ran"
		reason = "the store had lost the config, so " + e.Node + " stored the one that it runs"
	}
	first.Source = cfg.Source
	var c state.Change
	e.found(&c)
	e.view.Configs.Swap(&c, state.Current, first)
	c.Log(state.EventConfig, "cluster", reason)
	if e.signed(j.VouchForConfig(e.view, &c, known.Then(first.Version, cfg))) {
		e.propose("config", &c)
	}
}

func (e *Engine) configProblems() []state.Alarm {
	if e.configs.broken == "" {
		return nil
	}
	kind := state.AlarmConfigUnusable
	if e.configs.unvouched {
		kind = state.AlarmConfigUnvouched
	}
	return []state.Alarm{kind.Raise(e.Node, e.configs.broken)}
}

// mayGoByConfig reports whether the node may start services by its config. A file that no cluster has
// confirmed may be old, and make all-active what is now a domain's. Only quorum: optional takes that risk.
func (e *Engine) mayGoByConfig() bool {
	switch {
	case e.LastVersion != 0 || e.configs.version != 0:
		return true
	case e.configs.broken != "":
		return false // the cluster has another config, and the node cannot tell what is in it
	}
	return e.calls.fresh || slices.ContainsFunc(e.configs.whole.Domains, func(d config.Domain) bool { return d.QuorumOptional })
}
