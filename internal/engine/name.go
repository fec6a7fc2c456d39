package engine

import (
	"cmp"
	"slices"

	"smd/internal/state"
)

// nameTaken reports whether the store has a session of this name that neither this daemon nor its
// guard has held. It may be a clone's, or that of an earlier guard, and whoever holds it may be
// running services under it. So it is never replaced: the node waits for it to run out.
func (e *Engine) nameTaken() bool {
	return e.view.Sessions.Rev(e.Node) != 0 && !slices.Contains(e.session.held, e.view.Sessions.Value(e.Node).ID)
}

// replaced reports whether another machine holds the node's lease, by the store or else by a controller's word.
// That matters only if this one has held none since it booted, since the cluster then has no record of what it would start.
func (e *Engine) replaced() bool {
	switch {
	case e.pair.inStep:
		return false
	case e.calls.fresh:
		return !e.Continues(e.view.Sessions.Value(e.Node).Identity)
	}
	return slices.ContainsFunc(e.configs.outline.Controllers, func(node string) bool {
		return !e.Continues(e.rivals.heard[node].Holders[e.Node])
	})
}

// holders names the machine behind each other node's lease.
func (e *Engine) holders() map[string]state.Identity {
	if e.sessionID() == 0 {
		return nil
	}
	all := map[string]state.Identity{}
	for node, session := range e.view.Sessions.All() {
		if node != e.Node {
			all[node] = session.Identity
		}
	}
	return all
}

// nameProblems tells of a session of this name that somebody else keeps renewing.
func (e *Engine) nameProblems() []state.Alarm {
	s := &e.session
	if s.takenSince == 0 || e.now < s.takenSince.Add(2*e.configs.whole.Timing.Lease) || e.view.Sessions.Value(e.Node).Away {
		return nil
	}
	return []state.Alarm{state.AlarmNameTaken.Raise(e.Node,
		"another daemon holds the lease of "+e.Node+", so this one runs nothing; stop one of the two")}
}

// watchName notes since when the node's name has been taken, and tells the others that the node is back.
func (e *Engine) watchName() {
	s := &e.session
	if !e.calls.fresh || !e.nameTaken() {
		s.takenSince = 0
		return
	}
	s.takenSince = cmp.Or(s.takenSince, e.now)
	lease := e.configs.whole.Timing.Lease
	e.waitsUntil(s.takenSince.Add(2 * lease))
	// If that lease is from this node's own past, the others must not fence the node the moment that it ends.
	if e.now < s.takenSince.Add(4*max(restartLease, lease)) && e.mayWrite(clockLane) && !e.waitsUntil(s.announceAt) {
		e.propose(clockLane, &state.Change{})
		s.announceAt = e.now.Add(lease / 4)
		e.waitsUntil(s.announceAt)
	}
}

// returning reports whether the node waits, or has just waited, for an earlier lease of its own to run out.
func (e *Engine) returning() bool {
	s := &e.session
	return e.sessionID() == 0 && (e.nameTaken() || e.now < s.announceAt.Add(e.configs.whole.Timing.Lease))
}
