package maintenance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/swact"
)

// phaseLimit bounds a phase that has no deadline of its own.
const phaseLimit = 10 * time.Minute

func (m *lockMachine) awaitJobs() string {
	if jobs := m.Blockers(m.node, m.Jobs); len(jobs) > 0 {
		if m.Force {
			running := slices.DeleteFunc(slices.Clone(jobs), m.endsAsIfForced)
			for _, job := range running[:min(len(running), batchSize)] {
				m.forceEnd(job, fmt.Sprintf("cancelled by %s, who forced the lock of %s", m.By, m.node), m.change)
			}
		}
		return describeJobs(jobs)
	}
	if m.kubeTask() == AwaitWork {
		return cmp.Or(m.Kube.Waiting, "Kubernetes to tell of running Jobs")
	}
	if awaited := m.awaitSpare(); awaited != "" {
		return awaited
	}
	m.enter(state.LockPreparing, phaseLimit+m.hookTime())
	return ""
}

// awaitSpare checks again that the cluster can do without the node, since other nodes can fail
// while a lock waits.
func (m *lockMachine) awaitSpare() string {
	if why := m.whyNeeded(m.node, m.Force, nil); why != "" {
		return fmt.Sprintf("the cluster to be able to spare %s (%s)", m.node, why)
	}
	m.View.Sessions.RequireUnchanged(m.change, m.node)
	return ""
}

func (m *lockMachine) hooks(point config.HookPoint) (state.HookRun, string) {
	return m.awaitHooks(state.HookRun{
		Point: point, Subject: m.node, Of: m.ID, Node: m.node,
		Env: []string{"SMD_BY=" + lockOwner(m.Lock), "SMD_REASON=" + m.Reason},
	}, m.change)
}

func (m *lockMachine) prepare() string {
	run, awaited := m.hooks(config.BeforeLock)
	switch {
	case awaited != "":
	case run.Failure != "" && !m.Force:
		m.giveUp(run.Failure)
	default:
		m.Warning = run.Failure
		m.enter(state.LockSwacting, phaseLimit+m.hookTime())
	}
	return awaited
}

func (m *lockMachine) swactAway() string {
	var awaited string
	for _, d := range m.Config.Domains {
		awaited = cmp.Or(awaited, m.followSwact(d))
		if m.Phase != state.LockSwacting {
			return ""
		}
	}
	if asked := m.askForSwacts(); awaited != "" || asked != "" {
		return cmp.Or(awaited, asked)
	}
	limit := phaseLimit
	if m.inKubernetes(m.node) {
		limit = cmp.Or(m.Config.Kubernetes.DrainTimeout, limit)
	}
	m.enter(state.LockDraining, limit)
	if m.inKubernetes(m.node) && m.evicts(m.node) {
		m.Kube.Marked = true
	}
	return ""
}

// followSwact says what a domain's swact keeps the lock waiting for, and gives the lock up if that has failed.
func (m *lockMachine) followSwact(d config.Domain) string {
	s := m.View.Swacts.Value(d.Name)
	id, asked := m.Swacts[d.Name]
	active := m.evicts(m.node) && m.View.Active(d.Name) == m.node
	switch ours := asked && id == s.ID; {
	case ours && s.Phase == state.Failed && (active || !m.Force):
		m.giveUp("its swact failed: " + s.Reason)
	case s.Phase == state.Waiting && active && !ours && m.refuseDeadlock(m.Jobs, m.Blockers(m.node, s.Jobs)) != nil:
		m.giveUp("another swact waits for the job that asked for the lock")
	case s.Open() && (ours || active):
		return fmt.Sprintf("the %s%s", swact.Describe(s), inBrackets(m.SwactBlocker(d.Name)))
	}
	return ""
}

// askForSwacts sets the node's domains moving side by side, as many as one change holds, and names the first thing to wait for.
func (m *lockMachine) askForSwacts() (awaited string) {
	request := swact.Request{From: m.node, Force: m.Force, By: m.By, Reason: lockOwner(m.Lock) + " is locking " + m.node, Jobs: m.Jobs}
	swacts := map[string]uint64{}
	maps.Copy(swacts, m.Swacts)
	planner := m.Cluster
	for _, d := range m.domainsToMove(m.node, m.Force) {
		if m.View.Swacts.Value(d.Name).Open() || m.change.Len() >= state.MaxWrites/2 {
			awaited = cmp.Or(awaited, "the swact of domain "+d.Name)
			continue
		}
		planned, err := planner.PlanSwact(d, request, m.change)
		if err != nil {
			awaited = cmp.Or(awaited, fmt.Sprintf("a standby (%v)", err))
			continue
		}
		// The next domain's choice counts this one at its target.
		planner.View = m.View.With(m.change)
		swacts[d.Name] = planned.ID
		m.Swacts = swacts
		m.changed = true
		awaited = cmp.Or(awaited, "the "+swact.Describe(planned))
	}
	return awaited
}

func (m *lockMachine) drain() string {
	if m.kubeTask() == Drain {
		return cmp.Or(m.Kube.Waiting, "Kubernetes to drain "+m.node)
	}
	if len(m.domainsToMove(m.node, m.Force)) > 0 {
		// A failover has brought a domain back meanwhile.
		m.Swacts = nil
		m.enter(state.LockSwacting, phaseLimit+m.hookTime())
		return ""
	}
	if awaited := m.awaitSpare(); awaited != "" {
		return awaited
	}
	m.View.Domains.RequireNoWrites(m.change)
	m.Evict = m.evicts(m.node)
	m.enter(state.LockStopping, phaseLimit)
	return ""
}

func (m *lockMachine) stop() string {
	// m.local counts only once the stored lock says Evict. Before that, the supervisor has not been told to stop.
	ordered := m.View.Locks.Value(m.node).Evict
	switch {
	case !m.Evict || !m.hasLease(m.node):
	case ordered && m.local.Stuck != "" && !m.Force:
		m.giveUp(m.local.Stuck)
		return ""
	case ordered && m.local.Stuck != "":
		m.Warning = m.local.Stuck
	case !ordered || !m.local.Stopped:
		return "the services on " + m.node + " to stop"
	case len(m.domainsToMove(m.node, false)) > 0:
		return m.node + " to release its domains"
	}
	if m.local.QuorumNeedsIt && !m.Force {
		return m.node + " to hand its vote over"
	}
	m.Admin = state.Locked
	locked := fmt.Sprintf("%s is locked by %s%s", m.node, lockOwner(m.Lock), inBrackets(m.Reason))
	if why := m.whyMayStillRun(); m.Evict && why != "" {
		m.Warning = why
		locked += ", but " + why
	}
	m.log(state.EventLocked, "%s", locked)
	m.enter(state.LockConcluding, phaseLimit+m.hookTime())
	return ""
}

// whyMayStillRun says why a takeover still waits for the node, as for one that is cut off.
func (m *lockMachine) whyMayStillRun() string {
	for _, d := range m.Config.Domains {
		if o, waits := m.domain(d).Obstacle(); waits && o.Node == m.node {
			return o.Why
		}
	}
	return ""
}

func (m *lockMachine) runAfterHooks(point config.HookPoint) string {
	run, awaited := m.hooks(point)
	if awaited == "" {
		m.Warning = cmp.Or(m.Warning, run.Failure)
		m.finish()
	}
	return awaited
}

func (m *lockMachine) prepareUnlock() string {
	_, asked := m.findRun(config.BeforeUnlock, m.node, m.ID)
	if !asked && len(m.hookNames(config.BeforeUnlock)) > 0 && !m.hasLease(m.node) && !m.Force {
		return m.node + " to come online, to run its before-unlock hooks"
	}
	run, awaited := m.hooks(config.BeforeUnlock)
	if run.Skipped {
		run.Failure = m.node + " was offline, so its before-unlock hooks did not run"
	}
	switch {
	case awaited != "":
	case run.Failure != "" && !m.Force:
		m.stayLocked(run.Failure)
	default:
		m.Warning = run.Failure
		m.release()
	}
	return awaited
}

func (m *lockMachine) start() string {
	// m.local counts only once the unlock is stored. Before that, the supervisor has not been told to start.
	ordered := m.View.Admin(m.node) == state.Unlocked
	switch {
	case !m.hasLease(m.node) && (m.Force || m.Failure != ""):
		m.Warning = cmp.Or(m.Warning, m.node+" is offline")
	case !m.hasLease(m.node):
		return m.node + " to come online"
	case m.kubeTask() == Restore && !m.Force:
		return cmp.Or(m.Kube.Waiting, "Kubernetes to take "+m.node+" back")
	case !ordered || !m.local.Settled:
		return "the services on " + m.node + " to start"
	case m.local.Missing != "":
		m.Warning = fmt.Sprintf("%s is not running on %s", m.local.Missing, m.node)
	}
	m.enter(state.UnlockConcluding, phaseLimit+m.hookTime())
	return ""
}
