package engine

import (
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// exposure is a time in which the peer may send this node a power-off: while there is no quorum,
// while the daemon is stalled, and while a stored fence names this node. A device carries one out
// whatever has happened since. So afterwards the node sends none of its own until that has had time to land.
type exposure struct {
	lasts bool
	// ended is when the last one ended.
	ended clock.Instant
}

// watchExposure notes the end of an exposure.
func (e *Engine) watchExposure() {
	x := &e.pair.exposure
	exposed := !e.store.Quorum || e.pair.lostBefore != 0 || e.view.Fences.Value(e.Node).Phase == state.Stopping
	if x.lasts && !exposed {
		x.ended = e.now
	}
	x.lasts = exposed
}

// landedAt is when any power-off from the last exposure has landed.
func (e *Engine) landedAt() clock.Instant {
	if e.pair.exposure.ended == 0 {
		return 0
	}
	return e.pair.exposure.ended.Add(e.pairFacts().Landing())
}

// mayRunStoredFence reports whether a power-off that this node has known of since that time may be sent now, in no turn.
func (e *Engine) mayRunStoredFence(knownSince clock.Instant) bool {
	switch p := &e.pair; {
	case !e.configs.whole.Pair():
		return true
	case p.exposure.lasts || e.waitsUntil(e.landedAt()):
		return false
	case p.answered <= knownSince:
		// A target that has not heard of the commit would fence back if the link failed now. The next renewal tells it.
		e.waitsUntil(e.now.Add(e.configs.whole.Timing.Renew))
		return false
	}
	return true
}
