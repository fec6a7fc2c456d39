package engine

import (
	"time"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/state"
)

const (
	// alarmInterval spaces the looks at alarms. One is recorded when two looks
	// in a row find it, so that the history is not full of passing states.
	alarmInterval = 500 * time.Millisecond
	// choreBatch is how many records one chore writes at a time.
	choreBatch = 60
)

// chores is the work that the coordinator does for the whole cluster.
type chores struct {
	lookedAt clock.Instant
	// noticed holds the alarms that the last look found and the store lacks.
	noticed map[string]state.Time
	tidyAt  ha.Revision
}

// coordinating reports whether this node does the work that any one node could do.
func (e *Engine) coordinating() bool {
	return e.calls.fresh && e.sessionID() != 0 && e.view.Coordinator(e.configs.whole) == e.Node
}

func (e *Engine) doChores() {
	if !e.coordinating() {
		e.chores.noticed = nil
		return
	}
	for _, d := range e.configs.whole.Domains {
		e.await(e.cluster(d).NextExpiry())
	}
	e.recordAlarms()
	e.pruneEvents()
	e.tidy()
}

// recordAlarms stores when alarms begin and end.
func (e *Engine) recordAlarms() {
	if !e.free("alarms") || e.until(e.chores.lookedAt.Add(alarmInterval)) {
		return
	}
	c := &state.Change{}
	present, noticed := map[string]bool{}, map[string]state.Time{}
	for _, a := range Alarms(e.configs.whole, e.view, e.clusterTime()) {
		name := a.Name()
		if present[name] = true; e.view.Alarms.Rev(name) != 0 {
			continue
		}
		if a.Since = e.chores.noticed[name]; a.Since == 0 {
			a.Since = e.clusterTime()
		} else if c.Len() < choreBatch {
			e.view.Alarms.Swap(c, name, a)
			c.Log("alarm-raised", a.Subject, a.Kind+": "+a.Reason)
		}
		noticed[name] = a.Since
	}
	for name, a := range e.view.Alarms.All() {
		if !present[name] && c.Len() < choreBatch {
			e.view.Alarms.Hold(c, name)
			e.view.Alarms.Delete(c, name)
			c.Log("alarm-cleared", a.Subject, "the "+a.Kind+" alarm for "+a.Subject+" has cleared")
		}
	}
	if e.chores.lookedAt, e.chores.noticed = e.now, noticed; len(noticed) > 0 {
		e.until(e.now.Add(alarmInterval))
	}
	if c.Len() > 0 {
		e.propose("alarms", c)
	}
}

func (e *Engine) pruneEvents() {
	if e.view.Events.Len() < state.MaxEvents+state.MaxWrites || !e.free("prune") {
		return
	}
	c, history := &state.Change{}, e.view.History()
	for _, event := range history[:min(len(history), state.MaxWrites)] {
		e.view.Events.Delete(c, event.ID)
	}
	e.propose("prune", c)
}
