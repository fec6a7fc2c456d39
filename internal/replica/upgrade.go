package replica

import (
	"maps"
	"slices"

	"smd/internal/state"
)

// older reports whether a node runs an smd that keeps no track of copies. It neither reports on its own nor records a promotion.
func (s Set) older(node string) bool {
	v := s.View
	kinds := v.Reports.Value(node).Kinds
	// A store that went back may have the report from before the node's upgrade. A node joins before it replaces that.
	_, ofThisSession := v.Report(node)
	outdated := v.Lineages.Value(state.Current).MinEpoch != 0 && v.Reports.Rev(node) <= v.Lineages.Rev(state.Current) && !ofThisSession
	return !outdated && len(kinds) > 0 && !slices.Contains(kinds, v.Replicas.Key(""))
}

// untracked reports whether the record may miss promotions, as it does until every controller is upgraded. Until
// then each copy counts as current, as it does for the older nodes. No such node can run a service with a replica key.
func (s Set) untracked() bool {
	return s.Service.Replica == nil && slices.ContainsFunc(s.Nodes(), s.older)
}

// forget drops what the record says of the copies, since an older node's promotion would make it untrue. Marks stay.
func forget(rec *state.Replica) {
	maps.DeleteFunc(rec.Copies, func(_ string, c state.Copy) bool { return !c.Marked })
	rec.Used = false
}
