package api

import (
	"context"
	"iter"
)

// Fencer is the part of Backend that makes sure that a node is off.
type Fencer interface {
	// Fence begins to power a node off, tests its fence device, or records that it is off.
	Fence(ctx context.Context, by Caller, req FenceRequest) (Fence, error)
	// LastFence returns the last attempt on a node.
	LastFence(ctx context.Context, q FenceQuery) (Fence, error)
}

var (
	fenceRoute     = change("/v1/node/fence", "Power a node off, test its fence device, or confirm that it is down", Backend.Fence)
	lastFenceRoute = read("/v1/node/fence", "The last attempt to fence a node", Backend.LastFence)
)

// FenceRequest asks for one thing to be done about a node.
type FenceRequest struct {
	Node string `json:"node"`
	// Action is off, test or confirm-down.
	Action string `json:"action" enum:"FenceOff..."`
	// Epoch, for confirm-down, is one that the node must hold.
	Epoch uint64 `json:"epoch,omitempty"`
}

// FenceQuery names a node.
type FenceQuery struct {
	Node string `json:"node"`
}

// Fence is one attempt to know that a node is off.
type Fence struct {
	// ID is zero for a test.
	ID   uint64 `json:"id"`
	Node string `json:"node"`
	// State is running, done or failed, or empty if there has been no attempt.
	State   string `json:"state" enum:"empty FenceRunning..."`
	Reason  string `json:"reason"`
	Outcome string `json:"outcome"`
	// Said is an agent's own words about it. Only the unix socket shows them.
	Said string `json:"said,omitempty"`
}

// Fence begins to power a node off, tests its fence device, or records that it is off.
func (c *Client) Fence(ctx context.Context, req FenceRequest) (Fence, error) {
	return fenceRoute.call(ctx, c, req)
}

// WatchFence yields the last attempt on a node now and at each change, until it yields an error.
func (c *Client) WatchFence(ctx context.Context, node string) iter.Seq2[Fence, error] {
	return lastFenceRoute.watch(ctx, c, FenceQuery{node})
}
