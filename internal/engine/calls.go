package engine

import (
	"errors"
	"log/slog"
	"time"

	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	// retryPause follows a call that failed, so that a store in trouble is not hammered.
	retryPause = 50 * time.Millisecond
	// uninformedLimit is how long a node without quorum waits before it goes by what it last knew.
	uninformedLimit = 3 * time.Second
)

// calls tracks what has been asked of the store.
type calls struct {
	serial  uint64
	waiting map[uint64]func(ha.Answer)
	lanes   map[string]*lane
	// fresh says that the view has, at some time since the start, been the store's present.
	fresh     bool
	freshAt   ha.Revision
	asked     bool
	startedAt clock.Instant
}

// lane keeps a decider to one call at a time. Deciders repeat what they want
// until the view shows it, so a dropped or failed change needs no other retry.
type lane struct {
	busy bool
	// The lane is free once the view has reached rev, or at until if that is set.
	rev   ha.Revision
	until clock.Instant
}

// These lanes store no deadline, so they may be used before the node knows the time.
const (
	clockLane   = "clock"
	sessionLane = "session"
	reportLane  = "report"
	lineageLane = "lineage"
)

const never = ha.Revision(1<<63 - 1)

func (c *calls) init(now clock.Instant) {
	c.waiting = map[uint64]func(ha.Answer){}
	c.lanes = map[string]*lane{}
	c.startedAt = now
	c.freshAt = never
}

// Answered brings the answer to a call.
func (e *Engine) Answered(a ha.Answer) {
	e.queue(func() {
		if handle := e.calls.waiting[a.ID]; handle != nil {
			delete(e.calls.waiting, a.ID)
			handle(a)
		}
	})
}

func (e *Engine) serial() uint64 {
	e.calls.serial++
	return e.calls.serial
}

func (e *Engine) call(c ha.Call, handle func(ha.Answer)) {
	c.ID = e.serial()
	if c.Timeout == 0 {
		c.Timeout = max(time.Second, e.configs.whole.Timing.Lease/2)
	}
	if handle != nil {
		e.calls.waiting[c.ID] = handle
	}
	e.out.Calls = append(e.out.Calls, c)
}

// laneFree reports whether a lane can take a call.
func (e *Engine) laneFree(name string) bool {
	l := e.calls.lanes[name]
	if l != nil && (l.busy || (e.view.Rev < l.rev && (l.until == 0 || e.waitsUntil(l.until)))) {
		return false
	}
	delete(e.calls.lanes, name)
	return true
}

// callIn makes a call in a lane, unless that is still taken.
func (e *Engine) callIn(name string, c ha.Call, succeeded func(ha.Answer)) {
	if !e.laneFree(name) {
		return
	}
	l, seen := &lane{busy: true}, e.view.Rev
	e.calls.lanes[name] = l
	e.call(c, func(a ha.Answer) {
		e.stale = true
		switch {
		case a.Err == nil:
			*l = lane{rev: a.Rev}
			succeeded(a)
		case errors.Is(a.Err, ha.ErrConflict):
			*l = lane{rev: seen + 1, until: e.now.Add(retryPause)}
		case errors.Is(a.Err, ha.ErrInvalid):
			e.logf(slog.LevelError, name, "the store refused a change: %v", a.Err)
			*l = lane{rev: never, until: e.now.Add(time.Second)}
		default:
			e.logf(slog.LevelDebug, name, "a call to the store failed: %v", a.Err)
			*l = lane{rev: never, until: e.now.Add(retryPause)}
		}
	})
}

// mayWrite reports whether the node may store a lane's changes now. If not, they are decided again when it may.
func (e *Engine) mayWrite(lane string) bool {
	if e.lacksRemembered() {
		// Any other write could hide from the next daemon that etcd went back.
		return lane == lineageLane
	}
	if e.nameTaken() {
		return lane == clockLane && e.view.HeldBy(e.Node, e.Identity)
	}
	return e.time.sure || lane == clockLane || lane == sessionLane || lane == reportLane
}

// propose stores a decider's change, if it has one and its lane is free.
func (e *Engine) propose(lane string, c *state.Change) {
	if c == nil || !e.mayWrite(lane) || !e.laneFree(lane) {
		return
	}
	e.callIn(lane, ha.Call{Verb: ha.Commit, Txn: c.Txn(e.origin())}, func(ha.Answer) {
		for _, event := range c.Events {
			if event.ID == "" {
				e.logEvent(event)
			}
		}
	})
}

func (e *Engine) origin() state.Origin {
	return state.Origin{
		Node: e.Node, Wall: e.wall, Serial: e.serial(),
		Clock: e.checkpointNow(),
	}
}

// catchUp finds out when the view, which starts as what the node last knew, has become the present.
func (e *Engine) catchUp() {
	c := &e.calls
	switch {
	case c.fresh:
	case e.view.Rev >= c.freshAt:
		c.fresh = true
		e.stale = true
	case !c.asked:
		e.callIn("read", ha.Call{Verb: ha.Read}, func(a ha.Answer) { c.asked, c.freshAt = true, a.Rev })
	}
}

// informed reports whether the view is as good as it is going to get for now.
func (e *Engine) informed() bool {
	return e.calls.fresh || !e.waitsUntil(e.calls.startedAt.Add(uninformedLimit))
}

// SetStoreStatus brings the node's own view of the store.
func (e *Engine) SetStoreStatus(s ha.Status) {
	e.queue(func() {
		e.stale = e.stale || s.Quorum != e.store.Quorum
		if s.LeaderChanges != e.store.LeaderChanges && e.session.takenSince != 0 {
			e.session.takenSince = e.now // an election extends a lease that nobody renews
		}
		lackedVote := e.lacksVote()
		e.store = s
		e.stale = e.stale || e.lacksVote() != lackedVote || e.leavingSince(e.Node) != 0 || e.configs.whole.Pair()
		e.timeLossOfQuorum()
		e.watchExposure()
	})
}
