package state

import (
	"maps"
	"slices"
	"strings"

	"smd/internal/config"
)

// nodeOrders stands in Kinds for Control.Reloads and Control.Stops.
const nodeOrders = "control/node-orders"

// Kinds lists the kinds of record that this smd knows. Each node reports its own.
var Kinds = append(slices.Sorted(maps.Keys(new(View).tables())), nodeOrders)

// SupportsNodeOrders refuses a reload, or a stop on one node, while a member would skip it.
func (v *View) SupportsNodeOrders(cfg *config.Config) error {
	for _, n := range cfg.Nodes {
		if report, reported := v.Reports.Get(n.Name); reported && !slices.Contains(report.Kinds, nodeOrders) {
			return Refuse(NotNow, "this command must wait until every member supports it: %s runs smd %s; upgrade it, or remove it from the config", n.Name, report.Version)
		}
	}
	return nil
}

// Supported refuses a command's change while a member's smd is too old to know
// a kind of record in it. That member would skip the record, and so break what
// it promises. Deleting one is always allowed, so that nothing blocks a way back.
// So is a record that promises nothing to a member that skips it.
func (v *View) Supported(cfg *config.Config, c *Change) error {
	for _, n := range cfg.Nodes {
		report := v.Reports.Value(n.Name)
		for _, op := range c.txn.Then {
			kind := op.Key[:strings.IndexByte(op.Key, '/')+1]
			if !op.Delete && !maySkip(n, kind) && len(report.Kinds) > 0 && !slices.Contains(report.Kinds, kind) {
				return Refuse(NotNow, "this command must wait until every member supports it: %s runs smd %s, which knows no %s records; upgrade it, or remove it from the config",
					n.Name, report.Version, strings.TrimSuffix(kind, "/"))
			}
		}
	}
	return nil
}

// maySkip reports whether a node can do without a kind of record. A witness has no copy and runs no agent.
func maySkip(n config.Node, kind string) bool {
	return kind == voucherPrefix || n.Witness && (kind == attributePrefix || kind == replicaPrefix)
}
