package services

import (
	"slices"

	"smd/internal/config"
	"smd/internal/state"
)

// orderReplacements makes each new or changed service wait until the removed and changed
// ones have stopped. It may need their port or their files, and the config does not tell.
func (s *Supervisor) orderReplacements() {
	s.outgoing = nil
	s.deferred = nil
	for _, svc := range s.services {
		switch {
		case s.defersChange(svc) && svc.turn.Phase == state.TurnHalted:
		case s.defersChange(svc):
			s.deferred = append(s.deferred, svc)
		case svc.outdated():
			s.outgoing = append(s.outgoing, svc)
		}
	}
	for _, svc := range s.services {
		svc.established = svc.established || svc.base.present() || s.awaitedBy(svc) == nil
		svc.added = svc.added && !svc.established
		// An outgoing service would wait for itself, and be dropped unseen.
		defers := !svc.established && !svc.outdated() && slices.ContainsFunc(s.outgoing, func(old *service) bool { return mayFind(svc.spec, old.spec) })
		switch {
		case defers && svc.base.Phase == Unprobed:
			svc.probeDeferred = true
			svc.markGone()
		case !defers && svc.probeDeferred:
			svc.probeDeferred = false
			for _, v := range svc.vertices() {
				v.Phase = Unprobed
			}
		}
	}
}

// awaitedBy returns a service of the earlier config that must stop before this one starts, if there is one.
// One that awaits its turn holds back only what is new and that nothing waits for, or its wait would be an outage.
func (s *Supervisor) awaitedBy(svc *service) *service {
	if len(s.outgoing) > 0 {
		return s.outgoing[0]
	}
	waitsForIt := func(other *service) bool {
		return slices.Contains(slices.Concat(other.spec.Needs, other.spec.After, other.spec.StartAfter), svc.spec.Name)
	}
	if len(s.deferred) > 0 && svc.added && !slices.ContainsFunc(s.services, waitsForIt) {
		return s.deferred[0]
	}
	return nil
}

// mayFind reports whether a probe of a new service could find an old one, and so stop it out of turn as a leftover.
func mayFind(next, old *config.Service) bool {
	if next.Traits().Undo == config.UndoByKill {
		return false
	}
	return next.Resource() == old.Resource() || next.Kind() == old.Kind() && next.Domain == old.Domain
}
