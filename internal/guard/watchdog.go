package guard

import (
	"os"
	"sync"
	"time"

	"smd/internal/guard/core"
	"smd/internal/guard/watchdog"
	"smd/internal/sys/wakeup"
)

// watchdogFeeder owns the node's watchdog. A device can be slow, so it has
// a lock of its own, which is taken before the guard's.
type watchdogFeeder struct {
	wake wakeup.Signal

	mu sync.Mutex
	watchdog.Feeder
	starving bool
}

// runWatchdog updates the watchdog for as long as the guard lives.
func (g *guard) runWatchdog() {
	for {
		var tick <-chan time.Time
		if pause := g.updateWatchdog(); pause > 0 {
			tick = time.After(pause)
		}
		select {
		case <-tick:
		case <-g.watchdog.wake:
		}
	}
}

// updateWatchdog does with the device what the core says, and tells the core what came of it.
// It returns how soon to do so again, or zero if only new settings can give it anything to do.
func (g *guard) updateWatchdog() time.Duration {
	w := &g.watchdog
	w.mu.Lock()
	defer w.mu.Unlock()

	wasArmed := w.Armed.Device != ""
	g.mu.Lock()
	now := g.stepLocked(core.Tick{})
	order := g.core.Watchdog(now, wasArmed)
	g.mu.Unlock()

	protection := w.Update(order.Want, order.Starve)
	// A starving device resets the node as it was armed, whatever the setting says now.
	resetStands := order.Starve && protection.ResetWithin == 0
	if (wasArmed || w.Armed.Device != "") && !resetStands {
		g.noteReset(protection.ResetWithin)
	}
	g.step(core.WatchdogUpdated{Protection: protection})
	starving := order.Starve && w.Armed.Device != ""
	if starving && !w.starving {
		g.log.Error("the watchdog is not fed while services of a closed epoch may be running")
	}
	w.starving = starving
	return w.Pause(order.Want, order.Starve)
}

// noteReset also tells the next guard, which must not open a starving device to ask it.
func (g *guard) noteReset(within time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if within != g.resetWithin {
		g.resetWithin = within
		g.journal.rewrite()
	}
}

// releaseWatchdog disarms the device for the guard's exit, unless something is left. It then returns how soon the node resets.
func (g *guard) releaseWatchdog() (resetWithin time.Duration) {
	w := &g.watchdog
	w.mu.Lock() // never unlocked, so that nothing arms it again
	g.mu.Lock()
	clean, resetWithin := g.core.Clean(), g.resetWithin
	g.mu.Unlock()
	armed := w.Armed.Device != ""
	if !clean && (armed || resetWithin != 0) {
		g.log.Error("a service has not stopped, so the watchdog will reset this node")
		return resetWithin
	}
	if armed {
		g.noteReset(0)
	}
	_ = w.Disarm() // one that will not stop is among the unstoppable now
	for _, o := range w.Unstoppable {
		if err := watchdog.Keep(o.FD, g.opts.Shell, os.Getenv(UnitVar) != ""); err != nil {
			g.log.Error("the watchdog has nowayout, so it will reset this node unless smd starts again in time", "device", o.Device, "error", err)
		}
	}
	return 0
}
