package services

import (
	"fmt"
	"time"

	"smd/internal/driver"
	"smd/internal/state"
)

const (
	// refusalPause keeps a start that the guard refuses from spinning.
	refusalPause = 100 * time.Millisecond
	// A failed stop is tried again after firstStopRetry, then ever more slowly.
	firstStopRetry = time.Second
	lastStopRetry  = 30 * time.Second
)

// act asks the driver for an action, and registers the handler of its result.
func (s *Supervisor) act(svc *service, v *vertex, action driver.Action, why string) {
	unit := s.unit(svc)
	if svc.exclusive(v) && action != driver.Probe {
		unit.Epoch = svc.epoch
		unit.TrustsKill = !svc.lingers()
	}
	finish := s.stopped
	switch action {
	case driver.Probe:
		v.Phase = Probing
		unit.Wary = svc.spec.Domain != ""
		finish = s.probed
	case driver.Start, driver.Promote:
		v.Phase = Starting
		v.began = s.world.Now
		finish = s.started
		if action == driver.Promote {
			svc.promotionTried = unit.Copies.Promotion
			svc.demotedInStep = false
		}
	default:
		v.Phase = Stopping
		svc.failure = nil
		svc.unwatched = false
		svc.restarting = false
	}
	svc.watches = nil
	svc.copy.askedAt = 0
	var ticket uint64
	ticket = s.ticket(func(r driver.Result, refused string) {
		// A later action, or a reset of the service, makes this result stale.
		if v.ticket == ticket && (v == svc.base || v == svc.top) {
			v.ticket = 0
			s.stale = true
			svc.noteFinding(r)
			finish(svc, v, r, refused)
		}
	})
	v.ticket = ticket
	s.out.Acts = append(s.out.Acts, Act{Ticket: ticket, Action: action, Unit: unit, Why: why})
}

// probed takes in what was found of a service that this node did not start.
func (s *Supervisor) probed(svc *service, _ *vertex, r driver.Result, refused string) {
	for _, v := range svc.vertices() {
		v.markDown()
	}
	if refused != "" {
		r = driver.Result{Presence: driver.Unknown, Reason: refused}
	}
	if r.Presence == driver.Absent {
		return
	}
	svc.base.Phase = Up
	svc.epoch = 0
	svc.pid = r.PID
	svc.condition = r.Condition
	svc.healthySince = s.world.Now
	svc.unwatched = true
	switch {
	case r.Presence == driver.Unknown && svc.spec.Domain == "" && svc.base.intent.Run && !svc.outdated():
		// Treat it as down. If it is running after all, a start does no harm, but a stop would.
		// An outdated one would get no start, and be forgotten.
		svc.base.markDown()
		svc.unwatched = false
	case !r.OK():
		svc.top.Phase = Up
		svc.base.requestStop("its state is in doubt: " + r.Reason)
	case svc.exclusive(svc.base) || r.Presence == driver.Promoted:
		s.stopLeftover(svc)
	}
}

// startWatching makes the guard watch a service that was found running, by a start that should change nothing.
func (s *Supervisor) startWatching(svc *service) {
	svc.unwatched = false
	ticket := s.ticket(func(r driver.Result, _ string) {
		if r.OK() && r.Presence != driver.Absent {
			return
		}
		// Some scripts fail because the service runs already, and others end it. Only a probe can tell.
		s.probeNow(svc)
	})
	s.out.Acts = append(s.out.Acts, Act{Ticket: ticket, Action: driver.Start, Unit: s.unit(svc), Why: "it was found running"})
}

// stopLeftover stops a service that was found running without smd having started it.
func (s *Supervisor) stopLeftover(svc *service) {
	const why = "it was found running, and smd did not start it"
	svc.top.Phase = Up
	svc.top.StopReason = why
	svc.epoch = 0
	s.stale = true
	s.log(state.EventLeftover, svc, fmt.Sprintf("stopping %s: %s", svc.spec.Name, why), driver.Result{})
}

// started handles the result of a start or a promote.
func (s *Supervisor) started(svc *service, v *vertex, r driver.Result, refused string) {
	switch {
	case refused != "":
		// A start that was cut short may have left something.
		v.requestStop("its start was cut short: " + refused)
		v.notBefore = s.world.Now.Add(refusalPause)
	case r.Withheld && r.Presence == driver.Absent:
		// That is no failure. The next start waits until the store covers the service.
		svc.markGone()
	case r.Withheld:
		v.requestStop("its start was withheld: " + r.Reason)
	case !r.OK() || r.Presence == driver.Absent:
		r.Reason = "failed to start: " + r.Reason
		s.fail(svc, v, r, v.intent.Run && v.StopReason == "")
	case v == svc.top && len(svc.spec.Health) > 0 && svc.control.UnmanagedBy == "":
		v.Phase = Checking
		svc.notice = r.Notice
		svc.pid = r.PID
		svc.condition = r.Condition
	default:
		svc.notice = r.Notice
		svc.pid = r.PID
		svc.condition = r.Condition
		s.ready(svc, v)
	}
}

func (s *Supervisor) ready(svc *service, v *vertex) {
	v.Phase = Up
	v.Alone = false
	v.began = s.world.Now
	if svc.nextRun == 0 {
		// A clean exit that is no failure does not break its health.
		svc.healthySince = s.world.Now
	}
	svc.nextRun = 0
	s.stale = true
}

// stopped handles the result of a stop or a demote.
func (s *Supervisor) stopped(svc *service, v *vertex, r driver.Result, refused string) {
	demoted := v != svc.base && r.Presence == driver.Running
	if refused == "" && r.OK() && (r.Presence == driver.Absent || demoted) {
		before := *svc.top
		v.markDown()
		svc.condition = r.Condition
		if !demoted {
			svc.markGone()
		}
		if svc.lingers() && svc.exclusive(svc.top) && before.present() {
			s.confirmStop(svc, before, v == svc.base)
		} else {
			s.logLateStop(svc, before)
		}
		return
	}
	if refused != "" {
		r.Reason = refused
	}
	s.markStuck(svc, v, r)
}

// confirmStop asks an agent, or a unit that lingers, whether its stop did what it said. The stops of the
// service's needs go ahead meanwhile, but the domain is not released.
func (s *Supervisor) confirmStop(svc *service, before vertex, fullStop bool) {
	v := svc.top
	// A stop that had failed counts as failed until it is confirmed.
	v.stopFailure = before.stopFailure
	var ticket uint64
	ticket = s.ticket(func(r driver.Result, refused string) {
		if v.ticket != ticket || v != svc.top {
			return
		}
		if refused != "" {
			s.confirmStop(svc, before, fullStop)
			return
		}
		v.ticket = 0
		v.stopFailure = ""
		s.stale = true
		if r.ConfirmsEnd(v != svc.base) {
			svc.demotedInStep = r.InStep
			// Some agents demote by a stop, as pgsql does, and that is no failure.
			if v != svc.base && svc.base.serving() && r.OK() && r.Presence == driver.Absent {
				svc.base.requestStop("its demotion has stopped it")
			}
			s.logLateStop(svc, before)
			return
		}
		if !svc.base.present() {
			svc.base.Phase = Up
		}
		v.StopReason = before.StopReason
		v.stopFailure = before.stopFailure
		v.stopRetryDelay = before.stopRetryDelay
		if r.Health != driver.Unsure {
			r.Reason = "finds it still running"
			r.Said = ""
		}
		reporter := "its agent"
		if !svc.spec.Agent() {
			reporter = "its driver"
		}
		r.Reason = reporter + " reported success, but " + r.Reason
		s.markStuck(svc, v, r)
		if fullStop {
			// Without a pause before the next stop, nothing would probe a primary that serves on.
			svc.base.Phase = Stuck
			svc.base.notBefore = v.notBefore
		}
	})
	v.ticket = ticket
	s.out.Acts = append(s.out.Acts, Act{Ticket: ticket, Action: driver.Probe, Unit: s.unit(svc)})
}

// logLateStop records that a stop has succeeded after an earlier one failed.
func (s *Supervisor) logLateStop(svc *service, before vertex) {
	if before.stopFailure != "" {
		s.log(state.EventServiceStopped, svc, svc.spec.Name+" has stopped after all", driver.Result{})
	}
}

// markStuck records a stop that failed, and sets the time of the next try.
func (s *Supervisor) markStuck(svc *service, v *vertex, r driver.Result) {
	first := v.stopFailure == ""
	v.Phase = Stuck
	v.Alone = false
	v.stopFailure = fmt.Sprintf("%s failed to stop: %s", svc.spec.Name, r.Reason)
	v.stopFailureSaid = r.Said
	v.stopRetryDelay = min(max(2*v.stopRetryDelay, firstStopRetry), lastStopRetry)
	v.notBefore = s.world.Now.Add(v.stopRetryDelay)
	svc.base.requestStop("it could not be demoted")
	if first {
		s.log(state.EventStopFailed, svc, v.stopFailure, r)
	}
}
