package reconfig

import (
	"cmp"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
)

// checkOptionalQuorum refuses to end quorum: optional for an address, or to take a node from its domain,
// unless each of the nodes will hear of it. One that does not would take the address whenever nobody answers for it.
func (c Cluster) checkOptionalQuorum(next *config.Config) error {
	for s := range c.Config.Services() {
		was, _ := c.Config.Domain(s.Domain)
		if !was.QuorumOptional {
			continue
		}
		will, _ := next.Domain(s.Domain)
		after, stays := next.Service(s.Name)
		stays = stays && will.QuorumOptional && after.Domain == s.Domain && slices.Equal(after.IP.Addresses(), s.IP.Addresses())
		for _, node := range c.Config.NodesOf(was) {
			switch {
			case c.View.Online(node), stays && slices.Contains(next.NodesOf(will), node):
			case !c.View.StillOff(node):
				return state.Refuse(state.NotNow, "%s would not hear of this change, and may hold %s without quorum; bring it back, "+
					"or if it is off, say so with 'smd node confirm-down %[1]s'", node, s.Name)
			}
		}
	}
	return nil
}

// checkAbsentTakers refuses to require quorum for an address that an absent member may take without one, by any config
// that it may have. It is no help that the node is off now.
func (c Cluster) checkAbsentTakers(next *config.Config) error {
	before, after := placementsOf(c.Config), placementsOf(next)
	for key, r := range c.View.Services.All() {
		node, name, _ := strings.Cut(key, "/")
		if s := before.byName[name]; r.NeedsNoQuorum && s != nil && s.IP != nil && c.View.MayOutliveLease(key) && slices.ContainsFunc(before.resources[name], after.needsQuorum) {
			return state.Refuse(state.NotNow, "%s would not hear of this change, and may take %s without quorum; %s", node, name, c.wayOn(node))
		}
	}
	return cmp.Or(c.checkAbsentConfigs(before, after), c.checkOnlineConfigs(before, after))
}

// checkOnlineConfigs refuses to require quorum for an address that an online node may take without one by the config
// that it runs. Any node can be lost just as a change is stored, so it must first run a config without the address.
// The trial of the next change then shows that its disk has that one.
func (c Cluster) checkOnlineConfigs(before, after placements) error {
	present := c.View.Configs.Value(state.Current).Version
	online := slices.DeleteFunc(c.Config.NodeNames(), func(node string) bool { return !c.View.Online(node) })
	for version, past := range parsedHistory(c.View) {
		online = slices.DeleteFunc(online, func(node string) bool { return version < present && c.View.Reports.Value(node).Config > version })
		if len(online) == 0 {
			break
		}
		for _, node := range online {
			for _, address := range takenWithoutQuorum(past, node) {
				switch {
				case before.needsQuorum(address) || !after.needsQuorum(address):
				case version == present:
					return state.Refuse(state.NotNow, "a node that is lost during this change would go on taking %s without quorum; "+
						"remove the address in one change, and add it in the next", address)
				default:
					return state.Refuse(state.NotNow, "%s may still take %s without quorum, by version %d of the config; add it once that node runs a later one", node, address, version)
				}
			}
		}
	}
	return nil
}

// checkAbsentConfigs goes through the configs that an absent member may have. The history is all that
// tells of their addresses, so it also refuses a change that would push the last word of one out of it.
func (c Cluster) checkAbsentConfigs(before, after placements) error {
	const wayOut = "bring it back, or if it is gone for good, remove it from the cluster first"
	type taking struct{ node, address string }
	remembered := map[taking]bool{}
	present := c.View.Configs.Value(state.Current).Version
	absent := slices.DeleteFunc(after.config.NodeNames(), c.View.Online)
	for version, past := range parsedHistory(c.View) {
		absent = slices.DeleteFunc(absent, func(node string) bool { return c.View.Reports.Value(node).BootsBy() > version })
		if len(absent) == 0 {
			break
		}
		for _, node := range absent {
			for _, address := range takenWithoutQuorum(past, node) {
				switch {
				case before.needsQuorum(address):
				case after.needsQuorum(address):
					return state.Refuse(state.NotNow, "%s would not hear of this change, and may take %s without quorum whenever it runs; %s", node, address, wayOut)
				case droppedAfter(present, version) && !remembered[taking{node, address}]:
					return state.Refuse(state.NotNow, "%s may still take %s without quorum, by version %d of the config, "+
						"and the cluster would forget that version with this change; %s", node, address, version, wayOut)
				}
				remembered[taking{node, address}] = true
			}
		}
	}
	return nil
}

// takenWithoutQuorum lists the addresses that a config lets a node take whenever nobody answers for them.
// They are resources, so that neither a prefix length, a per-node value nor another driver disguises one.
func takenWithoutQuorum(cfg *config.Config, node string) []string {
	optional := func(d config.Domain) bool { return d.QuorumOptional && slices.Contains(cfg.NodesOf(d), node) }
	if !slices.ContainsFunc(cfg.Domains, optional) {
		return nil
	}
	var addresses []string
	for s := range cfg.ForNode(node).Services() {
		if d, _ := cfg.Domain(s.Domain); optional(d) {
			addresses = append(addresses, s.Resources()...)
		}
	}
	return addresses
}

// needsQuorum reports whether the config adds an address without asking the link who has it.
func (p placements) needsQuorum(address string) bool {
	return slices.ContainsFunc(p.byResource[address], func(s *config.Service) bool {
		d, _ := p.config.Domain(s.Domain)
		return !d.QuorumOptional
	})
}
