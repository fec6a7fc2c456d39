package engine

import (
	"fmt"
	"time"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/state"
)

// A takeover may count on this node's watchdog, so a change to it takes three steps.
// The node's records stop counting on the old setting, then the guard is given the
// new one, and the records count on that once the guard has confirmed it.

// configureGuard gives the guard its settings. They go before any request that is made under a new config.
func (e *Engine) configureGuard() {
	g := &e.guard
	if !g.connected {
		return
	}
	watchdog := e.wantedWatchdog()
	if g.protection.ResetWithin != 0 && !sameWatchdog(g.protection.For, watchdog) && e.watchdogIsCountedOn() {
		watchdog = g.protection.For
	}
	if !sameWatchdog(g.protection.For, watchdog) {
		// The report is void even if its setting returns, since the guard takes this one in between.
		g.protection.ResetWithin = 0
	}
	leftovers := watchdog != nil && e.mayHaveLeftovers()
	if g.settings != nil && g.settingsOf == e.configs.whole && g.settings.ClusterID == e.lineage.own.ID &&
		sameWatchdog(g.settings.Watchdog, watchdog) && g.settings.MayHaveLeftovers == leftovers && g.settings.Paused == e.view.Paused() {
		return
	}
	g.settingsOf = e.configs.whole
	g.settings = wire.SettingsOf(e.configs.whole, e.Node)
	g.settings.Watchdog = watchdog
	g.settings.MayHaveLeftovers = leftovers
	g.settings.ClusterID = e.lineage.own.ID
	g.settings.Paused = e.view.Paused()
	e.ask(wire.Request{Op: wire.Configure, Settings: g.settings}, nil)
}

func (e *Engine) wantedWatchdog() *config.Watchdog {
	if node, _ := e.configs.whole.Node(e.Node); e.controller() {
		return node.Watchdog
	}
	return nil
}

func sameWatchdog(a, b *config.Watchdog) bool { return a == b || (a != nil && b != nil && *a == *b) }

// watchdogIsCountedOn reports whether a stored record may let a takeover from this node rest on its watchdog.
func (e *Engine) watchdogIsCountedOn() bool {
	for name := range e.view.Domains.All() {
		if e.countsOnWatchdog(name) {
			return true
		}
	}
	return !e.calls.fresh
}

func (e *Engine) countsOnWatchdog(domain string) bool {
	record := e.view.Domains.Value(domain)
	return !e.calls.fresh || (record.Holder == e.Node && record.Watchdog != 0)
}

// mayHaveLeftovers reports whether a takeover may count on the watchdog for a domain that the node has yet to find stopped.
func (e *Engine) mayHaveLeftovers() bool {
	for name, d := range e.domains {
		if d.armed == 0 && e.countsOnWatchdog(name) && !e.services.Summary(name).Stopped() {
			return true
		}
	}
	return false
}

// confirmedReset is the guard's word on how soon the watchdog resets the node. It is zero while a change is under way.
func (e *Engine) confirmedReset() time.Duration {
	g, wanted := &e.guard, e.wantedWatchdog()
	if wanted == nil || g.settings == nil || !sameWatchdog(g.settings.Watchdog, wanted) || !sameWatchdog(g.protection.For, wanted) {
		return 0
	}
	return g.protection.ResetWithin
}

func (e *Engine) watchdogProblems() []state.Alarm {
	wanted := e.wantedWatchdog()
	if wanted == nil || e.confirmedReset() != 0 {
		return nil
	}
	why := "its guard has yet to arm it"
	if p := e.guard.protection; p.Fault != "" && sameWatchdog(p.For, wanted) {
		why = p.Fault
	}
	return []state.Alarm{state.AlarmWatchdog.Raise(e.Node, fmt.Sprintf("no takeover can count on the watchdog of %s: %s", e.Node, why), wanted.Device)}
}
