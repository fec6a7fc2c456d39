package daemon

import (
	"context"
	"slices"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/services"
	"smd/internal/state"
	"smd/internal/swact"
)

// Swact stores a request for a planned swact, or in a dry run says what it would do.
func (d *daemon) Swact(ctx context.Context, by api.Caller, req api.SwactRequest) (api.Swact, error) {
	var answer api.Swact
	err := d.change(ctx, func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		domain, err := swact.FindDomain(s.Config, req.Domain)
		if err != nil {
			return err
		}
		if req.DryRun {
			c = &state.Change{}
		}
		m := s.Maintenance(now)
		planned, err := m.Swact(domain, swact.Request{From: req.From, To: req.To, Force: req.Force, Wait: duration(req.WaitSeconds)}, caller(by), c)
		if err != nil {
			return err
		}
		if answer = describeSwact(domain.Name, planned, now); planned.Phase == state.Waiting {
			m.View = m.View.With(c)
			answer.WaitingFor = m.SwactBlocker(domain.Name)
		}
		if req.DryRun {
			answer.Steps = rehearse(s, domain.Name, planned)
		}
		if req.DryRun && answer.WaitingFor != "" {
			answer.Steps = slices.Insert(answer.Steps, 0, api.SwactStep{Node: planned.From, Action: "wait for " + answer.WaitingFor})
		}
		return nil
	})
	return answer, err
}

// rehearse lists the steps of a swact, as the real planner orders them.
func rehearse(s *engine.Snapshot, domain string, planned state.Swact) []api.SwactStep {
	var steps []api.SwactStep
	add := func(node string, rounds []services.Round) {
		for _, r := range rounds {
			steps = append(steps, api.SwactStep{Node: node, Action: r.Action, Reason: r.Why})
		}
	}
	stop, start := services.Rehearse(s.Config, s.Stored, domain)
	if s.Stored.Active(domain) != "" {
		add(planned.From, stop)
		steps = append(steps, api.SwactStep{Node: planned.From, Action: "release the domain", Reason: "nothing of it is left there"})
	}
	steps = append(steps, api.SwactStep{Node: planned.To, Action: "claim the next epoch", Reason: "it is the target"})
	add(planned.To, start)
	return steps
}

// CancelSwact takes back a swact that is still waiting.
func (d *daemon) CancelSwact(ctx context.Context, by api.Caller, name string, id uint64) error {
	return d.change(ctx, func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		domain, err := swact.FindDomain(s.Config, name)
		if err != nil {
			return err
		}
		return swact.Cancel(s.Cluster(domain, now), id, by.Name, c)
	})
}

// Control stores an order for a service.
func (d *daemon) Control(ctx context.Context, by api.Caller, req api.ControlRequest) (api.Order, error) {
	answer := api.Order{Service: req.Service, Action: req.Action}
	order := services.Order{Service: req.Service, Action: req.Action, Node: req.Node, Alone: req.Alone, By: by.Name}
	err := d.change(ctx, func(s *engine.Snapshot, _ state.Time, c *state.Change) (err error) {
		answer.Serial, err = order.Store(s.Config, s.Stored, c)
		return err
	})
	return answer, err
}

// Progress tells how far the nodes are with an order.
func (d *daemon) Progress(_ context.Context, order api.Order) (api.Progress, error) {
	s := d.look()
	if _, err := services.Find(s.Config, order.Service); err != nil {
		return api.Progress{}, refusal(err)
	}
	p := services.ProgressOf(s.Config, s.Stored, order.Service, order.Action, order.Serial)
	return api.Progress{Taken: p.Taken, Done: p.Done, Failed: p.Failed, Reason: p.Reason}, nil
}

// Pause suspends or resumes all automatic recovery.
func (d *daemon) Pause(ctx context.Context, by api.Caller, paused bool, reason string) error {
	return d.change(ctx, func(s *engine.Snapshot, _ state.Time, c *state.Change) error {
		services.Pause(s.Stored, paused, by.Name, reason, c)
		return nil
	})
}

// Events returns the stored events after a revision.
func (d *daemon) Events(ctx context.Context, after int64) []api.Event {
	s, _ := d.recent(ctx)
	return eventsAfter(s, after)
}

func eventsAfter(s *engine.Snapshot, after int64) []api.Event {
	events := []api.Event{}
	if int64(s.Stored.Events.Changed()) <= after {
		return events
	}
	for _, e := range s.Stored.History() {
		if rev := int64(s.Stored.Events.Rev(e.ID)); rev > after {
			events = append(events, api.Event{Revision: rev, Time: e.Time, Node: e.Node, Kind: e.Kind, Subject: e.Subject, Reason: e.Reason, Output: e.Output})
		}
	}
	return events
}
