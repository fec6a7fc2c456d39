package services

import (
	"fmt"

	"smd/internal/driver"
	"smd/internal/health"
	"smd/internal/state"
	"smd/internal/text/say"
)

// ledger returns the service's ledger entry. It may be newer than the stored one, so that a
// restart does not wait for the store.
func (s *Supervisor) ledger(svc *service) state.LedgerEntry {
	if svc.entry != nil {
		return svc.entry.After(svc.control)
	}
	return s.world.View.Ledger.Value(svc.key).After(svc.control)
}

// updateLedger refills, marks or quarantines a service as time passes and the node's role
// changes.
func (s *Supervisor) updateLedger(svc *service) {
	if !s.world.Informed {
		return
	}
	before := s.ledger(svc)
	role := s.role(svc)
	entry := before.NoLaterThan(s.world.Time)
	if role.Suspect == svc.spec.Name && entry.Last.Epoch != role.Epoch && !svc.top.present() {
		record := state.Failure{At: s.world.Time, Epoch: role.Epoch, Reason: "was starting when its node died, as on every other controller"}
		entry, _ = health.Fail(entry, svc.spec.Restart, record, true)
		s.log(state.EventServiceFailed, svc, svc.spec.Name+" "+record.Reason, driver.Result{})
	}
	if why := s.refillReason(svc, entry); why != "" {
		entry = health.Refill(entry)
		s.log(state.EventServiceRecovered, svc, why, driver.Result{})
	}
	entry.Quarantine = s.quarantineReason(svc, entry)
	if entry.Quarantine != "" && before.Quarantine == "" {
		s.log(state.EventQuarantined, svc, fmt.Sprintf("%s is quarantined on %s: %s", svc.spec.Name, s.node, entry.Quarantine), driver.Result{})
	}
	if entry != before {
		svc.entry = &entry
	}
}

// refillReason says why an entry's failures are forgiven now, if they are.
func (s *Supervisor) refillReason(svc *service, entry state.LedgerEntry) string {
	if entry.Failures == 0 {
		return ""
	}
	// Running well as a standby does not make up for a failure as the active.
	if svc.top.Phase == Up || (svc.base.Phase == Up && entry.Last.Epoch == 0) {
		stable := svc.spec.Restart.StableAfter
		if svc.failure != nil || svc.base.StopReason != "" || svc.unsureWatch() != nil || svc.control.UnmanagedBy != "" || s.waitUntil(svc.healthySince.Add(stable)) {
			return ""
		}
		return fmt.Sprintf("%s has been healthy for %s, so its restart budget is full again", svc.spec.Name, say.Duration(stable))
	}
	view := s.world.View
	active := view.Active(svc.spec.Domain)
	there := view.Services.Value(state.OnNode(active, svc.spec.Name))
	theirs := view.Entry(active, svc.spec.Name)
	if active == "" || active == s.node || there.State != state.EnabledActive || theirs.Failures > 0 ||
		s.waitUntilTime(health.ExpiresAt(entry, there.Since)) {
		return ""
	}
	return fmt.Sprintf("%s has long been stable on %s, so its failures on %s are forgotten", svc.spec.Name, active, s.node)
}

// quarantineReason says why a marked service stays on this node.
func (s *Supervisor) quarantineReason(svc *service, entry state.LedgerEntry) string {
	role := s.role(svc)
	switch {
	case !entry.Marked || !svc.base.intent.Run:
		return ""
	case svc.spec.Domain == "":
		return "it runs on every controller, so there is nowhere to move it"
	case !svc.top.intent.Run && entry.Last.Epoch == 0:
		return "it fails on a standby"
	case !svc.top.intent.Run:
		return ""
	case role.QuarantineReason != "" && entry.Last.Epoch == role.Epoch && s.world.View.Entry(s.node, svc.spec.Name).Marked:
		return role.QuarantineReason
	}
	return entry.Quarantine
}
