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
	job, err := c.draft(r, ch)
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
	job.State, job.Since, job.TTL, job.Passed = state.JobRunning, c.Now, granted.TTL, o.passed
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
		c.remember(c.lost(old), ch)
	}
	if c.View.Queue.Hold(ch, job.Token); c.View.Queue.Rev(job.Token) != 0 {
		c.View.Queue.Delete(ch, job.Token)
	}
	// An ancestor that lets the job past a lock must still be running.
	for _, token := range job.Ancestors {
		c.View.Claims.Hold(ch, nameOf(token))
	}
	c.View.Locks.HoldAll(ch)
	c.View.Swacts.HoldAll(ch)
	c.View.Past.Hold(ch, job.Token)
	c.View.Jobs.Swap(ch, job.Name, job)
	c.View.Claims.PutLeased(ch, job.Name, state.Claim{Lease: lease}, lease)
	needs := cmp.Or(strings.Join(job.Nodes, ", "), "every node that is not locked")
	ch.Log("job-started", job.Name, fmt.Sprintf("%s started job %s, which needs %s", job.Owner, job.Name, needs))
}

// Enqueue gives a barred job its place in the queue, for as long as a lease lasts.
func (c Cluster) Enqueue(r JobRequest, lease ha.LeaseID, ch *state.Change) error {
	job, err := c.draft(r, ch)
	if err != nil || job.State != state.JobWaiting {
		return err
	}
	if c.View.Queue.Len() >= MaxQueue && c.View.Queue.Rev(job.Token) == 0 {
		return state.Refuse(state.NotNow, "%d jobs are waiting, which is the most that smd takes; see 'smd job list'", MaxQueue)
	}
	if err := c.refuseDeadlock(job.Ancestors, c.obstacle(job).jobs); err != nil {
		return err
	}
	c.holdWaits(job.Ancestors, ch)
	c.View.Past.Hold(ch, job.Token)
	c.View.Jobs.Hold(ch, job.Name)
	c.View.Queue.PutLeased(ch, job.Token, job, lease)
	return nil
}

// draft checks a request and returns its job: waiting, or running if an earlier copy was admitted.
func (c Cluster) draft(r JobRequest, ch *state.Change) (state.Job, error) {
	if err := c.checkJob(&r); err != nil {
		return state.Job{}, err
	}
	job := state.Job{
		Name: r.Name, Token: Token(r.Name, r.Nonce), Owner: cmp.Or(r.Owner, r.By.Name), State: state.JobWaiting,
		Nodes: slices.Compact(slices.Sorted(slices.Values(r.Nodes))), TTL: r.TTL, Grace: r.Grace, Since: c.Now, Progress: r.Progress,
	}
	if known, err := c.Find(job.Token); err == nil {
		if known.Ended != 0 {
			return known, dead(known)
		} else if known.State != state.JobWaiting {
			return known, nil
		}
		job.Since = known.Since
	}
	var err error
	if job.Ancestors, err = c.lineage(r.By, ch); len(job.Ancestors) >= MaxNesting {
		err = state.Refuse(state.Senseless, "jobs may run within each other %d deep at most", MaxNesting)
	}
	return job, err
}

func (c Cluster) checkJob(r *JobRequest) error {
	switch {
	case len(r.Name) > 100 || !validName.MatchString(r.Name):
		return state.Refuse(state.Senseless, "%.100q is no name for a job: use up to 100 letters, digits and ._:+-, and begin with a letter or a digit", r.Name)
	case len(r.Nonce) < 8 || len(r.Nonce) > 40 || !validNonce.MatchString(r.Nonce):
		return state.Refuse(state.Senseless, "the nonce must be 8 to 40 letters, digits and dashes")
	}
	for _, node := range r.Nodes {
		if err := c.checkNode(node); err != nil {
			return err
		}
	}
	return cmp.Or(
		within("time to live", r.TTL, MinTTL, MaxTTL), within("grace", r.Grace, 0, MaxGrace), within("deadline", r.Deadline, 0, MaxWait),
		tidy("owner", &r.Owner), tidy("progress line", &r.Progress),
	)
}
