package services

import (
	"fmt"
	"strings"

	"smd/internal/driver"
	"smd/internal/health"
	"smd/internal/state"
	"smd/internal/text/say"
)

// pendingFailure is a failure of a running service that has not been acted on yet.
type pendingFailure struct {
	driver.Result
	// final says that the service has ended, so that no later answer of a check takes the failure back.
	final bool
	// excused says that the service was unmanaged meanwhile, so the failure does not count against it.
	excused bool
}

// noteFailure remembers a failure. What follows is decided with the next plan, which knows
// whether the service is still wanted.
func (s *Supervisor) noteFailure(svc *service, f pendingFailure) {
	if svc.base.serving() && (svc.failure == nil || !svc.failure.final) {
		svc.failure = &f
		s.stale = true
	}
}

// handleFailure acts on a failure, unless recovery is suspended.
func (s *Supervisor) handleFailure(svc *service) {
	switch v := svc.top; {
	case v.Phase != Checking || v.StopReason != "" || svc.restarting:
	case svc.control.UnmanagedBy != "":
		// Its checks are suspended, so they could never pass.
		s.ready(svc, v)
	case !s.waitUntil(v.began.Add(svc.startTimeout())):
		s.fail(svc, v, s.notReadyResult(svc), v.intent.Run)
	}
	f := svc.failure
	if f == nil {
		return
	}
	if svc.base.intent.Run && svc.exitedAsPlanned(f.Result) {
		s.startAgain(svc, f.Result)
		return
	}
	if svc.base.intent.Run && s.suspendedReason(svc) != "" {
		f.excused = f.excused || svc.control.UnmanagedBy != ""
		return
	}
	// A service is not to blame if it fails while it is being stopped, or together with something that it needs.
	blamed := !f.excused && svc.base.intent.Run && svc.base.StopReason == "" && !s.needFailed(svc) &&
		(svc.top.intent.Run || !svc.top.present())
	s.fail(svc, svc.base, f.Result, blamed)
	// The operator may have started it again by hand, and then its dependents need no restart.
	svc.base.Alone = f.excused
}

// needFailed reports whether something that the service needs has failed or is not running.
func (s *Supervisor) needFailed(svc *service) bool {
	for _, name := range svc.spec.Needs {
		if need := s.byName[name]; need != nil && svc.top.present() && (need.failure != nil || !need.top.serving()) {
			return true
		}
	}
	return false
}

// fail takes a service down, and if it is to blame enters the failure in the ledger.
func (s *Supervisor) fail(svc *service, v *vertex, r driver.Result, blamed bool) {
	svc.failure = nil
	svc.watches = nil
	svc.restarting = false
	svc.nextRun = 0
	s.stale = true
	v.Alone = false
	svc.top.Alone = false
	svc.base.requestStop(r.Reason)
	// A service that has ended needs no stop, unless it has an agent, whose stop also cleans up.
	if r.Presence == driver.Absent && !svc.spec.Agent() {
		svc.markGone()
	}
	if !blamed {
		return
	}
	record := state.Failure{At: s.world.Time, Epoch: s.role(svc).Epoch, Reason: r.Reason, Said: r.Said, Output: r.Output}
	entry, next := health.Fail(s.ledger(svc), svc.spec.Restart, record, r.Hopeless)
	svc.entry = &entry
	svc.downByFailure = true
	s.log(state.EventServiceFailed, svc, fmt.Sprintf("%s %s; %s", svc.spec.Name, r.Reason, next), r)
}

// notReadyResult is the failure of a service whose checks did not pass in time.
func (s *Supervisor) notReadyResult(svc *service) driver.Result {
	r := driver.Result{Presence: driver.Running, Reason: fmt.Sprintf("was not ready within %s", say.Duration(svc.startTimeout()))}
	var waiting []string
	for _, w := range svc.watches {
		if w.check != nil && !w.passed && w.Last.Reason != "" {
			waiting = append(waiting, w.Last.Reason)
			r.Output = w.Last.Output
		}
	}
	if len(waiting) > 0 {
		r.Reason += ": " + strings.Join(waiting, "; ")
	}
	return r
}
