package engine

import (
	"cmp"

	"smd/internal/sys/clock"
)

// stall is what a node of a pair knows of a time in which its daemon did not run, as when
// the machine was paused. Its peer lost quorum when that began, and has counted its turns
// from then. This node notices the loss only afterwards, and must count from the same moment.
//
// The store's word that there is quorum does not end the doubt, since it may rest on a
// message that waited out the stall. Only the answer to a later request does.
type stall struct {
	// lostBy is the latest time at which the peer can have noticed the loss, and ended is when the daemon ran again.
	lostBy, ended clock.Instant
	// longEnded is the end of the last stall that was longer than a lease. The node sits out a round of turns from then.
	longEnded clock.Instant
}

// watchForStall keeps a node of a pair stepping while it has no lease to renew, so that a stall shows then too.
func (e *Engine) watchForStall() {
	if cfg := e.configs.whole; cfg.Pair() {
		e.wake(e.now.Add(cfg.Timing.Renew))
	}
}

// noticeStall compares the time of this step with the time that the last one asked for.
func (e *Engine) noticeStall(now clock.Instant) {
	cfg, s := e.configs.whole, &e.pair.stall
	if cfg == nil || !cfg.Pair() || e.out.Wake == 0 || now.Sub(e.out.Wake) <= cfg.Timing.Renew {
		return
	}
	// The store gives a silent peer two election timeouts.
	s.lostBy = cmp.Or(s.lostBy, e.pair.lostAt, e.now.Add(2*cfg.Timing.Election))
	s.ended = now
	if now.Sub(e.now) > cfg.Timing.Lease {
		s.longEnded = now
		e.pair.exposure.ended = now
	}
	if now.Sub(e.out.Wake) > e.pairFacts().Turns(restartLease).Round {
		// The device of a suspended machine says that it is off, so the peer may have gone on alone.
		e.pair.inStep = false
		e.memory.Suspended = true
		e.stale = true
	}
}

// quorumAnswered takes in that a quorum has answered a request that was sent at that time.
func (e *Engine) quorumAnswered(sent clock.Instant) {
	p := &e.pair
	p.answered = max(p.answered, sent)
	if sent >= p.stall.ended {
		p.stall = stall{}
	}
	if p.lostAt == 0 && sent >= p.lostBefore {
		p.lostBefore = 0
		e.watchExposure()
	}
}

// quorumAt is when the node last had quorum, as its peer would count it.
func (p *pair) quorumAt(now clock.Instant) clock.Instant {
	return cmp.Or(p.lostAt, p.lostBefore, clock.Earliest(p.stall.lostBy, now))
}
