package services

import (
	"fmt"
	"time"

	"smd/internal/services/driver"
)

const (
	// refusalPause keeps a start that the guard refuses from spinning.
	refusalPause = 100 * time.Millisecond
	// A failed stop is tried again after firstStopRetry, then ever more slowly.
	firstStopRetry = time.Second
	lastStopRetry  = 30 * time.Second
)

// act asks for an action, and arranges for its result to move the vertex on.
func (s *Supervisor) act(svc *service, v *vertex, action driver.Action, why string) {
	unit := driver.Unit{Service: *svc.spec}
	if svc.exclusive(v) && action != driver.Probe {
		unit.Epoch = svc.epoch
	}
	finish := s.stopped
	switch action {
	case driver.Probe:
		v.Phase, finish = Probing, s.probed
	case driver.Start, driver.Promote:
		v.Phase, v.began, finish = Starting, s.world.Now, s.started
	default:
		v.Phase, svc.ailment, svc.unowned = Stopping, nil, false
	}
	svc.watches = nil
	var ticket uint64
	ticket = s.ticket(func(r driver.Result, refused string) {
		if v.ticket == ticket && (v == svc.base || v == svc.top) {
			v.ticket, s.stale = 0, true
			finish(svc, v, r, refused)
		}
	})
	v.ticket = ticket
	s.out.Acts = append(s.out.Acts, Act{Ticket: ticket, Action: action, Unit: unit, Why: why})
}

// probed takes in what was found of a service that this node did not start.
func (s *Supervisor) probed(svc *service, _ *vertex, r driver.Result, refused string) {
	for _, v := range svc.vertices() {
		v.down()
	}
	if refused != "" {
		r = driver.Result{Presence: driver.Unknown, Reason: refused}
	}
	if r.Presence == driver.Absent {
		return
	}
	svc.base.Phase, svc.epoch, svc.pid, svc.condition = Up, 0, r.PID, r.Condition
	svc.healthySince, svc.unowned = s.world.Now, true
	switch {
	case r.Presence == driver.Unknown && svc.spec.Domain == "" && svc.base.intent.Run:
		// A start does no harm if it is running after all, as a stop would.
		svc.base.down()
		svc.unowned = false
	case !r.OK():
		svc.top.Phase = Up
		svc.base.doom("its state is in doubt: " + r.Reason)
	case svc.exclusive(svc.base) || r.Presence == driver.Promoted:
		s.leftover(svc)
	}
}

func (s *Supervisor) leftover(svc *service) {
	const why = "it was found running, and smd did not start it"
	svc.top.Phase, svc.top.Doom, s.stale = Up, why, true
	s.log("leftover", svc, fmt.Sprintf("stopping %s: %s", svc.spec.Name, why), "")
}

func (s *Supervisor) started(svc *service, v *vertex, r driver.Result, refused string) {
	switch {
	case refused != "":
		// A start that was cut short may have left something.
		v.doom("its start was cut short: " + refused)
		v.notBefore = s.world.Now.Add(refusalPause)
	case !r.OK() || r.Presence == driver.Absent:
		r.Reason = "failed to start: " + r.Reason
		s.fail(svc, v, r, v.intent.Run && v.Doom == "")
	case v == svc.top && len(svc.spec.Health) > 0 && svc.control.UnmanagedBy == "":
		v.Phase, svc.pid, svc.condition = Checking, r.PID, r.Condition
	default:
		svc.pid, svc.condition = r.PID, r.Condition
		s.ready(svc, v)
	}
}

func (s *Supervisor) ready(svc *service, v *vertex) {
	v.Phase, v.Alone, v.began = Up, false, s.world.Now
	svc.healthySince, s.stale = s.world.Now, true
}

func (s *Supervisor) stopped(svc *service, v *vertex, r driver.Result, refused string) {
	demoted := v != svc.base && r.Presence == driver.Running
	if refused == "" && r.OK() && (r.Presence == driver.Absent || demoted) {
		before := *svc.top
		v.down()
		if svc.condition = r.Condition; !demoted {
			svc.gone()
		}
		if svc.spec.Agent() && svc.exclusive(svc.top) && before.present() {
			s.confirmStop(svc, before)
		} else {
			s.noteStopped(svc, before)
		}
		return
	}
	if refused != "" {
		r.Reason = refused
	}
	s.stick(svc, v, r)
}

// confirmStop asks an agent whether its stop did what it said. The stops of the
// service's needs go ahead meanwhile, but the domain is not released.
func (s *Supervisor) confirmStop(svc *service, before vertex) {
	v := svc.top
	// A stop that had failed counts as failed until it is confirmed.
	v.stuck = before.stuck
	var ticket uint64
	ticket = s.ticket(func(r driver.Result, refused string) {
		if v.ticket != ticket || v != svc.top {
			return
		}
		if refused != "" {
			s.confirmStop(svc, before)
			return
		}
		v.ticket, v.stuck, s.stale = 0, "", true
		if r.ConfirmsEnd(v != svc.base) {
			s.noteStopped(svc, before)
			return
		}
		if !svc.base.present() {
			svc.base.Phase = Up
		}
		v.Doom, v.stuck, v.stuckFor = before.Doom, before.stuck, before.stuckFor
		if r.Health != driver.Unsure {
			r.Reason = "finds it still running"
		}
		r.Reason = "its agent reported success, but " + r.Reason
		s.stick(svc, v, r)
	})
	v.ticket = ticket
	s.out.Acts = append(s.out.Acts, Act{Ticket: ticket, Action: driver.Probe, Unit: driver.Unit{Service: *svc.spec}})
}

func (s *Supervisor) noteStopped(svc *service, before vertex) {
	if before.stuck != "" {
		s.log("service-stopped", svc, svc.spec.Name+" has stopped after all", "")
	}
}

// stick records a stop that failed.
func (s *Supervisor) stick(svc *service, v *vertex, r driver.Result) {
	first := v.stuck == ""
	v.Phase, v.Alone, v.stuck = Stuck, false, fmt.Sprintf("%s failed to stop: %s", svc.spec.Name, r.Reason)
	v.stuckFor = min(max(2*v.stuckFor, firstStopRetry), lastStopRetry)
	v.notBefore = s.world.Now.Add(v.stuckFor)
	svc.base.doom("it could not be demoted")
	if first {
		s.log("stop-failed", svc, v.stuck, r.Output)
	}
}

// gone records that nothing at all of the service is left.
func (svc *service) gone() {
	svc.base.down()
	svc.top.down()
	svc.pid, svc.condition, svc.watches, svc.unowned = 0, "", nil, false
}
