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

// owner has the ID in it, so that a later strategy of the same name does not release this one's locks.
func (d *decider) owner() string { return fmt.Sprintf("strategy %s #%d", d.plan.Name, d.s.ID) }

func (d *decider) caller() maintenance.Caller { return maintenance.Caller{Name: d.owner()} }

// patience is the deadline for a request of the try. The try's own comes first, and takes the request back.
func (a action) patience() time.Duration {
	return min(a.Try.Deadline.Sub(a.d.Now)+time.Second, maintenance.MaxWait)
}

// request asks for a lock or an unlock. It takes a refusal for a reason to wait: another node may be about to return.
func (a action) request(ask func(maintenance.LockRequest, *state.Change) (state.Lock, error)) {
	if a.late() {
		return
	}
	d := a.d
	l, err := ask(maintenance.LockRequest{Node: a.pinned(), Owner: d.owner(), Reason: a.title(), Wait: a.patience(), By: d.caller()}, d.change)
	if err != nil {
		a.wait("%v", err)
		return
	}
	a.Acted, a.Try.Asked, a.Try.Request, d.asked = true, true, l.ID, true
	a.Reason = ""
}

// follow waits for the try's lock or unlock to end.
func (a action) follow() {
	node := a.pinned()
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
	node, m := a.pinned(), a.d.maintenance()
	switch {
	case a.Try.Asked:
		a.follow()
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
	d, node, m := a.d, a.pinned(), a.d.maintenance()
	unlocked := d.View.Admin(node) == state.Unlocked
	switch {
	case a.undo && unlocked && !d.alive(node):
		a.succeed("%s is unlocked, and offline", node)
	case a.Try.Asked:
		a.follow()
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
	if _, err := a.d.maintenance().Withdraw(a.pinned(), a.Try.Request, a.d.caller(), a.d.change); err == nil {
		a.d.asked = true
	}
}

func (d *decider) owns(node string) bool { return d.View.Locks.Value(node).Owner == d.owner() }

// OwnLocks lists the nodes that the stored strategy has locked or is locking.
func (c Cluster) OwnLocks() []string {
	d, ok := c.open(nil)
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

// lockOwing keeps the nodes that owe an undo from coming back into service, if the cluster can spare them.
// It asks for one lock at a time, since each must see the last, and reports whether it did.
func (d *decider) lockOwing() bool {
	const reason = "it owes an undo"
	refusals := map[string]error{}
	for _, node := range d.owingNodes() {
		if l := d.View.Locks.Value(node); d.View.Admin(node) != state.Unlocked || d.owns(node) && l.Reason == reason && l.Failure != "" {
			continue
		}
		r := maintenance.LockRequest{Node: node, Owner: d.owner(), Reason: reason, Wait: maintenance.MaxWait, By: d.caller()}
		if _, refusals[node] = d.maintenance().Lock(r, d.change); refusals[node] == nil {
			d.asked = true
			return true
		}
	}
	for _, node := range slices.Sorted(maps.Keys(refusals)) {
		d.change.Log("lock-failed", node, fmt.Sprintf("%s owes an undo, and is not locked: %v", node, refusals[node]))
	}
	return false
}

// releaseLocks releases the strategy's locks but those to keep, and returns a remark on them.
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
