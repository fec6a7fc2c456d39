package maintenance

import (
	"cmp"
	"fmt"
	"time"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/swact"
)

// Local is what a node knows of its own services. To any other node it is empty.
type Local struct {
	// Stopped says that none is left, and Stuck describes a stop that failed.
	Stopped bool
	Stuck   string
	// Settled says that each is up or is not coming up. Missing names a critical one that is not up.
	Settled bool
	Missing string
	// QuorumNeedsIt says that the node has yet to hand its vote over.
	QuorumNeedsIt bool
}

// lockMachine takes one lock through its phases. It works on a copy of the record. Each phase
// is a method that either enters the next phase and returns "", or returns what it waits for.
type lockMachine struct {
	Cluster
	state.Lock
	node    string
	local   Local
	change  *state.Change
	changed bool
}

// Advance takes a node's lock or unlock as far as it can go now.
func (c Cluster) Advance(node string, local Local, ch *state.Change) {
	m := &lockMachine{Cluster: c, node: node, Lock: c.View.Locks.Value(node), local: local, change: ch}
	for m.Phase != state.LockEnded {
		awaited := m.step()
		if awaited == "" {
			continue
		}
		if c.Now < m.Deadline {
			break
		}
		m.expire(awaited)
	}
	if m.changed {
		c.View.Locks.Swap(ch, node, m.Lock)
	} else if ch.Len() > 0 {
		c.View.Locks.RequireUnchanged(ch, node)
	}
}

// Awaits says what a node's lock or unlock is waiting for. It is empty once that has ended.
func (c Cluster) Awaits(node string) string {
	if c.View.Locks.Value(node).Phase == state.LockEnded {
		return ""
	}
	return cmp.Or(c.peekStep(node), "its next step")
}

// BetweenSteps reports whether a node's lock or unlock is under way, and nothing holds it up.
func (c Cluster) BetweenSteps(node string) bool {
	return c.View.Locks.Value(node).Phase != state.LockEnded && c.peekStep(node) == ""
}

// peekStep runs a lock's present phase without storing anything, and returns what it waits for.
func (c Cluster) peekStep(node string) string {
	m := &lockMachine{Cluster: c, node: node, Lock: c.View.Locks.Value(node), change: &state.Change{}}
	return m.step()
}

func (m *lockMachine) step() string {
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
		return m.runAfterHooks(config.AfterLock)
	case state.UnlockPreparing:
		return m.prepareUnlock()
	case state.UnlockStarting:
		return m.start()
	case state.UnlockConcluding:
		return m.runAfterHooks(config.AfterUnlock)
	}
	return fmt.Sprintf("a newer smd, which knows the phase %q", m.Phase)
}

func (m *lockMachine) enter(phase state.LockPhase, limit time.Duration) {
	m.Phase = phase
	m.PhaseBegan = m.Now
	if phase == state.LockConcluding {
		m.LockedAt = m.Now
	}
	m.Deadline = m.Now.Add(limit)
	m.Kube = state.KubeProgress{Marked: m.Kube.Marked}
	m.changed = true
}

// finish ends the lock or the unlock, whether or not it succeeded.
func (m *lockMachine) finish() {
	m.enter(state.LockEnded, 0)
	m.Deadline = 0
}

func (m *lockMachine) log(kind state.EventKind, format string, args ...any) {
	m.change.Log(kind, m.node, fmt.Sprintf(format, args...))
}

// expire handles a phase that is still waiting at its deadline.
func (m *lockMachine) expire(awaited string) {
	why := fmt.Sprintf("gave up after %s of waiting for %s", m.age(m.PhaseBegan), awaited)
	switch {
	case m.Admin == state.Locking && m.Phase == state.LockDraining && m.Force && m.kubeTask() == Drain:
		m.Warning = why
		m.Kube.Done = true
		m.Deadline = m.Now.Add(phaseLimit)
		m.changed = true
	case m.Admin == state.Locking:
		m.giveUp(why)
	case m.Admin == state.Unlocking:
		m.stayLocked(why)
	default:
		m.Warning = why
		m.log(state.EventLockWarning, "%s is %s, but smd %s", m.node, m.Admin, why)
		m.finish()
	}
}

// giveUp ends a lock that has failed before the node was locked.
func (m *lockMachine) giveUp(why string) {
	m.Failure = why
	m.log(state.EventLockFailed, "%s was not locked: %s", m.node, why)
	m.cancelSwacts("the lock of " + m.node)
	m.release()
}

// release unlocks the node. A lock that got past its first phase may have stopped services or
// run hooks, so it goes through the last phases of an unlock.
func (m *lockMachine) release() {
	touched := m.Phase != state.LockWaiting
	m.Admin = state.Unlocked
	m.Evict = false
	m.Jobs = nil
	if touched {
		m.enter(state.UnlockStarting, phaseLimit)
	} else {
		m.finish()
	}
	if m.Failure == "" {
		m.log(state.EventUnlocked, "%s is unlocked", m.node)
	}
}

// stayLocked ends an unlock that has failed.
func (m *lockMachine) stayLocked(why string) {
	m.Admin = state.Locked
	m.Failure = why
	m.log(state.EventUnlockFailed, "%s stays locked: %s", m.node, why)
	m.finish()
}

func (m *lockMachine) cancelSwacts(by string) {
	for _, d := range m.Config.Domains {
		if id, ours := m.Swacts[d.Name]; ours {
			_ = swact.Cancel(m.domain(d), id, by, m.change) // a swact that has begun to stop services cannot be cancelled, and goes on
		}
	}
}
