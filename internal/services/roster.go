package services

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"smd/internal/config"
	"smd/internal/ha/guard/wire"
	"smd/internal/services/driver"
	"smd/internal/state"
)

// Configure sets the services of this node, with per-node values filled in.
// One that is running is restarted only if the way to run it has changed.
func (s *Supervisor) Configure(specs []*config.Service, maxParallelStarts int) {
	s.limit = maxParallelStarts
	old := s.services
	for _, svc := range old {
		svc.removed = true
	}
	s.services = nil
	for _, spec := range specs {
		svc := s.byName[spec.Name]
		if svc == nil {
			svc = s.newService(spec)
		}
		svc.removed = false
		svc.configure(spec)
		s.services = append(s.services, svc)
	}
	for _, svc := range old {
		if svc.removed {
			svc.spec = withEdgesOf(svc.spec, &config.Service{Needs: svc.spec.Needs, After: svc.spec.After})
			s.services = append(s.services, svc)
		}
	}
	s.link()
}

func (s *Supervisor) newService(spec *config.Service) *service {
	svc := &service{key: state.OnNode(s.node, spec.Name)}
	svc.reshape(spec)
	s.byName[spec.Name] = svc
	return svc
}

// reshape makes the service one of which nothing is known.
func (svc *service) reshape(spec *config.Service) {
	svc.spec, svc.replacement, svc.ailment, svc.watches = spec, nil, nil, nil
	svc.base = &vertex{}
	if svc.top = svc.base; spec.Promotable() {
		svc.top = &vertex{}
	}
}

func (svc *service) configure(spec *config.Service) {
	if reflect.DeepEqual(svc.spec, spec) {
		svc.spec, svc.replacement = spec, nil
		return
	}
	if svc.spec.Fingerprint() != spec.Fingerprint() {
		svc.spec, svc.replacement = withEdgesOf(svc.spec, spec), spec
		return
	}
	svc.spec, svc.replacement, svc.watches = spec, nil, nil
}

// withEdgesOf keeps the graph free of cycles that old and new edges could make together.
func withEdgesOf(spec, edges *config.Service) *config.Service {
	mixed := *spec
	mixed.Needs, mixed.After, mixed.StartAfter, mixed.StopAfter = edges.Needs, edges.After, edges.StartAfter, edges.StopAfter
	return &mixed
}

func (s *Supervisor) link() {
	specs := make([]*config.Service, len(s.services))
	for i, svc := range s.services {
		specs[i] = svc.spec
	}
	s.graph, s.stale = NewGraph(specs), true
	for _, svc := range s.services {
		svc.base.index, svc.top.index = s.graph.Find(svc.spec.Name)
	}
}

// retire lets the config catch up with the services that have gone down for it.
func (s *Supervisor) retire() {
	changed := false
	s.services = slices.DeleteFunc(s.services, func(svc *service) bool {
		if svc.base.present() || svc.top.confirming() || (!svc.removed && svc.replacement == nil) {
			return false
		}
		changed = true
		if svc.removed {
			delete(s.byName, svc.spec.Name)
		} else {
			svc.reshape(svc.replacement)
		}
		return svc.removed
	})
	if changed {
		s.link()
	}
}

// Forget drops what is known of the services, as when the guard has been replaced.
func (s *Supervisor) Forget() {
	s.news = nil
	clear(s.tickets)
	for _, svc := range s.services {
		replacement := svc.replacement
		svc.reshape(svc.spec)
		svc.replacement, svc.pid = replacement, 0
	}
	s.link()
}

// Adopt takes over what a guard is running, so that a restart of the daemon restarts nothing.
func (s *Supervisor) Adopt(units map[string]wire.UnitState) {
	for _, name := range slices.Sorted(maps.Keys(units)) {
		unit, svc := units[name], s.byName[name]
		spec := &unit.Unit.Service
		if svc == nil {
			svc = s.newService(withEdgesOf(spec, &config.Service{Needs: spec.Needs}))
			svc.removed = true
			s.services = append(s.services, svc)
		} else {
			wanted := cmp.Or(svc.replacement, svc.spec)
			svc.reshape(spec)
			svc.configure(wanted)
		}
		svc.epoch, svc.pid, svc.condition = unit.Unit.Epoch, unit.Last.PID, unit.Last.Condition
		for _, v := range svc.vertices() {
			v.Phase = Down
		}
		svc.base.Phase = Up
		if unit.Last.Presence == driver.Promoted || unit.Unit.Epoch != 0 || unit.Busy == driver.Demote {
			svc.top.Phase = Up
		}
		s.news = append(s.news, func() { s.resume(svc, unit) })
	}
	s.link()
}

// resume picks up an action that the last daemon began, or a failure that no daemon saw.
func (s *Supervisor) resume(svc *service, unit wire.UnitState) {
	const why = "the daemon restarted meanwhile"
	svc.healthySince, svc.base.began, svc.top.began = s.world.Now, s.world.Now, s.world.Now
	switch unit.Busy {
	case driver.Start:
		s.act(svc, svc.base, driver.Start, why)
	case driver.Promote:
		s.act(svc, svc.top, driver.Promote, why)
	case driver.Stop:
		svc.base.doom(why)
	case driver.Demote:
		svc.top.doom(why)
	default:
		s.resumeIdle(svc, unit.Last)
	}
}

// resumeIdle tells by the last daemon's report what it had made of the guard's last result.
func (s *Supervisor) resumeIdle(svc *service, last driver.Result) {
	report, v := s.world.View.Services.Value(svc.key), svc.base
	if svc.top.present() {
		v = svc.top
	}
	switch absent := last.Presence == driver.Absent; {
	case last.OK() && !absent:
		if v == svc.top && len(svc.spec.Health) > 0 && report.State != state.EnabledActive {
			// It may not have been ready yet. Dependents that run already show that it was.
			v.Phase, v.Alone = Checking, true
		}
	case !absent && report.Condition == state.ActionFailure:
		s.stick(svc, v, last)
	case absent && !last.OK() && !svc.spec.Agent() && report.State == state.Disabled && s.ledger(svc).Last.At >= report.Since:
		// The ledger has this failure already.
		svc.gone()
		svc.fell = true
	default:
		s.ail(svc, ailment{Result: last, final: true})
	}
}
