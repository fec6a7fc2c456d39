package maintenance

import (
	"cmp"
	"fmt"
	"slices"

	"smd/internal/state"
	"smd/internal/text/say"
)

// Finish ends a job for its owner. A failure says how the work failed. It can be repeated.
func (c Cluster) Finish(token, failure string, ch *state.Change) (state.Job, error) {
	job, _, err := c.Claim(token)
	if job.State == state.JobFinished || job.State == state.JobFailed {
		return job, nil
	}
	err = cmp.Or(CleanText("reason", &failure), err)
	if err != nil {
		return job, err
	}
	switch {
	case job.State == state.JobCancelling:
		job.State = state.JobCancelled
	case failure != "" && job.Deadline != 0 && c.Now >= job.Deadline:
		// Its owner has ended the work by its own clock, before the cancel was stored.
		job.State = state.JobCancelled
		job.Reason = DeadlinePassed
	case failure != "":
		job.State = state.JobFailed
		job.Reason = failure
	default:
		job.State = state.JobFinished
	}
	return c.endJob(job, ch), nil
}

// Cancel tells the job of a name or a token to end. The job is over in a bounded time, even if its owner never answers.
func (c Cluster) Cancel(which, reason string, by Caller, ch *state.Change) (state.Job, error) {
	if err := CleanText("reason", &reason); err != nil {
		return state.Job{}, err
	}
	why := "cancelled by " + by.Name + inBrackets(reason)
	if job, ok := c.runningByName(nameOf(which)); ok && (which == job.Name || which == job.Token) {
		return c.cancel(job, why, ch), nil
	}
	for token, job := range c.View.Queue.All() {
		if which == token || which == job.Name {
			job.State = state.JobCancelled
			job.Reason = why
			job.Ended = c.Now
			c.View.Queue.RequireUnchanged(ch, token)
			c.View.Queue.Delete(ch, token)
			c.archive(job, ch)
			return job, nil
		}
	}
	// Cancelling a job that has ended is no error, so that the command can be repeated.
	for _, job := range slices.Backward(c.Ended()) {
		if which == job.Token || which == job.Name {
			return job, nil
		}
	}
	return state.Job{}, state.Refuse(state.NoSuch, "there is no job %.100q; see 'smd job list'", which)
}

// cancel tells a job to end. It keeps its claim until its owner confirms the end, or the claim lapses.
// An owner that goes on renewing has heard within a time to live, and then has its grace.
func (c Cluster) cancel(job state.Job, why string, ch *state.Change) state.Job {
	if job.State == state.JobCancelling {
		return job
	}
	return c.cancelBy(job, c.Now.Add(job.TTL+job.Grace+confirmTime), why, ch)
}

// forceEnd gives a job its grace and no more, whether or not its owner can hear of that.
func (c Cluster) forceEnd(job state.Job, why string, ch *state.Change) {
	if job.Grace > 0 {
		c.cancelBy(job, c.forcedDeadline(job), why, ch)
		return
	}
	job.State = state.JobCancelled
	job.Reason = why
	c.endJob(job, ch)
}

// endsAsIfForced reports whether forceEnd would gain nothing.
func (c Cluster) endsAsIfForced(job state.Job) bool {
	return job.State == state.JobCancelling && job.Grace > 0 && job.Deadline <= c.forcedDeadline(job)
}

func (c Cluster) forcedDeadline(job state.Job) state.Time { return c.Now.Add(job.Grace + confirmTime) }

func (c Cluster) cancelBy(job state.Job, deadline state.Time, why string, ch *state.Change) state.Job {
	job.State = state.JobCancelling
	job.Reason = why
	job.Deadline = deadline
	c.View.Jobs.Swap(ch, job.Name, job)
	ch.Log(state.EventJobCancelling, job.Name, fmt.Sprintf("job %s is told to end: %s", job.Name, why))
	return job
}

// asLost returns the final record of a job whose claim has lapsed.
func (c Cluster) asLost(job state.Job) state.Job {
	job.Ended = c.Now
	job.Deadline = 0
	if job.State == state.JobCancelling {
		job.State = state.JobCancelled
	} else {
		job.State = state.JobLost
		job.Reason = fmt.Sprintf("%s did not renew it within %s", job.Owner, say.Duration(job.TTL))
	}
	return job
}

// endJob moves a job from the running ones to the ended ones. The caller has set its final
// state.
func (c Cluster) endJob(job state.Job, ch *state.Change) state.Job {
	job.Ended = c.Now
	job.Deadline = 0
	job.Epochs = nil
	c.View.Jobs.RequireUnchanged(ch, job.Name)
	c.View.Claims.RequireUnchanged(ch, job.Name)
	c.View.Jobs.Delete(ch, job.Name)
	c.View.Claims.Delete(ch, job.Name)
	c.archive(job, ch)
	return job
}

// archive stores an ended job, and logs its end.
func (c Cluster) archive(job state.Job, ch *state.Change) {
	c.View.Past.Put(ch, job.Token, job)
	verb := "was"
	if job.State == state.JobFinished || job.State == state.JobFailed {
		verb = "has"
	}
	ch.Log(state.JobEndEvents[job.State], job.Name, fmt.Sprintf("job %s %s %s after %s%s", job.Name, verb, job.State, c.age(job.Since), inBrackets(job.Reason)))
}
