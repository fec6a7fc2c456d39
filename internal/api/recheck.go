package api

import "context"

// Rechecker looks at a service ahead of its schedule.
type Rechecker interface {
	Recheck(ctx context.Context, by Caller, req RecheckRequest) (None, error)
}

var recheckRoute = change("/v1/service/recheck", "Have this node look at a service now; stores nothing", Backend.Recheck)

// RecheckRequest names a service.
type RecheckRequest struct {
	Service string `json:"service"`
}

// Recheck has the node that answers look at a service now. It does not wait for the result.
func (c *Client) Recheck(ctx context.Context, service string) error {
	_, err := recheckRoute.call(ctx, c, RecheckRequest{service})
	return err
}
