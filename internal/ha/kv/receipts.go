package kv

import (
	"slices"

	"smd/internal/ha"
)

// maxReceipts is part of the version: replicas must forget at the same moment.
const maxReceipts = 2048

// outcomes are the errors of a valid command, by their number in a receipt.
var outcomes = []error{nil, ha.ErrConflict, ha.ErrLeaseEnded}

type receipt struct {
	_       struct{} `cbor:",toarray"`
	Request uint64
	Index   uint64
	Outcome int
	Rev     ha.Revision
	Lease   ha.Lease
}

// receipts remembers what recent requests did, so that a node can repeat a
// write whose leader died before it answered.
type receipts struct {
	order     []uint64 // oldest first
	byRequest map[uint64]receipt
	// forgotten is the index of the last receipt dropped. A request that may
	// have had a copy at or before it is refused.
	forgotten uint64
}

func (rs *receipts) find(request uint64) (Result, bool) {
	r, ok := rs.byRequest[request]
	return Result{Err: outcomes[r.Outcome], Rev: r.Rev, Lease: r.Lease, Repeat: true}, ok
}

func (rs *receipts) add(request, index uint64, r Result) {
	if request != 0 {
		rs.keep(receipt{Request: request, Index: index, Outcome: slices.Index(outcomes, r.Err), Rev: r.Rev, Lease: r.Lease})
	}
}

func (rs *receipts) keep(r receipt) {
	if rs.byRequest == nil {
		rs.byRequest = map[uint64]receipt{}
	}
	rs.byRequest[r.Request] = r
	rs.order = append(rs.order, r.Request)
	if len(rs.order) > maxReceipts {
		rs.forgotten = rs.byRequest[rs.order[0]].Index
		delete(rs.byRequest, rs.order[0])
		rs.order = rs.order[1:]
	}
}
