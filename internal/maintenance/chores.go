package maintenance

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/clock"
	"smd/internal/state"
	"smd/internal/swact"
)

const (
	// KeptJobs is how many jobs are remembered after their end.
	KeptJobs = 200
	// confirmTime is how long after its grace a cancelled job's owner has to say that the work has ended.
	confirmTime = 2 * time.Second
)

// TendJobs ends the jobs that are lost or overdue, tells jobs of swacts that
// did not wait, and prunes the past. It returns when to do so again.
func (c Cluster) TendJobs(ch *state.Change) (wake state.Time) {
	done := 0
	for name, job := range c.View.Jobs.All() {
		overdue := job.Deadline != 0 && c.Now >= job.Deadline
		switch {
		case done == batch:
			return wake
		case c.View.Claims.Rev(name) == 0:
			c.end(c.lost(job), ch)
		case overdue && job.State == state.JobCancelling:
			job.State, job.Reason = state.JobCancelled, job.Reason+"; its owner did not confirm the end"
			c.end(job, ch)
		case overdue:
			c.cancel(job, "its deadline passed", ch)
		case c.tell(job, ch):
		default:
			wake = clock.Earliest(wake, job.Deadline)
			continue
		}
		done++
	}
	if done == 0 && c.View.Past.Len() >= KeptJobs+batch {
		ended := c.Ended()
		for _, job := range ended[:min(max(0, len(ended)-KeptJobs), state.MaxWrites)] {
			c.View.Past.Delete(ch, job.Token)
		}
	}
	return wake
}

// tell gives a job notice of an activation that took services from under it, and reports whether it had to.
func (c Cluster) tell(job state.Job, ch *state.Change) bool {
	for _, d := range c.Config.Domains {
		s, rec := c.View.Swacts.Value(d.Name), c.View.Domains.Value(d.Name)
		if s.Epoch <= job.Epochs[d.Name] || s.Epoch != rec.Epoch || s.To != rec.Holder || s.From == "" ||
			!job.Needs(s.From) || slices.Contains(s.Jobs, job.Token) {
			continue
		}
		epochs := map[string]uint64{}
		maps.Copy(epochs, job.Epochs)
		epochs[d.Name] = s.Epoch
		job.Epochs, job.Notice = epochs, fmt.Sprintf("the services of domain %s stopped under it: %s", d.Name, swact.Describe(s))
		c.View.Jobs.Swap(ch, job.Name, job)
		ch.Log("job-affected", job.Name, fmt.Sprintf("job %s is told that %s", job.Name, job.Notice))
		return true
	}
	return false
}
