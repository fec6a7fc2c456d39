package engine

import (
	"fmt"
	"log/slog"
	"time"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/ha/guard/wire"
	"smd/internal/state"
)

// restartLease is how long services outlast a daemon that was told to restart.
const restartLease = 30 * time.Second

// session is the node's standing in the cluster.
type session struct {
	// keeper is nil between a lapse and the next session.
	keeper *ha.Keeper
	joined clock.Instant
}

// sessionID is zero unless the node holds a lease now.
func (e *Engine) sessionID() ha.SessionID {
	if k := e.session.keeper; k != nil && k.Open() {
		return k.Session
	}
	return 0
}

func (e *Engine) checkDeadline() {
	if k := e.session.keeper; k != nil && e.now >= k.Deadline() {
		e.lapse("it was not renewed in time", true)
	}
}

// lapse ends the session for good, and with it every epoch. If the guard may
// not have acted on that yet, it has little time to show that it can.
func (e *Engine) lapse(why string, urgent bool) {
	k := e.session.keeper
	if k == nil {
		return
	}
	e.session.keeper, e.stale = nil, true
	if k.Open() && !e.ending.revoked {
		e.event(state.Event{Kind: "lease-lapsed", Subject: e.Node, Reason: fmt.Sprintf("the lease of %s lapsed: %s", e.Node, why)})
	}
	patience, brief := max(e.configs.whole.Timing.Lease, 2*time.Second), min(k.Margin(), e.configs.whole.Timing.Margin)/2
	if urgent && len(e.steps.kept) > 0 {
		// Once the lease has ended, the others take a step here for dead and may run an undo.
		patience = brief
	}
	for _, d := range e.domains {
		if d.armed != 0 && urgent {
			patience = brief
		}
		d.closed, d.armed = max(d.closed, d.armed), 0
	}
	e.challengeGuard(ha.Grant{Session: k.Session, Lease: k.Lease(), Deadline: e.now}, patience)
}

func (e *Engine) leaseLength() time.Duration {
	if e.ending.suspending {
		return max(restartLease, e.configs.whole.Timing.Lease+time.Second)
	}
	return e.configs.whole.Timing.Lease
}

// keepSession opens a session when it may, and keeps an open one alive.
func (e *Engine) keepSession() {
	e.followSessionKey()
	e.checkDeadline()
	k := e.session.keeper
	if length := e.leaseLength(); (k == nil && e.mayOpen()) || (k != nil && k.Needs(length)) {
		e.askForLease(k, length)
	}
	if k == nil {
		return
	}
	timing := e.configs.whole.Timing
	k.SetMargin(timing.Lease, timing.Margin)
	if old := k.Lease().TTL; old < timing.Lease {
		// Until the session has moved to the longer lease, the new interval is too slow for it.
		timing.Renew = min(timing.Renew, old/8)
	}
	due, next := k.Renewals(e.now, timing.Renew)
	for _, id := range due {
		sent := e.now
		e.call(ha.Call{Verb: ha.RenewLease, Lease: ha.Lease{ID: id}, Timeout: e.configs.whole.Timing.Lease}, func(a ha.Answer) {
			k.Renewed(id, sent, a.Lease.TTL, a.Err)
		})
	}
	if until := e.coastUntil(e.leaseLength()); until != 0 {
		e.wake(k.Coast(e.now, until, e.configs.whole.Timing.Renew))
	}
	if grant, changed := k.Grant(); changed {
		e.ask(wire.Request{Op: wire.Extend, Grant: grant}, func(reply wire.Event) { e.extended(k, grant, reply) })
	}
	e.moveSessionKey(k)
	e.wake(next)
	e.wake(k.Deadline())
}

func (e *Engine) extended(k *ha.Keeper, grant ha.Grant, reply wire.Event) {
	switch {
	case k != e.session.keeper:
	case reply.Refused != "":
		e.lapse("the guard says: "+reply.Refused, false)
	default:
		k.Confirmed(grant)
		e.stale = e.stale || e.ending.suspending
	}
}

// mayOpen reports whether a new session may begin. It takes the old one's place
// at once, which tells the others that the old lease is over: so either that
// has ended by itself, or nothing of it may be left here.
func (e *Engine) mayOpen() bool {
	if !e.calls.fresh || !e.guard.ready() || e.ending.suspending || e.ending.revoked || e.removed() {
		return false
	}
	if e.view.Sessions.Rev(e.Node) == 0 {
		return true
	}
	for name := range e.domains {
		if !e.services.Summary(name).Stopped() {
			return false
		}
	}
	return !e.nameTaken()
}

// nameTaken reports whether a node with another data directory holds a session under this one's name.
func (e *Engine) nameTaken() bool {
	return e.view.Sessions.Rev(e.Node) != 0 && e.view.Sessions.Value(e.Node).NodeID != e.NodeID
}

func (e *Engine) askForLease(k *ha.Keeper, length time.Duration) {
	// Clocks drift further apart in a longer lease, such as a restart's.
	sent, margin := e.now, e.configs.whole.Timing.Margin+(length-e.configs.whole.Timing.Lease)/40
	e.callIn("lease", ha.Call{Verb: ha.GrantLease, Lease: ha.Lease{TTL: length}}, func(a ha.Answer) {
		// A grant that waited long for a leader has too little left to be worth moving to.
		if k != e.session.keeper || e.now.Sub(sent) > (a.Lease.TTL-margin)/2 || (k == nil && !e.mayOpen()) {
			e.call(ha.Call{Verb: ha.RevokeLease, Lease: a.Lease}, nil)
		} else if k == nil {
			e.session.keeper = ha.NewKeeper(a.Lease, length, sent, margin)
		} else {
			k.Granted(a.Lease, length, sent, margin)
		}
	})
}

func (e *Engine) moveSessionKey(k *ha.Keeper) {
	lease, length, due := k.Move()
	if !due || !e.calls.fresh || e.nameTaken() || !e.free("session") {
		return
	}
	var c state.Change
	e.view.Sessions.Hold(&c, e.Node)
	away := e.ending.suspending && length == e.leaseLength()
	e.view.Sessions.PutLeased(&c, e.Node, state.Session{ID: k.Session, Lease: lease, NodeID: e.NodeID, Away: away}, lease)
	if !k.Open() {
		c.Log("node-online", e.Node, e.Node+" has joined")
	}
	e.propose("session", &c)
}

// followSessionKey lets the view say which lease carries the session, and whether any still does.
func (e *Engine) followSessionKey() {
	k := e.session.keeper
	if k == nil || !e.calls.fresh {
		return
	}
	stored := e.view.Sessions.Value(e.Node)
	if stored.ID != k.Session || stored.NodeID != e.NodeID {
		if k.Open() {
			e.lapse("the store no longer has it", true)
		}
		return
	}
	if !k.Open() {
		e.session.joined = e.now
		defer func() { e.logf(slog.LevelInfo, e.Node, "holding a lease of %s", k.Lease().TTL) }()
	}
	if spare := k.Saw(stored.Lease); spare != 0 {
		e.call(ha.Call{Verb: ha.RevokeLease, Lease: ha.Lease{ID: spare}}, nil)
	}
}
