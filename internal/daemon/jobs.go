package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/clock"
	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/maintenance"
	"smd/internal/state"
)

const (
	// placeLease is how long a waiting job keeps its place in the queue after its request has ended.
	placeLease = 3 * time.Second
	// lostShown is how long a lost job stays in the usual list.
	lostShown = time.Hour
)

// StartJob admits a job, at once or when its turn comes.
func (d *daemon) StartJob(ctx context.Context, by api.Caller, req api.StartJobRequest) (api.Job, error) {
	r := maintenance.JobRequest{
		Name: req.Name, Nonce: cmp.Or(req.Nonce, strings.ToLower(rand.Text()[:12])), Owner: req.Owner, Nodes: req.Nodes,
		TTL: duration(req.TTLSeconds), Grace: duration(req.GraceSeconds), Deadline: duration(req.DeadlineSeconds),
		Progress: req.Progress, By: caller(by),
	}
	if req.TTLSeconds == 0 {
		r.TTL = maintenance.DefaultTTL
	}
	until, place := time.Now().Add(duration(req.WaitSeconds)), ha.LeaseID(0)
	for {
		job, err := d.admit(ctx, r)
		if _, barred := errors.AsType[*maintenance.Barred](err); !barred {
			d.revoke(place)
			return job, err
		} else if !time.Now().Before(until) {
			return job, api.Errorf(api.Barred, "%v", err)
		}
		if err := d.awaitTurn(ctx, r, &place, min(time.Until(until), placeLease/3)); err != nil {
			d.revoke(place)
			return api.Job{}, err
		}
	}
}

func (d *daemon) admit(ctx context.Context, r maintenance.JobRequest) (api.Job, error) {
	var lease ha.Lease
	grant := func() (_ ha.Lease, err error) {
		if lease.ID == 0 {
			lease, err = d.grant(ctx, r.TTL)
		}
		return lease, err
	}
	job, err := d.changeJob(ctx, func(m maintenance.Cluster, c *state.Change) (state.Job, error) { return m.Start(r, grant, c) })
	if err != nil && api.CodeOf(err) != api.OutcomeUnknown {
		d.revoke(lease.ID)
	} else if err == nil && lease.ID == 0 {
		// An earlier copy of the request was admitted, and the caller counts from this one.
		return d.RenewJob(ctx, api.Caller{}, api.RenewJobRequest{Token: job.Token})
	}
	return job, err
}

// awaitTurn keeps a job's place in the queue, and returns when it may be its turn, or after a while.
func (d *daemon) awaitTurn(ctx context.Context, r maintenance.JobRequest, place *ha.LeaseID, while time.Duration) error {
	if *place == 0 || d.renew(ctx, *place) != nil {
		lease, err := d.grant(ctx, placeLease)
		if *place = lease.ID; err != nil {
			return err
		}
		if err := d.change(ctx, func(s *engine.Snapshot, now state.Time, c *state.Change) error {
			return s.Maintenance(now).Enqueue(r, lease.ID, c)
		}); err != nil {
			return err
		}
	}
	waiting, cancel := context.WithTimeout(ctx, while)
	defer cancel()
	_, _ = d.await(waiting, func(s *engine.Snapshot) bool {
		_, err := s.Maintenance(s.TimeAt(clock.Now())).Start(r, func() (ha.Lease, error) { return ha.Lease{}, context.Canceled }, &state.Change{})
		_, barred := errors.AsType[*maintenance.Barred](err)
		return !barred
	})
	return ctx.Err()
}

func (d *daemon) grant(ctx context.Context, ttl time.Duration) (ha.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	lease, err := d.store.Grant(ctx, ttl)
	if err != nil {
		return ha.Lease{}, d.unavailable()
	}
	return lease, nil
}

func (d *daemon) renew(ctx context.Context, lease ha.LeaseID) error {
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	_, err := d.store.Renew(ctx, lease)
	return err
}

// revoke frees a lease in the background. One that it misses ends by itself.
func (d *daemon) revoke(lease ha.LeaseID) {
	if lease != 0 {
		go ha.Call{Verb: ha.RevokeLease, Lease: ha.Lease{ID: lease}, Timeout: changePatience}.Do(d.done, d.store)
	}
}

// RenewJob keeps a job for another time to live.
func (d *daemon) RenewJob(ctx context.Context, _ api.Caller, req api.RenewJobRequest) (api.Job, error) {
	return d.changeJob(ctx, func(m maintenance.Cluster, c *state.Change) (state.Job, error) {
		job, lease, err := m.Claim(req.Token)
		if err != nil {
			return job, err
		}
		if err := d.renew(ctx, lease); errors.Is(err, ha.ErrLeaseEnded) {
			return job, state.Refuse(state.NotNow, "the token %s is dead: the job has just ended; start a new job", job.Token)
		} else if err != nil {
			return job, d.unavailable()
		}
		if req.Progress == "" {
			return job, nil
		}
		return m.Report(req.Token, req.Progress, c)
	})
}

// AwaitJob waits until a job's state or notice changes.
func (d *daemon) AwaitJob(ctx context.Context, _ api.Caller, req api.AwaitJobRequest) (api.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, min(duration(req.WaitSeconds), time.Minute))
	defer cancel()
	s, _ := d.await(ctx, func(s *engine.Snapshot) bool {
		job, err := s.Maintenance(0).Find(req.Token)
		return s.Fresh && (err != nil || string(job.State) != req.State || job.Notice != req.Notice)
	})
	if !s.Fresh {
		return api.Job{}, d.unavailable()
	}
	m := s.Maintenance(s.TimeAt(clock.Now()))
	job, err := m.Find(req.Token)
	return describer{m, time.Now()}.job(job), refusal(err)
}

// FinishJob ends a job for its owner.
func (d *daemon) FinishJob(ctx context.Context, _ api.Caller, req api.FinishJobRequest) (api.Job, error) {
	var lease ha.LeaseID
	job, err := d.changeJob(ctx, func(m maintenance.Cluster, c *state.Change) (state.Job, error) {
		_, lease, _ = m.Claim(req.Token)
		return m.Finish(req.Token, req.Failure, c)
	})
	if err == nil {
		d.revoke(lease)
	}
	return job, err
}

// CancelJob cancels a job.
func (d *daemon) CancelJob(ctx context.Context, by api.Caller, req api.CancelJobRequest) (api.Job, error) {
	return d.changeJob(ctx, func(m maintenance.Cluster, c *state.Change) (state.Job, error) {
		return m.Cancel(req.Job, req.Reason, caller(by), c)
	})
}

func (d *daemon) changeJob(ctx context.Context, decide func(maintenance.Cluster, *state.Change) (state.Job, error)) (api.Job, error) {
	var answer api.Job
	err := d.change(ctx, func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		m := s.Maintenance(now)
		job, err := decide(m, c)
		answer = describer{m, time.Now()}.job(job)
		return err
	})
	return answer, err
}

// ListJobs lists the jobs that have ended, and then those that run or wait.
func (d *daemon) ListJobs(ctx context.Context, q api.JobQuery) ([]api.Job, error) {
	s := d.scene(ctx).describer()
	ended := slices.DeleteFunc(s.Ended(), func(job state.Job) bool {
		return !q.All && (job.State != state.JobLost || s.Now.Sub(job.Ended) > lostShown)
	})
	return append(s.jobs(ended), s.currentJobs()...), nil
}

func (d describer) currentJobs() []api.Job {
	return d.jobs(append(slices.Collect(d.Running()), d.Waiting()...))
}

func (d describer) jobs(jobs []state.Job) []api.Job {
	out := make([]api.Job, len(jobs))
	for i, job := range jobs {
		out[i] = d.job(job)
	}
	return out
}

func (d describer) job(j state.Job) api.Job {
	out := api.Job{
		Name: j.Name, Token: j.Token, Owner: j.Owner, State: string(j.State), Nodes: append([]string{}, j.Nodes...), AllNodes: len(j.Nodes) == 0,
		TTLSeconds: j.TTL.Seconds(), Since: d.wallTime(j.Since), Deadline: d.wallTime(j.Deadline), Ended: d.wallTime(j.Ended),
		Progress: j.Progress, Notice: j.Notice, Reason: j.Reason,
	}
	for _, n := range d.Config.Nodes {
		if admin := d.View.Admin(n.Name); out.AllNodes && (admin == state.Unlocked || admin == state.Locking) {
			out.Nodes = append(out.Nodes, n.Name)
		}
	}
	if len(j.Ancestors) > 0 {
		out.Parent = j.Ancestors[len(j.Ancestors)-1]
	}
	return out
}
