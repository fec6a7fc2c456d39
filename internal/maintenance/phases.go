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

// Local is what a node knows of its own services. To any other node it is empty.
type Local struct {
	// Stopped says that none is left, and Stuck describes a stop that failed.
	Stopped bool
	Stuck   string
	// Settled says that each is up or is not coming up, and Missing names a critical one that is not.
	Settled bool
	Missing string
}

// mover takes one lock through its phases. Each phase is a method that moves
// on and returns nothing, or returns what it waits for.
type mover struct {
	Cluster
	state.Lock
	node   string
	local  Local
	change *state.Change
	moved  bool
}

// Advance takes a node's lock or unlock as far as it can go now.
func (c Cluster) Advance(node string, local Local, ch *state.Change) {
	m := &mover{Cluster: c, node: node, Lock: c.View.Locks.Value(node), local: local, change: ch}
	for m.Phase != "" {
		awaited := m.step()
		if awaited != "" && c.Now < m.Deadline {
			break
		} else if awaited != "" {
			m.expire(awaited)
		}
	}
	if m.moved {
		c.View.Locks.Swap(ch, node, m.Lock)
	} else if ch.Len() > 0 {
		c.View.Locks.Hold(ch, node)
	}
}

// NextStep is what a lock awaits when nothing holds it up.
const NextStep = "its next step"

// Awaits says what a node's lock or unlock is waiting for.
func (c Cluster) Awaits(node string) string {
	m := &mover{Cluster: c, node: node, Lock: c.View.Locks.Value(node), change: &state.Change{}}
	if m.Phase == "" {
		return ""
	}
	return cmp.Or(m.step(), NextStep)
}

func (m *mover) step() string {
	switch m.Phase {
	case state.LockWaiting:
		return m.awaitJobs()
	case state.LockPreparing:
		return m.prepare()
	case state.LockSwacting:
		return m.swactAway()
	case state.LockDraining:
		return m.drain()
	case state.LockStopping:
		return m.stop()
	case state.LockConcluding:
		return m.conclude(config.AfterLock)
	case state.UnlockPreparing:
		return m.prepareUnlock()
	case state.UnlockStarting:
		return m.start()
	case state.UnlockConcluding:
		return m.conclude(config.AfterUnlock)
	}
	return fmt.Sprintf("a newer smd, which knows the phase %q", m.Phase)
}

func (m *mover) enter(phase state.LockPhase, limit time.Duration) {
	m.Phase, m.Mark, m.Deadline, m.moved = phase, m.Now, m.Now.Add(limit), true
	if m.Outside = (state.Outside{Marked: m.Outside.Marked}); phase == "" {
		m.Deadline = 0
	}
}

func (m *mover) log(kind, format string, args ...any) {
	m.change.Log(kind, m.node, fmt.Sprintf(format, args...))
}

func (m *mover) expire(awaited string) {
	why := fmt.Sprintf("gave up after %s of waiting for %s", m.age(m.Mark), awaited)
	switch {
	case m.Admin == state.Locking && m.Phase == state.LockDraining && m.Force && m.errand() == Drain:
		m.Warning, m.Outside.Done, m.Deadline = why, true, m.Now.Add(phaseLimit)
		m.moved = true
	case m.Admin == state.Locking:
		m.giveUp(why)
	case m.Admin == state.Unlocking:
		m.stayLocked(why)
	default:
		m.Warning = why
		m.log("lock-warning", "%s is %s, but smd %s", m.node, m.Admin, why)
		m.enter("", 0)
	}
}

// giveUp ends a lock that has not been reached.
func (m *mover) giveUp(why string) {
	m.Failure = why
	m.log("lock-failed", "%s was not locked: %s", m.node, why)
	m.cancelSwacts("the lock of " + m.node)
	m.release()
}

// release gives the node back. Once a lock has got past its wait, there may be something to undo.
func (m *mover) release() {
	touched := m.Phase != state.LockWaiting
	m.Admin, m.Evict, m.Jobs = state.Unlocked, false, nil
	if touched {
		m.enter(state.UnlockStarting, phaseLimit)
	} else {
		m.enter("", 0)
	}
	if m.Failure == "" {
		m.log("unlocked", "%s is unlocked", m.node)
	}
}

func (m *mover) stayLocked(why string) {
	m.Admin, m.Failure = state.Locked, why
	m.log("unlock-failed", "%s stays locked: %s", m.node, why)
	m.enter("", 0)
}

func (m *mover) cancelSwacts(by string) {
	for _, d := range m.Config.Domains {
		if id, ours := m.Swacts[d.Name]; ours {
			_ = swact.Cancel(m.domain(d), id, by, m.change) // one that is past its wait goes on
		}
	}
}

func (m *mover) awaitJobs() string {
	if jobs := m.Blockers(m.node, m.Jobs); len(jobs) > 0 {
		if m.Force {
			running := slices.DeleteFunc(slices.Clone(jobs), func(j state.Job) bool { return j.State == state.JobCancelling })
			for _, job := range running[:min(len(running), batch)] {
				m.cancel(job, fmt.Sprintf("cancelled by %s, who forced the lock of %s", m.By, m.node), m.change)
			}
		}
		return describe(jobs)
	}
	if m.errand() == AwaitWork {
		return cmp.Or(m.Outside.Waiting, "Kubernetes to tell of running Jobs")
	}
	if awaited := m.awaitSpare(); awaited != "" {
		return awaited
	}
	m.enter(state.LockPreparing, phaseLimit+m.hookTime())
	return ""
}

// awaitSpare asks again what the request asked, since nodes can fail while a lock waits.
func (m *mover) awaitSpare() string {
	if why := m.indispensable(m.node, m.Force, nil); why != "" {
		return fmt.Sprintf("the cluster to be able to spare %s (%s)", m.node, why)
	}
	m.View.Sessions.Hold(m.change, m.node)
	return ""
}

func (m *mover) hooks(point config.HookPoint) (state.HookRun, string) {
	return m.awaitHooks(state.HookRun{
		Point: point, Subject: m.node, Of: m.ID, Node: m.node,
		Env: []string{"SMD_BY=" + holder(m.Lock), "SMD_REASON=" + m.Reason},
	}, m.change)
}

func (m *mover) prepare() string {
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

func (m *mover) swactAway() string {
	for _, d := range m.Config.Domains {
		if awaited := m.moveDomain(d); awaited != "" || m.Phase != state.LockSwacting {
			return awaited
		}
	}
	limit := phaseLimit
	if m.outside(m.node) {
		limit = cmp.Or(m.Config.Kubernetes.DrainTimeout, limit)
	}
	m.enter(state.LockDraining, limit)
	if m.outside(m.node) && m.evicts(m.node) {
		m.Outside.Marked = true
	}
	return ""
}

func (m *mover) moveDomain(d config.Domain) string {
	s := m.View.Swacts.Value(d.Name)
	id, asked := m.Swacts[d.Name]
	active := m.evicts(m.node) && m.View.Active(d.Name) == m.node
	switch ours := asked && id == s.ID; {
	case ours && s.Phase == state.Failed && (active || !m.Force):
		m.giveUp("its swact failed: " + s.Reason)
		return ""
	case s.Phase == state.Waiting && active && !ours && m.refuseDeadlock(m.Jobs, m.Blockers(m.node, s.Jobs)) != nil:
		m.giveUp("another swact waits for the job that asked for the lock")
		return ""
	case s.Open() && (ours || active):
		return fmt.Sprintf("the %s%s", swact.Describe(s), aside(m.SwactBlocker(d.Name)))
	case !active:
		return ""
	}
	request := swact.Request{From: m.node, Force: m.Force, By: m.By, Reason: holder(m.Lock) + " is locking " + m.node, Jobs: m.Jobs}
	planned, err := m.planSwact(d, request, m.change)
	if err != nil {
		return fmt.Sprintf("a standby (%v)", err)
	}
	swacts := map[string]uint64{}
	maps.Copy(swacts, m.Swacts)
	swacts[d.Name] = planned.ID
	m.Swacts, m.moved = swacts, true
	return "the " + swact.Describe(planned)
}

func (m *mover) drain() string {
	if m.errand() == Drain {
		return cmp.Or(m.Outside.Waiting, "Kubernetes to drain "+m.node)
	}
	if len(m.held(m.node)) > 0 {
		// A failover has brought a domain back meanwhile.
		m.Swacts = nil
		m.enter(state.LockSwacting, phaseLimit+m.hookTime())
		return ""
	}
	if awaited := m.awaitSpare(); awaited != "" {
		return awaited
	}
	m.View.Domains.HoldAll(m.change)
	m.Evict = m.evicts(m.node)
	m.enter(state.LockStopping, phaseLimit)
	return ""
}

func (m *mover) stop() string {
	// What the node knows of its services tells something only once it has seen the order.
	ordered := m.View.Locks.Value(m.node).Evict
	switch {
	case !m.Evict || !m.present(m.node):
	case ordered && m.local.Stuck != "" && !m.Force:
		m.giveUp(m.local.Stuck)
		return ""
	case ordered && m.local.Stuck != "":
		m.Warning = m.local.Stuck
	case !ordered || !m.local.Stopped:
		return "the services on " + m.node + " to stop"
	}
	m.Admin = state.Locked
	m.log("locked", "%s is locked by %s%s", m.node, holder(m.Lock), aside(m.Reason))
	m.enter(state.LockConcluding, phaseLimit+m.hookTime())
	return ""
}

func (m *mover) conclude(point config.HookPoint) string {
	run, awaited := m.hooks(point)
	if awaited == "" {
		m.Warning = cmp.Or(m.Warning, run.Failure)
		m.enter("", 0)
	}
	return awaited
}

func (m *mover) prepareUnlock() string {
	_, asked := m.findRun(config.BeforeUnlock, m.node, m.ID)
	if !asked && len(m.hookNames(config.BeforeUnlock)) > 0 && !m.present(m.node) && !m.Force {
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

func (m *mover) start() string {
	ordered := m.View.Admin(m.node) == state.Unlocked
	switch {
	case !m.present(m.node) && (m.Force || m.Failure != ""):
		m.Warning = cmp.Or(m.Warning, m.node+" is offline")
	case !m.present(m.node):
		return m.node + " to come online"
	case m.errand() == Restore && !m.Force:
		return cmp.Or(m.Outside.Waiting, "Kubernetes to take "+m.node+" back")
	case !ordered || !m.local.Settled:
		return "the services on " + m.node + " to start"
	case m.local.Missing != "":
		m.Warning = fmt.Sprintf("%s is not running on %s", m.local.Missing, m.node)
	}
	m.enter(state.UnlockConcluding, phaseLimit+m.hookTime())
	return ""
}
