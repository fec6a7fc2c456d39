package services

import (
	"cmp"
	"maps"
	"slices"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/wire"
	"smd/internal/state"
)

// Forget drops what is known of the services, as when the guard has been replaced.
func (s *Supervisor) Forget() {
	s.inbox = nil
	clear(s.tickets)
	for _, svc := range s.services {
		// One that was established may still run, so its probe must not wait for an outgoing service.
		replacement, established := svc.replacement, svc.established
		svc.reset(svc.spec)
		svc.replacement, svc.established = replacement, established
		svc.pid = 0
	}
	s.link()
}

// Adopt takes over what a guard is running, so that a restart of the daemon restarts nothing.
func (s *Supervisor) Adopt(units map[string]wire.UnitState) {
	for _, name := range slices.Sorted(maps.Keys(units)) {
		unit := units[name]
		svc := s.startedAs(&unit.Unit.Service, func(need string) bool { return units[need].Last.OK() })
		svc.copy.adopted = true
		svc.epoch = unit.Unit.Epoch
		svc.pid = unit.Last.PID
		svc.notice = unit.Last.Notice
		svc.condition = unit.Last.Condition
		svc.noteFinding(unit.Last)
		for _, v := range svc.vertices() {
			v.Phase = Down
		}
		svc.base.Phase = Up
		if unit.Last.Presence == driver.Promoted || unit.Unit.Epoch != 0 || unit.Busy == driver.Demote {
			svc.top.Phase = Up
		}
		s.inbox = append(s.inbox, func() { s.resume(svc, unit) })
	}
	s.dropSucceeded(units)
	s.link()
}

// startedAs gives a service the spec under which an earlier daemon ran it. The config's then waits, if it differs.
func (s *Supervisor) startedAs(spec *config.Service, isUp func(name string) bool) *service {
	svc := s.byName[spec.Name]
	if svc == nil {
		svc = s.newService(withEdgesOf(spec, &config.Service{Needs: spec.Needs}))
		svc.removed = true
		s.services = append(s.services, svc)
		return svc
	}
	wanted := cmp.Or(svc.replacement, svc.spec)
	svc.reset(spec)
	svc.configure(wanted, isUp)
	return svc
}

// resume picks up an action that the last daemon began, or a failure that no daemon saw.
func (s *Supervisor) resume(svc *service, unit wire.UnitState) {
	const why = "the daemon restarted meanwhile"
	svc.healthySince = s.world.Now
	svc.base.began = s.world.Now
	svc.top.began = s.world.Now
	switch unit.Busy {
	case driver.Start:
		s.act(svc, svc.base, driver.Start, why)
	case driver.Promote:
		s.act(svc, svc.top, driver.Promote, why)
	case driver.Stop:
		svc.base.requestStop(why)
	case driver.Demote:
		svc.top.requestStop(why)
	default:
		s.resumeIdle(svc, unit.Last)
	}
}

// resumeIdle handles a service with no action under way. The guard knows its last result, and
// the stored report shows whether the last daemon had acted on that result.
func (s *Supervisor) resumeIdle(svc *service, last driver.Result) {
	report := s.world.View.Services.Value(svc.key)
	v := svc.base
	if svc.top.present() {
		v = svc.top
	}
	switch absent := last.Presence == driver.Absent; {
	case last.Withheld && absent:
		svc.markGone()
	case last.Restarting:
		s.noteOutsideRestart(svc, true)
	case last.OK() && !absent:
		if v == svc.top && len(svc.spec.Health) > 0 && report.State != state.EnabledActive {
			// Its checks may not have passed yet, so run them again. Alone keeps any
			// dependent that is running already from being stopped meanwhile.
			v.Phase = Checking
			v.Alone = true
		}
	case !absent && report.Condition == state.ActionFailure:
		s.markStuck(svc, v, last)
	case absent && !last.OK() && !svc.spec.Agent() && report.State == state.Disabled && s.ledger(svc).Last.At >= report.Since:
		// The ledger has this failure already.
		svc.markGone()
		svc.downByFailure = true
	default:
		s.noteFailure(svc, pendingFailure{Result: last, final: true})
	}
}
