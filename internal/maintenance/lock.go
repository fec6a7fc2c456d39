package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	return cmp.Or(tidy("reason", &r.Reason), tidy("owner", &r.Owner), within("deadline", r.Wait, 0, MaxWait))
}

// Lock asks for a node's lock, and returns its record. If the same owner has
// asked before, that is the earlier one. It has ended when its Phase is empty.
func (c Cluster) Lock(r LockRequest, ch *state.Change) (state.Lock, error) {
	old := c.View.Locks.Value(r.Node)
	if err := cmp.Or(c.checkNode(r.Node), r.check()); err != nil {
		return old, err
	}
	own, err := c.lineage(r.By, ch)
	if err != nil {
		return old, err
	}
	if c.View.Admin(r.Node) != state.Unlocked {
		return c.join(r, own, ch)
	}
	if err := c.checkLock(r, own); err != nil {
		return old, state.Refuse(state.NotNow, "cannot lock %s: %v", r.Node, err)
	}
	l := state.Lock{
		ID: old.ID + 1, Admin: state.Locking, Phase: state.LockWaiting, Owner: r.Owner, By: r.By.Name, Reason: r.Reason,
		Force: r.Force, Jobs: own, Since: c.Now, Mark: c.Now, Deadline: c.Now.Add(r.Wait), Outside: state.Outside{Marked: old.Outside.Marked},
	}
	// Of two locks that together would take too much, one must see the other.
	c.View.Locks.HoldAll(ch)
	c.holdWaits(own, ch)
	c.View.Locks.Swap(ch, r.Node, l)
	text := fmt.Sprintf("%s asked to lock %s%s%s", holder(l), r.Node, forced(r.Force), aside(r.Reason))
	if jobs := c.Blockers(r.Node, own); len(jobs) > 0 && !r.Force {
		text += "; the lock waits for " + describe(jobs)
	}
	ch.Log("lock-requested", r.Node, text)
	return l, nil
}

func (c Cluster) checkLock(r LockRequest, own []string) error {
	if why := c.indispensable(r.Node, r.Force, r.Silent); why != "" {
		return state.Refuse(state.NotNow, "%s", why)
	}
	for _, d := range c.held(r.Node) {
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

// join answers a request to lock a node that is not unlocked.
func (c Cluster) join(r LockRequest, own []string, ch *state.Change) (state.Lock, error) {
	l := c.View.Locks.Value(r.Node)
	switch {
	case l.Admin == state.Unlocking || l.Owner != r.Owner || c.View.Locks.Unreadable(r.Node):
		return l, state.Refuse(state.NotNow, "cannot lock %s: %s; wait, or see 'smd unlock --help'", r.Node, c.Holder(r.Node))
	case l.Admin == state.Locking && r.Force && !l.Force:
		// Force cancels the blockers, which the caller's own jobs must not be.
		l.Force, l.By, l.Jobs = true, r.By.Name, slices.Concat(own, l.Jobs)
		c.View.Locks.Swap(ch, r.Node, l)
		ch.Log("lock-forced", r.Node, fmt.Sprintf("%s forced the lock of %s%s", r.By.Name, r.Node, aside(r.Reason)))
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
	unknown := c.checkNode(r.Node)
	if unknown != nil && c.View.Admin(r.Node) == state.Unlocked {
		return l, unknown
	}
	_, err := c.lineage(r.By, ch)
	if err = cmp.Or(r.check(), err); err != nil {
		return l, err
	}
	foreign := l.Owner != r.Owner || c.View.Locks.Unreadable(r.Node)
	switch admin := c.View.Admin(r.Node); {
	case admin == state.Unlocked, admin == state.Unlocking && !foreign && (l.Force || !r.Force):
		return l, nil
	case foreign && !r.Force:
		return l, state.Refuse(state.NotNow, "cannot unlock %s: %s; only its owner releases a lock, unless --force overrides that", r.Node, c.Holder(r.Node))
	case foreign:
		ch.Log("lock-overridden", r.Node, fmt.Sprintf("%s overrode the owner: %s", r.By.Name, c.Holder(r.Node)))
	}
	ch.Log("unlock-requested", r.Node, fmt.Sprintf("%s asked to unlock %s%s%s", cmp.Or(r.Owner, r.By.Name), r.Node, forced(r.Force), aside(r.Reason)))
	m := &mover{Cluster: c, node: r.Node, Lock: l, change: ch}
	m.cancelSwacts(r.By.Name)
	m.ID, m.Force, m.Failure, m.Warning, m.Swacts = l.ID+1, r.Force, "", "", nil
	switch {
	case unknown != nil:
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

// Withdraw takes back a lock that has not been reached.
func (c Cluster) Withdraw(node string, id uint64, by Caller, ch *state.Change) (state.Lock, error) {
	m := &mover{Cluster: c, node: node, Lock: c.View.Locks.Value(node), change: ch}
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
		return fmt.Sprintf("%s is being locked by %s%s", node, holder(l), aside(l.Reason))
	case l.Admin == state.Unlocking:
		return node + " is being unlocked"
	}
	return fmt.Sprintf("%s is locked by %s%s", node, holder(l), aside(l.Reason))
}

func holder(l state.Lock) string { return cmp.Or(l.Owner, l.By) }

func forced(force bool) string {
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

// held returns the domains that a lock must move away from a node.
func (c Cluster) held(node string) []config.Domain {
	return slices.DeleteFunc(slices.Clone(c.Config.Domains), func(d config.Domain) bool {
		return !c.evicts(node) || c.View.Active(d.Name) != node
	})
}

// Rehearse lists what a lock that has just been asked for will do.
func (c Cluster) Rehearse(node string, l state.Lock) []string {
	steps := []string{"bar new jobs that need " + node}
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			steps = append(steps, fmt.Sprintf(format, args...))
		}
	}
	hooks := func(point config.HookPoint) {
		names := c.hookNames(point)
		add(len(names) > 0 && c.present(node), "run the %s hooks: %s", point, strings.Join(names, ", "))
	}
	jobs := c.Blockers(node, l.Jobs)
	add(len(jobs) > 0 && l.Force, "cancel %s", describe(jobs))
	add(len(jobs) > 0 && !l.Force, "wait up to %s for %s", l.Deadline.Sub(c.Now).Round(time.Second), describe(jobs))
	add(c.outside(node), "wait for labelled Kubernetes Jobs and pods")
	hooks(config.BeforeLock)
	for _, d := range c.held(node) {
		add(true, "swact domain %s to %s", d.Name, c.domain(d).Ranking(node)[0].Node)
	}
	add(c.outside(node) && c.evicts(node), "cordon, drain and taint %s in Kubernetes", node)
	add(c.evicts(node), "stop every service on %s", node)
	hooks(config.AfterLock)
	return steps
}
