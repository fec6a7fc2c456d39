package core

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"smd/internal/driver"
	"smd/internal/guard/wire"
)

// maxHandoverWait bounds the wait for a daemon to hand its domains to another node.
const maxHandoverWait = 5 * time.Minute

// ErrClosing refuses a start, a task or a daemon while Closing is true.
var ErrClosing = errors.New("the guard is stopping everything")

// HasDaemon reports whether a daemon is connected.
func (g *Guard) HasDaemon() bool { return g.daemon != 0 }

// Closing reports whether the guard is stopping everything, or has exited.
func (g *Guard) Closing() bool { return g.shutdown != nil }

func (g *Guard) daemonConnected() {
	g.daemon = g.newID()
	g.shutdownAt = 0
}

func (g *Guard) daemonGone() {
	g.daemon = 0
	if g.leaving {
		g.beginShutdown()
	}
	g.awaitDaemon()
}

func (g *Guard) awaitDaemon() {
	if !g.Closing() && !g.settings.Paused {
		g.shutdownAt = g.now.Add(g.opts.Patience)
	}
}

// stopSignal gives the daemon the time to stop every service in turn, and then
// to send Quit. A second signal ends the wait, and so does the daemon's going.
func (g *Guard) stopSignal() {
	if g.leaving {
		g.beginShutdown()
		return
	}
	g.leaving = true
	g.notify(wire.Event{Kind: wire.Leaving})
	if !g.HasDaemon() || g.Closing() {
		g.beginShutdown()
		return
	}
	wait := g.opts.Patience
	for _, u := range g.units {
		if u.live {
			wait += max(u.spec.Service.StopTimeout, u.last.StopTimeout)
		}
	}
	g.shutdownAt = g.now.Add(min(wait, maxHandoverWait))
}

func (g *Guard) quit(from caller) {
	g.beginShutdown()
	if g.exited {
		g.reply(wire.Event{Result: g.shutdown.result()}, from)
		return
	}
	g.shutdown.callers = append(g.shutdown.callers, from)
}

// beginShutdown ends the tasks, and then stops the services in
// their stop order. It does nothing if that has begun already.
func (g *Guard) beginShutdown() {
	if g.Closing() {
		return
	}
	t := &teardown{}
	g.shutdown = t
	g.shutdownAt = 0
	for _, u := range g.inStopOrder(func(u *unit) bool { return u.held || u.leftover() }) {
		g.cutStartForStop(u)
		if u.spec.Service.Promotable() && u.spec.Epoch != 0 {
			t.steps = append(t.steps, step{action: g.ownAction(u, driver.Demote, u.spec.Epoch)})
		}
		t.steps = append(t.steps, step{action: g.ownAction(u, driver.Stop, 0)})
	}
	for _, id := range slices.Sorted(maps.Keys(g.tasks)) {
		if running := g.tasks[id]; running.report == nil {
			g.killTask(running, ErrClosing)
			t.tasks = append(t.tasks, running)
		}
	}
}

func (g *Guard) advanceShutdown() {
	if g.shutdownAt != 0 && g.now >= g.shutdownAt {
		if g.HasDaemon() {
			g.log(slog.LevelWarn, "the daemon has not handed over in time, so the guard stops everything")
		} else {
			g.log(slog.LevelWarn, "no daemon has connected, so the guard stops everything", slog.Duration("waited", g.opts.Patience))
		}
		g.beginShutdown()
	}
	t := g.shutdown
	if t == nil || g.exited {
		return
	}
	g.advanceTeardown(t)
	g.advanceLosses()
	if !t.done {
		return
	}
	asked := len(t.callers) > 0
	if g.opts.Persistent && !asked && !g.leaving {
		g.reopen()
		return
	}
	if g.lostHookRuns() {
		return
	}
	result := t.result()
	g.reply(wire.Event{Result: result}, t.callers...)
	var exit Exit
	if !asked && !result.OK() {
		exit.Err = errors.New(result.Reason)
	}
	g.exited = true
	g.emit(exit)
}

// reopen readies the guard for the next daemon. It drops the units that have
// stopped, since that daemon would take them for services that failed.
func (g *Guard) reopen() {
	g.shutdown = nil
	for _, u := range g.units {
		u.held = u.held && u.live
	}
}
