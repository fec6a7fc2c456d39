package replica

import (
	"fmt"

	"smd/internal/state"
)

// DRBD is synchronous while it is connected, so its users count on every write. Without a fencing policy it
// goes on alone, and smd hears of that only at the next monitor. So the record alone proves no copy current.

// unproven says why a copy may lack what an unguarded primary wrote, though the record has it as current.
func (s Set) unproven(node string) string {
	rec := s.Record()
	if rec.Unguarded == "" || node == rec.Primary || !s.Service.DRBD() || rec.DemotedInStep {
		return ""
	}
	_, connected := s.Service.DRBDScores()
	if last := s.measure(rec.Primary); last.taken() && last.score >= connected && s.measure(node).score >= connected {
		return ""
	}
	return fmt.Sprintf("%s may have written to %s alone, since %s", rec.Primary, s.Service.Name, rec.Unguarded)
}

// NoteDemotedInStep adds to a node's change of the domain's record, if that releases it. The node may be off before a copy is chosen.
func (s Set) NoteDemotedInStep(node string, c *state.Change) {
	rec := s.Record()
	if rec.Unguarded != "" && node == rec.Primary && s.domain().Holder == node && s.View.With(c).Domains.Value(s.Service.Domain).Holder == "" {
		rec.DemotedInStep = true
		s.View.Replicas.Swap(c, s.Service.Name, rec)
	}
}
