package engine

import (
	"time"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/state"
)

// While a deadline is pending, cluster time is stored after a tenth of what is
// left, within these bounds. A power cut of all nodes loses at most that much.
const (
	minCheckpoint = 2 * time.Second
	maxCheckpoint = time.Minute
)

// timekeeper turns the node's own clock into cluster time. Every checkpoint is
// a lower bound on the present, so the node follows the highest that it has seen.
type timekeeper struct {
	offset time.Duration
	seen   ha.Revision
	// inStep says that the node has heard the time from a peer, or has no peer to hear it from.
	inStep bool
	// pending is the next stored deadline.
	pending state.Time
}

func (t *timekeeper) init(now clock.Instant) { t.offset = time.Second - time.Duration(now) }

func (t *timekeeper) observe(e *Engine) {
	if e.view.Clocks.Changed() == t.seen {
		return
	}
	t.seen = e.view.Clocks.Changed()
	for node, c := range e.view.Clocks.All() {
		at := e.now
		if node == e.Node && c.Boot == e.Boot && c.Boot != "" && c.Uptime <= e.now {
			// An earlier daemon of this boot wrote it, so the time since is known too.
			at = c.Uptime
		}
		t.offset = max(t.offset, time.Duration(c.Time)-time.Duration(at))
	}
}

func (e *Engine) clusterTime() state.Time { return e.timeAt(e.now) }

func (e *Engine) timeAt(i clock.Instant) state.Time {
	if i == 0 {
		return 0
	}
	return state.Time(i).Add(e.time.offset)
}

// await decides again at a stored time, and keeps cluster time stored until then. Zero is no time.
func (e *Engine) await(t state.Time) {
	if t != 0 && e.until(clock.Instant(t).Add(-e.time.offset)) {
		e.time.pending = clock.Earliest(e.time.pending, t)
	}
}

func (e *Engine) checkpoint() {
	if e.sessionID() == 0 {
		return
	}
	e.time.inStep = e.time.inStep || e.heardTime()
	if e.time.pending == 0 {
		return
	}
	last := e.view.Clocks.Value(e.Node).Time
	every := min(max(e.time.pending.Sub(last)/10, minCheckpoint), maxCheckpoint)
	if !e.until(clock.Instant(last).Add(every - e.time.offset)) {
		e.propose("clock", &state.Change{})
	}
}

func (e *Engine) heardTime() bool {
	alone := true
	for node := range e.view.Sessions.All() {
		if node != e.Node && e.view.Online(node) {
			alone = false
			if e.view.Clocks.Rev(node) > e.view.Sessions.Rev(e.Node) {
				return true
			}
		}
	}
	return alone
}
