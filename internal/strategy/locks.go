package strategy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"smd/internal/maintenance"
	"smd/internal/state"
)

func (c Cluster) maintenance() maintenance.Cluster { return maintenance.Cluster(c) }

// owner names the strategy as the owner of a lock. It includes the ID, so that a later
// strategy of the same name does not release this one's locks.
func (d *decider) owner() string { return fmt.Sprintf("strategy %s #%d", d.plan.Name, d.record.ID) }

func (d *decider) caller() maintenance.Caller { return maintenance.Caller{Name: d.owner()} }

// requestTimeout is how long a lock or a swact of this try may wait. It ends just after the
// try's deadline, so that the try times out first and takes the request back.
func (a action) requestTimeout() time.Duration {
	return min(a.Try.Deadline.Sub(a.d.Now)+time.Second, maintenance.MaxWait)
}

// request asks for a lock or an unlock. After a refusal it waits and asks again, since another
// node may be about to return.
func (a action) request(ask func(maintenance.LockRequest, *state.Change) (state.Lock, error)) {
	if a.pastDeadline() {
		return
	}
	d := a.d
	l, err := ask(maintenance.LockRequest{Node: a.pinnedNode(), Owner: d.owner(), Reason: a.title(), Wait: a.requestTimeout(), By: d.caller()}, d.change)
	if err != nil {
		a.wait("%v", err)
		return
	}
	a.Acted = true
	a.Try.Asked = true
	a.Try.Request = l.ID
	d.asked = true
	a.Reason = ""
}

// followLock waits for the try's lock or unlock to end.
func (a action) followLock() {
	node := a.pinnedNode()
	switch l := a.d.View.Locks.Value(node); {
	case l.ID != a.Try.Request:
		a.fail(fmt.Sprintf("someone else took over, and %s is %s", node, l.Admin))
	case l.Failure != "":
		a.fail(l.Failure)
	case l.Phase != "":
		a.wait("waiting for %s", a.d.maintenance().Awaits(node))
	case l.Warning != "":
		a.succeed("%s is %s, but %s", node, l.Admin, l.Warning)
	default:
		a.succeed("%s is %s", node, l.Admin)
	}
}

func (a action) lock() {
	node := a.pinnedNode()
	m := a.d.maintenance()
	switch {
	case a.Try.Asked:
		a.followLock()
	case a.d.View.Admin(node) == state.Locked && !a.d.owns(node):
		a.succeed("%s, and that lock stays", m.Holder(node))
	case a.d.View.Admin(node) == state.Locked && a.d.View.Locks.Value(node).Phase == "":
		// The record may tell of an unlock that failed, which is no failure of this step.
		a.Acted = true
		a.succeed("%s is locked", node)
	default:
		a.request(m.Lock)
	}
}

func (a action) unlock() {
	d := a.d
	node := a.pinnedNode()
	m := a.d.maintenance()
	unlocked := d.View.Admin(node) == state.Unlocked
	switch {
	case a.undo && unlocked && !d.hasLease(node):
		a.succeed("%s is unlocked, and offline", node)
	case a.Try.Asked:
		a.followLock()
	case unlocked && (!d.owns(node) || d.View.Locks.Value(node).Phase == "" || d.View.Locks.Value(node).Failure != ""):
		a.succeed("%s is not locked", node)
	case !d.owns(node):
		a.succeed("%s, and that lock stays", m.Holder(node))
	default:
		a.request(m.Unlock)
	}
}

// cancelLock takes the try's lock back if it has not been reached.
func (a action) cancelLock() {
	if !a.Try.Asked {
		return
	}
	if _, err := a.d.maintenance().Withdraw(a.pinnedNode(), a.Try.Request, a.d.caller(), a.d.change); err == nil {
		a.d.asked = true
	}
}

func (d *decider) owns(node string) bool { return d.View.Locks.Value(node).Owner == d.owner() }

// OwnLocks lists the nodes that the stored strategy has locked or is locking.
func (c Cluster) OwnLocks() []string {
	d, ok := c.newDecider(nil)
	if !ok {
		return nil
	}
	return d.ownLocks()
}

// ownLocks lists the nodes that the strategy has locked or is locking.
func (d *decider) ownLocks() []string {
	var nodes []string
	for node, l := range d.View.Locks.All() {
		if d.owns(node) && (l.Admin == state.Locked || l.Admin == state.Locking) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// lockNodesOwingUndo locks the nodes that owe an undo, if the cluster can spare them, so that
// they do not come back into service half changed. It asks for one lock in a round, since the
// checks of the next must see it. It reports whether it asked for one.
func (d *decider) lockNodesOwingUndo() bool {
	refusals := map[string]error{}
	for _, node := range d.nodesOwingUndo() {
		last := d.View.Locks.Value(node)
		// Asking again for a lock that has failed could keep the abort from ever ending.
		failed := d.owns(node) && last.ID == d.record.UndoLocks[node] && last.Failure != ""
		if failed || d.View.Admin(node) != state.Unlocked {
			continue
		}
		r := maintenance.LockRequest{Node: node, Owner: d.owner(), Reason: "it owes an undo", Wait: maintenance.MaxWait, By: d.caller()}
		l, err := d.maintenance().Lock(r, d.change)
		if err != nil {
			refusals[node] = err
			continue
		}
		if d.record.UndoLocks == nil {
			d.record.UndoLocks = map[string]uint64{}
		}
		d.record.UndoLocks[node] = l.ID
		d.asked = true
		return true
	}
	for _, node := range slices.Sorted(maps.Keys(refusals)) {
		d.change.Log(state.EventLockFailed, node, fmt.Sprintf("%s owes an undo, and is not locked: %v", node, refusals[node]))
	}
	return false
}

// releaseLocks releases the strategy's locks, except those to keep. It returns a remark on the
// kept ones, as the end of a sentence.
func (d *decider) releaseLocks(keep func(node string) bool) string {
	var kept []string
	for _, node := range d.ownLocks() {
		if keep(node) {
			kept = append(kept, node)
		} else if _, err := d.maintenance().Unlock(maintenance.LockRequest{Node: node, Owner: d.owner(), By: d.caller()}, d.change); err != nil {
			kept = append(kept, node)
		}
	}
	if len(kept) == 0 {
		return ""
	}
	return fmt.Sprintf("; the lock of %s stays ('smd unlock NODE --force' overrides it)", strings.Join(kept, ", "))
}
