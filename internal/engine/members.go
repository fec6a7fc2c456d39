package engine

import (
	"smd/internal/ha"
	"smd/internal/reconfig"
)

// removed reports whether the cluster's config has no place for this node.
func (e *Engine) removed() bool {
	_, member := e.configs.whole.Node(e.Node)
	return !member && e.calls.fresh && e.configs.version != 0
}

// depart gives up the session of a node that was removed, once it has released its domains and
// stopped its all-active services. That tells the others that it knows, and may lose its vote.
func (e *Engine) depart() {
	if e.sessionID() == 0 || !e.removed() || !e.services.Whole().Stopped() || e.view.MayRunWithoutLease(e.Node) {
		return
	}
	for name := range e.domains {
		if e.view.Active(name) == e.Node {
			return
		}
	}
	lease := e.session.holder.Lease()
	e.lapse("it is no longer in the config", false)
	e.call(ha.Call{Verb: ha.RevokeLease, Lease: lease}, nil)
}

// departing lists the nodes that were removed and still hold a lease.
func (e *Engine) departing() (nodes []string) {
	for node := range e.view.Sessions.All() {
		if _, member := e.configs.whole.Node(node); !member {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// tidy clears up after what the config has lost. Only a new config, or the end of a session, an epoch or a wait, leaves it work.
func (e *Engine) tidy() {
	at := max(e.view.Configs.Changed(), e.view.Sessions.Changed(), e.view.Domains.Changed(), e.view.Fences.Changed(), e.view.Lineages.Changed())
	if at == e.housekeeping.tidyAt || e.configs.broken != "" || e.lacksLostConfig() || !e.laneFree("tidy") {
		return
	}
	if c := reconfig.Prune(e.configs.whole, e.view, housekeepingBatch); c != nil {
		e.propose("tidy", c)
	} else {
		e.housekeeping.tidyAt = at
	}
}
