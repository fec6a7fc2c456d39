package services

import (
	"fmt"

	"smd/internal/driver"
	"smd/internal/state"
)

// replan brings every service one step nearer to what is wanted of it.
func (s *Supervisor) replan() {
	s.replanAt = 0
	s.deadline = 0
	s.finishConfigChanges()
	s.orderReplacements()
	for _, svc := range s.services {
		s.takeOrders(svc)
		for _, v := range svc.vertices() {
			v.intent = s.intentFor(svc, v)
		}
	}
	n := len(s.graph.Vertices)
	instances := make([]Instance, n)
	intents := make([]Intent, n)
	limit := s.limit
	for _, svc := range s.services {
		s.handleFailure(svc)
		s.updateLedger(svc)
		for _, v := range svc.vertices() {
			s.applyHold(svc, v)
			instances[v.index] = v.Instance
			intents[v.index] = v.intent
		}
		if s.role(svc).Careful {
			limit = 1
		}
	}
	decisions := Plan(s.graph, instances, intents, limit)
	for _, i := range s.graph.order {
		svc := s.byName[s.graph.Vertices[i].Service.Name]
		v := svc.base
		if s.graph.Vertices[i].Promotion {
			v = svc.top
		}
		s.carryOut(svc, v, decisions[i])
	}
	s.summarize()
}

// takeOrders applies the operators' orders that were stored since the last plan.
func (s *Supervisor) takeOrders(svc *service) {
	if !s.world.Informed {
		return
	}
	control := s.world.View.Controls.Value(svc.spec.Name)
	svc.control = control
	if control.Serial == svc.order {
		return
	}
	// An earlier daemon may have carried the order out already.
	taken := max(svc.order, s.world.View.Services.Value(svc.key).Order)
	svc.order = control.Serial
	restart := control.Restarts[s.node]
	if restart.Serial > taken || control.Reset > taken {
		svc.downByFailure = false
	}
	if restart.Serial <= taken {
		return
	}
	svc.base.requestStop("restarted by " + restart.By)
	for _, v := range svc.vertices() {
		v.Alone = restart.Alone && v.Phase == Up
		v.notBefore = 0
	}
	if entry := s.ledger(svc); entry.NextTry != 0 {
		entry.NextTry = 0
		svc.entry = &entry
	}
}

// carryOut asks for the action that the plan chose for a vertex.
func (s *Supervisor) carryOut(svc *service, v *vertex, d Decision) {
	v.decision = d
	v.StopReason = d.StopReason
	v.awaitsStore = false
	v.Alone = v.Alone && !d.Stalled
	switch d.Action {
	case "":
		if svc.unwatched && v == svc.base && v.serving() && s.world.Informed {
			s.startWatching(svc)
		}
	case driver.Probe:
		s.act(svc, v, d.Action, "")
	case driver.Stop, driver.Demote:
		s.act(svc, v, d.Action, v.StopReason)
	default:
		s.start(svc, v, d.Action)
	}
}

// start starts or promotes a vertex. A careful start waits until the store shows it, so that
// the other nodes know which service to suspect if this node dies.
func (s *Supervisor) start(svc *service, v *vertex, action driver.Action) {
	role := s.role(svc)
	why := "it runs on every controller"
	if svc.exclusive(v) {
		stored := s.world.View.Services.Value(svc.key).State
		v.awaitsStore = role.Careful && stored != startingState(svc, v)
		if v.awaitsStore {
			return
		}
		svc.epoch = role.Epoch
		why = fmt.Sprintf("this node is active in epoch %d", role.Epoch)
	}
	if svc.downByFailure {
		why = "it failed"
	}
	svc.downByFailure = false
	s.act(svc, v, action, why)
}

func startingState(svc *service, v *vertex) string {
	if v == svc.base {
		return state.Enabling
	}
	return state.EnabledGoActive
}
