package engine

import (
	"cmp"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/notice"
	"smd/internal/replica"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	// alarmInterval spaces the looks at alarms. Its beginning or its end is recorded
	// when two looks in a row find it, so that nobody is told of passing states.
	alarmInterval = 500 * time.Millisecond
	// joinTime is how long a node that has just joined records no alarms.
	joinTime = 2 * time.Second
	// housekeepingBatch is how many records one piece of housekeeping writes at a time.
	housekeepingBatch = 60
)

// housekeeping is the work that the coordinator does for the whole cluster.
type housekeeping struct {
	lookedAt clock.Instant
	// noticed holds the alarms on which the last look and the store differed, and since when.
	noticed map[string]state.Time
	tidyAt  ha.Revision
}

// coordinating reports whether this node does the work that any one node could do.
func (e *Engine) coordinating() bool {
	return e.calls.fresh && e.sessionID() != 0 && e.view.Coordinator(e.configs.whole) == e.Node
}

// coordinatingController is coordinating for the work that a witness may not do.
func (e *Engine) coordinatingController() bool {
	return e.calls.fresh && e.sessionID() != 0 && e.view.CoordinatingController(e.configs.whole) == e.Node
}

// markUnwatchedCopies is the coordinator's work. A controller does it too, since a witness may run an smd that knows nothing of copies.
func (e *Engine) markUnwatchedCopies() {
	if !e.coordinating() && !e.coordinatingController() {
		return
	}
	for _, set := range replica.All(e.configs.whole, e.view) {
		e.propose("replica/"+set.Service.Name, cmp.Or(set.WatchForAbsentHolder(e.clusterTime()), set.NoteLostWrites(e.clusterTime())))
	}
}

func (e *Engine) doHousekeeping() {
	e.markUnwatchedCopies()
	if !e.coordinating() {
		e.housekeeping.noticed = nil
		return
	}
	for _, d := range e.configs.whole.Domains {
		e.decideAt(e.cluster(d).NextExpiry())
	}
	e.recordAlarms()
	e.try("tend-notices", func(c *state.Change) { notice.Tend(e.configs.whole, e.view, c, housekeepingBatch) })
	e.pruneEvents()
	e.tidy()
}

// recordAlarms stores when alarms begin, grow more severe and end.
func (e *Engine) recordAlarms() {
	// When a cluster starts, or has its quorum again, the other nodes are about to join too.
	settling := e.session.joined.Add(min(e.configs.whole.Timing.Lease, joinTime))
	if !e.laneFree("alarms") || e.waitsUntil(max(settling, e.housekeeping.lookedAt.Add(alarmInterval))) {
		return
	}
	c := &state.Change{}
	present, noticed := map[string]bool{}, map[string]state.Time{}
	due := func(name string) bool {
		noticed[name] = cmp.Or(e.housekeeping.noticed[name], e.clusterTime())
		return e.housekeeping.noticed[name] != 0 && c.Len() < housekeepingBatch
	}
	for _, a := range e.alarms() {
		name := a.Name()
		present[name] = true
		if stored, ok := e.view.Alarms.Get(name); (!ok || a.Severity.Rank() > stored.Severity.Rank()) && due(name) {
			a.Since = cmp.Or(a.Since, noticed[name])
			e.view.Alarms.Swap(c, name, a)
			c.Events = append(c.Events, raisedEvent(a))
			e.tellCluster(c, config.AlarmRaised, a)
		}
	}
	// A node that has gone has not mended what it last reported.
	for _, node := range e.configs.whole.NodeNames() {
		if last, live := e.view.Report(node); !live {
			for _, a := range last.Problems {
				present[a.Name()] = true
			}
		}
	}
	for name, a := range e.view.Alarms.All() {
		if !present[name] && due(name) {
			e.view.Alarms.RequireUnchanged(c, name)
			e.view.Alarms.Delete(c, name)
			c.Events = append(c.Events, clearedEvent(a))
			e.tellCluster(c, config.AlarmCleared, a)
		}
	}
	e.housekeeping.lookedAt = e.now
	e.housekeeping.noticed = noticed
	if len(noticed) > 0 {
		e.waitsUntil(e.now.Add(alarmInterval))
	}
	if c.Len() > 0 {
		e.propose("alarms", c)
	}
}

func raisedEvent(a state.Alarm) state.Event {
	return state.Event{Kind: state.EventAlarmRaised, Subject: a.Subject, Reason: a.Kind.String() + ": " + a.Reason}
}

func clearedEvent(a state.Alarm) state.Event {
	return state.Event{Kind: state.EventAlarmCleared, Subject: a.Subject, Reason: "the " + a.Kind.String() + " alarm for " + a.Subject + " has cleared"}
}

func (e *Engine) pruneEvents() {
	if e.view.Events.Len() < state.MaxEvents+state.MaxWrites || !e.laneFree("prune") {
		return
	}
	c, history := &state.Change{}, e.view.History()
	for _, event := range history[:min(len(history), state.MaxWrites)] {
		e.view.Events.Delete(c, event.ID)
	}
	e.propose("prune", c)
}
