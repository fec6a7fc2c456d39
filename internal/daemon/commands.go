package daemon

import (
	"context"
	"slices"

	"smd/internal/api"
	"smd/internal/services"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/swact"
)

// Swact stores a request for a planned swact, or in a dry run says what it would do.
func (d *daemon) Swact(ctx context.Context, by api.Caller, req api.SwactRequest) (api.Swact, error) {
	request := swact.Request{From: req.From, To: req.To, Force: req.Force, AcceptDataLoss: req.AcceptDataLoss, Reason: req.Reason, Wait: duration(req.WaitSeconds)}
	domain, o, err := d.commands(ctx).Swact(req.Domain, request, caller(by), req.DryRun)
	if err != nil {
		return api.Swact{}, refusal(err)
	}
	after := o.Maintenance()
	planned := after.View.Swacts.Value(domain)
	answer := status.Swact(domain, planned, o.Now)
	if planned.Phase == state.Waiting {
		answer.WaitingFor = after.SwactBlocker(domain)
	}
	if req.DryRun {
		answer.Steps = status.DryRunSwact(o.Before, domain, planned)
		spec, _ := o.Before.Config.Domain(domain)
		answer.PassedOver = o.Before.Cluster(spec, o.Now).PassedOver(planned.To)
	}
	if req.DryRun && answer.WaitingFor != "" {
		answer.Steps = slices.Insert(answer.Steps, 0, api.SwactStep{Node: planned.From, Action: "wait for " + answer.WaitingFor})
	}
	return answer, nil
}

// CancelSwact takes back a swact that is still waiting.
func (d *daemon) CancelSwact(ctx context.Context, by api.Caller, name string, id uint64) error {
	return refusal(d.commands(ctx).CancelSwact(name, id, by.Name))
}

// Control stores an order for a service.
func (d *daemon) Control(ctx context.Context, by api.Caller, req api.ControlRequest) (api.Order, error) {
	order := services.Order{Service: req.Service, Action: services.OrderAction(req.Action), Node: req.Node, Alone: req.Alone, By: by.Name, Reason: req.Reason}
	serial, err := d.commands(ctx).Control(order)
	return api.Order{Service: req.Service, Action: req.Action, Node: req.Node, Serial: serial}, refusal(err)
}

// Progress tells how far the nodes are with an order.
func (d *daemon) Progress(_ context.Context, order api.Order) (api.Progress, error) {
	s := d.snapshot()
	if _, err := services.Find(s.Config, order.Service); err != nil {
		return api.Progress{}, refusal(err)
	}
	asked := services.Order{Service: order.Service, Action: services.OrderAction(order.Action), Node: order.Node}
	p := services.ProgressOf(s.Config, s.Stored, asked, order.Serial)
	return api.Progress{Taken: p.Taken, Done: p.Done, Failed: p.Failed, Reason: p.Reason}, nil
}

// Pause suspends or resumes all automatic recovery.
func (d *daemon) Pause(ctx context.Context, by api.Caller, paused bool, reason string) error {
	return refusal(d.commands(ctx).Pause(paused, by.Name, reason))
}
