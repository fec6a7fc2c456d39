package daemon

import (
	"context"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/services"
)

// Recheck has a service on this node looked at now.
func (d *daemon) Recheck(_ context.Context, _ api.Caller, req api.RecheckRequest) (api.None, error) {
	if _, err := services.Find(d.snapshot().Config, req.Service); err != nil {
		return api.None{}, refusal(err)
	}
	d.tell(func(e *engine.Engine) { e.Recheck(req.Service) })
	return api.None{}, nil
}
