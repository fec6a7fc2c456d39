package maintenance

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

const (
	// KeptJobs is how many jobs are remembered after their end.
	KeptJobs = 200
	// DeadlinePassed is the reason of a job that ran for too long.
	DeadlinePassed = "its deadline passed"
	// confirmTime is the time that a cancelled job's owner has, after the grace, to say that the work has ended.
	confirmTime = 2 * time.Second
)

// UpdateJobs ends the jobs that are lost or overdue, tells jobs of swacts that did not wait
// for them, and forgets the oldest ended jobs. It returns the next deadline of a job.
func (c Cluster) UpdateJobs(ch *state.Change) (wake state.Time) {
	done := 0
	for name, job := range c.View.Jobs.All() {
		overdue := job.Deadline != 0 && c.Now >= job.Deadline
		switch {
		case done == batchSize:
			return wake
		case c.View.Claims.Rev(name) == 0:
			c.endJob(c.asLost(job), ch)
		case overdue && job.State == state.JobCancelling:
			job.State = state.JobCancelled
			job.Reason += "; its owner did not confirm the end"
			c.endJob(job, ch)
		case overdue:
			c.cancel(job, DeadlinePassed, ch)
		case c.notifyOfSwact(job, ch):
			// The job's notice is in the change.
		default:
			wake = clock.Earliest(wake, job.Deadline)
			continue
		}
		done++
	}
	if done == 0 && c.View.Past.Len() >= KeptJobs+batchSize {
		ended := c.Ended()
		for _, job := range ended[:min(max(0, len(ended)-KeptJobs), state.MaxWrites)] {
			c.View.Past.Delete(ch, job.Token)
		}
	}
	return wake
}

// notifyOfSwact tells a job that a swact or a failover has stopped services on a node that it
// needs. It reports whether there was one to tell of.
func (c Cluster) notifyOfSwact(job state.Job, ch *state.Change) bool {
	for _, d := range c.Config.Domains {
		s := c.View.Swacts.Value(d.Name)
		rec := c.View.Domains.Value(d.Name)
		if s.Epoch <= job.Epochs[d.Name] || s.Epoch != rec.Epoch || s.To != rec.Holder || s.From == "" ||
			!job.Needs(s.From) || slices.Contains(s.Jobs, job.Token) {
			continue
		}
		epochs := map[string]uint64{}
		maps.Copy(epochs, job.Epochs)
		epochs[d.Name] = s.Epoch
		job.Epochs = epochs
		job.Notice = fmt.Sprintf("the services of domain %s stopped under it: %s", d.Name, swact.Describe(s))
		c.View.Jobs.Swap(ch, job.Name, job)
		ch.Log(state.EventJobAffected, job.Name, fmt.Sprintf("job %s is told that %s", job.Name, job.Notice))
		return true
	}
	return false
}
