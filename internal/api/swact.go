package api

import "context"

var (
	swactRoute = change("/v1/swact", "Start a planned swact, or preview one", Backend.Swact)

	cancelSwactRoute = change("/v1/swact/cancel", "Take back a swact that is still waiting",
		func(b Backend, ctx context.Context, by Caller, req CancelSwactRequest) (None, error) {
			return None{}, b.CancelSwact(ctx, by, req.Domain, req.ID)
		})
)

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
