package core

import (
	"errors"
	"slices"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/wire"
)

// Journaled reports whether a service belongs in the journal: it runs under
// an epoch, and outlives a guard that dies. A process tree is found without a record.
func Journaled(s *config.Service) bool {
	return s.Domain != "" && s.Traits().Undo != config.UndoByKill
}

// Journal lists what the next guard must end if this one dies now, in the order of the starts.
// An agent stays in it until a probe has confirmed its stop, or the next guard would feed the watchdog.
func (g *Guard) Journal() []driver.Unit {
	recorded := func(u *unit) bool { return u.epochInUse() != 0 && Journaled(&u.spec.Service) }
	var units []driver.Unit
	for _, u := range slices.Backward(g.latestFirst(recorded)) {
		units = append(units, driver.Unit{Service: u.spec.Service, Epoch: u.epochInUse()})
	}
	return units
}

// StopOrder belongs in the journal too, since the ties between two agents may run through services that are not in it.
func (g *Guard) StopOrder() wire.StopOrder { return g.settings.StopOrder }

// pruneJournal has the unit's record dropped, if it no longer needs one.
func (g *Guard) pruneJournal(u *unit) {
	if u.epochInUse() == 0 && Journaled(&u.spec.Service) {
		g.emit(PruneJournal{})
	}
}

// inherit takes on what the last guard left and the sweep has not surely ended,
// and evicts it. A new guard has no open epoch.
func (g *Guard) inherit(e Started) {
	g.survivors = e.Survivors
	g.settings.StopOrder = e.StopOrder
	for _, spec := range e.Left {
		if e.Swept && !spec.Service.Agent() {
			continue
		}
		if CheckAction(driver.Stop, &spec.Service) != nil {
			continue
		}
		u := g.unit(spec.Service.Name)
		u.spec = spec
		u.last = driver.Result{Presence: driver.Unknown, Health: driver.Unsure, Reason: "left by a guard that died"}
		g.markStarted(u)
		u.instance = g.newID()
		g.emit(OpenInstance{ID: u.instance, Service: spec.Service, Inherited: true})
	}
	g.evictClosed(errors.New("its guard has died"))
}
