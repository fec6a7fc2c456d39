package maintenance

import (
	"fmt"
	"time"

	"smd/internal/clock"
	"smd/internal/state"
)

const (
	// lockedAlarm is StarlingX's ID for a host that is administratively locked.
	lockedAlarm = "200.001"
	// A lock is stuck after so long in one phase, and a job without a deadline after so long without progress.
	lockStuckAfter = 5 * time.Minute
	jobStuckAfter  = time.Hour
	maxJobAlarms   = 10
)

func lockStuckAt(l state.Lock) state.Time {
	if l.Phase == "" && (l.Admin != state.Unlocked || !l.Outside.Marked) {
		return 0
	}
	return l.Mark.Add(lockStuckAfter)
}

func jobStuckAt(job state.Job) state.Time {
	if job.Deadline != 0 {
		return 0
	}
	return max(job.Since, job.ProgressAt).Add(jobStuckAfter)
}

// Alarms returns the alarms about locks and jobs.
func (c Cluster) Alarms() []state.Alarm {
	var alarms []state.Alarm
	for node, l := range c.View.Locks.All() {
		if l.Admin == state.Locked {
			next := "smd unlock " + node
			if l.Owner != "" {
				next = "smd why " + node // only the owner releases it
			}
			alarms = append(alarms, state.Alarm{Kind: "node-locked", Subject: node, Severity: state.Minor, ID: lockedAlarm, Reason: c.Holder(node), Next: next})
		}
		if at := lockStuckAt(l); at != 0 && c.Now >= at && (l.Phase != "" || c.outside(node)) {
			reason := fmt.Sprintf("%s is %s, and has waited over %s for %s", node, l.Admin, lockStuckAfter, c.Awaits(node))
			if l.Phase == "" {
				reason = node + " is unlocked, but may still be cordoned or tainted" + aside(l.Outside.Waiting)
			}
			alarms = append(alarms, state.Alarm{Kind: "lock-stuck", Subject: node, Severity: state.Major, Reason: reason, Next: "smd why " + node})
		}
	}
	stuck := 0
	for job := range c.Running() {
		if at := jobStuckAt(job); at != 0 && c.Now >= at && stuck < maxJobAlarms {
			stuck++
			alarms = append(alarms, state.Alarm{
				Kind: "job-stuck", Subject: job.Name, Severity: state.Minor, Next: "smd job cancel " + job.Name,
				Reason: describe([]state.Job{job}) + " has no deadline, and has shown no progress for over an hour",
			})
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
