package rescue

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"smd/internal/config"
	"smd/internal/reconfig"
	"smd/internal/state"
)

// otherControllers lists the controllers that the old cluster may have had last, apart from this node. The data may be old,
// so any may have joined a domain's nodes since. Those that are known to be among them come first.
func (r Request) otherControllers(configs []*config.Config, domain string) (others []string) {
	d, _ := configs[0].Domain(domain)
	nodes := configs[0].NodesOf(d)
	for _, cfg := range configs {
		nodes = append(nodes, cfg.Controllers()...)
	}
	for _, node := range nodes {
		if node != r.Node && !slices.Contains(others, node) {
			others = append(others, node)
		}
	}
	return others
}

// mayBeReplaced reports whether the configs disagree on where a node is or on how it is fenced.
// The device that the data has confirmed may then be a retired machine's.
func mayBeReplaced(configs []*config.Config, name string) bool {
	was, _ := configs[0].Node(name)
	return slices.ContainsFunc(configs, func(cfg *config.Config) bool {
		now, _ := cfg.Node(name)
		return !slices.Equal(now.Addresses, was.Addresses) || !reflect.DeepEqual(now.Fence, was.Fence)
	})
}

// checkDropped refuses to forget a controller whose all-active services may go on, as they need no lease.
// It also refuses to give a domain something that an old node may run outside it, since each domain waits only for itself.
func (r Request) checkDropped(stored, next *config.Config) error {
	if name, moved := reconfig.MovedIntoDomain(stored, next); moved && !r.OthersDown && len(stored.Controllers()) > 1 {
		return fmt.Errorf("the new config moves %s to another domain, and an old controller may still run it; make that change once the cluster runs, or if every old controller is off, add --confirm-down", name)
	}
	for _, node := range stored.Controllers() {
		if stored.HasAllActive() && !r.OthersDown && node != r.Node && !slices.Contains(next.Controllers(), node) {
			return fmt.Errorf("%s may still run its all-active services, and the new config does not list it as a controller; once every old controller is off, add --confirm-down", node)
		}
	}
	return nil
}

// awaitEach makes a domain wait for several nodes. Its record names only one, so the others count as having leftovers.
func awaitEach(p *Plan, v *state.View, domain string, nodes []string, holder string, c *state.Change) error {
	for _, node := range nodes {
		if _, member := p.Config.Node(node); !member {
			return fmt.Errorf("%s may still run domain %s, and the new config does not list it; once every old controller is off, add --confirm-down", node, domain)
		}
		if node != holder {
			leftover := state.Leftover{
				Node: node, Domain: domain, Identity: lastIdentity(v, domain, node), OfOldCluster: true,
				Reason: "it may have run the domain before the recovery",
			}
			v.Leftovers.Put(c, state.OnNode(node, domain), leftover)
		}
	}
	return nil
}

// awaitUnknownDomains remembers the old controllers though no domain waits for them. They may run one that the data lacks.
func (r Request) awaitUnknownDomains(p *Plan, configs []*config.Config, v *state.View, c *state.Change) error {
	var old []string
	for _, cfg := range configs {
		if len(cfg.Nodes) > 1 {
			old = append(old, cfg.Controllers()...)
		}
	}
	slices.Sort(old)
	for _, node := range slices.Compact(old) {
		if !r.needsWord(v, state.UnknownDomain, node) {
			continue
		}
		if _, member := p.Config.Node(node); !member {
			return fmt.Errorf("%s may still run a domain that the data lacks, and the new config does not list it; once every old controller is off, add --confirm-down", node)
		}
		v.Leftovers.Put(c, state.OnNode(node, state.UnknownDomain), state.Leftover{
			Node: node, Domain: state.UnknownDomain, Identity: lastIdentity(v, state.UnknownDomain, node), OfOldCluster: true,
			Reason: "it may run a domain that the data lacks",
		})
		p.notef("Once the old %s is off, run 'smd node confirm-down %[1]s'. Until then no service can be added to a domain.", node)
	}
	return nil
}

// lastIdentity is that of the only node that can say what is left under a name. If the data names none, only a fence or an operator can.
func lastIdentity(v *state.View, domain, node string) state.Identity {
	if was := v.Domains.Value(domain); was.Holder == node && was.Identity.NodeID != "" {
		return was.Identity
	}
	if left, found := v.Leftovers.Get(state.OnNode(node, domain)); found {
		return left.Identity
	}
	if _, live := v.Sessions.Get(node); live {
		return v.LastIdentity(node)
	}
	return cmp.Or(v.LastIdentity(node), state.UnknownIdentity)
}

// needsWord reports whether it takes a fence or an operator to clear a node's name. This node's daemon
// clears its own, if it is the one that the data knows.
func (r Request) needsWord(v *state.View, domain, node string) bool {
	return node != r.Node || r.self.NodeID == "" || !r.self.Continues(lastIdentity(v, domain, node))
}
