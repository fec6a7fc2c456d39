package command

import (
	"errors"
	"time"

	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/maintenance"
	"smd/internal/state"
)

// placeLease is how long a waiting job keeps its place in the queue after its request has ended.
const placeLease = 3 * time.Second

// Job is a job, and the state in which it was found.
type Job struct {
	state.Job
	In maintenance.Cluster
}

// StartJob admits a job, at once or when its turn comes. If that takes longer than wait, the error is a *maintenance.Barred.
func (r Runner) StartJob(req maintenance.JobRequest, wait time.Duration) (Job, error) {
	began, _ := r.Now()
	var place ha.LeaseID
	for {
		job, err := r.admit(req)
		if !barred(err) {
			r.revoke(place)
			return job, err
		}
		left := r.left(began.Add(wait))
		if left <= 0 {
			// The place stays until its lease ends, so that a caller who asks again keeps it.
			return job, err
		}
		place, err = r.keepPlace(req, place)
		if err == nil {
			r.awaitTurn(req, min(left, placeLease/3))
			err = r.Gone()
		}
		if err != nil {
			r.revoke(place)
			return Job{}, err
		}
	}
}

func barred(err error) bool {
	_, is := errors.AsType[*maintenance.Barred](err)
	return is
}

// admit tries once to start a job.
func (r Runner) admit(req maintenance.JobRequest) (Job, error) {
	var lease ha.Lease
	grantOnce := func() (_ ha.Lease, err error) {
		if lease.ID == 0 {
			lease, err = r.grant(req.TTL)
		}
		return lease, err
	}
	job, err := r.changeJob(func(m maintenance.Cluster, c *state.Change) (state.Job, error) { return m.Start(req, grantOnce, c) })
	refusal, refused := errors.AsType[*state.Refusal](err)
	switch {
	case refused && refusal.Kind == state.OutcomeUnknown:
		// The job may be running under the lease, and a repeat of the request will find it.
	case err != nil:
		r.revoke(lease.ID)
	case lease.ID == 0:
		// An earlier copy of the request was admitted, and the caller counts its time from this one.
		return r.RenewJob(job.Token, "")
	}
	return job, err
}

// keepPlace renews a job's place in the queue, or takes one.
func (r Runner) keepPlace(req maintenance.JobRequest, place ha.LeaseID) (ha.LeaseID, error) {
	if place != 0 && r.renew(place) == nil {
		return place, nil
	}
	lease, err := r.grant(placeLease)
	if err != nil {
		return 0, err
	}
	_, err = r.Change(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		return s.Maintenance(now).Enqueue(req, lease.ID, c)
	})
	return lease.ID, err
}

var errOnlyAsking = errors.New("no lease is granted for a look at the queue")

// awaitTurn returns when the job may be admitted, or after the limit.
func (r Runner) awaitTurn(req maintenance.JobRequest, limit time.Duration) {
	noLease := func() (ha.Lease, error) { return ha.Lease{}, errOnlyAsking }
	r.Await(limit, func(s *engine.Snapshot) bool {
		now, _ := r.Now()
		_, err := s.Maintenance(s.TimeAt(now)).Start(req, noLease, &state.Change{})
		return !barred(err)
	})
}

// RenewJob keeps a job for another time to live, and stores its progress line if there is one.
func (r Runner) RenewJob(token, progress string) (Job, error) {
	return r.changeJob(func(m maintenance.Cluster, c *state.Change) (state.Job, error) {
		job, lease, err := m.Claim(token)
		if err != nil {
			return job, err
		}
		switch err := r.renew(lease); {
		case errors.Is(err, ha.ErrLeaseEnded):
			return job, state.Refuse(state.NotNow, "the token %s is dead: the job has just ended; start a new job", job.Token)
		case err != nil:
			return job, r.unavailable()
		case progress == "":
			return job, nil
		}
		return m.Report(token, progress, c)
	})
}

// AwaitJob waits until a job's state or notice is another than the one given, or for the limit.
func (r Runner) AwaitJob(token string, known state.JobState, notice string, limit time.Duration) (Job, error) {
	s, _ := r.Await(limit, func(s *engine.Snapshot) bool {
		job, err := s.Maintenance(0).Find(token)
		return s.Fresh && (err != nil || job.State != known || job.Notice != notice)
	})
	if !s.Fresh {
		return Job{}, r.unavailable()
	}
	now, _ := r.Now()
	m := s.Maintenance(s.TimeAt(now))
	job, err := m.Find(token)
	return Job{Job: job, In: m}, err
}

// FinishJob ends a job for its owner.
func (r Runner) FinishJob(token, failure string) (Job, error) {
	var lease ha.LeaseID
	job, err := r.changeJob(func(m maintenance.Cluster, c *state.Change) (state.Job, error) {
		_, lease, _ = m.Claim(token)
		return m.Finish(token, failure, c)
	})
	if err == nil {
		r.revoke(lease)
	}
	return job, err
}

// CancelJob cancels the job of a name or a token.
func (r Runner) CancelJob(which, reason string, by maintenance.Caller) (Job, error) {
	return r.changeJob(func(m maintenance.Cluster, c *state.Change) (state.Job, error) { return m.Cancel(which, reason, by, c) })
}

func (r Runner) changeJob(decide func(maintenance.Cluster, *state.Change) (state.Job, error)) (job Job, err error) {
	_, err = r.Change(func(s *engine.Snapshot, now state.Time, c *state.Change) (err error) {
		job.In = s.Maintenance(now)
		job.Job, err = decide(job.In, c)
		return err
	})
	return job, err
}

func (r Runner) grant(ttl time.Duration) (ha.Lease, error) {
	a := r.Call(ha.Call{Verb: ha.GrantLease, Lease: ha.Lease{TTL: ttl}, Timeout: Patience})
	if a.Err != nil {
		return ha.Lease{}, r.unavailable()
	}
	return a.Lease, nil
}

func (r Runner) renew(lease ha.LeaseID) error {
	return r.Call(ha.Call{Verb: ha.RenewLease, Lease: ha.Lease{ID: lease}, Timeout: Patience}).Err
}

// revoke frees a lease in the background. One that it misses ends by itself.
func (r Runner) revoke(lease ha.LeaseID) {
	if lease != 0 {
		r.Send(ha.Call{Verb: ha.RevokeLease, Lease: ha.Lease{ID: lease}, Timeout: Patience})
	}
}
