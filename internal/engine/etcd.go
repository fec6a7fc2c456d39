package engine

import (
	"time"

	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// moveSlack is how much later than this node another may have moved to its new lease.
const moveSlack = time.Second

// election is the last one in etcd that the node has seen.
type election struct {
	// moving says that the node's session is still as it was then, at revision session.
	moving  bool
	session ha.Revision
	// settledAt is when no lease from before it can still let a node run anything.
	settledAt clock.Instant
}

// EtcdLeaderChanged moves the session to a lease that etcd's last leader does not know.
// One that was only frozen finds all its leases overdue when it wakes, and etcd 3.4
// lets it revoke them through its successor, however well they were renewed there.
func (e *Engine) EtcdLeaderChanged() {
	e.queue(func() {
		if holder := e.session.holder; holder != nil {
			holder.Outdate()
		}
		if e.calls.fresh {
			e.locate(e.view.Rev) // the new leader may have been forced to go on alone
		}
		e.lineage.election = election{moving: true, session: e.view.Sessions.Rev(e.Node)}
	})
}

// leaseInDoubt reports whether the old leader may have ended a node's lease early. A node that is cut off before its
// move runs on by its last renewal. This node's own move shows from when etcd, which may have been full, allowed one.
func (e *Engine) leaseInDoubt(node string) bool {
	if e.lineage.runsOutAt == nil {
		e.lineage.runsOutAt = map[string]clock.Instant{}
	}
	last := &e.lineage.election
	if rev := e.view.Sessions.Rev(e.Node); last.moving && rev != 0 && rev != last.session {
		*last = election{settledAt: e.now.Add(e.configs.whole.Timing.Lease + moveSlack)}
	}
	if node == "" || node == e.Node || e.view.Sessions.Rev(node) != 0 {
		delete(e.lineage.runsOutAt, node)
		return false
	}
	// A node that alone may not write has never moved, so it may have renewed the lease until it ended.
	if e.rivals.heard[node].ReadOnly && e.lineage.runsOutAt[node] == 0 {
		e.lineage.runsOutAt[node] = e.now.Add(e.configs.whole.Timing.Lease + moveSlack)
	}
	return last.moving || e.waitsUntil(max(last.settledAt, e.lineage.runsOutAt[node]))
}
