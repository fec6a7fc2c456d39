package engine

import (
	"time"

	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// While a deadline is pending, cluster time is stored after a tenth of what is
// left, within these bounds. A power cut of all nodes loses at most that much.
const (
	minCheckpoint = 2 * time.Second
	maxCheckpoint = time.Minute
)

// After a minute without a checkpoint, the nodes' clocks may have drifted apart. A node that
// then finds itself more than maxSkew ahead of another's checkpoint asks for the time again.
const maxSkew = time.Second

// clusterClock turns the node's own clock into cluster time.
//
// Every checkpoint of the present era is a lower bound on the time, so the node follows the
// highest. A node that has just booted knows no more than that, and an idle cluster's
// checkpoints can be days old. It must not store a deadline by such a time, since that would
// fall due early once the true time is heard. So it asks first. If no node knows the time,
// it begins a new era, and a node that returns with the time of an earlier one drops it.
type clusterClock struct {
	offset time.Duration
	seen   ha.Revision
	era    uint64
	// heardAt is when the node last saw a checkpoint arrive.
	heardAt clock.Instant
	// drifted says that its own earlier checkpoints no longer tell it the time.
	drifted bool
	// sure says that the node knows the time of its era, and not only a lower bound.
	sure bool
	// unsureSince is when it came into the era. It has been asking since the revision
	// askedAt, which it saw at askedSince.
	unsureSince, askedSince clock.Instant
	askedAt                 ha.Revision
	// pending is the next stored deadline.
	pending state.Time
}

// forget makes the clock one that knows nothing of an era's time.
func (t *clusterClock) forget(now clock.Instant, era uint64) {
	*t = clusterClock{offset: time.Second - time.Duration(now), era: era, unsureSince: now}
}

// observeTime takes in the view's checkpoints.
func (e *Engine) observeTime() {
	t, clocks := &e.time, &e.view.Clocks
	if clocks.Changed() == t.seen {
		return
	}
	era, last := e.view.LastTime()
	if era != t.era {
		t.forget(e.now, era)
	}
	e.readOwnCheckpoint()
	othersWrote := false
	for node := range clocks.All() {
		othersWrote = othersWrote || (node != e.Node && clocks.Rev(node) > t.seen)
	}
	if t.sure && othersWrote && e.now.Sub(t.heardAt) > maxCheckpoint && e.clusterTime().Sub(last) > maxSkew {
		t.forget(e.now, era)
		t.drifted = true
	}
	t.seen = clocks.Changed()
	t.heardAt = e.now
	t.offset = max(t.offset, time.Duration(last)-time.Duration(e.now))
	for node, c := range clocks.All() {
		// Only a checkpoint from after the question is known to be recent.
		t.sure = t.sure || (c.In(era) && !c.Asking && t.askedAt != 0 && clocks.Rev(node) > t.askedAt)
	}
}

// readOwnCheckpoint reads one that was written in this boot, perhaps by an earlier daemon.
func (e *Engine) readOwnCheckpoint() {
	t, own := &e.time, e.view.Clocks.Value(e.Node)
	recent := own.Uptime >= t.unsureSince
	switch {
	case t.sure || own.Boot != e.Boot || e.Boot == "" || own.Uptime > e.now || !own.In(t.era):
	case !own.Asking && (recent || !t.drifted):
		t.sure = true
		t.offset = max(t.offset, time.Duration(own.Time)-time.Duration(own.Uptime))
		t.seen = e.view.Clocks.Rev(e.Node)
		t.heardAt = own.Uptime
	case own.Asking && recent && t.askedAt == 0:
		t.askedAt = e.view.Clocks.Rev(e.Node)
		t.askedSince = e.now
	}
}

// learnTime asks for the time, or answers a node that does.
func (e *Engine) learnTime() {
	t := &e.time
	switch {
	case !e.calls.fresh:
	case t.sure:
		if e.timeIsAskedFor() {
			e.propose(clockLane, &state.Change{})
		}
	case t.askedAt == 0 && e.view.Clocks.Len() > 0:
		e.propose(clockLane, &state.Change{})
	case !e.mayHearTime():
		e.beginEra()
	}
}

func (e *Engine) timeIsAskedFor() bool {
	for node, c := range e.view.Clocks.All() {
		if c.Asking && e.view.Clocks.Rev(node) > e.view.Clocks.Rev(e.Node) {
			return true
		}
	}
	return false
}

// mayHearTime reports whether another node may yet answer. One that has told the time
// under its present lease is waited for as long as that lasts, and any other only briefly.
func (e *Engine) mayHearTime() bool {
	for node, c := range e.view.Clocks.All() {
		if node == e.Node || c.Asking || !c.In(e.time.era) {
			continue
		}
		told := e.view.Online(node) && e.view.Clocks.Rev(node) >= e.view.Sessions.Rev(node)
		if told || e.waitsUntil(e.time.askedSince.Add(e.configs.whole.Timing.Lease/4)) {
			return true
		}
	}
	return false
}

// beginEra makes this node's lower bound the cluster's time, unless another node has written first.
func (e *Engine) beginEra() {
	if !e.mayWrite(clockLane) {
		return
	}
	c := &state.Change{}
	e.view.Clocks.RequireNoWrites(c)
	origin := e.origin()
	origin.Clock.Era++
	origin.Clock.Asking = false
	e.callIn(clockLane, ha.Call{Verb: ha.Commit, Txn: c.Txn(origin)}, func(ha.Answer) {})
}

func (e *Engine) checkpointNow() state.Checkpoint {
	return state.Checkpoint{
		Time: e.clusterTime(), Boot: e.Boot, Uptime: e.now,
		Era: e.time.era, Asking: !e.time.sure, Returning: e.returning(),
	}
}

func (e *Engine) clusterTime() state.Time { return e.timeAt(e.now) }

func (e *Engine) timeAt(i clock.Instant) state.Time {
	if i == 0 {
		return 0
	}
	return state.Time(i).Add(e.time.offset)
}

func (e *Engine) instantAt(t state.Time) clock.Instant { return clock.Instant(t).Add(-e.time.offset) }

// decideAt decides again at a stored time, and keeps cluster time stored until then. Zero is no time.
func (e *Engine) decideAt(t state.Time) {
	if t != 0 && e.waitsUntil(e.instantAt(t)) {
		e.time.pending = clock.Earliest(e.time.pending, t)
	}
}

func (e *Engine) checkpoint() {
	if e.sessionID() == 0 || e.time.pending == 0 {
		return
	}
	last := e.view.Clocks.Value(e.Node).Time
	every := min(max(e.time.pending.Sub(last)/10, minCheckpoint), maxCheckpoint)
	if !e.waitsUntil(e.instantAt(last.Add(every))) {
		e.propose(clockLane, &state.Change{})
	}
}
