package engine

import (
	"math"

	"smd/internal/health"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// outages times the services that are down, by this node's own clock.
type outages struct {
	since map[string]clock.Instant
	// lasting holds those that are old enough for an alarm. It is replaced, and never changed.
	lasting map[string]bool
}

func (e *Engine) timeOutages() {
	view := e.view
	if e.sessionID() == 0 {
		view = e.ownView()
	}
	next := outages{since: map[string]clock.Instant{}, lasting: map[string]bool{}}
	for _, o := range health.Outages(e.configs.whole, view) {
		next.since[o.Key] = e.trueSince(true, e.outages.since[o.Key])
		if !e.waitsUntil(next.since[o.Key].Add(health.DownPatience)) {
			next.lasting[o.Key] = true
		}
	}
	e.outages = next
}

// ownView is the view with all that this node has yet to store.
func (e *Engine) ownView() *state.View {
	if c := e.unpublished(math.MaxInt); c.Len() > 0 {
		return e.view.With(c)
	}
	return e.view
}
