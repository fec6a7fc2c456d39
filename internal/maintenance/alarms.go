package maintenance

import (
	"fmt"
	"time"

	"smd/internal/state"
	"smd/internal/sys/clock"
	"smd/internal/text/say"
)

const (
	// A lock is stuck after so long in one phase, and a job without a deadline after so long without progress.
	lockStuckAfter = 5 * time.Minute
	jobStuckAfter  = time.Hour
	maxJobAlarms   = 10
)

func lockStuckAt(l state.Lock) state.Time {
	if l.Phase == state.LockEnded && (l.Admin != state.Unlocked || !l.Kube.Marked) {
		return 0
	}
	return l.PhaseBegan.Add(lockStuckAfter)
}

func jobStuckAt(job state.Job) state.Time {
	if job.Deadline != 0 || job.State != state.JobRunning {
		return 0
	}
	return max(job.Since, job.ProgressAt).Add(jobStuckAfter)
}

// Alarms returns the alarms about locks and jobs.
func (c Cluster) Alarms() []state.Alarm {
	var alarms []state.Alarm
	for node, l := range c.View.Locks.All() {
		if l.Admin == state.Locked {
			locked := state.AlarmNodeLocked.Raise(node, c.Holder(node))
			if l.Owner != "" {
				locked.Next = "smd why " + node // only the owner releases it
				locked.Then = "smd unlock " + node + " --force   # only if its owner is gone"
			}
			alarms = append(alarms, locked)
		}
		if at := lockStuckAt(l); at != 0 && c.Now >= at && (l.Phase != state.LockEnded || c.inKubernetes(node)) {
			reason := fmt.Sprintf("%s is %s, and has waited over %s for %s", node, l.Admin, say.Duration(lockStuckAfter), c.Awaits(node))
			if l.Phase == state.LockEnded {
				reason = node + " is unlocked, but may still be cordoned or tainted" + inBrackets(l.Kube.Waiting)
			}
			alarms = append(alarms, state.AlarmLockStuck.Raise(node, reason))
		}
	}
	stuck := 0
	for job := range c.Running() {
		if at := jobStuckAt(job); at != 0 && c.Now >= at && stuck < maxJobAlarms {
			stuck++
			alarms = append(alarms, state.AlarmJobStuck.Raise(job.Name,
				describeJobs([]state.Job{job})+" has no deadline, and has shown no progress for over an hour"))
		}
	}
	return alarms
}

// NextAlarm is when an alarm next begins by time alone.
func (c Cluster) NextAlarm() (next state.Time) {
	consider := func(at state.Time) {
		if at > c.Now {
			next = clock.Earliest(next, at)
		}
	}
	for _, l := range c.View.Locks.All() {
		consider(lockStuckAt(l))
	}
	for job := range c.Running() {
		consider(jobStuckAt(job))
	}
	return next
}
