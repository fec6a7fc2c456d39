package maintenance

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"smd/internal/ha"
	"smd/internal/state"
)

// Token makes a job's token from its name and something random.
func Token(name, nonce string) string { return name + "@" + nonce }

func nameOf(token string) string {
	name, _, _ := strings.Cut(token, "@")
	return name
}

// running returns the job of a name, if it still has its claim. One that cannot be read needs every node.
func (c Cluster) running(name string) (state.Job, bool) {
	job, readable := c.View.Jobs.Get(name)
	if !readable {
		job = state.Job{Name: name, Token: Token(name, "unreadable"), Owner: "an unknown owner", State: state.JobRunning, Since: c.Now}
	}
	return job, c.View.Claims.Rev(name) != 0
}

// live returns the job of a token, if it still has its claim.
func (c Cluster) live(token string) (state.Job, bool) {
	job, ok := c.running(nameOf(token))
	return job, ok && job.Token == token
}

// Running yields the jobs that hold a claim, by name.
func (c Cluster) Running() iter.Seq[state.Job] {
	return func(yield func(state.Job) bool) {
		for name := range c.View.Claims.All() {
			if job, _ := c.running(name); !yield(job) {
				return
			}
		}
	}
}

// Waiting returns the jobs that wait their turn, in order, each with its reason.
func (c Cluster) Waiting() []state.Job {
	var jobs []state.Job
	for _, job := range c.View.Queue.All() {
		job.Reason = cmp.Or(c.obstacle(job).why, "its turn has come")
		jobs = append(jobs, job)
	}
	slices.SortFunc(jobs, byTurn)
	return jobs
}

func byTurn(a, b state.Job) int {
	return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(a.Token, b.Token))
}

// Ended returns the jobs that have ended and are still remembered, the oldest first.
func (c Cluster) Ended() []state.Job {
	var jobs []state.Job
	for _, job := range c.View.Past.All() {
		jobs = append(jobs, job)
	}
	for name, job := range c.View.Jobs.All() {
		if c.View.Claims.Rev(name) == 0 {
			jobs = append(jobs, c.lost(job))
		}
	}
	slices.SortStableFunc(jobs, func(a, b state.Job) int { return cmp.Compare(a.Ended, b.Ended) })
	return jobs
}

// Find returns the job of a token, in whatever state.
func (c Cluster) Find(token string) (state.Job, error) {
	if job, ok := c.live(token); ok {
		return job, nil
	} else if job.Token == token && c.View.Jobs.Rev(job.Name) != 0 {
		return c.lost(job), nil
	}
	if job, ok := c.View.Past.Get(token); ok {
		return job, nil
	}
	if job, ok := c.View.Queue.Get(token); ok {
		return job, nil
	}
	return state.Job{}, state.Refuse(state.NoSuch, "no job has the token %.100q; it may have ended long ago, see 'smd job list --all'", token)
}

// Claim returns the job of a token and its lease, or refuses a token that is dead.
func (c Cluster) Claim(token string) (state.Job, ha.LeaseID, error) {
	if job, ok := c.live(token); ok {
		return job, c.View.Claims.Value(job.Name).Lease, nil
	}
	job, err := c.Find(token)
	if err == nil {
		err = dead(job)
	}
	return job, 0, err
}

func dead(job state.Job) error {
	if job.State == state.JobWaiting {
		return state.Refuse(state.NotNow, "job %s has not started: it waits its turn", job.Name)
	}
	return state.Refuse(state.NotNow, "the token %s is dead: the job is %s%s", job.Token, job.State, aside(job.Reason))
}

// lineage returns the tokens of the caller's job and its ancestors, and makes
// the change depend on that job. Work whose job is over is stale, and is refused.
func (c Cluster) lineage(by Caller, ch *state.Change) ([]string, error) {
	if by.Job == "" {
		return nil, nil
	}
	job, _, err := c.Claim(by.Job)
	if err != nil {
		return nil, state.Refuse(state.NotNow, "SMD_JOB names a job that is not running (%v); unset it if this is new work", err)
	}
	c.View.Claims.Hold(ch, job.Name)
	return append(slices.Clone(job.Ancestors), job.Token), nil
}

// Report stores a job's progress line.
func (c Cluster) Report(token, progress string, ch *state.Change) (state.Job, error) {
	job, _, err := c.Claim(token)
	if err = cmp.Or(tidy("progress line", &progress), err); err != nil || progress == job.Progress {
		return job, err
	}
	job.Progress, job.ProgressAt = progress, c.Now
	c.View.Jobs.Swap(ch, job.Name, job)
	return job, nil
}

// Finish ends a job for its owner. A failure says how the work failed. It can be repeated.
func (c Cluster) Finish(token, failure string, ch *state.Change) (state.Job, error) {
	job, _, err := c.Claim(token)
	if job.State == state.JobFinished || job.State == state.JobFailed {
		return job, nil
	}
	if err = cmp.Or(tidy("reason", &failure), err); err != nil {
		return job, err
	}
	switch {
	case job.State == state.JobCancelling:
		job.State = state.JobCancelled
	case failure != "":
		job.State, job.Reason = state.JobFailed, failure
	default:
		job.State = state.JobFinished
	}
	return c.end(job, ch), nil
}

// Cancel ends the job of a name or a token. It never needs the job's owner.
func (c Cluster) Cancel(which, reason string, by Caller, ch *state.Change) (state.Job, error) {
	if err := tidy("reason", &reason); err != nil {
		return state.Job{}, err
	}
	why := "cancelled by " + by.Name + aside(reason)
	if job, ok := c.running(nameOf(which)); ok && (which == job.Name || which == job.Token) {
		return c.cancel(job, why, ch), nil
	}
	for token, job := range c.View.Queue.All() {
		if which == token || which == job.Name {
			job.State, job.Reason, job.Ended = state.JobCancelled, why, c.Now
			c.View.Queue.Hold(ch, token)
			c.View.Queue.Delete(ch, token)
			c.remember(job, ch)
			return job, nil
		}
	}
	// What is over already is as good as cancelled.
	for _, job := range slices.Backward(c.Ended()) {
		if which == job.Token || which == job.Name {
			return job, nil
		}
	}
	return state.Job{}, state.Refuse(state.NoSuch, "there is no job %.100q; see 'smd job list'", which)
}

func (c Cluster) cancel(job state.Job, why string, ch *state.Change) state.Job {
	if job.State == state.JobCancelling {
		return job
	}
	if job.State, job.Reason = state.JobCancelled, why; job.Grace == 0 {
		return c.end(job, ch)
	}
	job.State, job.Deadline = state.JobCancelling, c.Now.Add(job.Grace+confirmTime)
	c.View.Jobs.Swap(ch, job.Name, job)
	ch.Log("job-cancelling", job.Name, fmt.Sprintf("job %s is told to end: %s", job.Name, why))
	return job
}

// lost is what has become of a job whose claim has lapsed.
func (c Cluster) lost(job state.Job) state.Job {
	if job.Ended, job.Deadline = c.Now, 0; job.State == state.JobCancelling {
		job.State = state.JobCancelled
	} else {
		job.State, job.Reason = state.JobLost, fmt.Sprintf("%s did not renew it within %s", job.Owner, job.TTL)
	}
	return job
}

// end moves a job, in its last state, to the past.
func (c Cluster) end(job state.Job, ch *state.Change) state.Job {
	job.Ended, job.Deadline, job.Epochs = c.Now, 0, nil
	c.View.Jobs.Hold(ch, job.Name)
	c.View.Claims.Hold(ch, job.Name)
	c.View.Jobs.Delete(ch, job.Name)
	c.View.Claims.Delete(ch, job.Name)
	c.remember(job, ch)
	return job
}

func (c Cluster) remember(job state.Job, ch *state.Change) {
	c.View.Past.Put(ch, job.Token, job)
	verb := "was"
	if job.State == state.JobFinished || job.State == state.JobFailed {
		verb = "has"
	}
	ch.Log("job-"+string(job.State), job.Name, fmt.Sprintf("job %s %s %s after %s%s", job.Name, verb, job.State, c.age(job.Since), aside(job.Reason)))
}

// describe names some jobs for a reason. It leaves their age out, so that the text changes only with them.
func describe(jobs []state.Job) string {
	const named = 3
	var parts []string
	for _, job := range jobs[:min(len(jobs), named)] {
		parts = append(parts, fmt.Sprintf("job %s of %s%s", job.Name, job.Owner, aside(job.Progress)))
	}
	if len(jobs) > named {
		parts = append(parts, count(len(jobs)-named, "more job"))
	}
	return strings.Join(parts, ", ")
}
