package daemon

import (
	"context"
	"time"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/status"
	"smd/internal/sys/clock"
)

// facts catches up with the store if that is quick, and returns what answers are made from.
func (d *daemon) facts(ctx context.Context) status.Facts { return d.factsOf(d.recent(ctx)) }

func (d *daemon) factsOf(s *engine.Snapshot, current bool) status.Facts {
	return status.Facts{
		Snapshot: s, Current: current, Store: d.store.Status(), Leased: d.leaseLeft() > 0,
		Now: s.TimeAt(clock.Now()), Wall: time.Now(),
	}
}

// Status describes the whole cluster.
func (d *daemon) Status(ctx context.Context) api.Status { return d.facts(ctx).Status() }

// Why explains a service, a node, a domain or a job.
func (d *daemon) Why(ctx context.Context, q api.WhyQuery) (api.Why, error) {
	return d.facts(ctx).Why(q)
}

// Events returns the stored events after a revision.
func (d *daemon) Events(ctx context.Context, after int64) []api.Event {
	s, _ := d.recent(ctx)
	return status.Events(s, after)
}

// Members lists the nodes of the config, and those that the store has yet to let go.
func (d *daemon) Members(ctx context.Context, _ api.None) (api.Members, error) {
	return d.facts(ctx).Members(), nil
}

// ListJobs lists the jobs that have ended, and then those that run or wait.
func (d *daemon) ListJobs(ctx context.Context, q api.JobQuery) ([]api.Job, error) {
	return d.facts(ctx).Jobs(q), nil
}

// Strategy describes the stored strategy.
func (d *daemon) Strategy(ctx context.Context, _ api.None) (api.Strategy, error) {
	return d.facts(ctx).Strategy()
}
