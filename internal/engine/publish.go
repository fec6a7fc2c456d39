package engine

import (
	"log/slog"
	"reflect"
	"slices"
	"time"

	"smd/internal/state"
	"smd/internal/sys/clock"
	"smd/internal/text/say"
)

const (
	// Reports gather while actions are under way, which keeps them out of a swact's path.
	// They wait the longer, the longer the node has been busy.
	firstPublishDelay = 25 * time.Millisecond
	lastPublishDelay  = 250 * time.Millisecond
	// maxOutbox bounds the events that wait for a store without quorum.
	maxOutbox = 500
)

// publisher brings the store up to date with this node. Nothing local waits for it.
type publisher struct {
	// done says that the view has everything that the node has to say.
	done bool
	due  clock.Instant
	// busySince is when the present run of actions began.
	busySince clock.Instant
	// sweep says that the store may have records of services that the node no longer has.
	sweep bool
	// services is how many the node had at the last look.
	services int
	outbox   []state.Event
	problems map[string][]state.Alarm
	expiry   int64
}

// SetProblems brings the alarms that only the shell can see, such as a full
// disk. They replace the last ones from the same source.
func (e *Engine) SetProblems(source string, alarms []state.Alarm) {
	e.queue(func() {
		if e.publisher.problems == nil {
			e.publisher.problems = map[string][]state.Alarm{}
		}
		e.stale = e.stale || !reflect.DeepEqual(alarms, e.publisher.problems[source])
		e.publisher.problems[source] = alarms
	})
}

// SetCertificateExpiry brings the end of the node's certificate.
func (e *Engine) SetCertificateExpiry(at time.Time) {
	e.queue(func() { e.publisher.expiry, e.stale = at.Unix(), true })
}

// event logs something now, and stores it when it can.
func (e *Engine) event(event state.Event) {
	e.logEvent(event)
	if !e.store.Quorum {
		event.After = e.view.Rev
	}
	p := &e.publisher
	p.outbox = append(p.outbox, event.Stamp(e.origin()))
	if len(p.outbox) > maxOutbox {
		p.outbox = slices.Delete(p.outbox, 0, 1)
	}
	e.stale = true
}

func (e *Engine) logEvent(event state.Event) {
	level := slog.LevelInfo
	if state.IsTrouble(event.Kind.String()) {
		level = slog.LevelWarn
	}
	e.logf(level, event.Subject, "%s", say.WithWords(event.Reason, event.Said))
}

func (e *Engine) publish() {
	p, busy := &e.publisher, e.services.Whole().Busy
	if !busy {
		p.busySince = 0
	} else if p.busySince == 0 {
		p.busySince = e.now
	}
	if !e.calls.fresh || e.nameTaken() || !e.laneFree(reportLane) {
		return
	}
	if e.lineage.pending && e.view.Lineages.Value(state.Current).Unsettled {
		return // the report could end the wait before the node has added the controllers that only it knows of
	}
	if busy {
		if p.due == 0 {
			p.due = e.now.Add(min(firstPublishDelay+e.now.Sub(p.busySince), lastPublishDelay))
		}
		if e.waitsUntil(p.due) {
			return
		}
	}
	p.due = 0
	p.outbox = slices.DeleteFunc(p.outbox, func(event state.Event) bool { return e.view.Events.Rev(event.ID) != 0 })
	c, reports := e.unpublished(state.MaxWrites)
	for _, r := range reports {
		e.view.Services.Put(c, r.Key, r.Report)
	}
	// A service that was removed is forgotten only once it has stopped, which may be long after the change.
	if count := e.services.Whole().Services; count != p.services {
		p.services = count
		p.sweep = true
	}
	if p.sweep && c.Len() == 0 && !e.wouldBootAsController() {
		e.services.Sweep(e.view, c, state.MaxWrites)
		p.sweep = c.Len() > 0
	}
	c.Events = slices.Clone(p.outbox[:min(len(p.outbox), state.MaxWrites-c.Len())])
	if c.Len() > 0 {
		p.done = false
		e.propose(reportLane, c)
	} else if !p.done {
		p.done = true
		e.stale = true
	}
}

// unpublished returns, up to limit writes, what the view lacks of this node.
func (e *Engine) unpublished(limit int) (c *state.Change, reports []state.KeyedReport) {
	c = &state.Change{}
	if report := e.report(); report.Session != 0 && (e.mustShowLife() || !reflect.DeepEqual(report, e.view.Reports.Value(e.Node))) {
		e.view.Reports.Put(c, e.Node, report)
	}
	if e.guard.connected {
		e.publishLeftovers(c, limit)
		if !e.wouldBootAsController() {
			reports = e.services.Publish(e.view, c, limit)
		}
	}
	return c, reports
}

// wouldBootAsController reports whether the node is no controller, and its disk may not say so yet.
// The records of its services must then stay, since nothing else tells the cluster what it could start.
func (e *Engine) wouldBootAsController() bool { return !e.controller() && e.configs.unsaved() != 0 }

// publishLeftovers stores what the node has of a domain that it does not hold. Unlike its
// report, that record still counts while the node restarts, or after it has gone silent.
func (e *Engine) publishLeftovers(c *state.Change, limit int) {
	for _, name := range e.domainNames {
		key, fitness := state.OnNode(e.Node, name), e.fitness(name, e.domains[name])
		stored, exists := e.view.Leftovers.Get(key)
		record := e.view.Domains.Value(name)
		found := state.Leftover{Node: e.Node, Domain: name, Identity: e.Identity, Reason: fitness.Unclean}
		switch {
		case c.Len() >= limit:
		case exists && !e.Continues(stored.Identity):
			// It is another machine's, which this node knows nothing about.
		case record.Holder == e.Node && e.Continues(record.Identity) && !exists && record.Epoch > e.view.Lineages.Value(state.Current).MinEpoch:
			// The domain's own record speaks for its holder, unless it is from a state that went back.
		case fitness.Leftover && found != stored:
			e.view.Leftovers.Put(c, key, found)
		case exists && (e.services.Summary(name).Stopped() || e.holdsAddresses(name)):
			e.view.Leftovers.Delete(c, key)
		}
	}
	// The very node that an old cluster had now speaks for its domains itself.
	key := state.OnNode(e.Node, state.UnknownDomain)
	if stored, exists := e.view.Leftovers.Get(key); exists && e.Continues(stored.Identity) && c.Len() < limit {
		e.view.Leftovers.Delete(c, key)
	}
}

// holdsAddresses reports whether the node runs a domain that needs no quorum. It was clean when it took that, though it could not say so.
func (e *Engine) holdsAddresses(name string) bool {
	spec, _ := e.configs.whole.Domain(name)
	return spec.QuorumOptional && e.domains[name].armed != 0 && e.domains[name].role.Run
}

// mustShowLife reports whether a session or a wait for every controller has begun since this node last reported,
// or the node has been recorded as off. It can be back before the record of its fence is stored.
func (e *Engine) mustShowLife() bool {
	awaited := e.view.Lineages.Value(state.Current).Unsettled && e.view.Lineages.Rev(state.Current) > e.view.Reports.Rev(e.Node)
	if awaited || e.view.StillOff(e.Node) {
		return true
	}
	for node := range e.view.Sessions.All() {
		if e.view.Sessions.Rev(node) > e.view.Reports.Rev(e.Node) {
			return true
		}
	}
	return false
}
