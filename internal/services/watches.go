package services

import (
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/health"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	// A starting service is checked soon and often, then less often the longer it takes.
	firstReadyCheck = 2 * time.Millisecond
	lastReadyCheck  = 250 * time.Millisecond
	// Drivers that report failures at once are still asked now and then, in case a report was lost.
	auditInterval = 10 * time.Second
	// unsureAudits is how many of those probes in a row may go unanswered: two minutes' worth.
	unsureAudits = 12
	// leftoverInterval is how often a standby looks for services that something else started.
	leftoverInterval = 30 * time.Second
	// inspectInterval is how often a guard is asked that has not told how a service ends, as one that has yet to upgrade.
	inspectInterval = 500 * time.Millisecond
	// missLogInterval keeps a flapping check from flooding the history.
	missLogInterval = time.Minute
)

// watch is one recurring question about a service: a health check, or the
// driver's own probe if check is nil.
type watch struct {
	health.Tracker
	check    *config.Check
	limits   health.Limits
	interval time.Duration
	// due is zero while an answer is awaited.
	due clock.Instant
	// passed says that the check has passed since the service was started.
	passed bool
	// whyNotYet is the reason why it has not, once the start has taken long enough for anyone to ask.
	whyNotYet string
	// loggedAt is when a bad answer was last put in the history.
	loggedAt clock.Instant
}

// runWatches asks the questions that are due.
func (s *Supervisor) runWatches() {
	s.watchAt = 0
	for _, svc := range s.services {
		// A copy is still measured while it is unmanaged, or it would pass for current whatever became of it.
		isCopy := svc.spec.Promotable() && svc.base.present()
		unmanaged := svc.control.UnmanagedBy != ""
		// So is a unit inspected, since a takeover depends on how it ends.
		inspect := svc.spec.Traits().Inspected && svc.base.present()
		if unmanaged && !isCopy && !inspect || svc.probeDeferred || !svc.steady() && !svc.promoted() && !s.undemoted(svc) {
			continue
		}
		if svc.watches == nil {
			svc.watches = s.newWatches(svc)
		}
		telling := isCopy && s.tell(svc)
		for _, w := range svc.watches {
			if w.check != nil && (unmanaged || !svc.steady()) || w.check == nil && telling {
				continue
			}
			if w.check == nil && isCopy {
				s.hurry(svc, w)
			}
			if w.check == nil && w.due != 0 && svc.probeWanted {
				svc.probeWanted = false
				w.due = s.world.Now
			}
			if w.due != 0 && s.world.Now >= w.due {
				s.ask(svc, w)
			}
			s.watchAt = clock.Earliest(s.watchAt, w.due)
		}
	}
}

// steady reports whether the service is running or down with no action under way, so that the
// answer of a check means something.
func (svc *service) steady() bool {
	for _, v := range svc.vertices() {
		if v.confirming() || (v.Phase != Down && !v.serving()) {
			return false
		}
	}
	return !svc.restarting && (svc.failure == nil || !svc.failure.final)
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
	traits := svc.spec.Traits()
	if traits.Undo == config.UndoByKill && (!traits.Promotable || !svc.base.present()) {
		// The guard is the parent of the process, so there is nothing to find out.
		return watches
	}
	w := &watch{interval: auditInterval, limits: health.Limits{Failed: 2, Unsure: unsureAudits}}
	if m := traits.Monitor; m != nil {
		w.interval = m.Interval
		w.limits = health.Limits{Failed: 1, Unsure: m.Failures}
	}
	if svc.spec.Positioned() {
		w.interval = min(w.interval, svc.spec.Replica.Interval)
	}
	if !svc.base.present() {
		w.interval = max(w.interval, leftoverInterval)
	}
	// Ask at once if it is not known whether a kill ends what runs.
	if svc.base.present() && svc.awaitsInspection() {
		w.due = s.world.Now
	} else {
		w.due = s.nextDue(w.interval)
	}
	return append(watches, w)
}

// probeNow has the driver's own probe made at once. The answer of one that is under way may be too old, so it is made again.
func (s *Supervisor) probeNow(svc *service) {
	svc.probeWanted = true
	s.watchAt = s.world.Now
}

// nextDue returns the time of the next check, rounded down so that the checks of many services
// share their wake-ups.
func (s *Supervisor) nextDue(interval time.Duration) clock.Instant {
	due := s.world.Now.Add(interval)
	return due - due%clock.Instant(max(interval/8, 1))
}

func (s *Supervisor) ask(svc *service, w *watch) {
	w.due = 0
	looked := func(driver.Result) {}
	if w.check == nil && svc.spec.Promotable() && svc.base.present() {
		looked = s.beginLook(svc)
	}
	ticket := s.ticket(func(r driver.Result, refused string) {
		// An action since the question makes its answer meaningless.
		if !slices.Contains(svc.watches, w) {
			return
		}
		w.due = s.nextDue(w.interval)
		s.stale = svc.noteFinding(r) || s.stale
		if w.check == nil && r.OK() && svc.awaitsInspection() {
			w.due = s.nextDue(inspectInterval)
		}
		if refused == "" {
			looked(r)
		}
		if refused == "" && svc.steady() && svc.control.UnmanagedBy == "" {
			s.answered(svc, w, r)
		}
		s.watchAt = clock.Earliest(s.watchAt, w.due)
		if svc.spec.Promotable() || svc.probeWanted {
			s.watchAt = s.world.Now // the next probe may be wanted sooner
		}
	})
	if w.check == nil {
		s.out.Acts = append(s.out.Acts, Act{Ticket: ticket, Action: driver.Probe, Unit: s.unit(svc)})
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
		s.applyAnswer(svc, w, r)
	case !svc.base.present():
		if r.Presence == driver.Running || r.Presence == driver.Promoted {
			s.probed(svc, svc.base, r, "")
			s.stale = true
		}
	default:
		s.applyProbe(svc, w, r)
	}
}

// slowStart keeps the misses of an ordinary start out of the store.
const slowStart = 3 * time.Second

// awaitedCheck says what a starting service waits for.
func (svc *service) awaitedCheck() string {
	const waiting = "started; waiting for its checks to pass"
	for _, w := range svc.watches {
		if !w.passed && w.whyNotYet != "" {
			return waiting + ": " + w.whyNotYet
		}
	}
	return waiting
}

// answeredStarting handles the answer of a check of a starting service, which is ready once
// every check has passed.
func (s *Supervisor) answeredStarting(svc *service, w *watch, r driver.Result) {
	w.Last = r
	w.passed = w.passed || r.OK()
	if s.world.Now.Sub(svc.top.began) >= slowStart && !w.passed && w.whyNotYet != r.Reason {
		w.whyNotYet = r.Reason
		s.stale = true
	}
	if !w.passed {
		pause := min(max(s.world.Now.Sub(svc.top.began)/4, firstReadyCheck), lastReadyCheck, w.interval)
		w.due = s.world.Now.Add(pause)
	} else if !slices.ContainsFunc(svc.watches, func(w *watch) bool { return w.check != nil && !w.passed }) {
		s.ready(svc, svc.top)
	}
}

// applyProbe compares what a probe found with what should be there.
func (s *Supervisor) applyProbe(svc *service, w *watch, r driver.Result) {
	promoted := svc.top != svc.base && svc.top.present()
	switch {
	case !r.OK():
	case r.Presence == driver.Absent:
		r.Health = driver.Failed
		r.Reason = "was found not running"
	case promoted && r.Presence != driver.Promoted:
		r.Health = driver.Failed
		r.Reason = "was found not promoted"
	case svc.top != svc.base && !promoted && r.Presence == driver.Promoted:
		s.stopLeftover(svc)
		return
	}
	s.stale = s.stale || r.Rival != w.Last.Rival
	if r.OK() && (r.Condition != svc.condition || (r.PID != 0 && r.PID != svc.pid)) {
		svc.condition = r.Condition
		svc.pid = r.PID
		s.stale = true
	}
	s.applyAnswer(svc, w, r)
}

// applyAnswer counts an answer about a running service, and notes a failure after too many bad
// ones.
func (s *Supervisor) applyAnswer(svc *service, w *watch, r driver.Result) {
	before := w.Verdict
	bad := w.Bad()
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
		if svc.failure == nil {
			s.noteFailure(svc, pendingFailure{Result: r})
		}
	case before == driver.Failed:
		// The check passes again before the failure was acted on.
		svc.failure = nil
	case w.Bad() == 1 && (w.loggedAt == 0 || s.world.Now >= w.loggedAt.Add(missLogInterval)):
		w.loggedAt = s.world.Now
		s.log(state.EventCheckMissed, svc, fmt.Sprintf("a check of %s gave a bad answer after %s, which is not yet a failure: %s",
			svc.spec.Name, r.Took.Round(time.Millisecond), r.Reason), r)
	}
}

// unsureWatch returns a watch whose last answers were bad, if there is one.
func (svc *service) unsureWatch() *watch { return svc.watchWith(driver.Unsure) }

func (svc *service) watchWith(verdict driver.Health) *watch {
	if i := slices.IndexFunc(svc.watches, func(w *watch) bool { return w.Verdict == verdict }); i >= 0 {
		return svc.watches[i]
	}
	return nil
}

// awaitsInspection reports whether the driver has yet to say if a kill ends a service of a domain.
func (svc *service) awaitsInspection() bool {
	return !svc.inspected && svc.spec.Domain != "" && svc.spec.Traits().Inspected
}
