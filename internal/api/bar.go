package api

import "context"

// Bars keeps domains away from a controller. Each call answers with the bars that the node then has.
type Bars interface {
	Bar(ctx context.Context, by Caller, req BarRequest) ([]Bar, error)
	Unbar(ctx context.Context, by Caller, req UnbarRequest) ([]Bar, error)
}

var (
	barRoute   = change("/v1/node/bar", "Keep a controller from becoming active, and stop nothing there", Backend.Bar)
	unbarRoute = change("/v1/node/unbar", "Lift one owner's bar", Backend.Unbar)
)

// BarRequest sets a bar, in place of the one that its owner had on the node.
type BarRequest struct {
	Node string `json:"node"`
	// Owner names the automation that asks. An operator leaves it empty.
	Owner  string `json:"owner,omitempty"`
	Reason string `json:"reason,omitempty"`
	// AllowFailover bars only swacts that are not forced.
	AllowFailover bool `json:"allow_failover,omitempty"`
}

// UnbarRequest names a bar.
type UnbarRequest struct {
	Node  string `json:"node"`
	Owner string `json:"owner,omitempty"`
}

// Bar is one owner's word that a controller should not become active.
type Bar struct {
	// Owner is empty for an operator's.
	Owner         string `json:"owner,omitempty"`
	By            string `json:"by"`
	Reason        string `json:"reason,omitempty"`
	AllowFailover bool   `json:"allow_failover,omitempty"`
}

// Bar keeps a controller from becoming active.
func (c *Client) Bar(ctx context.Context, req BarRequest) ([]Bar, error) {
	return barRoute.call(ctx, c, req)
}

// Unbar lifts one owner's bar.
func (c *Client) Unbar(ctx context.Context, req UnbarRequest) ([]Bar, error) {
	return unbarRoute.call(ctx, c, req)
}
