package engine

import (
	"math"

	"smd/internal/config"
	"smd/internal/health"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// outages times the services that are down, by this node's own clock.
type outages struct {
	since map[string]clock.Instant
	// lasting holds those that are old enough for an alarm. It is replaced, and never changed.
	lasting map[string]bool
	// The timing holds for this view and config, until due.
	view   *state.View
	config *config.Config
	due    clock.Instant
}

func (e *Engine) timeOutages() {
	view := e.view
	if e.sessionID() == 0 {
		view = e.ownView()
	}
	if last := e.outages; last.view == view && last.config == e.configs.whole && (last.due == 0 || e.waitsUntil(last.due)) {
		return
	}
	next := outages{since: make(map[string]clock.Instant, len(e.outages.since)), lasting: map[string]bool{}, view: view, config: e.configs.whole}
	for _, o := range health.Outages(e.configs.whole, view) {
		next.since[o.Key] = e.trueSince(true, e.outages.since[o.Key])
		if due := next.since[o.Key].Add(health.DownPatience); e.waitsUntil(due) {
			next.due = clock.Earliest(next.due, due)
		} else {
			next.lasting[o.Key] = true
		}
	}
	e.outages = next
}

// ownView is the view with all that this node has yet to store.
func (e *Engine) ownView() *state.View {
	if c, reports := e.unpublished(math.MaxInt); c.Len()+len(reports) > 0 {
		return e.view.With(c).WithReports(reports)
	}
	return e.view
}
