package raftstore

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/sys/clock"
	"smd/internal/sys/wakeup"
)

// maxProposals bounds the callers' writes in flight. The leader's own, which end leases, do not count.
const maxProposals = 128

var errNotLeading = errors.New("this node is not the leader")

// leadership is this node's work as the leader of one term.
type leadership struct {
	node *node
	term uint64
	ctx  context.Context
	// ready is closed once the barrier has been applied.
	ready         chan struct{}
	proposals     chan struct{}
	rounds        rounds
	reconcileNow  wakeup.Signal
	expireNow     wakeup.Signal
	probingOthers atomic.Bool // set while this leader asks whether the others can write
	pushers       sync.Map    // raft.ServerID to wakeup.Signal

	// The machine's lock guards these.
	leases     *kv.LeaseTable
	nextExpiry clock.Instant // when the expiry loop will next wake
}

// followLeadership starts a leadership for each term that this node wins, and ends it with the term.
func (n *node) followLeadership() {
	for n.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(n.ctx)
		if term := n.raft.CurrentTerm(); n.leads(term) {
			lead := &leadership{
				node: n, term: term, ctx: ctx, ready: make(chan struct{}), proposals: make(chan struct{}, maxProposals),
				reconcileNow: wakeup.New(), expireNow: wakeup.New(),
			}
			n.leadership.Store(lead)
			n.noteLeader(n.id, term, time.Time{})
			go lead.run()
		}
		for lead := n.leadership.Load(); ; {
			select {
			case <-n.raft.LeaderCh():
			case <-n.ctx.Done():
			}
			if lead == nil || !n.leads(lead.term) {
				break
			}
		}
		cancel()
		n.leadership.Store(nil)
		n.store.monitorNow.Raise()
	}
}

// run commits the term's barrier, which proves that this node has applied all that earlier leaders
// committed. Only then does it time the leases and answer requests.
func (lead *leadership) run() {
	if !lead.mayLeadAlone() {
		return
	}
	go lead.reconcile()
	// An answer that has aged during the barrier only makes the leases longer.
	silence := make(chan time.Duration, 1)
	go func() { silence <- lead.silence() }()
	barrier := kv.Command{Kind: kv.Barrier, Term: lead.term, Seed: uint16(rand.N(1<<16-1) + 1)}
	if !lead.proposeUntilApplied(barrier) {
		return
	}
	m := lead.node.store.machine
	gap := kv.ElectionGap(<-silence, lead.node.store.electionTimeout())
	m.mu.Lock()
	lead.leases = kv.NewLeaseTable(m.state.Leases(), clock.Now(), gap)
	if lead.ctx.Err() == nil {
		m.leadership = lead
	}
	m.mu.Unlock()
	close(lead.ready)
	go lead.compareReplicas()
	lead.reconcileNow.Raise()
	lead.node.store.monitorNow.Raise()
	for _, s := range lead.node.servers() {
		lead.pushTo(s.ID)
	}
	lead.expire()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leadership == lead {
		m.leadership = nil
	}
}

// observe runs under the machine's lock, after each command.
func (lead *leadership) observe(result kv.Result, now clock.Instant) {
	lead.leases.Observe(result, now)
	if clock.Earliest(lead.nextExpiry, lead.leases.Next()) != lead.nextExpiry {
		lead.expireNow.Raise()
	}
	lead.pushers.Range(func(_, wake any) bool {
		wake.(wakeup.Signal).Raise() // only pushTo stores here
		return true
	})
}

// expire ends leases on time. All that are due go in one command.
func (lead *leadership) expire() {
	m := lead.node.store.machine
	for lead.ctx.Err() == nil {
		m.mu.Lock()
		due := lead.leases.Expire(clock.Now())
		next := clock.Earliest(lead.leases.Next(), clock.Now().Add(time.Hour))
		lead.nextExpiry = next
		m.mu.Unlock()
		if len(due) > 0 {
			lead.proposeUntilApplied(kv.Command{Kind: kv.End, Leases: due, Term: lead.term})
		} else {
			clock.SleepOrWake(lead.ctx, next.Sub(clock.Now()), lead.expireNow)
		}
	}
}

// proposeUntilApplied proposes a command of the leader's own until it is applied or the term is over.
func (lead *leadership) proposeUntilApplied(c kv.Command) bool {
	for lead.node.leads(lead.term) && !lead.node.store.machine.halted() {
		if lead.propose(lead.ctx, c.Encode(), func() {}).Err == nil {
			return true
		}
		clock.Sleep(lead.ctx, 5*time.Millisecond)
	}
	<-lead.ctx.Done()
	return false
}

// propose calls settled when Raft is done with the command, which can be long after ctx has ended.
func (lead *leadership) propose(ctx context.Context, command []byte, settled func()) kv.Result {
	results := make(chan kv.Result, 1)
	go func() {
		defer settled()
		future := lead.node.raft.Apply(command, 0)
		result := kv.Result{Err: errUnknown}
		switch err := future.Error(); {
		case err == nil:
			result, _ = future.Response().(kv.Result)
		case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
			result.Err = errNotLeading
		}
		results <- result
	}()
	select {
	case result := <-results:
		return result
	case <-ctx.Done():
		return kv.Result{Err: errUnknown}
	}
}

// serve answers a request as the leader.
func (n *node) serve(ctx context.Context, req request) response {
	lead := n.leadership.Load()
	if lead == nil {
		return response{Outcome: again}
	}
	ctx, cancel := either(ctx, lead.ctx)
	defer cancel()
	if req.Verb == verbRenew {
		ttl, err := lead.renew(ctx, req.Lease)
		return response{Outcome: outcomeOf(err), Lease: ha.Lease{TTL: ttl}}
	}
	if !lead.awaitReady(ctx) {
		return response{Outcome: again}
	}
	// Each node works out for itself what a write does. One whose copy has diverged could see its own claim succeed where all others see it fail.
	if req.State != nil && !n.store.machine.passedThrough(*req.State) {
		return response{Outcome: again}
	}
	var resp response
	err := ha.ErrInvalid
	switch req.Verb {
	case verbGet, verbList:
		resp, err = lead.read(ctx, req)
	case verbWrite:
		resp, err = lead.write(ctx, req.Command)
	}
	resp.Outcome = outcomeOf(err)
	return resp
}

func (lead *leadership) awaitReady(ctx context.Context) bool {
	select {
	case <-lead.ready:
		return true
	case <-ctx.Done():
		return false
	}
}

func (lead *leadership) read(ctx context.Context, req request) (resp response, err error) {
	committed := lead.node.raft.CommitIndex()
	if err := lead.confirm(ctx); err != nil {
		return resp, err
	}
	err = lead.node.store.machine.read(ctx, committed, func(state *kv.State) {
		resp.Rev = state.Rev()
		resp.Entries = []ha.Entry{state.Get(req.Key)}
		if req.Verb == verbList {
			resp.Entries = state.List(req.Key)
		}
	})
	return resp, err
}

// renew extends the lease at once, so that it cannot run out while the term is being confirmed.
// The holder is told only after that, since a deposed leader's table means nothing.
func (lead *leadership) renew(ctx context.Context, id ha.LeaseID) (time.Duration, error) {
	// Any confirmation after the holder has asked will do. A far leader that waited for its barrier first would answer too late.
	confirmed := make(chan error, 1)
	go func() { confirmed <- lead.confirm(ctx) }()
	if !lead.awaitReady(ctx) {
		return 0, errNotLeading
	}
	m := lead.node.store.machine
	m.mu.Lock()
	ttl, verdict := lead.leases.Renew(id, clock.Now())
	m.mu.Unlock()
	if err := <-confirmed; err != nil {
		return 0, err
	}
	return ttl, verdict
}

func (lead *leadership) write(ctx context.Context, command []byte) (response, error) {
	// A command that this version cannot read would halt every replica like it.
	if _, err := kv.Decode(command); err != nil {
		return response{}, err
	}
	select {
	case lead.proposals <- struct{}{}:
	case <-ctx.Done():
		return response{}, errNotLeading
	}
	lead.node.support.note(lead.term)
	result := lead.propose(ctx, command, func() { <-lead.proposals })
	return response{Rev: result.Rev, Lease: result.Lease, Index: lead.node.store.machine.position().Index}, result.Err
}
