package systemd

import (
	"strings"

	"smd/internal/sys/wakeup"
)

// watcher is told whenever one of its units may have changed. The lock of the bus guards it.
type watcher struct {
	changes wakeup.Signal
	units   map[string]bool
}

func watch(unit string) *watcher {
	w := &watcher{changes: wakeup.New(), units: map[string]bool{unit: true}}
	bus.Lock()
	defer bus.Unlock()
	if bus.watchers == nil {
		bus.watchers = map[*watcher]bool{}
	}
	bus.watchers[w] = true
	return w
}

// cover watches a group's parts from now on. A new part may have changed
// before it was watched, so it counts as a change.
func (w *watcher) cover(g group) {
	units := map[string]bool{}
	for _, p := range g {
		units[p.name] = true
		units[p.id] = true
		if p.accepts {
			units[strings.TrimSuffix(p.id, ".socket")+"@"] = true
		}
	}
	bus.Lock()
	defer bus.Unlock()
	for unit := range units {
		if !w.units[unit] {
			w.changes.Raise()
		}
	}
	w.units = units
}

func (w *watcher) stop() {
	bus.Lock()
	defer bus.Unlock()
	delete(bus.watchers, w)
}

// wake tells the watchers of a unit or of its template. For "" it tells them all.
func wake(unit string) {
	template := unit[:strings.IndexByte(unit, '@')+1]
	bus.Lock()
	defer bus.Unlock()
	for w := range bus.watchers {
		if unit == "" || w.units[unit] || template != "" && w.units[template] {
			w.changes.Raise()
		}
	}
}
