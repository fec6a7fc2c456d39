package api

import "context"

var (
	swactRoute = change("/v1/swact", "Start a planned swact, or preview one", Backend.Swact)

	cancelSwactRoute = change("/v1/swact/cancel", "Take back a swact that is still waiting",
		func(b Backend, ctx context.Context, by Caller, req CancelSwactRequest) (None, error) {
			return None{}, b.CancelSwact(ctx, by, req.Domain, req.ID)
		})
)

// SwactRequest asks for a planned swact. Empty fields are worked out.
type SwactRequest struct {
	Domain string `json:"domain,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	Force  bool   `json:"force,omitempty"`
	// AcceptDataLoss has the copies on To promoted even if they are stale.
	AcceptDataLoss bool `json:"accept_data_loss,omitempty"`
	// Reason goes in the history.
	Reason string `json:"reason,omitempty"`
	// WaitSeconds bounds the wait for running jobs.
	WaitSeconds float64 `json:"wait_seconds,omitempty"`
}

// CancelSwactRequest names a swact.
type CancelSwactRequest struct {
	Domain string `json:"domain"`
	ID     uint64 `json:"id"`
}

// Swact starts a planned swact. Status shows its progress.
func (c *Client) Swact(ctx context.Context, req SwactRequest) (Swact, error) {
	return swactRoute.call(ctx, c, req)
}

// CancelSwact takes back a swact that is still waiting.
func (c *Client) CancelSwact(ctx context.Context, domain string, id uint64) error {
	_, err := cancelSwactRoute.call(ctx, c, CancelSwactRequest{domain, id})
	return err
}
