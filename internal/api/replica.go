package api

import (
	"context"
	"time"
)

var (
	copiesRoute = read("/v1/replicas", "List the copies of the promotable services", Backend.Copies)
	markRoute   = change("/v1/replicas/mark", "Mark a copy as stale or as current", Backend.Mark)
)

// Replicas is the part of the daemon that knows the copies of promotable services.
type Replicas interface {
	Copies(ctx context.Context, _ None) ([]Copy, error)
	// Mark returns once the store has the mark.
	Mark(ctx context.Context, by Caller, req MarkRequest) (Copy, error)
}

// Copy is one controller's copy of a promotable service.
type Copy struct {
	Service string `json:"service"`
	Node    string `json:"node"`
	// Role is primary, standby, starting, down, or unknown while the node is offline.
	Role string `json:"role" enum:"state.CopyRole"`
	// Current says that the copy is not known to lack an acknowledged write.
	Current bool `json:"current"`
	// Unconfirmed says that the answering node could not ask the cluster, so all of this may be out of date.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Marked says that only mark-current makes it current again.
	Marked bool `json:"marked,omitempty"`
	// Reason says why it is stale or cannot be promoted, and what that waits for.
	Reason string `json:"reason,omitempty"`
	// Since is when it became current or stale.
	Since time.Time `json:"since,omitzero"`
	// Score is the agent's promotion score, and Position what the position command last printed.
	Score    *int    `json:"score,omitempty"`
	Position *uint64 `json:"position,omitempty"`
	// LagSeconds is how long ago, at least, the primary had what this standby lacks.
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
}

// MarkRequest is a word on one copy.
type MarkRequest struct {
	Service string `json:"service"`
	Node    string `json:"node"`
	// Current lifts a mark. Without it the copy is marked stale.
	Current bool `json:"current,omitempty"`
	// Epoch, if given, must be the one that the service's domain is active in.
	Epoch  uint64 `json:"epoch,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Copies lists the copies of the promotable services.
func (c *Client) Copies(ctx context.Context) ([]Copy, error) { return copiesRoute.call(ctx, c, None{}) }

// Mark marks a copy as stale or as current.
func (c *Client) Mark(ctx context.Context, req MarkRequest) (Copy, error) {
	return markRoute.call(ctx, c, req)
}
