package services

import (
	"smd/internal/state"
	"smd/internal/text/say"
)

// Pause adds the suspension of automatic recovery, or its end, to a change.
func Pause(view *state.View, paused bool, by, reason string, c *state.Change) {
	view.Pauses.RequireUnchanged(c, state.Current)
	switch {
	case paused:
		view.Pauses.Put(c, state.Current, state.Pause{By: by, Reason: reason})
		c.Log(state.EventOperator, "cluster", say.WithReason(by+" paused automatic recovery", reason))
	case view.Paused():
		view.Pauses.Delete(c, state.Current)
		c.Log(state.EventOperator, "cluster", say.WithReason(by+" resumed automatic recovery", reason))
	}
}
