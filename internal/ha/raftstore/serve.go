package raftstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/sys/clock"
)

// server answers other nodes.
type server struct{ store *Store }

// Quick names the calls that touch neither the disk nor Raft's main loop.
func (server) Quick(call byte) bool {
	return call == callHello || call == callHeartbeat || call == callConfirm || call == callPush || call == callSinceSupport
}

func (s server) Serve(ctx context.Context, from string, call byte, data []byte) ([]byte, error) {
	n := s.store.node.Load()
	if call == callHello {
		return encode(n.hello()), nil
	}
	e, err := decode[envelope](data)
	if err == nil {
		err = n.admit(from, call, e)
	}
	if err != nil {
		return nil, err
	}
	reply, err := n.dispatch(ctx, call, e)
	if n.ctx.Err() != nil { // what a stopping node says may not be on its disk
		return nil, errClosed
	}
	return reply, err
}

// admit refuses a call that is meant for another data directory or another cluster.
func (n *node) admit(from string, call byte, e envelope) error {
	switch {
	case n.ctx.Err() != nil:
		return errClosed
	case nameOf(e.From) != from:
		return fmt.Errorf("the certificate of %s cannot speak for %s", from, nameOf(e.From))
	case e.To != n.id:
		return fmt.Errorf("%s has a new data directory", nameOf(n.id))
	}
	// Only a cluster that lists this node's own ID can get this far, so a new node joins it.
	if n.disk.identity().ClusterID == "" && (call == callAppend || call == callVote || call == callPreVote) {
		err := n.disk.changeHeader(func(h *header) {
			if h.Identity.ClusterID == "" {
				h.Identity.ClusterID = e.ClusterID
				h.Identity.Generation = e.Generation
			}
		})
		if err != nil {
			return err
		}
	}
	if own := n.disk.identity().ClusterID; own == "" || own != e.ClusterID {
		return fmt.Errorf("%s is not in cluster %s", nameOf(n.id), e.ClusterID)
	}
	return nil
}

func (n *node) dispatch(ctx context.Context, call byte, e envelope) ([]byte, error) {
	switch call {
	case callConfirm:
		n.support.note(e.Term)
		return encode(n.disk.term()), nil
	case callSinceSupport:
		return answer(e, func(term *uint64) (time.Duration, error) { return n.sinceSupport(*term) })
	case callHeartbeat:
		return answer(e, func(term *uint64) (report, error) { return n.handleHeartbeat(e.From, *term) })
	case callPush:
		return answer(e, n.handlePush)
	case callAppend:
		return answer(e, func(r *raft.AppendEntriesRequest) (*raft.AppendEntriesResponse, error) {
			return n.handleEntries(ctx, e.From, r)
		})
	case callSnapshot:
		return answer(e, func(i *installation) (*raft.InstallSnapshotResponse, error) { return n.handleSnapshot(ctx, i) })
	case callVote:
		return answer(e, func(r *raft.RequestVoteRequest) (*raft.RequestVoteResponse, error) {
			reply, err := vote[raft.RequestVoteResponse](ctx, n, r, position{r.LastLogIndex, r.LastLogTerm})
			if err == nil && reply.Granted && n.isFar(e.From) {
				n.awaitsWinner.Store(int64(clock.Now().Add(n.store.peerTimeout())))
			}
			return reply, err
		})
	case callPreVote:
		return answer(e, func(r *raft.RequestPreVoteRequest) (*raft.RequestPreVoteResponse, error) {
			reply, err := vote[raft.RequestPreVoteResponse](ctx, n, r, position{r.LastLogIndex, r.LastLogTerm})
			if err == nil && reply.Granted {
				n.backedAt.Store(int64(clock.Now()))
			}
			return reply, err
		})
	case callDigest:
		return encode(n.store.machine.digest()), nil
	case callDiverged:
		if e.Term == n.disk.term() {
			n.healFrom(e.From, e.Term)
		}
		return encode(none{}), nil
	case callReplica:
		return answer(e, func(term *uint64) (replica, error) { return n.copyReplica(ctx, *term) })
	case callTimeoutNow:
		if e.Term != n.disk.term() { // the library would obey a late copy
			return nil, errOtherTerm
		}
		return relay[raft.TimeoutNowRequest, raft.TimeoutNowResponse](ctx, n, e)
	case callProbe:
		return encode(none{}), n.disk.probe()
	case callWarn:
		return answer(e, func(p *position) (none, error) { return none{}, n.disk.warn(*p) })
	case callRenew, callRequest:
		return answer(e, func(r *request) (response, error) {
			ctx, cancel := context.WithTimeout(ctx, forwardedTimeout)
			defer cancel()
			return n.serve(ctx, *r), nil
		})
	}
	return nil, fmt.Errorf("this version of smd does not know call %d", call)
}

func answer[Request, Reply any](e envelope, do func(*Request) (Reply, error)) ([]byte, error) {
	request, err := decode[Request](e.Body)
	if err != nil {
		return nil, err
	}
	reply, err := do(&request)
	return encode(reply), err
}

func relay[Request, Reply any](ctx context.Context, n *node, e envelope) ([]byte, error) {
	return answer(e, func(r *Request) (*Reply, error) { return deliver[Reply](ctx, n, r, nil) })
}

func vote[Reply, Request any](ctx context.Context, n *node, request *Request, candidate position) (*Reply, error) {
	if err := n.mayBack(candidate); err != nil {
		return nil, err
	}
	return deliver[Reply](ctx, n, request, nil)
}

// deliver hands a message to Raft's main loop. Once that has taken it, only the node's end stops the wait.
func deliver[Reply, Request any](ctx context.Context, n *node, request *Request, prepare func(*raft.RPC)) (*Reply, error) {
	replies := make(chan raft.RPCResponse, 1)
	rpc := raft.RPC{Command: request, RespChan: replies}
	if prepare != nil {
		prepare(&rpc)
	}
	select {
	case n.transport.inbox <- rpc:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-n.ctx.Done():
		return nil, errClosed
	}
	select {
	case r := <-replies:
		if reply, ok := r.Response.(*Reply); ok && r.Error == nil {
			return reply, nil
		}
		return nil, errors.Join(errors.New("raft refused the message"), r.Error)
	case <-n.ctx.Done():
		return nil, errClosed
	}
}
