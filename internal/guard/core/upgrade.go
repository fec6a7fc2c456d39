package core

import (
	"maps"
	"slices"
	"time"

	"smd/internal/driver"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// Saved is an idle guard's state, as it passes to a new program. The shell owns the format in which it travels.
type Saved struct {
	Authority ha.Authority
	Settings  wire.Settings
	Units     map[string]SavedUnit
	// Tasks holds the results that are kept.
	Tasks map[string]wire.Event
}

// SavedUnit has the fields of an idle unit.
type SavedUnit struct {
	Spec                         driver.Unit
	Last                         driver.Result
	Order, Unconfirmed, FailedIn uint64
	Held, Live, Up, Evicted      bool
}

// Idle reports whether the guard can replace its program, which enforces no
// deadline for the given pause. Nothing may be under way, and no deadline that near.
func (g *Guard) Idle(pause time.Duration, now clock.Instant) bool {
	busy := len(g.actions) > 0 || len(g.runningTasks) > 0 || len(g.evictions) > 0 || g.survivors
	// The next program would know of no leftover, and may get no instance with which to end one.
	busy = busy || len(g.latestFirst((*unit).leftover)) > 0
	deadlineNear := false
	for domain := range g.authority.Armed {
		deadlineNear = deadlineNear || g.Deadline(domain).Sub(now) < pause
	}
	return !busy && !deadlineNear && !g.leaving && !g.Closing()
}

// Save describes a guard that is Idle.
func (g *Guard) Save() Saved {
	saved := Saved{
		Authority: g.copyAuthority(),
		Settings:  g.settings,
		Units:     map[string]SavedUnit{},
		Tasks:     map[string]wire.Event{},
	}
	for id, t := range g.tasks {
		saved.Tasks[id] = *t.outcome
	}
	for name, u := range g.units {
		saved.Units[name] = SavedUnit{
			Spec: u.spec, Last: u.last, Order: u.order, Unconfirmed: u.unconfirmed, FailedIn: u.failedIn,
			Held: u.held, Live: u.live, Evicted: u.evicted,
			// The instance of a unit that is not live is not passed on, so no news of its end can come.
			Up: u.up && u.live,
		}
	}
	return saved
}

// restore opens an instance for each live unit, for the shell to resume.
func (g *Guard) restore(saved Saved) {
	g.authority = saved.Authority
	for _, id := range slices.Sorted(maps.Keys(saved.Tasks)) {
		outcome := saved.Tasks[id]
		g.tasks[id] = &task{id: g.newID(), outcome: &outcome}
	}
	for _, name := range slices.Sorted(maps.Keys(saved.Units)) {
		s := saved.Units[name]
		u := &unit{
			spec: s.Spec, last: s.Last, order: s.Order, unconfirmed: s.Unconfirmed, failedIn: s.FailedIn,
			held: s.Held, live: s.Live, up: s.Up, evicted: s.Evicted,
		}
		g.units[name] = u
		g.starts = max(g.starts, u.order)
		if u.live {
			g.openInstance(u)
		}
	}
	if saved.Settings.Node != "" {
		g.configure(saved.Settings)
	}
}
