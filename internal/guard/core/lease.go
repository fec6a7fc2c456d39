package core

import (
	"cmp"
	"fmt"
	"maps"

	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// Deadline is when a domain's epoch ends, or ended. For no domain it is the lease's.
func (g *Guard) Deadline(domain string) clock.Instant { return g.authority.Deadline(domain) }

func (g *Guard) keep(domain string, epoch uint64, keep ha.Keep) error {
	if err := g.authority.Keep(domain, epoch, keep); err != nil {
		return err
	}
	g.enforceDeadline("")
	g.emit(DeadlineMoved{})
	return nil
}

func (g *Guard) extend(grant ha.Grant) error {
	former := g.authority.Grant.Session
	if err := g.authority.Extend(grant, g.now); err != nil {
		return err
	}
	if grant.Session != former {
		g.killTasksOf(former)
	}
	g.emit(DeadlineMoved{})
	return nil
}

// superseded ends the lease early. The store has ended it already, so this node's clock must have stood still.
// Where the link decides, it ends only that domain's epoch.
func (g *Guard) superseded(e Superseded) {
	keep, kept := g.authority.Kept[e.Domain]
	switch open := g.authority.Armed[e.Domain]; {
	case open == 0 || cmp.Or(keep.Rank, open) >= e.Epoch:
	case kept:
		keep.Until = g.now
		g.authority.Kept[e.Domain] = keep
		g.enforceDeadline("a node that comes before this one announces an address of it")
	default:
		g.authority.Grant.Deadline = g.now
		g.enforceDeadline(fmt.Sprintf("another node announces an address of domain %s under epoch %d", e.Domain, e.Epoch))
	}
}

// enforceDeadline ends all that ran under a deadline that has come. Why is empty if time alone has brought that.
func (g *Guard) enforceDeadline(why string) {
	kept := maps.Clone(g.authority.Kept)
	domains, lapsed := g.authority.Expire(g.now)
	if !lapsed && len(domains) == 0 {
		return
	}
	session := g.authority.Grant.Session
	if lapsed {
		g.notify(wire.Event{Kind: wire.Lapsed, Session: session, Refused: why})
	}
	for _, domain := range domains {
		if kept[domain].Until != 0 {
			g.notify(wire.Event{Kind: wire.Closed, Domain: domain, Epoch: g.authority.Closed[domain], Refused: why})
		}
	}
	g.evictClosed(ha.ErrLapsed)
	if lapsed {
		g.killTasksOf(session)
	}
	if len(domains) > 0 && (lapsed || why == "") {
		g.emit(ReportLapse{Domains: domains})
	}
}

// disarm closes an epoch, and replies once what ran under it has been ended.
func (g *Guard) disarm(from caller, domain string, epoch uint64) {
	g.authority.Close(domain, epoch)
	closed := func(u *unit) bool {
		return u.spec.Service.Domain == domain && u.spec.Epoch != 0 && u.spec.Epoch <= epoch
	}
	g.evict(g.inStopOrder(closed), fmt.Errorf("epoch %d of domain %s is closed", epoch, domain), from)
}

// copyAuthority returns a copy that later steps do not change.
func (g *Guard) copyAuthority() ha.Authority {
	a := g.authority
	a.Armed = maps.Clone(a.Armed)
	a.Closed = maps.Clone(a.Closed)
	a.Kept = maps.Clone(a.Kept)
	return a
}

// Holds reports whether an epoch of a domain is open.
func (g *Guard) Holds(domain string, epoch uint64, now clock.Instant) bool {
	return g.authority.Allows(domain, epoch, now) == nil
}

// Tenure returns the node's settings, the open epoch of a domain or zero, and how that is kept.
func (g *Guard) Tenure(domain string) (wire.Settings, uint64, ha.Keep) {
	return g.settings, g.authority.Armed[domain], g.authority.Kept[domain]
}
