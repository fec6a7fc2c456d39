package engine

import (
	"time"

	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// moveSlack is how much later than this node another may have moved to its new lease. It also covers etcd's rounding of a lease.
const moveSlack = time.Second

// doubts is what the node knows of leases that etcd's old leader may have ended early.
type doubts struct {
	// settledAt is when no lease from before the last election can still let a node run anything. It is zero until
	// this node has moved to a later lease, and so at its start too, since it cannot know what elections it has missed.
	settledAt clock.Instant
	// ended is by domain.
	ended map[string]endedSession
	// holders names each domain's holder, if its lease is in doubt now. It is replaced, and never changed.
	holders map[string]string
}

// endedSession is a holder's, which lets nothing run after runsOutAt, however it has ended.
type endedSession struct {
	id        ha.SessionID
	runsOutAt clock.Instant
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
		e.lineage.doubts.settledAt = 0
	})
}

// followDoubts works out the domains whose holder's lease the old leader may have ended early. A node that is cut off
// before its move runs on by its last renewal. This node's own move shows from when etcd, which may have been full, allowed one.
func (e *Engine) followDoubts() {
	if !e.onEtcd() || !e.calls.fresh {
		return
	}
	d := &e.lineage.doubts
	leaseFromNow := e.now.Add(e.configs.whole.Timing.Lease + moveSlack)
	if d.settledAt == 0 && e.session.holder != nil && e.session.holder.Moved() {
		d.settledAt = leaseFromNow
	}
	before := d.ended
	d.ended = map[string]endedSession{}
	d.holders = map[string]string{}
	for domain, rec := range e.view.Domains.All() {
		// The session of a spare says nothing of the machine that had its name.
		if rec.Holder == "" || e.view.HeldBy(rec.Holder, rec.Identity) || e.view.KnownOff(domain) {
			continue
		}
		ended, noted := before[domain]
		if !noted || ended.id != rec.Session {
			ended = endedSession{id: rec.Session, runsOutAt: leaseFromNow}
		}
		d.ended[domain] = ended
		// A holder that alone may not write has never moved, so it may have renewed the lease until it ended.
		unmoved := e.rivals.heard[rec.Holder].ReadOnly || d.settledAt == 0 || e.waitsUntil(d.settledAt)
		if unmoved && e.waitsUntil(ended.runsOutAt) {
			d.holders[domain] = rec.Holder
		}
	}
}

// leaseInDoubt reports whether the holder of a domain may still run it, though its lease has ended.
func (e *Engine) leaseInDoubt(domain string) bool { return e.lineage.doubts.holders[domain] != "" }
