package daemon

import (
	"context"

	"smd/internal/api"
	"smd/internal/replica"
)

// Copies lists the copies of the promotable services.
func (d *daemon) Copies(ctx context.Context, _ api.None) ([]api.Copy, error) {
	return d.facts(ctx).Copies(), nil
}

// Mark stores a word on one copy.
func (d *daemon) Mark(ctx context.Context, by api.Caller, req api.MarkRequest) (api.Copy, error) {
	o, err := d.commands(ctx).Mark(replica.Mark{
		Service: req.Service, Node: req.Node, Current: req.Current, Epoch: req.Epoch, By: by.Name, Reason: req.Reason,
	})
	if err != nil {
		return api.Copy{}, refusal(err)
	}
	set, err := replica.Find(o.Before.Config, o.After(), req.Service)
	if err != nil {
		return api.Copy{}, refusal(err)
	}
	return d.factsOf(o.Before, true).Copy(set, req.Node), nil
}
