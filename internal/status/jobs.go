package status

import (
	"slices"
	"time"

	"smd/internal/api"
	"smd/internal/state"
)

// lostShown is how long a lost job stays in the usual list.
const lostShown = time.Hour

// Jobs lists the jobs that have ended, and then those that run or wait.
func (f Facts) Jobs(q api.JobQuery) []api.Job {
	m := f.maintenance()
	ended := slices.DeleteFunc(m.Ended(), func(job state.Job) bool {
		return !q.All && (job.State != state.JobLost || m.Now.Sub(job.Ended) > lostShown)
	})
	return append(m.jobs(ended), m.currentJobs()...)
}

func (m Maintenance) currentJobs() []api.Job {
	return m.jobs(append(slices.Collect(m.Running()), m.Waiting()...))
}

func (m Maintenance) jobs(jobs []state.Job) []api.Job {
	out := make([]api.Job, len(jobs))
	for i, job := range jobs {
		out[i] = m.Job(job)
	}
	return out
}

// Job describes one job.
func (m Maintenance) Job(j state.Job) api.Job {
	out := api.Job{
		Name: j.Name, Token: j.Token, Owner: j.Owner, State: string(j.State), Nodes: append([]string{}, j.Nodes...), AllNodes: len(j.Nodes) == 0,
		TTLSeconds: j.TTL.Seconds(), Since: m.wallTime(j.Since), Deadline: m.wallTime(j.Deadline), Ended: m.wallTime(j.Ended),
		Progress: j.Progress, Notice: j.Notice, Reason: j.Reason,
	}
	for _, n := range m.Config.Nodes {
		if admin := m.View.Admin(n.Name); out.AllNodes && (admin == state.Unlocked || admin == state.Locking) {
			out.Nodes = append(out.Nodes, n.Name)
		}
	}
	if len(j.Ancestors) > 0 {
		out.Parent = j.Ancestors[len(j.Ancestors)-1]
	}
	return out
}

// JobTone is the tone of a job that has not ended, or was lost.
func JobTone(j api.Job) Tone {
	switch j.State {
	case string(state.JobRunning):
		return OK
	case string(state.JobLost):
		return Bad
	}
	return Warn
}
