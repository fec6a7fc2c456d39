package daemon

import (
	"cmp"
	"context"
	"fmt"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/state"
	"smd/internal/strategy"
	"smd/internal/strategy/present"
)

// Strategy describes the stored strategy.
func (d *daemon) Strategy(ctx context.Context, _ api.None) (api.Strategy, error) {
	return d.scene(ctx).strategy()
}

func (s scene) strategy() (api.Strategy, error) {
	described, ok := present.Describe(strategy.Cluster{Config: s.Config, View: s.Stored, Now: s.now})
	switch {
	case ok:
	case s.Stored.Strategies.Rev(state.Current) != 0:
		return described, api.Errorf(api.Refused, "the stored strategy cannot be read; use a newer smd, or 'smd strategy delete --force'")
	case !s.Fresh:
		return described, api.Errorf(api.Unavailable, "%s knows of no strategy, but has not heard from the cluster yet", s.Node)
	default:
		return described, api.Errorf(api.NotFound, "there is no strategy; make one with 'smd strategy create FILE'")
	}
	if described.Since = s.wallTime(s.Stored.Strategies.Value(state.Current).Since); !s.current {
		described.AgeSeconds = s.store.Silence.Seconds()
	}
	return described, nil
}

func (s scene) strategySummary() *api.StrategySummary {
	plan, stored, ok := strategy.Load(s.Stored)
	if !ok {
		return nil
	}
	summary := present.Summarize(plan, stored)
	summary.Since = s.wallTime(stored.Since)
	return &summary
}

// CreateStrategy checks a plan against the cluster's config, and stores it.
func (d *daemon) CreateStrategy(ctx context.Context, by api.Caller, req api.CreateStrategyRequest) (api.Strategy, error) {
	s, _ := d.recent(ctx)
	plan, err := strategy.Parse(fmt.Sprintf("%.200s", cmp.Or(req.File, "plan")), []byte(req.Plan), s.Config)
	if err != nil {
		return api.Strategy{}, api.Errorf(api.Invalid, "the plan has problems, and was not stored:\n%v", err)
	}
	if req.DryRun {
		return present.Preview(plan), nil
	}
	return d.changeStrategy(ctx, func(c strategy.Cluster, change *state.Change) error { return strategy.Create(c, plan, by.Name, change) })
}

// OrderStrategy stores an order for the strategy.
func (d *daemon) OrderStrategy(ctx context.Context, by api.Caller, req api.StrategyOrder) (api.Strategy, error) {
	return d.changeStrategy(ctx, func(c strategy.Cluster, change *state.Change) error {
		order := strategy.Order{Verb: strategy.Verb(req.Action), By: by.Name, Force: req.Force, Alarms: engine.Alarms(c.Config, c.View, c.Now)}
		return strategy.Carry(c, order, change)
	})
}

// changeStrategy returns the strategy as the change itself left it, whatever has happened since.
func (d *daemon) changeStrategy(ctx context.Context, decide func(strategy.Cluster, *state.Change) error) (api.Strategy, error) {
	var answer api.Strategy
	err := d.change(ctx, func(s *engine.Snapshot, now state.Time, change *state.Change) error {
		c := strategy.Cluster{Config: s.Config, View: s.Stored, Now: now}
		if err := decide(c, change); err != nil {
			return err
		}
		answer, _ = present.Describe(c)
		c.View = c.View.With(change)
		if after, exists := present.Describe(c); exists {
			after.Revision, answer = answer.Revision, after
		} else {
			answer.State, answer.Next, answer.Reason = "deleted", []string{}, change.Events[len(change.Events)-1].Reason
		}
		return nil
	})
	if answer.State != "deleted" {
		answer.Revision = max(answer.Revision, int64(d.look().Stored.Strategies.Rev(state.Current)))
	}
	return answer, err
}
