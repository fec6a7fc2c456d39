package reconfig

import (
	"slices"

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
			if c.View.Online(node) || c.View.StillOff(node) || (stays && slices.Contains(next.NodesOf(will), node)) {
				continue
			}
			return state.Refuse(state.NotNow, "%s would not hear of this change, and may hold %s without quorum; bring it back, "+
				"or if it is off, say so with 'smd node confirm-down %[1]s'", node, s.Name)
		}
	}
	return nil
}
