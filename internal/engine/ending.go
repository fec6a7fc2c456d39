package engine

import (
	"log/slog"
	"time"

	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// guardPatience is how long a node that is leaving waits for a lost guard to be replaced. At a shutdown systemd starts none.
const guardPatience = 10 * time.Second

// ending is the daemon's way out.
type ending struct {
	// suspending ends the daemon alone, and leaving everything on the node.
	suspending, leaving bool
	// giveUpAt bounds the wait for a store that may have no quorum.
	giveUpAt          clock.Instant
	revoked, quitting bool
	// unguardedSince is since when the node has been leaving without a guard.
	unguardedSince clock.Instant
}

// Suspend prepares for a restart of the daemon: the session moves to a long
// lease, so that the guard keeps the services until the next daemon resumes it.
func (e *Engine) Suspend() {
	e.queue(func() { e.ending.suspending, e.stale = !e.ending.leaving, true })
}

// Stop is Leave, but in a pause the services are to be left alone, and only the daemon ends.
func (e *Engine) Stop() {
	e.queue(func() {
		e.stale = true
		if e.view.Paused() && e.services.Whole().Present != "" && !e.ending.leaving && !e.removed() {
			e.ending.suspending = true
			return
		}
		e.ending.suspending = false
		e.ending.leaving = true
	})
}

// Leave hands every domain over, stops every service, and ends the guard.
func (e *Engine) Leave() {
	e.queue(func() { e.ending.suspending, e.ending.leaving, e.stale = false, true, true })
}

func (e *Engine) end() {
	switch {
	case e.ending.leaving:
		e.ending.suspending = false
		e.leave()
	case e.ending.suspending && !e.out.Exit:
		e.suspend()
	}
}

// storeHasTime reports whether the store still has time to take the node's last changes.
func (e *Engine) storeHasTime() bool {
	if e.ending.giveUpAt == 0 {
		e.ending.giveUpAt = e.now.Add(max(e.configs.whole.Timing.Lease, 2*time.Second))
	}
	return e.sessionID() != 0 && e.waitsUntil(e.ending.giveUpAt)
}

func (e *Engine) suspend() {
	held := e.sessionID() != 0 && e.session.holder.Holds(e.leaseLength())
	votes := e.leavingSince(e.Node) != 0 && e.quorumNeedsNode()
	if e.storeHasTime() && (!held || votes || (!e.publisher.done && !e.services.Whole().Busy)) {
		return
	}
	if (!e.keepsConfirmed() || (e.view.Paused() && e.pauseState() != state.PauseOn)) && e.waitsUntil(e.ending.giveUpAt) {
		return
	}
	switch {
	case e.view.Paused() && e.pauseState() == state.PauseOn:
		e.logf(slog.LevelInfo, e.Node, "the daemon is ending; automatic recovery is paused, so the guard keeps the services until it is stopped itself")
	case held:
		e.logf(slog.LevelInfo, e.Node, "the daemon is ending; the guard keeps the services for up to %s", e.leaseLength())
	default:
		e.logf(slog.LevelWarn, e.Node, "the daemon is ending without a lease for its restart")
	}
	e.out.Exit = true
}

func (e *Engine) leave() {
	whole := e.services.Whole()
	e.ending.unguardedSince = e.trueSince(!e.guard.connected, e.ending.unguardedSince)
	switch {
	case !e.guard.connected:
		// A guard that was lost is replaced first, since only a guard can make sure that nothing is left.
		// If none comes, the node leaves as one that died, and releases nothing.
		e.out.Exit = e.out.Exit || e.ending.quitting || !e.waitsUntil(e.ending.unguardedSince.Add(guardPatience))
	case e.ending.quitting || whole.Busy || (!whole.Stopped() && whole.Stuck == ""):
	case e.storeHasTime() && !e.handedOver():
	case e.removed() && e.quorumNeedsNode() && e.waitsUntil(e.ending.giveUpAt):
		// It has no session any more, but the others know that it goes.
	case whole.Stopped() && e.sessionID() != 0 && !e.ending.revoked:
		// Nothing is left here, so the others need not wait the lease out.
		lease := e.session.holder.Lease()
		e.ending.revoked = true
		e.call(ha.Call{Verb: ha.RevokeLease, Lease: lease}, func(ha.Answer) { e.lapse("it was given up", false) })
	case e.ending.revoked && e.sessionID() != 0:
	default:
		e.ending.quitting = true
		e.ask(wire.Request{Op: wire.Quit}, func(wire.Event) { e.out.Exit = true })
	}
}

// handedOver reports whether the store knows how this node leaves each domain.
func (e *Engine) handedOver() bool {
	for name, record := range e.view.Domains.All() {
		if record.Holder == e.Node && (record.Stuck == "" || e.services.Summary(name).Stuck == "") {
			return false
		}
	}
	return e.publisher.done && !e.quorumNeedsNode()
}
