package engine

import (
	"fmt"
	"log/slog"
	"time"

	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/replica"
	"smd/internal/state"
	"smd/internal/strategy"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

// restartLease is how long services outlast a daemon that was told to restart.
const restartLease = 30 * time.Second

// session is the node's standing in the cluster.
type session struct {
	// holder is nil between a lapse and the next session.
	holder *ha.LeaseHolder
	joined clock.Instant
	// held lists the last sessions that this daemon or its guard has held.
	held []ha.SessionID
	// takenSince is since when the store has had a session of this name that is not one of those, under the present leader.
	takenSince clock.Instant
	// announceAt is when the node next says that it waits for that one to run out.
	announceAt clock.Instant
	// othersEnded is the Ended of the node's introduction. It is replaced, and never changed.
	othersEnded map[string]ha.SessionID
}

// keptSessions bounds session.held. A stored session is replaced or runs out long before so many more are tried.
const keptSessions = 8

func (s *session) noteHeld(id ha.SessionID) {
	s.held = append(s.held[max(0, len(s.held)-keptSessions+1):], id)
}

// sessionID is zero unless the node holds a lease now.
func (e *Engine) sessionID() ha.SessionID {
	if holder := e.session.holder; holder != nil && holder.Open() {
		return holder.Session
	}
	return 0
}

func (e *Engine) checkDeadline() {
	if holder := e.session.holder; holder != nil && e.now >= holder.Deadline() {
		e.lapse("it was not renewed in time", true)
	}
}

// lapse ends the session for good, and with it every epoch that is not kept. Urgent says that the
// store is about to end the lease too, or has. The guard then gets only half the
// margin to confirm that it has killed the services, before the daemon does so.
func (e *Engine) lapse(why string, urgent bool) {
	holder := e.session.holder
	if holder == nil {
		return
	}
	e.session.holder = nil
	e.stale = true
	if holder.Open() && !e.ending.revoked {
		e.event(state.Event{Kind: state.EventLeaseLapsed, Subject: e.Node, Reason: fmt.Sprintf("the lease of %s lapsed: %s", e.Node, why)})
	}
	patience, brief := max(e.configs.whole.Timing.Lease, 2*time.Second), min(holder.Margin(), e.configs.whole.Timing.Margin)/2
	if urgent && len(e.tasksUnder(strategy.WorkPrefix)) > 0 {
		// Once the lease has ended, the others count a strategy's step on this node as dead, and may run its undo.
		patience = brief
	}
	for _, d := range e.domains {
		if d.keeping.epoch != 0 {
			continue
		}
		if d.armed != 0 && urgent {
			patience = brief
		}
		d.close()
	}
	e.challengeGuard(ha.Grant{Session: holder.Session, Lease: holder.Lease(), Deadline: e.now, QuorumAt: e.pair.quorumAt(e.now)}, patience)
}

func (e *Engine) leaseLength() time.Duration {
	if e.ending.suspending {
		return max(restartLease, e.configs.whole.Timing.Lease+time.Second)
	}
	return e.configs.whole.Timing.Lease
}

// keepSession opens a session when it may, and keeps an open one alive.
func (e *Engine) keepSession() {
	e.watchName()
	e.followSessionKey()
	e.checkDeadline()
	holder := e.session.holder
	if length := e.leaseLength(); (holder == nil && e.mayOpen()) || (holder != nil && holder.Needs(length) && !e.keepsLongerLease(length)) {
		e.askForLease(holder, length)
	}
	if holder == nil {
		return
	}
	timing := e.configs.whole.Timing
	holder.SetMargin(timing.Lease, timing.Margin)
	if old := holder.Lease().TTL; old < timing.Lease {
		// Until the session has moved to the longer lease, the new interval is too slow for it.
		timing.Renew = min(timing.Renew, old/8)
	}
	due, next := holder.Renewals(e.now, timing.Renew)
	for _, id := range due {
		sent := e.now
		e.call(ha.Call{Verb: ha.RenewLease, Lease: ha.Lease{ID: id}, Timeout: e.configs.whole.Timing.Lease}, func(a ha.Answer) {
			holder.Renewed(id, sent, a.Lease.TTL, a.Err)
			if a.Err == nil {
				e.quorumAnswered(sent)
			}
		})
	}
	if until := e.selfRenewUntil(e.leaseLength()); until != 0 {
		e.wake(holder.SelfRenew(e.now, until, e.configs.whole.Timing.Renew))
	}
	if grant, changed := holder.Grant(); changed {
		told := grant
		told.QuorumAt = e.pair.quorumAt(e.now)
		e.ask(wire.Request{Op: wire.Extend, Grant: told}, func(reply wire.Event) { e.extended(holder, grant, reply) })
	}
	e.moveSessionKey(holder)
	e.wake(next)
	e.wake(holder.Deadline())
}

func (e *Engine) extended(holder *ha.LeaseHolder, grant ha.Grant, reply wire.Event) {
	switch {
	case holder != e.session.holder:
	case reply.Refused != "":
		e.lapse("the guard says: "+reply.Refused, false)
	default:
		holder.Confirmed(grant)
		e.stale = e.stale || e.ending.suspending
	}
}

// mayOpen reports whether a new session may begin. A new session replaces the old
// one in the store, and the others take that as the end of the old lease. So the
// old one must have ended by itself, or nothing that it ran may be left here.
func (e *Engine) mayOpen() bool {
	if !e.calls.fresh || !e.guard.ready() || e.ending.suspending || e.ending.revoked || e.removed() {
		return false
	}
	if e.view.Sessions.Rev(e.Node) == 0 {
		return true
	}
	for name, d := range e.domains {
		if d.keeping.epoch == 0 && !e.services.Summary(name).Stopped() {
			return false
		}
	}
	return !e.nameTaken()
}

func (e *Engine) askForLease(holder *ha.LeaseHolder, length time.Duration) {
	// Clocks drift further apart in a longer lease, such as a restart's.
	sent, margin := e.now, e.configs.whole.Timing.Margin+(length-e.configs.whole.Timing.Lease)/40
	e.callIn("lease", ha.Call{Verb: ha.GrantLease, Lease: ha.Lease{TTL: length}}, func(a ha.Answer) {
		e.quorumAnswered(sent)
		// A grant that waited long for a leader has too little left to be worth moving to.
		if holder != e.session.holder || e.now.Sub(sent) > (a.Lease.TTL-margin)/2 || (holder == nil && !e.mayOpen()) {
			e.call(ha.Call{Verb: ha.RevokeLease, Lease: a.Lease}, nil)
		} else if holder == nil {
			e.session.holder = ha.NewLeaseHolder(a.Lease, length, sent, margin)
			e.session.noteHeld(e.session.holder.Session)
		} else {
			holder.Granted(a.Lease, length, sent, margin)
		}
	})
}

func (e *Engine) moveSessionKey(holder *ha.LeaseHolder) {
	lease, length, due := holder.Move()
	if !due || !e.calls.fresh || e.nameTaken() || e.wouldHideOriginal() || !e.laneFree(sessionLane) {
		return
	}
	var c state.Change
	e.view.Sessions.RequireUnchanged(&c, e.Node)
	away := e.ending.suspending && length == e.leaseLength()
	e.view.Sessions.PutLeased(&c, e.Node, state.Session{ID: holder.Session, Lease: lease, Identity: e.Identity, Away: away}, lease)
	if !holder.Open() {
		c.Log(state.EventNodeOnline, e.Node, e.Node+" has joined")
	}
	e.noteAway(away, &c)
	e.propose(sessionLane, &c)
}

// noteAway records a restart in each domain whose copies the node watches. There may be no other daemon to see it.
func (e *Engine) noteAway(away bool, c *state.Change) {
	for name, rec := range e.view.Domains.All() {
		if rec.Holder != e.Node || rec.Session != e.sessionID() || c.Len() >= state.MaxWrites/2 {
			continue
		}
		unwatched := away && len(replica.InDomain(e.configs.whole, e.view, name)) > 0
		if unwatched == (rec.AwayAfter != 0) {
			continue
		}
		rec.AwayAfter = 0
		if unwatched {
			rec.AwayAfter = e.view.Rev
		}
		e.view.Domains.Swap(c, name, rec)
	}
}

// followSessionKey lets the view say which lease carries the session, and whether any still does.
func (e *Engine) followSessionKey() {
	holder := e.session.holder
	if holder == nil || !e.calls.fresh {
		return
	}
	stored := e.view.Sessions.Value(e.Node)
	if stored.ID != holder.Session || !e.Continues(stored.Identity) {
		if holder.Open() {
			e.lapse("the store no longer has it", true)
		}
		return
	}
	if !holder.Open() {
		e.session.joined = e.now
		defer func() { e.logf(slog.LevelInfo, e.Node, "holding a lease of %s", holder.Lease().TTL) }()
	}
	if spare := holder.Saw(stored.Lease); spare != 0 {
		e.call(ha.Call{Verb: ha.RevokeLease, Lease: ha.Lease{ID: spare}}, nil)
	}
}

// noteEndedSessions keeps word for nodes that were paused with their clocks, and so believe that their leases last.
func (e *Engine) noteEndedSessions(before *state.View, u ha.Update) {
	if u.Reset || len(u.Deleted) == 0 {
		return
	}
	for node, session := range before.Sessions.All() {
		if node != e.Node && e.view.Sessions.Rev(node) == 0 {
			ended := map[string]ha.SessionID{node: session.ID}
			for _, other := range e.configs.whole.NodeNames() {
				if id := e.session.othersEnded[other]; id != 0 && other != node {
					ended[other] = id
				}
			}
			e.session.othersEnded = ended
		}
	}
}

// hearOfOwnEnd believes a witness too, since it could delete the session from the store just as well.
func (e *Engine) hearOfOwnEnd(node string, said swact.Introduction) {
	_, member := e.configs.whole.Node(node)
	if id := e.sessionID(); id != 0 && member && said.Ended[e.Node] == id && said.Lineage.ID == e.lineage.own.ID {
		e.lapse(node+" has seen the store end it", true)
	}
}
