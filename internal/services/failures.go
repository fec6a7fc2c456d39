package services

import (
	"fmt"
	"strings"

	"smd/internal/health"
	"smd/internal/services/driver"
	"smd/internal/state"
)

// ailment is a failure of a service that was running.
type ailment struct {
	driver.Result
	// final says that the service has ended, so that no later answer of a check takes the failure back.
	final bool
	// excused says that it happened while an operator had the service in hand.
	excused bool
}

// ail notes a failure. What follows is decided with the next plan, which knows
// whether the service is still wanted.
func (s *Supervisor) ail(svc *service, a ailment) {
	if svc.base.serving() && (svc.ailment == nil || !svc.ailment.final) {
		svc.ailment, s.stale = &a, true
	}
}

// recover acts on a failure, unless recovery is suspended.
func (s *Supervisor) recover(svc *service) {
	switch v := svc.top; {
	case v.Phase != Checking || v.Doom != "":
	case svc.control.UnmanagedBy != "":
		// Its checks are suspended, so they could never pass.
		s.ready(svc, v)
	case !s.until(v.began.Add(svc.spec.StartTimeout)):
		s.fail(svc, v, s.unready(svc), v.intent.Run)
	}
	a := svc.ailment
	if a == nil {
		return
	}
	if svc.base.intent.Run && s.suspended(svc) != "" {
		a.excused = a.excused || svc.control.UnmanagedBy != ""
		return
	}
	// Whatever fails while it is being taken down, or with something that it needs, is not to blame.
	blamed := !a.excused && svc.base.intent.Run && svc.base.Doom == "" && !s.needFailed(svc) &&
		(svc.top.intent.Run || !svc.top.present())
	s.fail(svc, svc.base, a.Result, blamed)
	// The operator may have started it again by hand, and then its dependents need no restart.
	svc.base.Alone = a.excused
}

func (s *Supervisor) needFailed(svc *service) bool {
	for _, name := range svc.spec.Needs {
		if need := s.byName[name]; need != nil && svc.top.present() && (need.ailment != nil || !need.top.serving()) {
			return true
		}
	}
	return false
}

// fail takes a service down, and if it is to blame enters the failure in the ledger.
func (s *Supervisor) fail(svc *service, v *vertex, r driver.Result, blamed bool) {
	svc.ailment, svc.watches, s.stale = nil, nil, true
	v.Alone, svc.top.Alone = false, false
	svc.base.doom(r.Reason)
	// An agent's stop also clears up after a death, so it is never skipped.
	if r.Presence == driver.Absent && !svc.spec.Agent() {
		svc.gone()
	}
	if !blamed {
		return
	}
	failure := state.Failure{At: s.world.Time, Epoch: s.role(svc).Epoch, Reason: r.Reason, Output: r.Output}
	entry, next := health.Fail(s.ledger(svc), svc.spec.Restart, failure, r.Hopeless)
	svc.entry, svc.fell = &entry, true
	s.log("service-failed", svc, fmt.Sprintf("%s %s; %s", svc.spec.Name, r.Reason, next), r.Output)
}

// ledger returns the service's entry, which is ahead of the store: restarts do not wait for it.
func (s *Supervisor) ledger(svc *service) state.LedgerEntry {
	if svc.entry != nil {
		return svc.entry.After(svc.control)
	}
	return s.world.View.Ledger.Value(svc.key).After(svc.control)
}

// tendLedger makes the changes to an entry that come with time and with the node's role.
func (s *Supervisor) tendLedger(svc *service) {
	if !s.world.Informed {
		return
	}
	before, role := s.ledger(svc), s.role(svc)
	entry := before
	if role.Suspect == svc.spec.Name && entry.Last.Epoch != role.Epoch && !svc.top.present() {
		failure := state.Failure{At: s.world.Time, Epoch: role.Epoch, Reason: "was starting when its node died, as on every other controller"}
		entry, _ = health.Fail(entry, svc.spec.Restart, failure, true)
		s.log("service-failed", svc, svc.spec.Name+" "+failure.Reason, "")
	}
	if why := s.refill(svc, entry); why != "" {
		entry = health.Refill(entry)
		s.log("service-recovered", svc, why, "")
	}
	if entry.Quarantine = s.quarantine(svc, entry); entry.Quarantine != "" && before.Quarantine == "" {
		s.log("quarantined", svc, fmt.Sprintf("%s is quarantined on %s: %s", svc.spec.Name, s.node, entry.Quarantine), "")
	}
	if entry != before {
		svc.entry = &entry
	}
}

// refill says why an entry's failures are forgiven now, if they are.
func (s *Supervisor) refill(svc *service, entry state.LedgerEntry) string {
	if entry.Failures == 0 {
		return ""
	}
	// Being well as a standby says nothing of a failure as the active.
	if svc.top.Phase == Up || (svc.base.Phase == Up && entry.Last.Epoch == 0) {
		stable := svc.spec.Restart.StableAfter
		if svc.ailment != nil || svc.base.Doom != "" || svc.doubted() != nil || svc.control.UnmanagedBy != "" || s.until(svc.healthySince.Add(stable)) {
			return ""
		}
		return fmt.Sprintf("%s has been healthy for %s, so its restart budget is full again", svc.spec.Name, stable)
	}
	view := s.world.View
	active := view.Active(svc.spec.Domain)
	there, theirs := view.Services.Value(state.OnNode(active, svc.spec.Name)), view.Entry(active, svc.spec.Name)
	if active == "" || active == s.node || there.State != state.EnabledActive || theirs.Failures > 0 ||
		s.untilTime(health.ExpiresAt(entry, there.Since)) {
		return ""
	}
	return fmt.Sprintf("%s has long been stable on %s, so its failures on %s are forgotten", svc.spec.Name, active, s.node)
}

// quarantine says why a marked service stays on this node.
func (s *Supervisor) quarantine(svc *service, entry state.LedgerEntry) string {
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
	case role.Stay != "" && entry.Last.Epoch == role.Epoch && s.world.View.Entry(s.node, svc.spec.Name).Marked:
		return role.Stay
	}
	return entry.Quarantine
}

// unready is the failure of a service whose checks did not pass in time.
func (s *Supervisor) unready(svc *service) driver.Result {
	r := driver.Result{Presence: driver.Running, Reason: fmt.Sprintf("was not ready within %s", svc.spec.StartTimeout)}
	var waiting []string
	for _, w := range svc.watches {
		if w.check != nil && !w.passed && w.Last.Reason != "" {
			waiting, r.Output = append(waiting, w.Last.Reason), w.Last.Output
		}
	}
	if len(waiting) > 0 {
		r.Reason += ": " + strings.Join(waiting, "; ")
	}
	return r
}
