package services

import (
	"slices"

	"smd/internal/config"
)

// orderReplacements makes each new or changed service wait until the removed and changed
// ones have stopped. It may need their port or their files, and the config does not tell.
func (s *Supervisor) orderReplacements() {
	s.outgoing = slices.DeleteFunc(slices.Clone(s.services), func(svc *service) bool { return !svc.removed && svc.replacement == nil })
	for _, svc := range s.services {
		svc.established = svc.established || len(s.outgoing) == 0 || svc.base.present()
		defers := !svc.established && slices.ContainsFunc(s.outgoing, func(old *service) bool { return mayFind(svc.spec, old.spec) })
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

// mayFind reports whether a probe of a new service could find an old one, and so stop it out of turn as a leftover.
func mayFind(next, old *config.Service) bool {
	if next.Traits().Undo == config.UndoByKill {
		return false
	}
	return next.Resource() == old.Resource() || next.Kind() == old.Kind() && next.Domain == old.Domain
}
