package status

import (
	"cmp"
	"time"

	"smd/internal/api"
	"smd/internal/maintenance"
	"smd/internal/state"
)

// shownBlockers bounds the jobs that the status lists under a lock.
const shownBlockers = 10

// Maintenance describes locks and jobs. A command can describe its own outcome by giving it a view that has its change.
type Maintenance struct {
	maintenance.Cluster
	// Wall is the Cluster's Now on this node's wall clock.
	Wall time.Time
}

func (f Facts) maintenance() Maintenance {
	return Maintenance{Cluster: f.Maintenance(f.Now), Wall: f.Wall}
}

func (m Maintenance) wallTime(t state.Time) time.Time { return wallTime(t, m.Now, m.Wall) }

// NodeLock describes a node's lock, or else its last lock or unlock.
func (m Maintenance) NodeLock(node string) api.Lock {
	l := m.View.Locks.Value(node)
	out := api.Lock{
		Node: node, ID: l.ID, Admin: string(m.View.Admin(node)), Phase: string(l.Phase), Owner: l.Owner, By: l.By, Reason: l.Reason,
		Since: m.wallTime(l.Since), Deadline: m.wallTime(l.Deadline), WaitingFor: m.Awaits(node), Failure: l.Failure, Warning: l.Warning,
	}
	if l.Admin == state.Locked {
		out.LockedSince = m.wallTime(cmp.Or(l.LockedAt, l.PhaseBegan))
	}
	out.BetweenSteps = m.BetweenSteps(node)
	if l.Phase == state.LockWaiting {
		jobs := m.Blockers(node, l.Jobs)
		out.Blockers = m.jobs(jobs[:min(len(jobs), shownBlockers)])
	}
	return out
}

// addMaintenance adds the locks and jobs to a status.
func (f Facts) addMaintenance(status *api.Status) {
	m := f.maintenance()
	status.Jobs = m.currentJobs()
	for i := range status.Nodes {
		n := &status.Nodes[i]
		if m.View.Locks.Rev(n.Name) == 0 {
			continue
		}
		l := m.NodeLock(n.Name)
		n.Lock = &l
		switch {
		case l.Admin != string(state.Unlocked) && l.Phase != "":
			n.Reason = m.Holder(n.Name) + "; waiting for " + l.WaitingFor
		case l.Admin != string(state.Unlocked):
			n.Reason = m.Holder(n.Name)
		case l.Phase != "":
			n.Reason = n.Name + " was unlocked; waiting for " + l.WaitingFor
		}
	}
	for _, domain := range status.Domains {
		if domain.Swact != nil {
			domain.Swact.WaitingFor = m.SwactBlocker(domain.Name)
		}
	}
}
