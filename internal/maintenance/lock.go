package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/swact"
)

// LockRequest asks for a lock or an unlock.
type LockRequest struct {
	Node string
	// Owner names the automation that asks. An operator leaves it empty.
	Owner  string
	Reason string
	// Force makes a lock cancel its blockers, lets an unlock override the owner, and makes both go on after a failure.
	Force bool
	// Wait bounds a lock's wait for jobs, and an unlock's for its node. Zero is swact.DefaultWait.
	Wait time.Duration
	By   Caller
	// Silent names the nodes that the store cannot reach, though their leases may not have ended yet.
	Silent []string
}

func (r *LockRequest) check() error {
	r.Wait = cmp.Or(r.Wait, swact.DefaultWait)
	return cmp.Or(CleanText("reason", &r.Reason), CleanText("owner", &r.Owner), checkRange("deadline", r.Wait, 0, MaxWait))
}

// Lock asks for a node's lock, and returns its record. If the same owner has
// asked before, it returns the earlier lock. Advance takes the lock from here.
func (c Cluster) Lock(r LockRequest, ch *state.Change) (state.Lock, error) {
	old := c.View.Locks.Value(r.Node)
	if err := cmp.Or(c.checkNode(r.Node), r.check()); err != nil {
		return old, err
	}
	own, err := c.callerJobs(r.By, ch)
	if err != nil {
		return old, err
	}
	if c.View.Admin(r.Node) != state.Unlocked {
		return c.lockAgain(r, own, ch)
	}
	if err := c.checkLock(r, own); err != nil {
		return old, state.Refuse(state.NotNow, "cannot lock %s: %v", r.Node, err)
	}
	l := state.Lock{
		ID: old.ID + 1, Admin: state.Locking, Phase: state.LockWaiting, Owner: r.Owner, By: r.By.Name, Reason: r.Reason,
		Force: r.Force, Jobs: own, Since: c.Now, PhaseBegan: c.Now, Deadline: c.Now.Add(r.Wait), Kube: state.KubeProgress{Marked: old.Kube.Marked},
	}
	// Two locks could each pass the checks above, and together take too many nodes.
	// This condition fails the later one, which is then checked again.
	c.View.Locks.RequireNoWrites(ch)
	c.requireSameWaits(own, ch)
	c.View.Locks.Swap(ch, r.Node, l)
	text := fmt.Sprintf("%s asked to lock %s%s%s", lockOwner(l), r.Node, withForce(r.Force), inBrackets(r.Reason))
	if jobs := c.Blockers(r.Node, own); len(jobs) > 0 && !r.Force {
		text += "; the lock waits for " + describeJobs(jobs)
	}
	ch.Log(state.EventLockRequested, r.Node, text)
	return l, nil
}

func (c Cluster) checkLock(r LockRequest, own []string) error {
	if why := c.whyNeeded(r.Node, r.Force, r.Silent); why != "" {
		return state.Refuse(state.NotNow, "%s", why)
	}
	for _, d := range c.domainsToMove(r.Node, r.Force) {
		// A swact under way may yet move the domain, or end; the lock waits for it.
		if !c.View.Swacts.Value(d.Name).Open() {
			if _, err := swact.Plan(c.domain(d), swact.Request{Force: r.Force}, &state.Change{}); err != nil {
				return err
			}
		}
	}
	if r.Force {
		return nil
	}
	return c.refuseDeadlock(own, c.Blockers(r.Node, own))
}

// lockAgain answers a request to lock a node that is locked already, or is being locked or
// unlocked.
func (c Cluster) lockAgain(r LockRequest, own []string, ch *state.Change) (state.Lock, error) {
	l := c.View.Locks.Value(r.Node)
	switch {
	case l.Admin == state.Unlocking || l.Owner != r.Owner || c.View.Locks.Unreadable(r.Node):
		return l, state.Refuse(state.NotNow, "cannot lock %s: %s; wait, or see 'smd unlock --help'", r.Node, c.Holder(r.Node))
	case l.Admin == state.Locking && r.Force && !l.Force:
		// Force cancels every job that blocks the lock. Listing the caller's jobs as the lock's own spares them.
		l.Force = true
		l.By = r.By.Name
		l.Jobs = slices.Concat(own, l.Jobs)
		c.View.Locks.Swap(ch, r.Node, l)
		ch.Log(state.EventLockForced, r.Node, fmt.Sprintf("%s forced the lock of %s%s", r.By.Name, r.Node, inBrackets(r.Reason)))
	case l.Phase == state.LockWaiting:
		if err := c.refuseDeadlock(own, c.Blockers(r.Node, l.Jobs)); err != nil {
			return l, state.Refuse(state.NotNow, "%s, and %v", c.Holder(r.Node), err)
		}
	}
	return l, nil
}

// Unlock releases a node's lock, or takes back one that is under way. It can be repeated.
func (c Cluster) Unlock(r LockRequest, ch *state.Change) (state.Lock, error) {
	l := c.View.Locks.Value(r.Node)
	unknownNode := c.checkNode(r.Node)
	if unknownNode != nil && c.View.Admin(r.Node) == state.Unlocked {
		return l, unknownNode
	}
	_, err := c.callerJobs(r.By, ch)
	err = cmp.Or(r.check(), err)
	if err != nil {
		return l, err
	}
	foreign := l.Owner != r.Owner || c.View.Locks.Unreadable(r.Node)
	switch admin := c.View.Admin(r.Node); {
	case admin == state.Unlocked, admin == state.Unlocking && !foreign && (l.Force || !r.Force):
		return l, nil
	case foreign && !r.Force:
		return l, state.Refuse(state.NotNow, "cannot unlock %s: %s; only its owner releases a lock, unless --force overrides that", r.Node, c.Holder(r.Node))
	case foreign:
		ch.Log(state.EventLockOverridden, r.Node, fmt.Sprintf("%s overrode the owner: %s", r.By.Name, c.Holder(r.Node)))
	}
	ch.Log(state.EventUnlockRequested, r.Node, fmt.Sprintf("%s asked to unlock %s%s%s", cmp.Or(r.Owner, r.By.Name), r.Node, withForce(r.Force), inBrackets(r.Reason)))
	m := &lockMachine{Cluster: c, node: r.Node, Lock: l, change: ch}
	m.cancelSwacts(r.By.Name)
	m.ID = l.ID + 1
	m.Force = r.Force
	m.Failure = ""
	m.Warning = ""
	m.Swacts = nil
	switch {
	case unknownNode != nil:
		m.Lock = state.Lock{ID: m.ID, Admin: state.Unlocked}
	case l.Admin == state.Locking:
		m.release()
	default:
		m.Admin = state.Unlocking
		m.enter(state.UnlockPreparing, r.Wait+c.hookTime())
	}
	c.View.Locks.Swap(ch, r.Node, m.Lock)
	return m.Lock, nil
}

// Withdraw takes back a lock that is still under way.
func (c Cluster) Withdraw(node string, id uint64, by Caller, ch *state.Change) (state.Lock, error) {
	m := &lockMachine{Cluster: c, node: node, Lock: c.View.Locks.Value(node), change: ch}
	if m.ID != id || m.Admin != state.Locking {
		return m.Lock, cmp.Or(c.checkNode(node), state.Refuse(state.NotNow, "lock %d of %s is not under way, so it cannot be taken back", id, node))
	}
	m.giveUp(fmt.Sprintf("%s took it back while it waited for %s", by.Name, c.Awaits(node)))
	c.View.Locks.Swap(ch, node, m.Lock)
	return m.Lock, nil
}

// Holder says who holds a node's lock, and why.
func (c Cluster) Holder(node string) string {
	l, ok := c.View.Locks.Get(node)
	switch {
	case !ok:
		return node + " has a lock that cannot be read"
	case l.Admin == state.Locking:
		return fmt.Sprintf("%s is being locked by %s%s", node, lockOwner(l), inBrackets(l.Reason))
	case l.Admin == state.Unlocking:
		return node + " is being unlocked"
	}
	return fmt.Sprintf("%s is locked by %s%s", node, lockOwner(l), inBrackets(l.Reason))
}

func lockOwner(l state.Lock) string { return cmp.Or(l.Owner, l.By) }

func withForce(force bool) string {
	if force {
		return ", with force"
	}
	return ""
}

// evicts reports whether a lock stops a node's services. The only controller keeps them.
func (c Cluster) evicts(node string) bool {
	controllers := c.Config.Controllers()
	return len(controllers) > 1 && slices.Contains(controllers, node)
}

// domainsToMove returns the domains that a lock must move away from a node. A forced one stops those that may run nowhere else.
func (c Cluster) domainsToMove(node string, force bool) []config.Domain {
	return slices.DeleteFunc(slices.Clone(c.Config.Domains), func(d config.Domain) bool {
		return !c.evicts(node) || c.View.Active(d.Name) != node || (force && c.domain(d).Confined())
	})
}
