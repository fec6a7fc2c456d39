package services

import (
	"reflect"
	"slices"

	"smd/internal/config"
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
			svc.added = s.world.Informed
		}
		svc.removed = false
		svc.configure(spec, s.isUp)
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

func (s *Supervisor) isUp(name string) bool {
	svc := s.byName[name]
	return svc != nil && svc.top.Phase == Up
}

func (s *Supervisor) newService(spec *config.Service) *service {
	svc := &service{key: state.OnNode(s.node, spec.Name)}
	svc.reset(spec)
	s.byName[spec.Name] = svc
	return svc
}

// reset gives the service a spec and forgets what was known of it, so that it is probed again.
func (svc *service) reset(spec *config.Service) {
	svc.spec = spec
	svc.replacement = nil
	svc.turn.released = false
	svc.failure = nil
	svc.watches = nil
	svc.inspected = false
	svc.restarting = false
	svc.nextRun = 0
	svc.established = false
	svc.probeDeferred = false
	svc.copy = localCopy{}
	svc.base = &vertex{}
	svc.top = svc.base
	if spec.Promotable() {
		svc.top = &vertex{}
	}
}

// configure takes a new spec at once if the way to run the service is the same. Otherwise the
// spec waits as the replacement until the service has stopped.
func (svc *service) configure(spec *config.Service, isUp func(name string) bool) {
	unchanged := reflect.DeepEqual(svc.spec, spec)
	// A new need that is not up would stop every copy at once, so it waits for the service's turn too.
	unmet := func(need string) bool {
		return spec.Domain == "" && !slices.Contains(svc.spec.Needs, need) && !isUp(need)
	}
	if !unchanged && (svc.spec.Fingerprint() != spec.Fingerprint() || slices.ContainsFunc(spec.Needs, unmet)) {
		mixed := withEdgesOf(svc.spec, spec)
		mixed.Needs = slices.DeleteFunc(slices.Clone(spec.Needs), unmet)
		mixed.Nodes = spec.Nodes
		svc.spec = mixed
		svc.replacement = spec
		return
	}
	svc.spec = spec
	svc.replacement = nil
	svc.turn.released = false
	if !unchanged {
		svc.watches = nil
		// Only an action tells the guard of new timeouts, and it must have them when the lease ends.
		svc.probeWanted = svc.probeWanted || spec.Domain != "" && spec.Traits().Undo != config.UndoByKill && svc.top.present()
	}
}

// withEdgesOf returns a copy of spec with another spec's dependencies. A service that still
// runs under its old spec takes its new dependencies, because old and new ones together could
// form a cycle.
func withEdgesOf(spec, edges *config.Service) *config.Service {
	mixed := *spec
	mixed.Needs = edges.Needs
	mixed.After = edges.After
	mixed.StartAfter = edges.StartAfter
	mixed.StopAfter = edges.StopAfter
	return &mixed
}

// link rebuilds the graph from the services.
func (s *Supervisor) link() {
	specs := make([]*config.Service, len(s.services))
	for i, svc := range s.services {
		specs[i] = svc.spec
	}
	s.graph = NewGraph(specs)
	s.stale = true
	for _, svc := range s.services {
		svc.base.index, svc.top.index = s.graph.Find(svc.spec.Name)
	}
}

// finishConfigChanges drops each removed service, and gives each changed one its new spec,
// once it has stopped.
func (s *Supervisor) finishConfigChanges() {
	changed := false
	s.services = slices.DeleteFunc(s.services, func(svc *service) bool {
		// One that has yet to be looked for may have outlasted an earlier guard.
		unknown := svc.base.Phase < Down
		// A full disk may have missed that an earlier daemon started one that waited.
		unknown = unknown || svc.probeDeferred && !svc.added && svc.spec.OutlivesSmd()
		if unknown || svc.base.present() || svc.top.confirming() || !svc.outdated() {
			return false
		}
		changed = true
		if svc.removed {
			delete(s.byName, svc.spec.Name)
			s.dropped[svc.spec.Name] = true
		} else {
			svc.reset(svc.replacement)
			svc.turn.replaced = true
		}
		return svc.removed
	})
	if changed {
		s.link()
	}
}
