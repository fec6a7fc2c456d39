package sim

import (
	"slices"

	"smd/internal/driver"
	"smd/internal/guard/core"
)

// runAction plays a driver.
func (g *guard) runAction(e core.RunAction) {
	n := g.node
	if e.Journal {
		n.journal = slices.DeleteFunc(n.journal, func(u driver.Unit) bool { return u.Service.Name == e.Unit.Service.Name })
		n.journal = append(n.journal, e.Unit)
	}
	g.actions[e.ID] = e
	took, result := n.perform(e.Action, e.Unit)
	g.later(took, func() { g.endAction(e.ID, result) })
}

// cancelAction ends the action at once. Whatever a start has brought up so far stays.
func (g *guard) cancelAction(e core.CancelAction) {
	r := driver.Result{Presence: driver.Unknown, Health: driver.Failed, Reason: e.Cause.Error()}
	if g.actions[e.ID].Action == driver.Probe {
		r.Health = driver.Unsure
	}
	g.later(0, func() { g.endAction(e.ID, func() driver.Result { return r }) })
}

// endAction does nothing if the action has ended in another way.
func (g *guard) endAction(id core.ID, result func() driver.Result) {
	if _, running := g.actions[id]; running {
		delete(g.actions, id)
		g.step(core.ActionDone{ID: id, Result: result()})
	}
}

// kill ends a program at once, and reports whether it is gone. Only an unmount can be refused.
func (n *Node) kill(name string) bool {
	if p := n.programs[name]; p != nil && !p.spec.Traits().Undo.Sure() && n.Habits[name].FailsToStop {
		return false
	}
	delete(n.programs, name)
	return true
}
