package maintenance

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"smd/internal/ha"
	"smd/internal/state"
)

// The defaults and limits of jobs.
const (
	DefaultTTL = 30 * time.Second
	MinTTL     = time.Second
	MaxTTL     = 24 * time.Hour
	MaxGrace   = 10 * time.Minute
	MaxJobs    = 4096
	MaxQueue   = 256
	MaxNesting = 16
)

var (
	validName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:+-]*$`)
	validNonce = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
)

// JobRequest asks for a job.
type JobRequest struct {
	Name string
	// Nonce makes the token. A request with the same name and nonce is a repeat.
	Nonce string
	// Owner is by default the caller.
	Owner    string
	Nodes    []string
	TTL      time.Duration
	Grace    time.Duration
	Deadline time.Duration
	Progress string
	By       Caller
}

// Barred is the answer to a job that must wait its turn.
type Barred struct{ Name, Why string }

func (b *Barred) Error() string { return fmt.Sprintf("job %s cannot start now: %s", b.Name, b.Why) }

// Start admits a job, or returns a *Barred or a refusal. It asks for the job's
// lease only if it needs one.
func (c Cluster) Start(r JobRequest, lease func() (ha.Lease, error), ch *state.Change) (state.Job, error) {
	job, err := c.jobFor(r, ch)
	if err != nil || job.State != state.JobWaiting {
		return job, err
	}
	o := c.obstacle(job)
	if o.why != "" {
		return job, cmp.Or(c.refuseDeadlock(job.Ancestors, o.jobs), error(&Barred{job.Name, o.why}))
	}
	if c.View.Claims.Len() >= MaxJobs {
		return job, state.Refuse(state.NotNow, "%d jobs are running, which is the most that smd takes; see 'smd job list'", MaxJobs)
	}
	granted, err := lease()
	if err != nil {
		return job, err
	}
	job.State = state.JobRunning
	job.Since = c.Now
	job.TTL = granted.TTL
	job.Passed = o.passed
	if r.Deadline > 0 {
		job.Deadline = c.Now.Add(r.Deadline)
	}
	c.admit(job, granted.ID, ch)
	return job, nil
}

func (c Cluster) admit(job state.Job, lease ha.LeaseID, ch *state.Change) {
	job.Epochs = map[string]uint64{}
	for name, d := range c.View.Domains.All() {
		job.Epochs[name] = d.Epoch
	}
	if old, ok := c.View.Jobs.Get(job.Name); ok {
		c.archive(c.asLost(old), ch)
	}
	c.View.Queue.RequireUnchanged(ch, job.Token)
	if c.View.Queue.Rev(job.Token) != 0 {
		c.View.Queue.Delete(ch, job.Token)
	}
	// An ancestor that lets the job past a lock must still be running.
	for _, token := range job.Ancestors {
		c.View.Claims.RequireUnchanged(ch, nameOf(token))
	}
	// A lock or a swact that was stored meanwhile must fail this change, or the job would slip past it.
	c.View.Locks.RequireNoWrites(ch)
	c.View.Swacts.RequireNoWrites(ch)
	c.View.Past.RequireUnchanged(ch, job.Token)
	c.View.Jobs.Swap(ch, job.Name, job)
	c.View.Claims.PutLeased(ch, job.Name, state.Claim{Lease: lease}, lease)
	needs := cmp.Or(strings.Join(job.Nodes, ", "), "every node that is not locked")
	ch.Log(state.EventJobStarted, job.Name, fmt.Sprintf("%s started job %s, which needs %s", job.Owner, job.Name, needs))
}

// Enqueue gives a barred job its place in the queue, for as long as a lease lasts.
func (c Cluster) Enqueue(r JobRequest, lease ha.LeaseID, ch *state.Change) error {
	job, err := c.jobFor(r, ch)
	if err != nil || job.State != state.JobWaiting {
		return err
	}
	if c.View.Queue.Len() >= MaxQueue && c.View.Queue.Rev(job.Token) == 0 {
		return state.Refuse(state.NotNow, "%d jobs are waiting, which is the most that smd takes; see 'smd job list'", MaxQueue)
	}
	if err := c.refuseDeadlock(job.Ancestors, c.obstacle(job).jobs); err != nil {
		return err
	}
	c.requireSameWaits(job.Ancestors, ch)
	c.View.Past.RequireUnchanged(ch, job.Token)
	c.View.Jobs.RequireUnchanged(ch, job.Name)
	c.View.Queue.PutLeased(ch, job.Token, job, lease)
	return nil
}

// jobFor checks a request and returns its job. The job is waiting, or running if the request
// repeats one that was admitted.
func (c Cluster) jobFor(r JobRequest, ch *state.Change) (state.Job, error) {
	if err := c.checkJob(&r); err != nil {
		return state.Job{}, err
	}
	job := state.Job{
		Name: r.Name, Token: Token(r.Name, r.Nonce), Owner: cmp.Or(r.Owner, r.By.Name), State: state.JobWaiting,
		Nodes: slices.Compact(slices.Sorted(slices.Values(r.Nodes))), TTL: r.TTL, Grace: r.Grace, Since: c.Now, Progress: r.Progress,
	}
	if known, err := c.Find(job.Token); err == nil {
		if known.Ended != 0 {
			return known, refuseToken(known)
		}
		if known.State != state.JobWaiting {
			return known, nil
		}
		job.Since = known.Since
	}
	var err error
	job.Ancestors, err = c.callerJobs(r.By, ch)
	if len(job.Ancestors) >= MaxNesting {
		err = state.Refuse(state.Invalid, "jobs may run within each other %d deep at most", MaxNesting)
	}
	return job, err
}

func (c Cluster) checkJob(r *JobRequest) error {
	switch {
	case len(r.Name) > 100 || !validName.MatchString(r.Name):
		return state.Refuse(state.Invalid, "%.100q is no name for a job: use up to 100 letters, digits and ._:+-, and begin with a letter or a digit", r.Name)
	case len(r.Nonce) < 8 || len(r.Nonce) > 40 || !validNonce.MatchString(r.Nonce):
		return state.Refuse(state.Invalid, "the nonce must be 8 to 40 letters, digits and dashes")
	}
	for _, node := range r.Nodes {
		if err := c.checkNode(node); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkRange("time to live", r.TTL, MinTTL, MaxTTL), checkRange("grace", r.Grace, 0, MaxGrace), checkRange("deadline", r.Deadline, 0, MaxWait),
		CleanText("owner", &r.Owner), CleanText("progress line", &r.Progress),
	)
}
