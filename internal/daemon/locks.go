package daemon

import (
	"context"
	"time"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/maintenance"
	"smd/internal/state"
)

// shownBlockers bounds the jobs that the status lists under a lock.
const shownBlockers = 10

// duration reads a request's seconds. An absurd number stays absurd, rather than wrap around.
func duration(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(max(seconds, -century), century) * float64(time.Second))
}

func caller(by api.Caller) maintenance.Caller { return maintenance.Caller{Name: by.Name, Job: by.Job} }

func (d *daemon) lockRequest(by api.Caller, req api.LockRequest) maintenance.LockRequest {
	r := maintenance.LockRequest{
		Node: req.Node, Owner: req.Owner, Reason: req.Reason, Force: req.Force, Wait: duration(req.WaitSeconds), By: caller(by),
	}
	for _, m := range d.store.Status().Members {
		if !m.Reachable && m.Name != d.Node {
			r.Silent = append(r.Silent, m.Name)
		}
	}
	return r
}

// Lock stores a request for a lock, or in a dry run says what it would do.
func (d *daemon) Lock(ctx context.Context, by api.Caller, req api.LockRequest) (api.Lock, error) {
	return d.changeLock(ctx, req.Node, req.DryRun, func(m maintenance.Cluster, c *state.Change) (state.Lock, error) {
		return m.Lock(d.lockRequest(by, req), c)
	})
}

// Unlock stores a request for an unlock.
func (d *daemon) Unlock(ctx context.Context, by api.Caller, req api.LockRequest) (api.Lock, error) {
	return d.changeLock(ctx, req.Node, req.DryRun, func(m maintenance.Cluster, c *state.Change) (state.Lock, error) {
		return m.Unlock(d.lockRequest(by, req), c)
	})
}

// WithdrawLock takes back a lock that has not been reached.
func (d *daemon) WithdrawLock(ctx context.Context, by api.Caller, req api.WithdrawLockRequest) (api.Lock, error) {
	return d.changeLock(ctx, req.Node, false, func(m maintenance.Cluster, c *state.Change) (state.Lock, error) {
		return m.Withdraw(req.Node, req.ID, caller(by), c)
	})
}

func (d *daemon) changeLock(ctx context.Context, node string, dryRun bool, decide func(maintenance.Cluster, *state.Change) (state.Lock, error)) (api.Lock, error) {
	var answer api.Lock
	err := d.change(ctx, func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		if dryRun {
			c = &state.Change{}
		}
		m := s.Maintenance(now)
		l, err := decide(m, c)
		if err != nil {
			return err
		}
		joined := l.ID == m.View.Locks.Value(node).ID
		m.View = m.View.With(c)
		answer = describer{m, time.Now()}.lock(node)
		if answer.Joined = joined; dryRun && l.Phase == state.LockWaiting {
			answer.Steps = m.Rehearse(node, l)
		}
		return nil
	})
	return answer, err
}

// describer puts locks and jobs in the API's terms.
type describer struct {
	maintenance.Cluster
	wall time.Time
}

func (s scene) describer() describer { return describer{s.Maintenance(s.now), s.wall} }

func (d describer) wallTime(t state.Time) time.Time {
	return scene{now: d.Now, wall: d.wall}.wallTime(t)
}

func (d describer) lock(node string) api.Lock {
	l := d.View.Locks.Value(node)
	out := api.Lock{
		Node: node, ID: l.ID, Admin: string(d.View.Admin(node)), Phase: string(l.Phase), Owner: l.Owner, By: l.By, Reason: l.Reason,
		Since: d.wallTime(l.Since), Deadline: d.wallTime(l.Deadline), WaitingFor: d.Awaits(node), Failure: l.Failure, Warning: l.Warning,
	}
	if l.Phase == state.LockWaiting {
		jobs := d.Blockers(node, l.Jobs)
		out.Blockers = d.jobs(jobs[:min(len(jobs), shownBlockers)])
	}
	return out
}

// addMaintenance adds the locks and jobs to a status.
func (s scene) addMaintenance(status *api.Status) {
	d := s.describer()
	status.Jobs = d.currentJobs()
	for i := range status.Nodes {
		n := &status.Nodes[i]
		if d.View.Locks.Rev(n.Name) == 0 {
			continue
		}
		l := d.lock(n.Name)
		switch n.Lock = &l; {
		case l.Admin != string(state.Unlocked) && l.Phase != "":
			n.Reason = d.Holder(n.Name) + "; waiting for " + l.WaitingFor
		case l.Admin != string(state.Unlocked):
			n.Reason = d.Holder(n.Name)
		case l.Phase != "":
			n.Reason = n.Name + " was unlocked; waiting for " + l.WaitingFor
		}
	}
	for _, domain := range status.Domains {
		if domain.Swact != nil {
			domain.Swact.WaitingFor = d.SwactBlocker(domain.Name)
		}
	}
}
