package command

import (
	"smd/internal/engine"
	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/swact"
)

// Bar keeps domains away from a controller.
func (r Runner) Bar(bar state.Bar) (Outcome, error) {
	if err := maintenance.CleanText("reason", &bar.Reason); err != nil {
		return Outcome{}, err
	}
	return r.Change(func(s *engine.Snapshot, _ state.Time, c *state.Change) error {
		return swact.SetBar(s.Config, s.Stored, bar, c)
	})
}

// Unbar lifts the bar of one owner.
func (r Runner) Unbar(bar state.Bar) (Outcome, error) {
	return r.Change(func(s *engine.Snapshot, _ state.Time, c *state.Change) error {
		return swact.LiftBar(s.Config, s.Stored, bar, c)
	})
}
