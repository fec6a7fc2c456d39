package engine

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"smd/internal/guard/fence"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
	"smd/internal/text/say"
)

// pair is the state of one of two controllers without a witness. Without
// quorum nothing can be stored, so the node fences its peer first, then shrinks
// the store to itself, and only then records why.
type pair struct {
	// lostAt is when quorum was lost, or zero while there is quorum.
	lostAt clock.Instant
	// lostBefore is a loss that may not be over: that of an earlier daemon, or the active's own until a quorum has answered it.
	lostBefore clock.Instant
	stall      stall
	exposure   exposure
	// answered is when the last request that a quorum has answered was sent.
	answered clock.Instant
	inStep   bool
	// order is an operator's request that has yet to be answered.
	order    *FenceOrder
	attempt  *guardTask
	failures int
	// probe is the status that runs since probeBegan. Without one, the next begins at probeAt.
	probe               *guardTask
	probeBegan, probeAt clock.Instant
	device              swact.DeviceWatch
	// proof is what the peer held when the attempt began, and off says that it is off since.
	proof     state.Fence
	off       bool
	shrinking bool
	shrunk    bool
	// missedNothing says that this daemon had the store go on alone while the peer cannot have done so first.
	missedNothing bool
	// why says what the node is doing about its peer.
	why string
	// said is what the fence agent said about that.
	said string
}

// resumePair carries on from an earlier daemon. The peer has been counting its turns since that
// one last had quorum, so this one must count from then too.
func (e *Engine) resumePair(quorumAt clock.Instant) {
	p := &e.pair
	if e.store.Quorum || quorumAt == 0 {
		return
	}
	p.lostBefore = quorumAt
	// That daemon may have had quorum back for only a moment.
	p.exposure.ended = max(p.exposure.ended, quorumAt)
	if p.lostAt != 0 {
		p.lostAt = min(p.lostAt, quorumAt)
	}
}

// timeLossOfQuorum keeps the moment from which the turns count.
func (e *Engine) timeLossOfQuorum() {
	p := &e.pair
	if e.store.Quorum {
		// The active may have heard its peer without being heard. Its turns must not then fall behind the peer's.
		p.lostBefore = cmp.Or(p.lostAt, p.lostBefore)
		if !e.configs.whole.Pair() || !e.pairFacts().Leads {
			p.lostBefore = 0
		}
		p.lostAt = 0
	} else if p.lostAt == 0 {
		p.lostAt = p.quorumAt(e.now)
	}
}

// FenceOrder is an operator's order to fence a node, or word that it is off.
type FenceOrder struct {
	By string
	// ConfirmDown says that the node is off, and holds Epoch if that is not zero. Without it the node is fenced.
	ConfirmDown bool
	Epoch       uint64
	// Done is called on the engine's loop, with nil once the peer is known to be off.
	Done func(error)
}

// GoOnAlone brings an operator's order to a node of a pair that has no quorum, and so cannot store it.
func (e *Engine) GoOnAlone(o FenceOrder) {
	e.queue(func() {
		switch p := &e.pair; {
		case !e.configs.whole.Pair() || p.lostAt == 0:
			o.Done(state.Refuse(state.NotNow, "%s has quorum again; run the command once more", e.Node))
		case e.pairFacts().Unfit() != "":
			o.Done(state.Refuse(state.NotNow, "%s cannot go on alone: %s; bring its peer back, or see 'smd recover'", e.Node, e.pairFacts().Unfit()))
		case !o.ConfirmDown && e.fencing(e.pairFacts().Peer()).Usable() != nil:
			o.Done(e.fencing(e.pairFacts().Peer()).Usable())
		case !o.ConfirmDown && e.pairFacts().OutOfTurn() != "":
			o.Done(state.Refuse(state.NotNow, "%s; power it off by hand, then run 'smd node confirm-down %s'", e.pairFacts().OutOfTurn(), e.pairFacts().Peer().Name))
		case p.order != nil:
			o.Done(state.Refuse(state.NotNow, "an order of %s is still being carried out", p.order.By))
		default:
			p.order = &o
			e.stale = true
		}
	})
}

// Shrunk brings the outcome of Output.Shrink. The store's new ID must have been brought first.
func (e *Engine) Shrunk(err error) {
	e.queue(func() {
		p := &e.pair
		p.shrinking = false
		p.shrunk = err == nil
		e.stale = true
		if err != nil {
			// By the next try the peer may be on again, so that starts from the fence.
			p.off = false
			p.device = p.device.Saw(false, 0, 0)
			p.probeAt = e.now.Add(swact.ProbePause)
			e.pairFailed("the store cannot go on alone: "+err.Error(), "")
		}
	})
}

func (e *Engine) pairFacts() swact.Pair {
	cfg := e.configs.whole
	return swact.Pair{
		Config: cfg, View: e.view, Node: e.Node, Store: e.store, InStep: e.pair.inStep, Leaving: e.ending.leaving,
		Leads: len(cfg.Domains) > 0 && e.domain(cfg.Domains[0].Name).armed != 0,
	}
}

// maySelfRenew reports whether the node may keep its services without renewals.
// It may if the store says of each epoch that only a fence can end it.
func (e *Engine) maySelfRenew() bool {
	if !e.configs.whole.Pair() {
		return false
	}
	holds := false
	for name, d := range e.domains {
		if d.armed == 0 {
			continue
		}
		if record := e.view.Domains.Value(name); record.Epoch != d.armed || record.Holder != e.Node || !record.OutlastsLease {
			return false
		}
		holds = true
	}
	return holds
}

func (e *Engine) decidePair() {
	p := &e.pair
	if e.sessionID() != 0 {
		p.inStep = true
		e.memory.Suspended = false
	}
	switch {
	case p.shrinking:
	case p.shrunk && !e.configs.whole.Pair():
		// The peer has been removed from the config meanwhile, so there is no record to write.
		p.off = false
		p.shrunk = false
		e.answerOrder(nil)
	case p.shrunk:
		e.recordProof()
	case !e.configs.whole.Pair() || p.lostAt == 0 || !e.guard.connected:
		e.endAgent(&p.attempt)
		e.answerOrder(state.Refuse(state.NotNow, "the order was dropped, as quorum or the guard came or went; see 'smd status'"))
		p.failures = 0
		e.endAgent(&p.probe)
		p.device = swact.DeviceWatch{}
		p.probeAt = 0
		p.why, p.said = "", ""
	default:
		e.decideWithoutPeer(e.pairFacts())
	}
}

func (e *Engine) decideWithoutPeer(facts swact.Pair) {
	p, peer := &e.pair, facts.Peer()
	switch run := agentAnswer(p.attempt); {
	case p.order != nil && p.order.ConfirmDown:
		proof, err := e.fencing(peer).Confirmation(p.order.By, p.order.Epoch)
		if err != nil {
			e.answerOrder(err)
			return
		}
		proof.Outcome = proof.Reason
		p.proof = proof
		p.off = true
	case p.attempt == nil:
		e.considerFencing(facts)
	case run.OK:
		p.proof.Outcome = run.Outcome
		p.off = true
	case run.Outcome != "":
		p.device = p.device.Saw(false, 0, 0)
		p.probeAt = e.now.Add(swact.ProbePause)
		e.pairFailed(peer.Name+" was not fenced: "+run.Outcome, run.Said)
	}
	if p.off {
		e.endAgent(&p.attempt)
		e.endAgent(&p.probe)
		p.shrinking = true
		p.missedNothing = p.inStep
		p.said = ""
		p.why = peer.Name + " is off, and " + e.Node + " is about to go on alone"
		e.out.Shrink = true
		e.logf(slog.LevelWarn, peer.Name, "%s", p.why)
	}
}

func (e *Engine) considerFencing(facts swact.Pair) {
	p, peer := &e.pair, facts.Peer()
	by, reason := "", e.Node+" lost touch with it, and there is no witness"
	if p.order != nil {
		by = p.order.By
		reason = "requested by " + by
	}
	switch never := facts.MayNotFence(); {
	case p.order == nil && never != "":
		p.why, p.said = never, ""
		return
	case !e.isOwnTurn(facts):
		return
	}
	e.endAgent(&p.probe)
	p.proof = e.fencing(peer).Begin(by, reason)
	if p.failures == 0 {
		p.said = ""
		p.why = fmt.Sprintf("%s is fencing %s: %s", e.Node, peer.Name, reason)
		e.event(state.Event{Kind: state.EventFencing, Subject: peer.Name, Reason: p.why})
	}
	// The ID is never used twice: the result that the guard kept of an earlier daemon's attempt proves nothing now.
	p.attempt = e.runAgent(fmt.Sprintf("%s/alone-%d", peer.Name, e.now), peer, fence.Off, peer.Fence.OffLimit(), 0)
}

// isOwnTurn keeps asking the peer's device for its status, and reports whether a power-off may be sent now.
func (e *Engine) isOwnTurn(facts swact.Pair) bool {
	p, peer := &e.pair, facts.Peer()
	turns, silence := facts.Turns(restartLease), e.now.Sub(p.lostAt)
	if p.probe != nil && p.probe.reply != nil {
		answer := agentAnswer(p.probe)
		e.endAgent(&p.probe)
		p.device = p.device.Saw(answer.OK, p.probeBegan.Sub(p.lostAt), silence)
		p.probeAt = e.now.Add(swact.ProbePause)
		if !answer.OK {
			e.pairFailed(peer.Name+" cannot be fenced: "+answer.Outcome, answer.Said)
		} else if why := facts.NoTurn(); why != "" && answer.On {
			p.device = swact.DeviceWatch{}
			e.pairFailed(why+"; power it off by hand, then run 'smd node confirm-down "+peer.Name+"'", "")
			return false
		}
	}
	// The questions begin a lease before the first turn, so that the answer is there by then.
	if p.probe == nil && !e.waitsUntil(max(p.probeAt, p.lostAt.Add(turns.First-e.configs.whole.Timing.Lease))) {
		p.probeBegan = e.now
		p.probe = e.runAgent(fmt.Sprintf("%s/alone-status-%d", peer.Name, e.now), peer, fence.Test, peer.Fence.Timeout, 0)
	}
	// A daemon that has just started needs a moment to find its peer, however long the last one was silent.
	settledIn := e.calls.startedAt.Add(e.configs.whole.Timing.Lease).Sub(p.lostAt)
	if ended := p.stall.longEnded; ended != 0 {
		// What the node saw before a long stall is stale, and a live peer gets a turn of its own first.
		settledIn = max(settledIn, ended.Add(turns.Round).Sub(p.lostAt))
	}
	if e.view.Fences.Value(e.Node).Phase == state.Stopping {
		// The peer may have sent its power-off just before the link failed.
		settledIn = max(settledIn, turns.Round)
	}
	turns.Held = e.landedAt().Sub(p.lostAt)
	next := turns.Next(max(silence, settledIn), p.device)
	if p.device.Answers || p.failures == 0 {
		p.why, p.said = fmt.Sprintf("%s will fence %s once it has been silent for %s", e.Node, peer.Name, next.Round(time.Second)), ""
	}
	hangs := p.probe != nil && turns.Hangs(e.now.Sub(p.probeBegan))
	return !e.waitsUntil(p.lostAt.Add(next)) && p.device.Answers && !hangs
}

func (e *Engine) pairFailed(why, said string) {
	p := &e.pair
	e.endAgent(&p.attempt)
	p.failures++
	if p.failures == 1 && e.configs.whole.Pair() {
		e.event(state.Event{Kind: state.EventFenceFailed, Subject: e.pairFacts().Peer().Name, Reason: why, Said: said})
	}
	p.why, p.said = why, said
	e.stale = true
	e.answerOrder(state.Refuse(state.NotNow, "%s", say.WithWords(why, said)))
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
		p.off = false
		p.shrunk = false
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

// selfRenewUntil is the deadline that a node which may renew itself gives itself now.
func (e *Engine) selfRenewUntil(length time.Duration) clock.Instant {
	if !e.maySelfRenew() {
		return 0
	}
	return e.now.Add(length - e.configs.whole.Timing.Margin)
}
