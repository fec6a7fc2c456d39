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
	for _, svc := range s.services {
		svc.saved = svc.saved || !s.world.Unsaved
		s.takeOrders(svc)
	}
	s.takeTurns()
	s.orderReplacements()
	for _, svc := range s.services {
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
		svc, v := s.vertexAt(i)
		s.carryOut(svc, v, decisions[i])
	}
	s.judgeTrials()
	s.summarize()
}

// vertexAt finds a vertex of the graph by its index.
func (s *Supervisor) vertexAt(i int) (*service, *vertex) {
	svc := s.byName[s.graph.Vertices[i].Service.Name]
	if s.graph.Vertices[i].Promotion {
		return svc, svc.top
	}
	return svc, svc.base
}

// takeOrders applies the operators' orders that were stored since the last plan.
func (s *Supervisor) takeOrders(svc *service) {
	if !s.world.Informed {
		return
	}
	control := s.world.View.Controls.Value(svc.spec.Name)
	svc.control = control
	svc.stoppedBy = s.world.View.StoppedBy(s.node, svc.spec.Name)
	s.restoreTurn(svc)
	if control.Serial == svc.order {
		return
	}
	// An earlier daemon may have carried the order out already.
	taken := max(svc.order, s.world.View.Services.Value(svc.key).Order)
	svc.order = control.Serial
	restart := control.Restarts[s.node]
	if control.Reset > taken {
		svc.downByFailure = false
	}
	if reload := control.Reloads[s.node]; reload > taken {
		svc.turn.Reload = reload
	}
	switch {
	case restart.Serial <= taken:
	case s.restartsInTurn(svc):
		svc.turn.Restart = restart.Serial
	default:
		s.restart(svc, restart)
	}
}

// restart carries out an operator's order to restart.
func (s *Supervisor) restart(svc *service, order state.RestartOrder) {
	svc.downByFailure = false
	svc.base.requestStop("restarted by " + order.By)
	for _, v := range svc.vertices() {
		v.Alone = order.Alone && v.Phase == Up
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
