package core

import (
	"slices"

	"smd/internal/driver"
	"smd/internal/guard/wire"
)

// evictClosed ends all that runs under an epoch that is not open. Each domain's takeover allows only for
// that domain's own stops, so none waits for another's.
func (g *Guard) evictClosed(cause error) {
	var domains []string
	units := map[string][]*unit{}
	// The kills wait for this, so the order is worked out once for all domains.
	for _, u := range g.inStopOrder(func(u *unit) bool { return u.spec.Epoch != 0 && g.authority.Armed[u.spec.Service.Domain] == 0 }) {
		domain := u.spec.Service.Domain
		if units[domain] == nil {
			domains = append(domains, domain)
		}
		units[domain] = append(units[domain], u)
	}
	for _, domain := range domains {
		g.evict(units[domain], cause)
	}
	if len(domains) == 0 {
		g.evictions = append(g.evictions, &teardown{}) // a stop may have yet to be confirmed
	}
}

// evict ends what the units run under an epoch, which must be closed. They are in their stop order.
// The kills are ordered at once. The callers get their reply when all is over.
func (g *Guard) evict(units []*unit, cause error, callers ...caller) {
	t := &teardown{callers: callers}
	for _, u := range units {
		u.evicted = true
		g.cut(u, cause, driver.Start, driver.Promote, driver.Probe, driver.Follow, driver.Reload)
		stop := g.ownAction(u, driver.Stop, u.spec.Epoch)
		switch s := &u.spec.Service; {
		case s.Traits().Undo.Sure():
			// A unit that lingers on this node is killed too. Its driver holds the stop to an agent's standard.
			g.killThen(stop)
			t.kills = append(t.kills, stop)
		case s.Promotable():
			demote := g.ownAction(u, driver.Demote, u.spec.Epoch)
			t.steps = append(t.steps, step{action: demote}, step{action: stop, onlyIfFailed: demote})
		default:
			t.steps = append(t.steps, step{action: stop})
		}
	}
	g.evictions = append(g.evictions, t)
}

// killThen kills a service ahead of its queue, and queues a stop that follows the kill.
func (g *Guard) killThen(stop *action) {
	stop.awaitsKill = true
	g.actions[stop.id] = stop
	g.emit(Kill{ID: stop.id, Service: stop.want.Service.Name})
	g.enqueue(stop)
}

func (g *Guard) killDone(id ID) {
	stop := g.actions[id]
	delete(g.actions, id)
	stop.awaitsKill = false
	g.advance(stop.unit)
}

func (g *Guard) advanceEvictions() {
	for _, t := range g.evictions {
		g.advanceTeardown(t)
		if t.done {
			g.reply(wire.Event{Result: t.result()}, t.callers...)
		}
	}
	g.evictions = slices.DeleteFunc(g.evictions, func(t *teardown) bool { return t.done })
}
