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
	if rec.Unguarded == "" || node == rec.Primary || !s.Service.DRBD() {
		return ""
	}
	_, connected := s.Service.DRBDScores()
	last := s.measure(rec.Primary)
	switch {
	case s.handedOver() && len(s.Nodes()) == 2:
		return "" // NoteScore has seen to it
	case last.taken() && last.score >= connected && s.measure(node).score >= connected:
		return ""
	}
	return fmt.Sprintf("%s may have written to %s alone, since %s", rec.Primary, s.Service.Name, rec.Unguarded)
}

// NoteScore adds to the change that stores a node's score. A primary that finds itself
// alone once it is demoted makes the standby stale, before the domain can be released.
func (s Set) NoteScore(node string, now state.Time, c *state.Change) {
	rec := editable(s.Record())
	if rec.Unguarded == "" || s.Stage() != state.Promoted || node != rec.Primary || !s.Service.DRBD() || len(s.Nodes()) != 2 {
		return
	}
	alone, connected := s.Service.DRBDScores()
	if score, _ := s.View.With(c).Score(node, s.Service); score != alone || alone == connected {
		return
	}
	d := &decider{Set: s, Local: Local{Node: node, Now: now}, Decision: Decision{Change: c}}
	for _, other := range s.currentOthers(node) {
		d.makeStale(rec, other, "it was not connected when "+node+" was demoted")
		d.put(rec)
	}
}
