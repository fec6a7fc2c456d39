package maintenance

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/text/say"
)

// Token makes a job's token from its name and something random.
func Token(name, nonce string) string { return name + "@" + nonce }

func nameOf(token string) string {
	name, _, _ := strings.Cut(token, "@")
	return name
}

// runningByName returns the job of a name, and whether it still has its claim. To be safe, a
// job that cannot be read counts as needing every node.
func (c Cluster) runningByName(name string) (state.Job, bool) {
	job, readable := c.View.Jobs.Get(name)
	if !readable {
		job = state.Job{Name: name, Token: Token(name, "unreadable"), Owner: "an unknown owner", State: state.JobRunning, Since: c.Now}
	}
	return job, c.View.Claims.Rev(name) != 0
}

// runningByToken returns the job of a token, if it still has its claim.
func (c Cluster) runningByToken(token string) (state.Job, bool) {
	job, ok := c.runningByName(nameOf(token))
	return job, ok && job.Token == token
}

// Running yields the jobs that hold a claim, by name.
func (c Cluster) Running() iter.Seq[state.Job] {
	return func(yield func(state.Job) bool) {
		for name := range c.View.Claims.All() {
			if job, _ := c.runningByName(name); !yield(job) {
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
			jobs = append(jobs, c.asLost(job))
		}
	}
	slices.SortStableFunc(jobs, func(a, b state.Job) int { return cmp.Compare(a.Ended, b.Ended) })
	return jobs
}

// Find returns the job of a token, in whatever state.
func (c Cluster) Find(token string) (state.Job, error) {
	job, ok := c.runningByToken(token)
	if ok {
		return job, nil
	}
	if job.Token == token && c.View.Jobs.Rev(job.Name) != 0 {
		// The record is still there, but its claim has lapsed.
		return c.asLost(job), nil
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
	if job, ok := c.runningByToken(token); ok {
		return job, c.View.Claims.Value(job.Name).Lease, nil
	}
	job, err := c.Find(token)
	if err == nil {
		err = refuseToken(job)
	}
	return job, 0, err
}

// refuseToken refuses a request about a job that is not running.
func refuseToken(job state.Job) error {
	if job.State == state.JobWaiting {
		return state.Refuse(state.NotNow, "job %s has not started: it waits its turn", job.Name)
	}
	return state.Refuse(state.NotNow, "the token %s is dead: the job is %s%s", job.Token, job.State, inBrackets(job.Reason))
}

// callerJobs returns the tokens of the caller's job and its ancestors, and makes the change
// fail if that job ends meanwhile. A caller whose job has ended is left over from old work,
// and is refused.
func (c Cluster) callerJobs(by Caller, ch *state.Change) ([]string, error) {
	if by.Job == "" {
		return nil, nil
	}
	job, _, err := c.Claim(by.Job)
	if err != nil {
		return nil, state.Refuse(state.NotNow, "SMD_JOB names a job that is not running (%v); unset it if this is new work", err)
	}
	c.View.Claims.RequireUnchanged(ch, job.Name)
	return append(slices.Clone(job.Ancestors), job.Token), nil
}

// Report stores a job's progress line.
func (c Cluster) Report(token, progress string, ch *state.Change) (state.Job, error) {
	job, _, err := c.Claim(token)
	err = cmp.Or(CleanText("progress line", &progress), err)
	if err != nil || progress == job.Progress {
		return job, err
	}
	job.Progress = progress
	job.ProgressAt = c.Now
	c.View.Jobs.Swap(ch, job.Name, job)
	return job, nil
}

// describeJobs names some jobs for a reason. It leaves their age out, so that the text does
// not change as time passes.
func describeJobs(jobs []state.Job) string {
	const named = 3
	var parts []string
	for _, job := range jobs[:min(len(jobs), named)] {
		parts = append(parts, fmt.Sprintf("job %s of %s%s", job.Name, job.Owner, inBrackets(job.Progress)))
	}
	if len(jobs) > named {
		parts = append(parts, say.Count(len(jobs)-named, "more job"))
	}
	return strings.Join(parts, ", ")
}
