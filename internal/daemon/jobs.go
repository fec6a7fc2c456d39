package daemon

import (
	"cmp"
	"context"
	"time"

	"smd/internal/api"
	"smd/internal/engine/command"
	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/status"
)

// StartJob admits a job, at once or when its turn comes.
func (d *daemon) StartJob(ctx context.Context, by api.Caller, req api.StartJobRequest) (api.Job, error) {
	r := maintenance.JobRequest{
		Name: req.Name, Nonce: cmp.Or(req.Nonce, api.NewNonce()), Owner: req.Owner, Nodes: req.Nodes,
		TTL: duration(req.TTLSeconds), Grace: duration(req.GraceSeconds), Deadline: duration(req.DeadlineSeconds),
		Progress: req.Progress, By: caller(by),
	}
	if req.TTLSeconds == 0 {
		r.TTL = maintenance.DefaultTTL
	}
	return jobAnswer(d.commands(ctx).StartJob(r, duration(req.WaitSeconds)))
}

// RenewJob keeps a job for another time to live.
func (d *daemon) RenewJob(ctx context.Context, _ api.Caller, req api.RenewJobRequest) (api.Job, error) {
	return jobAnswer(d.commands(ctx).RenewJob(req.Token, req.Progress))
}

// AwaitJob waits until a job's state or notice changes.
func (d *daemon) AwaitJob(ctx context.Context, _ api.Caller, req api.AwaitJobRequest) (api.Job, error) {
	limit := min(duration(req.WaitSeconds), time.Minute)
	return jobAnswer(d.commands(ctx).AwaitJob(req.Token, state.JobState(req.State), req.Notice, limit))
}

// FinishJob ends a job for its owner.
func (d *daemon) FinishJob(ctx context.Context, _ api.Caller, req api.FinishJobRequest) (api.Job, error) {
	return jobAnswer(d.commands(ctx).FinishJob(req.Token, req.Failure))
}

// CancelJob cancels a job.
func (d *daemon) CancelJob(ctx context.Context, by api.Caller, req api.CancelJobRequest) (api.Job, error) {
	return jobAnswer(d.commands(ctx).CancelJob(req.Job, req.Reason, caller(by)))
}

func jobAnswer(job command.Job, err error) (api.Job, error) {
	if err != nil {
		return api.Job{}, refusal(err)
	}
	return status.Maintenance{Cluster: job.In, Wall: time.Now()}.Job(job.Job), nil
}
