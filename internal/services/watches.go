package services

import (
	"fmt"
	"slices"
	"time"

	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/health"
	"smd/internal/services/driver"
)

const (
	// A starting service is checked soon and often, then less often the longer it takes.
	firstReadyCheck = 2 * time.Millisecond
	lastReadyCheck  = 250 * time.Millisecond
	// Drivers that report failures at once are still asked now and then, in case news was lost.
	auditInterval = 10 * time.Second
	// unsureAudits is how many audits in a row may go unanswered: two minutes' worth.
	unsureAudits = 12
	// leftoverInterval is how often a standby looks for services that something else started.
	leftoverInterval = 30 * time.Second
	// noteInterval keeps a flapping check from flooding the history.
	noteInterval = time.Minute
)

// watch is one recurring question about a service: a check, or with none the driver's own probe.
type watch struct {
	health.Tracker
	check    *config.Check
	limits   health.Limits
	interval time.Duration
	// due is zero while an answer is awaited.
	due    clock.Instant
	passed bool
	noted  clock.Instant
}

// runWatches asks the questions that are due.
func (s *Supervisor) runWatches() {
	s.watchAt = 0
	for _, svc := range s.services {
		if svc.control.UnmanagedBy != "" || !svc.calm() {
			continue
		}
		if svc.watches == nil {
			svc.watches = s.newWatches(svc)
		}
		for _, w := range svc.watches {
			if w.due != 0 && s.world.Now >= w.due {
				s.ask(svc, w)
			}
			s.watchAt = clock.Earliest(s.watchAt, w.due)
		}
	}
}

// calm reports whether the service is in a state that a question could confirm.
func (svc *service) calm() bool {
	for _, v := range svc.vertices() {
		if v.confirming() || (v.Phase != Down && !v.serving()) {
			return false
		}
	}
	return svc.ailment == nil || !svc.ailment.final
}

func (s *Supervisor) newWatches(svc *service) []*watch {
	watches := []*watch{}
	if svc.top.serving() {
		for i := range svc.spec.Health {
			c := &svc.spec.Health[i]
			limits := health.Limits{Failed: c.Failures, Unsure: c.Failures, Grace: c.Grace}
			watches = append(watches, &watch{check: c, limits: limits, interval: c.Interval, due: s.world.Now})
		}
	}
	if svc.spec.Exec != nil {
		// The guard is the parent of the process, so there is nothing to find out.
		return watches
	}
	w := &watch{interval: auditInterval, limits: health.Limits{Failed: 2, Unsure: unsureAudits}}
	if m, ok := monitor(svc.spec); ok {
		w.interval, w.limits = m.Interval, health.Limits{Failed: 1, Unsure: m.Failures}
	}
	if !svc.base.present() {
		w.interval = max(w.interval, leftoverInterval)
	}
	// Only its monitor tells whether a promotable standby's data is in step.
	if w.due = s.nextDue(w.interval); svc.base.present() && !svc.top.present() {
		w.due = s.world.Now
	}
	return append(watches, w)
}

func monitor(spec *config.Service) (config.Monitor, bool) {
	switch {
	case spec.OCF != nil:
		return spec.OCF.Monitor, true
	case spec.LSB != nil:
		return spec.LSB.Monitor, true
	}
	return config.Monitor{}, false
}

// nextDue falls on a grid, so that the checks of many services share their wake-ups.
func (s *Supervisor) nextDue(interval time.Duration) clock.Instant {
	due := s.world.Now.Add(interval)
	return due - due%clock.Instant(max(interval/8, 1))
}

func (s *Supervisor) ask(svc *service, w *watch) {
	w.due = 0
	ticket := s.ticket(func(r driver.Result, refused string) {
		// An action since the question makes its answer meaningless.
		if !slices.Contains(svc.watches, w) {
			return
		}
		w.due = s.nextDue(w.interval)
		if refused == "" && svc.calm() {
			s.answered(svc, w, r)
		}
		s.watchAt = clock.Earliest(s.watchAt, w.due)
	})
	if w.check == nil {
		s.out.Acts = append(s.out.Acts, Act{Ticket: ticket, Action: driver.Probe, Unit: driver.Unit{Service: *svc.spec}})
		return
	}
	s.out.Checks = append(s.out.Checks, CheckRun{Ticket: ticket, Check: *w.check, Service: svc.spec.Name, Epoch: s.role(svc).Epoch})
}

func (s *Supervisor) answered(svc *service, w *watch, r driver.Result) {
	switch {
	case w.check != nil && svc.top.Phase == Checking:
		s.answeredStarting(svc, w, r)
	case w.check != nil:
		r.Presence = driver.Running
		s.judge(svc, w, r)
	case !svc.base.present():
		if r.Presence == driver.Running || r.Presence == driver.Promoted {
			s.probed(svc, svc.base, r, "")
			s.stale = true
		}
	default:
		s.audited(svc, w, r)
	}
}

func (s *Supervisor) answeredStarting(svc *service, w *watch, r driver.Result) {
	w.Last, w.passed = r, w.passed || r.OK()
	if !w.passed {
		pause := min(max(s.world.Now.Sub(svc.top.began)/4, firstReadyCheck), lastReadyCheck, w.interval)
		w.due = s.world.Now.Add(pause)
	} else if !slices.ContainsFunc(svc.watches, func(w *watch) bool { return w.check != nil && !w.passed }) {
		s.ready(svc, svc.top)
	}
}

// audited compares what a probe found with what should be there.
func (s *Supervisor) audited(svc *service, w *watch, r driver.Result) {
	promoted := svc.top != svc.base && svc.top.present()
	switch {
	case !r.OK():
	case r.Presence == driver.Absent:
		r.Health, r.Reason = driver.Failed, "was found not running"
	case promoted && r.Presence != driver.Promoted:
		r.Health, r.Reason = driver.Failed, "was found not promoted"
	case svc.top != svc.base && !promoted && r.Presence == driver.Promoted:
		s.leftover(svc)
		return
	}
	if r.OK() && (r.Condition != svc.condition || (r.PID != 0 && r.PID != svc.pid)) {
		svc.condition, svc.pid, s.stale = r.Condition, r.PID, true
	}
	s.judge(svc, w, r)
}

func (s *Supervisor) judge(svc *service, w *watch, r driver.Result) {
	before, bad := w.Verdict, w.Bad()
	w.Observe(r, w.limits, s.world.Now.Sub(max(svc.base.began, svc.top.began)))
	s.stale = s.stale || (w.Verdict != before && (before != "" || w.Verdict != driver.Healthy))
	if w.Bad() > bad && r.Health == driver.Failed {
		svc.healthySince = s.world.Now
	}
	switch {
	case w.Verdict == driver.Failed:
		if w.check != nil {
			r.Reason = fmt.Sprintf("failed a check %d times in a row: %s", w.Bad(), r.Reason)
		}
		if svc.ailment == nil {
			s.ail(svc, ailment{Result: r})
		}
	case before == driver.Failed:
		svc.ailment = nil
	case w.Bad() == 1 && (w.noted == 0 || s.world.Now >= w.noted.Add(noteInterval)):
		w.noted = s.world.Now
		s.log("check-missed", svc, fmt.Sprintf("a check of %s gave a bad answer after %s, which is not yet a failure: %s",
			svc.spec.Name, r.Took.Round(time.Millisecond), r.Reason), r.Output)
	}
}

// doubted returns a watch whose last answers were bad, if there is one.
func (svc *service) doubted() *watch { return svc.watchWith(driver.Unsure) }

func (svc *service) watchWith(verdict driver.Health) *watch {
	if i := slices.IndexFunc(svc.watches, func(w *watch) bool { return w.Verdict == verdict }); i >= 0 {
		return svc.watches[i]
	}
	return nil
}
