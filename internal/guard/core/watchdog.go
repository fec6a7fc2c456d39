package core

import (
	"log/slog"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/sys/clock"
)

// WatchdogOrder is what to do with the watchdog now. WatchdogUpdated answers it.
type WatchdogOrder struct {
	// Want is the device to arm and feed, in place of any other. The daemon changes
	// the setting only once no record counts on the last one.
	Want *config.Watchdog
	// Starve says that something of a closed epoch may be left, so the node must reset unless that
	// ends in time. Whatever Want says, no device may be fed, stopped or opened.
	Starve bool
}

// Watchdog decides about the watchdog, given whether this guard has armed one.
func (g *Guard) Watchdog(now clock.Instant, armed bool) WatchdogOrder {
	order := WatchdogOrder{Want: g.settings.Watchdog, Starve: g.survivors || !g.allEpochsOpen(now)}
	if g.settings.MayHaveLeftovers && !armed {
		// The last guard's journal may lack something, and opening the device would feed it.
		order.Want = nil
	}
	return order
}

// watchdogUpdated tells the daemon of a change, and of the first update after each Configure.
func (g *Guard) watchdogUpdated(p wire.Protection) {
	if !sameWatchdog(p.For, g.settings.Watchdog) {
		return // the setting has changed during the update, so another follows
	}
	if p.Fault != "" && p.Fault != g.protection.Fault {
		g.log(slog.LevelError, p.Fault)
	}
	changed := p.ResetWithin != g.protection.ResetWithin || p.Fault != g.protection.Fault
	p.Exposed = g.protection.Exposed
	g.protection = p
	if changed || g.reportDue {
		g.notify(wire.Event{Kind: wire.Protected, Protection: p})
	}
	g.reportDue = false
}

// exposed leaves the news to the next update of the watchdog, if the daemon waits for that anyway.
func (g *Guard) exposed(reason string) {
	if reason == g.protection.Exposed {
		return
	}
	g.protection.Exposed = reason
	if reason != "" {
		g.log(slog.LevelWarn, reason)
	}
	if !g.reportDue {
		g.notify(wire.Event{Kind: wire.Protected, Protection: g.protection})
	}
}

// expectWatchdog takes a setting. A daemon that connects before it is acted on must not count on the last one.
func (g *Guard) expectWatchdog(want *config.Watchdog) {
	g.reportDue = true
	if !sameWatchdog(want, g.settings.Watchdog) {
		g.protection.ResetWithin = 0
	}
}

func sameWatchdog(a, b *config.Watchdog) bool {
	return a == b || (a != nil && b != nil && *a == *b)
}

// Clean reports whether nothing can be left of any epoch. Only then may a guard disarm the watchdog as it exits.
func (g *Guard) Clean() bool {
	for _, u := range g.units {
		if u.epochInUse() != 0 {
			return false
		}
	}
	return !g.survivors
}

// allEpochsOpen looks at each unit's own epoch, and not only at the lease. If a stop from
// an earlier lease is unfinished, the node that took over counts on the reset.
func (g *Guard) allEpochsOpen(now clock.Instant) bool {
	for _, u := range g.units {
		epoch := u.epochInUse()
		if epoch != 0 && g.authority.Allows(u.spec.Service.Domain, epoch, now) != nil {
			return false
		}
	}
	return true
}

// epochInUse is the latest epoch under which something of the unit may still run, or zero.
func (u *unit) epochInUse() uint64 { return max(u.spec.Epoch, u.unconfirmed) }
