package hostlock

import (
	"context"
	"fmt"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	// ttl lets the job outlast a restart of the daemon.
	ttl           = time.Minute
	renewInterval = 5 * time.Second
	retryPause    = time.Second
	callTimeout   = 10 * time.Second
)

// Hold stands for work that smd cannot run itself.
type Hold struct {
	Daemon *api.Client
	Locks  Announcements
	Name   string
	// Say tells what the job waits for, and what becomes of it.
	Say func(string)

	job api.Job
}

// Start returns once the job runs and no lock is announced.
// Without a daemon it returns at once, as during StarlingX's bootstrap: no pre-check passes then either.
func (h *Hold) Start(ctx context.Context) error {
	for {
		obstacle, err := h.tryToStart(ctx)
		switch code := api.CodeOf(err); {
		case err == nil && obstacle == "":
			return nil
		case code == api.Unreachable:
			h.Say("smd does not run, so the work goes ahead, and becomes a job once it does")
			return nil
		case code == api.Barred, code == api.Unavailable, code == api.OutcomeUnknown:
			obstacle = err.Error()
		case err != nil && ctx.Err() == nil:
			return err
		}
		h.Say(obstacle + "; waiting")
		if !clock.Sleep(ctx, retryPause) {
			return fmt.Errorf("job %s did not start: %s", h.Name, obstacle)
		}
	}
}

func (h *Hold) tryToStart(ctx context.Context) (obstacle string, err error) {
	// The first look only spares the history a job that would end at once.
	obstacle, err = h.announced()
	if obstacle != "" || err != nil {
		return obstacle, err
	}
	if err := h.startJob(ctx); err != nil {
		return "", err
	}
	obstacle, err = h.announced()
	if obstacle != "" || err != nil {
		h.finish()
	}
	return obstacle, err
}

func (h *Hold) announced() (string, error) {
	hosts, err := h.Locks.Pending()
	if len(hosts) == 0 {
		return "", err
	}
	return "StarlingX is about to lock " + strings.Join(hosts, " and "), nil
}

func (h *Hold) startJob(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	h.job, err = h.Daemon.StartJob(ctx, api.StartJobRequest{Name: h.Name, Owner: "sysinv", Nonce: api.NewNonce(), TTLSeconds: ttl.Seconds()})
	return err
}

// Keep renews the job until ctx ends, and then finishes it. It cannot stop the work, so a job
// that was lost is started again. A cancel is the word of someone who will not wait, and ends the hold.
func (h *Hold) Keep(ctx context.Context) {
	defer h.finish()
	for ctx.Err() == nil {
		if h.job.Token == "" {
			if h.startJob(ctx) != nil {
				clock.Sleep(ctx, renewInterval)
			}
			continue
		}
		job, err := h.renew(ctx)
		switch code := api.CodeOf(err); {
		case job.State == string(state.JobCancelling), job.State == string(state.JobCancelled):
			h.Say(fmt.Sprintf("job %s is %s, and the work goes on unprotected: %s", h.Name, job.State, job.Reason))
			return
		case code == api.NotFound, code == api.Refused:
			h.job = api.Job{}
		case err != nil:
			clock.Sleep(ctx, retryPause)
		}
	}
}

// renew waits for the next renewal, or for news of the job.
func (h *Hold) renew(ctx context.Context) (api.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, renewInterval+callTimeout)
	defer cancel()
	job, err := h.Daemon.AwaitJob(ctx, h.job, renewInterval)
	if err != nil || job.State == string(state.JobCancelled) {
		return job, err
	}
	h.job = job
	return h.Daemon.RenewJob(ctx, api.RenewJobRequest{Token: job.Token})
}

// finish leaves the job to its time to live if the daemon cannot be told.
func (h *Hold) finish() {
	if h.job.Token == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	_, _ = h.Daemon.FinishJob(ctx, api.FinishJobRequest{Token: h.job.Token})
	h.job = api.Job{}
}
