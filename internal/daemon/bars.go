package daemon

import (
	"context"

	"smd/internal/api"
	"smd/internal/engine/command"
	"smd/internal/state"
	"smd/internal/status"
)

// Bar keeps domains away from a controller.
func (d *daemon) Bar(ctx context.Context, by api.Caller, req api.BarRequest) ([]api.Bar, error) {
	o, err := d.commands(ctx).Bar(state.Bar{Node: req.Node, Owner: req.Owner, By: by.Name, Reason: req.Reason, AllowFailover: req.AllowFailover})
	return barsAfter(req.Node, o, err)
}

// Unbar lifts one owner's bar.
func (d *daemon) Unbar(ctx context.Context, by api.Caller, req api.UnbarRequest) ([]api.Bar, error) {
	o, err := d.commands(ctx).Unbar(state.Bar{Node: req.Node, Owner: req.Owner, By: by.Name})
	return barsAfter(req.Node, o, err)
}

func barsAfter(node string, o command.Outcome, err error) ([]api.Bar, error) {
	if err != nil {
		return nil, refusal(err)
	}
	return append([]api.Bar{}, status.Bars(o.After(), node)...), nil
}
