package services

import (
	"cmp"
	"fmt"

	"smd/internal/services/driver"
	"smd/internal/state"
)

// replan brings every service one step nearer to what is wanted of it.
func (s *Supervisor) replan() {
	s.replanAt, s.deadline = 0, 0
	s.retire()
	for _, svc := range s.services {
		s.takeOrders(svc)
		for _, v := range svc.vertices() {
			v.intent = s.wish(svc, v)
		}
	}
	n := len(s.graph.Vertices)
	instances, intents, limit := make([]Instance, n), make([]Intent, n), s.limit
	for _, svc := range s.services {
		s.recover(svc)
		s.tendLedger(svc)
		for _, v := range svc.vertices() {
			s.hold(svc, v)
			instances[v.index], intents[v.index] = v.Instance, v.intent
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

// wish says whether a vertex should be up.
func (s *Supervisor) wish(svc *service, v *vertex) Intent {
	role := s.role(svc)
	switch {
	case s.world.Evict != "":
		return Intent{Why: s.world.Evict}
	case svc.exclusive(v) && !role.Run:
		return Intent{Why: cmp.Or(role.Why, "its domain is not in the config")}
	case svc.exclusive(v) && v.present() && svc.epoch != role.Epoch:
		return Intent{Why: "it was not started under the present epoch"}
	case !s.world.Informed:
	case svc.removed:
		return Intent{Why: "it was removed from the config"}
	case svc.replacement != nil:
		return Intent{Why: "its config has changed"}
	case svc.control.StoppedBy != "":
		return Intent{Why: "stopped by " + svc.control.StoppedBy}
	}
	return Intent{Run: true}
}

// hold works out whether a vertex must wait before its next start, or its next try to stop.
func (s *Supervisor) hold(svc *service, v *vertex) {
	if v.Phase == Stuck {
		v.intent.Hold = s.until(v.notBefore)
		return
	}
	if !v.intent.Run || v.Phase != Down {
		return
	}
	entry, role := s.ledger(svc), s.role(svc)
	// A new epoch earns a service one try, whatever happened in the last one.
	pending := svc.spec.Domain == "" || entry.Last.Epoch == role.Epoch
	held := Intent{Run: true, Hold: true}
	switch {
	case v.confirming():
		held.Why = "making sure that it has stopped"
	case !s.world.Informed:
		held.Why = "waiting to hear from the cluster"
	case svc.fell && s.suspended(svc) != "":
		held.Parked, held.Why = true, fmt.Sprintf("%s; not restarted, as %s", entry.Last.Reason, s.suspended(svc))
	case pending && entry.Marked && s.untilTime(entry.NextTry):
		held.Parked, held.Why = true, entry.Last.Reason+"; its restart budget is spent"
		if entry.Quarantine != "" {
			held.Why = fmt.Sprintf("quarantined: %s, with its restart budget spent; %s", entry.Last.Reason, entry.Quarantine)
		}
	case pending && s.untilTime(entry.NextTry):
		held.Why = fmt.Sprintf("%s; waiting for restart %d of %d", entry.Last.Reason, entry.Failures, svc.spec.Restart.Budget)
	case svc.exclusive(v) && svc.spec.Agent() && !role.Dirty:
		held.Why = "waiting for the store to record that an agent runs here"
	case s.until(v.notBefore):
		held.Why = "the guard refused to start it"
	default:
		return
	}
	v.intent = held
}

// suspended says why a failure of the service is not to be acted on.
func (s *Supervisor) suspended(svc *service) string {
	switch {
	case svc.control.UnmanagedBy != "":
		return "it is unmanaged"
	case s.world.View.Paused():
		return "automatic recovery is paused"
	case !s.world.Informed:
		return "this node has yet to hear from the cluster"
	}
	return ""
}

// takeOrders takes up what operators have asked since the last look.
func (s *Supervisor) takeOrders(svc *service) {
	if !s.world.Informed {
		return
	}
	control := s.world.View.Controls.Value(svc.spec.Name)
	if svc.control = control; control.Serial == svc.order {
		return
	}
	// An earlier daemon may have carried the order out already.
	taken := max(svc.order, s.world.View.Services.Value(svc.key).Order)
	svc.order = control.Serial
	restart := control.Restarts[s.node]
	if restart.Serial > taken || control.Reset > taken {
		svc.fell = false
	}
	if restart.Serial <= taken {
		return
	}
	svc.base.doom("restarted by " + restart.By)
	for _, v := range svc.vertices() {
		v.Alone, v.notBefore = restart.Alone && v.Phase == Up, 0
	}
	if entry := s.ledger(svc); entry.NextTry != 0 {
		entry.NextTry = 0
		svc.entry = &entry
	}
}

func (s *Supervisor) carryOut(svc *service, v *vertex, d Decision) {
	v.decision, v.Doom, v.announced = d, d.Doom, false
	v.Alone = v.Alone && !d.Stalled
	switch d.Action {
	case "":
		if svc.unowned && v == svc.base && v.serving() && s.world.Informed {
			// A start changes nothing for a running service, but makes the guard watch it.
			svc.unowned = false
			s.out.Acts = append(s.out.Acts, Act{Action: driver.Start, Unit: driver.Unit{Service: *svc.spec}, Why: "it was found running"})
		}
	case driver.Probe:
		s.act(svc, v, d.Action, "")
	case driver.Stop, driver.Demote:
		s.act(svc, v, d.Action, v.Doom)
	default:
		s.start(svc, v, d.Action)
	}
}

func (s *Supervisor) start(svc *service, v *vertex, action driver.Action) {
	role, why := s.role(svc), "it runs on every controller"
	if svc.exclusive(v) {
		stored := s.world.View.Services.Value(svc.key).State
		if v.announced = role.Careful && stored != startingWord(svc, v); v.announced {
			return
		}
		svc.epoch, why = role.Epoch, fmt.Sprintf("this node is active in epoch %d", role.Epoch)
	}
	if svc.fell {
		why = "it failed"
	}
	svc.fell = false
	s.act(svc, v, action, why)
}

func startingWord(svc *service, v *vertex) string {
	if v == svc.base {
		return state.Enabling
	}
	return state.EnabledGoActive
}
