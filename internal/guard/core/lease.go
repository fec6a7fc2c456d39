package core

import (
	"fmt"
	"maps"

	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// Deadline is when the lease lapses, or lapsed.
func (g *Guard) Deadline() clock.Instant { return g.authority.Grant.Deadline }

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
func (g *Guard) superseded(e Superseded) {
	if open := g.authority.Armed[e.Domain]; open != 0 && open < e.Epoch {
		g.authority.Grant.Deadline = g.now
		g.enforceDeadline(fmt.Sprintf("another node announces an address of domain %s under epoch %d", e.Domain, e.Epoch))
	}
}

// enforceDeadline ends all that ran under the lease, if its deadline has come. Why is empty if time alone has brought that.
func (g *Guard) enforceDeadline(why string) {
	domains, lapsed := g.authority.Expire(g.now)
	if !lapsed {
		return
	}
	session := g.authority.Grant.Session
	g.notify(wire.Event{Kind: wire.Lapsed, Session: session, Refused: why})
	g.evictAll(ha.ErrLapsed)
	g.killTasksOf(session)
	if len(domains) > 0 {
		g.emit(ReportLapse{Domains: domains})
	}
}

// disarm closes an epoch, and replies once what ran under it has been ended.
func (g *Guard) disarm(from caller, domain string, epoch uint64) {
	g.authority.Close(domain, epoch)
	closed := func(u *unit) bool { return u.spec.Service.Domain == domain && u.spec.Epoch <= epoch }
	g.evict(closed, fmt.Errorf("epoch %d of domain %s is closed", epoch, domain), from)
}

// copyAuthority returns a copy that later steps do not change.
func (g *Guard) copyAuthority() ha.Authority {
	a := g.authority
	a.Armed = maps.Clone(a.Armed)
	a.Closed = maps.Clone(a.Closed)
	return a
}

// Holds reports whether an epoch of a domain is open.
func (g *Guard) Holds(domain string, epoch uint64, now clock.Instant) bool {
	return g.authority.Allows(domain, epoch, now) == nil
}

// Tenure returns the node's settings, and the open epoch of a domain or zero.
func (g *Guard) Tenure(domain string) (wire.Settings, uint64) {
	return g.settings, g.authority.Armed[domain]
}
