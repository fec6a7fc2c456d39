package services

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/driver"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// settleTime is how long a copy must stay well before the next node goes on. A program
// without checks counts as ready at once, and only then reads the file that it cannot parse.
const settleTime = 2 * time.Second

// trial is the time in which a copy shows that it has come through its turn.
type trial struct {
	since clock.Instant
	// reload is the ticket of the reload, if the turn is for one.
	reload uint64
	// members are the service itself, and the all-active services that go down with it.
	members []trialMember
}

type trialMember struct {
	name string
	// failures is the ledger's total when the trial began.
	failures int
}

// beginTrial starts a trial, or starts the clock of the present one again.
func (s *Supervisor) beginTrial(svc *service) {
	t := &svc.turn
	if t.trial == nil {
		t.trial = &trial{}
		for _, member := range s.withDependents(svc) {
			if member.spec.Name == t.Culprit && member != svc {
				s.forgive(member)
			} else if member != svc && member.base.decision.Stalled && !member.base.present() {
				continue
			}
			t.trial.members = append(t.trial.members, trialMember{member.spec.Name, s.ledger(member).Total})
		}
	}
	t.trial.since = s.world.Now
	t.Culprit = ""
	t.rest()
}

// withDependents lists a service, and the all-active ones that need it.
func (s *Supervisor) withDependents(svc *service) []*service {
	found := []*service{svc}
	names := map[string]bool{svc.spec.Name: true}
	for _, i := range s.graph.order {
		spec := s.graph.Vertices[i].Service
		if spec.Domain == "" && slices.ContainsFunc(spec.Needs, func(need string) bool { return names[need] }) {
			names[spec.Name] = true
			found = append(found, s.byName[spec.Name])
		}
	}
	return found
}

// withNeeds lists a service, and all that it needs.
func (s *Supervisor) withNeeds(svc *service) []*service {
	found := []*service{svc}
	for i := 0; i < len(found); i++ {
		for _, name := range found[i].spec.Needs {
			if need := s.byName[name]; need != nil && !slices.Contains(found, need) {
				found = append(found, need)
			}
		}
	}
	return found
}

// reload asks the driver to have the running service read its files again.
func (s *Supervisor) reload(svc *service) {
	t := &svc.turn
	t.Order = t.Reload
	t.Reload = 0
	s.beginTrial(svc)
	begun := t.trial
	begun.reload = s.ticket(func(r driver.Result, refused string) {
		if t.trial != begun {
			return
		}
		s.stale = true
		begun.since = s.world.Now
		if refused == "" && r.OK() {
			// Only answers from now on say whether it has come through.
			svc.watches = nil
			return
		}
		why := fmt.Sprintf("%s on %s failed to reload: %s", svc.spec.Name, s.node, cmp.Or(refused, r.Reason))
		s.log(state.EventTurnFailed, svc, why, r)
		s.failTurn(svc, t.Order, why)
		s.endTrial(svc)
	})
	s.out.Acts = append(s.out.Acts, Act{Ticket: begun.reload, Action: driver.Reload, Unit: s.unit(svc), Why: "an operator asked for it"})
}

// judgeTrials ends the trials that have an outcome. It goes by the plan that has just been made.
func (s *Supervisor) judgeTrials() {
	if !s.world.Informed {
		return
	}
	for _, svc := range s.services {
		switch t := &svc.turn; {
		case t.trial != nil:
			s.judgeTrial(svc)
		case t.Culprit != "" && s.recovered(svc) && s.recovered(s.byName[t.Culprit]):
			t.Culprit = ""
			s.stale = true
		}
	}
}

func (s *Supervisor) judgeTrial(svc *service) {
	t := &svc.turn
	open := s.tickets[t.trial.reload] != nil
	for _, m := range t.trial.members {
		member := s.byName[m.name]
		if member == nil || s.keptDown(member) {
			continue
		}
		if why := s.troubleOf(member, m.failures); why != "" {
			s.log(state.EventTurnFailed, svc, why, driver.Result{})
			s.failTurn(svc, t.Order, why)
			if s.restartsInTurn(svc) {
				t.Culprit = m.name
			}
			s.endTrial(svc)
			return
		}
		open = !s.proven(member, t.trial.since) || open
	}
	if !open {
		s.endTrial(svc)
	}
}

func (s *Supervisor) endTrial(svc *service) {
	svc.turn.trial = nil
	svc.turn.Order = 0
	svc.turn.rest()
	s.stale = true
}

// failTurn records why an order, or without one a change of the config, goes no further.
func (s *Supervisor) failTurn(svc *service, order uint64, why string) {
	svc.turn.FailedOrder = max(svc.turn.FailedOrder, order)
	svc.turn.Failure = why
}

// keptDown reports whether the service, or one that it needs, is not meant to run here. It can then prove nothing.
func (s *Supervisor) keptDown(svc *service) bool {
	return slices.ContainsFunc(s.withNeeds(svc), func(need *service) bool { return !need.base.intent.Run && need.replacement == nil })
}

// troubleOf says how a service has failed since it had so many failures, or why it cannot come up.
func (s *Supervisor) troubleOf(svc *service, failures int) string {
	here := svc.spec.Name + " on " + s.node
	if entry := s.ledger(svc); entry.Total > failures {
		return here + " " + entry.Last.Reason
	}
	if svc.failure != nil {
		return here + " " + svc.failure.Reason
	}
	for _, need := range s.withNeeds(svc) {
		switch v := need.base; {
		case v.stopFailure != "":
			return "on " + s.node + ", " + v.stopFailure
		case v.intent.Parked && !v.present():
			return fmt.Sprintf("%s cannot start, as %s is down: %s", here, need.spec.Name, v.intent.Why)
		}
	}
	// What holds up its stop holds up its turn.
	for v := svc.base; v.decision.Cause == AwaitsStop; {
		_, v = s.vertexAt(v.decision.Other)
		if v.stopFailure != "" {
			return "on " + s.node + ", " + v.stopFailure
		}
	}
	return ""
}

// proven reports whether the service has been up for settleTime, counted from no earlier than since, and passes its checks.
func (s *Supervisor) proven(svc *service, since clock.Instant) bool {
	v := svc.base
	if v.Phase != Up || v.StopReason != "" || svc.failure != nil || s.waitUntil(max(svc.healthySince, since).Add(settleTime)) {
		return false
	}
	doubted := slices.ContainsFunc(svc.watches, func(w *watch) bool { return w.check != nil && !w.Last.OK() })
	if doubted && svc.control.UnmanagedBy == "" {
		// An answer that passes is no reason for a new plan, so look again.
		s.waitUntil(s.world.Now.Add(lastReadyCheck))
		return false
	}
	return true
}

// recovered reports whether a service that failed in its turn has its whole restart budget again, or has left the config.
func (s *Supervisor) recovered(svc *service) bool {
	return svc == nil || s.ledger(svc).Failures == 0 && s.proven(svc, 0)
}
