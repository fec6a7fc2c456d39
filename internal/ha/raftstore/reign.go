package raftstore

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/ha/kv"
)

// maxProposals bounds the writes in flight. The end of a lease does not queue behind the rest.
const maxProposals = 128

var errNotLeading = errors.New("this node is not the leader")

// reign is this node's work as the leader of one term.
type reign struct {
	node *node
	term uint64
	ctx  context.Context
	// ready is closed once the barrier has been applied.
	ready     chan struct{}
	proposals chan struct{}
	rounds    rounds
	governNow signal
	expireNow signal
	asking    atomic.Bool // whether the others can write
	pushers   sync.Map    // raft.ServerID to signal

	// The machine's lock guards these.
	leases *kv.LeaseTable
	alarm  clock.Instant // when the expiry loop will next wake
}

func (n *node) followLeadership() {
	for n.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(n.ctx)
		if term := n.raft.CurrentTerm(); n.leads(term) {
			r := &reign{
				node: n, term: term, ctx: ctx, ready: make(chan struct{}), proposals: make(chan struct{}, maxProposals),
				governNow: newSignal(), expireNow: newSignal(),
			}
			n.reign.Store(r)
			n.noteLeader(n.id, term, time.Time{})
			go r.run()
		}
		for r := n.reign.Load(); ; {
			select {
			case <-n.raft.LeaderCh():
			case <-n.ctx.Done():
			}
			if r == nil || !n.leads(r.term) {
				break
			}
		}
		cancel()
		n.reign.Store(nil)
		n.store.tendNow.raise()
	}
}

func (r *reign) run() {
	go r.govern()
	barrier := kv.Command{Kind: kv.Barrier, Term: r.term, Seed: uint16(rand.N(1<<16-1) + 1)}
	if !r.insist(barrier) {
		return
	}
	m, gap := r.node.store.machine, kv.ElectionGap(r.silence(), r.node.store.electionTimeout())
	m.mu.Lock()
	r.leases = kv.NewLeaseTable(m.state.Leases(), clock.Now(), gap)
	if r.ctx.Err() == nil {
		m.reign = r
	}
	m.mu.Unlock()
	close(r.ready)
	r.governNow.raise()
	r.node.store.tendNow.raise()
	for _, s := range r.node.servers() {
		r.pushTo(s.ID)
	}
	r.expire()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reign == r {
		m.reign = nil
	}
}

// observe runs under the machine's lock, after each command.
func (r *reign) observe(result kv.Result, now clock.Instant) {
	r.leases.Observe(result, now)
	if clock.Earliest(r.alarm, r.leases.Next()) != r.alarm {
		r.expireNow.raise()
	}
	r.pushers.Range(func(_, wake any) bool {
		wake.(signal).raise() // only pushTo stores here
		return true
	})
}

// expire ends leases on time. All that are due go in one command.
func (r *reign) expire() {
	m := r.node.store.machine
	for r.ctx.Err() == nil {
		m.mu.Lock()
		due := r.leases.Expire(clock.Now())
		next := clock.Earliest(r.leases.Next(), clock.Now().Add(time.Hour))
		r.alarm = next
		m.mu.Unlock()
		if len(due) > 0 {
			r.insist(kv.Command{Kind: kv.End, Leases: due, Term: r.term})
		} else {
			pause(r.ctx, next.Sub(clock.Now()), r.expireNow)
		}
	}
}

// insist proposes a command of the leader's own until it is applied or the reign is over.
func (r *reign) insist(c kv.Command) bool {
	for r.node.leads(r.term) && !r.node.store.machine.halted() {
		if r.propose(r.ctx, c.Encode(), func() {}).Err == nil {
			return true
		}
		pause(r.ctx, 5*time.Millisecond, nil)
	}
	<-r.ctx.Done()
	return false
}

// propose calls settled when Raft is done with the command, which can be long after ctx has ended.
func (r *reign) propose(ctx context.Context, command []byte, settled func()) kv.Result {
	results := make(chan kv.Result, 1)
	go func() {
		defer settled()
		future := r.node.raft.Apply(command, 0)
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
	r := n.reign.Load()
	if r == nil {
		return response{Outcome: again}
	}
	ctx, cancel := either(ctx, r.ctx)
	defer cancel()
	select {
	case <-r.ready:
	case <-ctx.Done():
		return response{Outcome: again}
	}
	var resp response
	err := ha.ErrInvalid
	switch req.Verb {
	case verbGet, verbList:
		resp, err = r.read(ctx, req)
	case verbRenew:
		resp.Lease.TTL, err = r.renew(ctx, req.Lease)
	case verbWrite:
		resp, err = r.write(ctx, req.Command)
	}
	resp.Outcome = outcomeOf(err)
	return resp
}

func (r *reign) read(ctx context.Context, req request) (resp response, err error) {
	committed := r.node.raft.CommitIndex()
	if err := r.confirm(ctx); err != nil {
		return resp, err
	}
	err = r.node.store.machine.read(ctx, committed, func(state *kv.State) {
		resp.Rev, resp.Entries = state.Rev(), []ha.Entry{state.Get(req.Key)}
		if req.Verb == verbList {
			resp.Entries = state.List(req.Key)
		}
	})
	return resp, err
}

func (r *reign) renew(ctx context.Context, id ha.LeaseID) (time.Duration, error) {
	m := r.node.store.machine
	m.mu.Lock()
	ttl, verdict := r.leases.Renew(id, clock.Now())
	m.mu.Unlock()
	if err := r.confirm(ctx); err != nil {
		return 0, err
	}
	return ttl, verdict
}

func (r *reign) write(ctx context.Context, command []byte) (response, error) {
	// A command that this version cannot read would halt every replica like it.
	if _, err := kv.Decode(command); err != nil {
		return response{}, err
	}
	select {
	case r.proposals <- struct{}{}:
	case <-ctx.Done():
		return response{}, errNotLeading
	}
	r.node.support.note(r.term)
	result := r.propose(ctx, command, func() { <-r.proposals })
	return response{Rev: result.Rev, Lease: result.Lease, Index: r.node.store.machine.position().Index}, result.Err
}
