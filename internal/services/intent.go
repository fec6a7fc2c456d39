package services

import (
	"cmp"
	"fmt"
)

// intentFor says whether a vertex should be up.
func (s *Supervisor) intentFor(svc *service, v *vertex) Intent {
	role := s.role(svc)
	switch {
	case s.world.Evict != "":
		return Intent{Why: s.world.Evict}
	case svc.exclusive(v) && !role.Run:
		return Intent{Why: cmp.Or(role.Why, "its domain is not in the config")}
	case svc.exclusive(v) && v.present() && svc.epoch != role.Epoch:
		return Intent{Why: "it was not started under the present epoch"}
	case v != svc.base && s.task(svc).Demote != "":
		return Intent{Why: s.task(svc).Demote}
	case !s.world.Informed:
		// The cases below rest on the view, which may be too old to stop anything for.
	case svc.removed:
		return Intent{Why: "it was removed from the config"}
	case svc.replacement != nil && !s.defersChange(svc):
		return Intent{Why: "its config has changed"}
	case svc.stoppedBy != "":
		return Intent{Why: "stopped by " + svc.stoppedBy}
	}
	return Intent{Run: true}
}

// applyHold changes a vertex's intent if it must wait before its next start, or before its
// next try to stop.
func (s *Supervisor) applyHold(svc *service, v *vertex) {
	if v.Phase == Stuck {
		v.intent.Hold = s.waitUntil(v.notBefore)
		return
	}
	if !v.intent.Run || v.Phase != Down {
		return
	}
	entry := s.ledger(svc)
	role := s.role(svc)
	// A delay from an earlier epoch does not apply: each epoch gives a service one try at once.
	delayApplies := svc.spec.Domain == "" || entry.Last.Epoch == role.Epoch
	held := Intent{Run: true, Hold: true}
	switch {
	case svc.top.confirming():
		held.Why = "making sure that it has stopped"
	case !s.world.Informed:
		held.Why = "waiting to hear from the cluster"
	case s.world.OnlyExclusive != "" && !svc.exclusive(v):
		held.Parked = true
		held.Why = s.world.OnlyExclusive
	case s.world.Asking && !svc.exclusive(v):
		held.Why = "making sure that no other cluster has this name"
	case !svc.established:
		old := s.awaitedBy(svc)
		held.Parked = old.base.Phase == Stuck
		held.Why = fmt.Sprintf("waiting for %s of the earlier config to stop first", old.spec.Name)
	case svc.downByFailure && s.suspendedReason(svc) != "":
		held.Parked = true
		held.Why = fmt.Sprintf("%s; not restarted, as %s", entry.Last.Reason, s.suspendedReason(svc))
	case delayApplies && entry.Marked && s.waitUntilTime(entry.NextTry):
		held.Parked = true
		held.Why = entry.Last.Reason + "; its restart budget is spent"
		if entry.Quarantine != "" {
			held.Why = fmt.Sprintf("quarantined: %s, with its restart budget spent; %s", entry.Last.Reason, entry.Quarantine)
		}
	case delayApplies && s.waitUntilTime(entry.NextTry):
		held.Why = fmt.Sprintf("%s; waiting for restart %d of %d", entry.Last.Reason, entry.Failures, svc.spec.Restart.Budget)
	case v != svc.base && svc.base.serving() && s.promotionHold(svc) != "":
		held.Parked = s.task(svc).Lasting
		held.Why = s.promotionHold(svc)
	case svc.exclusive(v) && svc.lingers() && !role.Covered:
		held.Why = "waiting for the store to record what a takeover from this node must wait for"
	case s.waitUntil(svc.nextRun):
		held.Why = "it exited with status 0, as it may, and starts again in a moment"
	case s.waitUntil(v.notBefore):
		held.Why = "the guard refused to start it"
	default:
		return
	}
	v.intent = held
}

// suspendedReason says why a failure of the service must not be acted on now. It is empty if
// it may be.
func (s *Supervisor) suspendedReason(svc *service) string {
	switch {
	case svc.control.UnmanagedBy != "":
		return "it is unmanaged"
	case s.world.View.Paused():
		return "automatic recovery is paused"
	case !s.world.Informed:
		return "this node has yet to hear from the cluster"
	}
	return ""
}
