package engine

import (
	"fmt"
	"log/slog"
	"time"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/ha/fence"
	"smd/internal/state"
	"smd/internal/swact"
)

// pair is the state of one of two controllers without a witness. Without
// quorum nothing can be stored, so the node fences its peer first, then shrinks
// the store to itself, and only then records why.
type pair struct {
	store ha.Status
	// lostAt is when quorum was lost, or zero while there is quorum.
	lostAt clock.Instant
	inStep bool
	// order is an operator's request that has yet to be answered.
	order    *PairOrder
	attempt  *agentRun
	failures int
	retryAt  clock.Instant
	// proof is what the peer held when the attempt began, and off says that it is off since.
	proof     state.Fence
	off       bool
	shrinking bool
	shrunk    bool
	// why says what the node is doing about its peer.
	why string
}

// PairOrder is an operator's order to a node of a pair that has no quorum.
type PairOrder struct {
	By string
	// Vouch says that the peer is off, and holds Epoch if that is not zero. Without it the node fences the peer.
	Vouch bool
	Epoch uint64
	// Done is called on the engine's loop, with nil once the peer is known to be off.
	Done func(error)
}

// SetStoreStatus brings the node's own view of the store.
func (e *Engine) SetStoreStatus(s ha.Status) {
	e.tell(func() {
		p := &e.pair
		if p.store = s; s.Quorum {
			p.lostAt = 0
		} else if p.lostAt == 0 {
			p.lostAt = e.now
		}
		e.stale = e.stale || e.configs.whole.Pair()
	})
}

// GoOnAlone brings an operator's order.
func (e *Engine) GoOnAlone(o PairOrder) {
	e.tell(func() {
		switch p := &e.pair; {
		case !e.configs.whole.Pair() || p.lostAt == 0:
			o.Done(state.Refuse(state.NotNow, "%s has quorum again; run the command once more", e.Node))
		case e.pairFacts().Unfit() != "":
			o.Done(state.Refuse(state.NotNow, "%s cannot go on alone: %s; bring its peer back, or see 'smd recover'", e.Node, e.pairFacts().Unfit()))
		case p.order != nil:
			o.Done(state.Refuse(state.NotNow, "an order of %s is still being carried out", p.order.By))
		default:
			p.order, e.stale = &o, true
		}
	})
}

// Shrunk brings the outcome of Output.Shrink.
func (e *Engine) Shrunk(err error) {
	e.tell(func() {
		p := &e.pair
		if p.shrinking, p.shrunk, e.stale = false, err == nil, true; err != nil {
			// By the next try the peer may be on again, so that starts from the fence.
			p.off = false
			e.pairFailed("the store cannot go on alone: " + err.Error())
		}
	})
}

func (e *Engine) pairFacts() swact.Pair {
	cfg := e.configs.whole
	return swact.Pair{
		Config: cfg, View: e.view, Node: e.Node, Store: e.pair.store, InStep: e.pair.inStep, Leaving: e.ending.leaving,
		Leads: len(cfg.Domains) > 0 && e.domain(cfg.Domains[0].Name).armed != 0,
	}
}

// mayCoast reports whether the node may keep its services without renewals.
// It may if the store says of each epoch that only a fence can end it.
func (e *Engine) mayCoast() bool {
	if !e.configs.whole.Pair() {
		return false
	}
	holds := false
	for name, d := range e.domains {
		if d.armed == 0 {
			continue
		}
		if record := e.view.Domains.Value(name); record.Epoch != d.armed || record.Holder != e.Node || !record.Pair {
			return false
		}
		holds = true
	}
	return holds
}

func (e *Engine) decidePair() {
	p := &e.pair
	p.inStep = p.inStep || e.sessionID() != 0
	switch {
	case p.shrinking:
	case p.shrunk && !e.configs.whole.Pair():
		// The config has overtaken the proof.
		p.off, p.shrunk = false, false
		e.answerOrder(nil)
	case p.shrunk:
		e.recordProof()
	case !e.configs.whole.Pair() || p.lostAt == 0 || !e.guard.connected:
		e.endAgent(&p.attempt)
		e.answerOrder(state.Refuse(state.NotNow, "the order was dropped, as quorum or the guard came or went; see 'smd status'"))
		p.failures, p.retryAt, p.why = 0, 0, ""
	default:
		e.standAlone(e.pairFacts())
	}
}

func (e *Engine) standAlone(facts swact.Pair) {
	p, peer := &e.pair, facts.Peer()
	switch run := p.attempt; {
	case p.order != nil && p.order.Vouch:
		proof, err := e.fencing(peer).Vouch(p.order.By, p.order.Epoch)
		if err != nil {
			e.answerOrder(err)
			return
		}
		proof.Outcome = proof.Reason
		p.proof, p.off = proof, true
	case run == nil:
		e.considerFencing(facts)
	case run.ok:
		p.proof.Outcome, p.off = run.outcome, true
	case run.outcome != "":
		e.pairFailed(peer.Name + " was not fenced: " + run.outcome)
	}
	if p.off {
		e.endAgent(&p.attempt)
		p.shrinking, p.why, e.out.Shrink = true, peer.Name+" is off, and "+e.Node+" is about to go on alone", true
		e.logf(slog.LevelWarn, peer.Name, "%s", p.why)
	}
}

func (e *Engine) considerFencing(facts swact.Pair) {
	p, peer := &e.pair, facts.Peer()
	by, reason := "", e.Node+" lost touch with it, and there is no witness"
	wait, never := facts.FenceAfter(restartLease)
	switch {
	case p.order != nil:
		by, reason = p.order.By, "requested by "+p.order.By
	case never != "":
		p.why = never
		return
	case e.until(p.retryAt):
		return
	case e.until(p.lostAt.Add(wait)):
		p.why = fmt.Sprintf("%s will fence %s once it has been silent for %s", e.Node, peer.Name, wait)
		return
	}
	if p.proof = e.fencing(peer).Begin(by, reason); p.failures == 0 {
		p.why = fmt.Sprintf("%s is fencing %s: %s", e.Node, peer.Name, reason)
		e.event(state.Event{Kind: "fencing", Subject: peer.Name, Reason: p.why})
	}
	// The ID is never used twice: the result that the guard kept of an earlier daemon's attempt proves nothing now.
	p.attempt = e.runAgent(fmt.Sprintf("fence/%s/alone-%d", peer.Name, e.now), peer, fence.Off, peer.Fence.Timeout, 0)
}

func (e *Engine) pairFailed(why string) {
	p := &e.pair
	e.endAgent(&p.attempt)
	if p.failures++; p.failures == 1 && e.configs.whole.Pair() {
		e.event(state.Event{Kind: "fence-failed", Subject: e.pairFacts().Peer().Name, Reason: why})
	}
	p.why, p.retryAt = why, e.now.Add(swact.FenceRetry(p.failures))
	e.until(p.retryAt)
	e.answerOrder(state.Refuse(state.NotNow, "%s", why))
}

func (e *Engine) answerOrder(err error) {
	if o := e.pair.order; o != nil {
		e.pair.order = nil
		o.Done(err)
	}
}

// recordProof stores, now that the store works again, that the peer is off.
func (e *Engine) recordProof() {
	p, peer := &e.pair, e.pairFacts().Peer()
	if stored := e.view.Fences.Value(peer.Name); stored.Phase == state.Done && stored.ID >= p.proof.ID {
		p.off, p.shrunk = false, false
		e.answerOrder(nil)
		return
	}
	if e.calls.fresh {
		c := &state.Change{}
		p.proof.ID = max(p.proof.ID, e.view.Fences.Value(peer.Name).ID+1)
		e.fencing(peer).Conclude(c, p.proof, true, p.proof.Outcome)
		e.propose("fence/"+peer.Name, c)
	}
}

// resting names the node of a pair that is shutting down. It gives up its
// vote first, so that its peer keeps quorum and has no cause to fence it.
func (e *Engine) resting() []string {
	if cfg := e.configs.whole; cfg.Pair() {
		for _, n := range cfg.Nodes {
			// If both are shutting down, one must keep its vote.
			if e.view.Reports.Value(n.Name).Leaving && e.staying(swact.Pair{Config: cfg, Node: n.Name}.Peer().Name) {
				return []string{n.Name}
			}
		}
	}
	return nil
}

// coastUntil is the deadline that a node which may coast gives itself now.
func (e *Engine) coastUntil(length time.Duration) clock.Instant {
	if !e.mayCoast() {
		return 0
	}
	return e.now.Add(length - e.configs.whole.Timing.Margin)
}
