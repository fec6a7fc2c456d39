package services

import (
	"time"

	"smd/internal/driver"
	"smd/internal/state"
)

// shortestRun keeps a worker that exits at once, and may, from spinning.
const shortestRun = time.Second

// Told brings what a driver has learnt of a service that runs on.
func (s *Supervisor) Told(name string, r driver.Result) {
	s.inbox = append(s.inbox, func() {
		svc := s.byName[name]
		if svc == nil || !svc.base.present() {
			return
		}
		svc.pid = r.PID
		svc.notice = r.Notice
		s.stale = true
		s.noteOutsideRestart(svc, r.Restarting)
	})
}

// noteOutsideRestart follows a restart that smd did not order, such as one by systemctl. The service's
// checks rest meanwhile, and must pass afterwards as after a start. Its dependents run on.
func (s *Supervisor) noteOutsideRestart(svc *service, restarting bool) {
	v := svc.base
	if restarting == svc.restarting || !v.serving() {
		return
	}
	svc.restarting = restarting
	svc.watches = nil
	v.began = s.world.Now
	switch {
	case restarting:
		v.Alone = v.Alone || v.Phase == Up
		v.Phase = Checking
		s.log(state.EventOperator, svc, svc.spec.Name+" is being restarted through systemd", driver.Result{})
	case len(svc.spec.Health) == 0:
		s.ready(svc, v)
	}
}

// exitedAsPlanned reports whether the end of a service is no failure. It must have been ready, or a program that never is would pass.
func (svc *service) exitedAsPlanned(r driver.Result) bool {
	return svc.spec.Restart.CleanExitOK && r.CleanExit && svc.base.Phase == Up && svc.base.StopReason == "" && svc.control.UnmanagedBy == ""
}

// startAgain has a service started after such an end, at no cost to it or its dependents.
func (s *Supervisor) startAgain(svc *service, r driver.Result) {
	v := svc.base
	next := v.began.Add(shortestRun)
	s.fail(svc, v, r, false)
	v.Alone = true
	svc.nextRun = next
}
