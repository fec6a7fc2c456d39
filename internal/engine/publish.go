package engine

import (
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	"smd/internal/clock"
	"smd/internal/state"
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
	sweep    bool
	outbox   []state.Event
	problems map[string][]state.Alarm
	expiry   int64
}

// SetProblems brings the alarms that only the shell can see, such as a full
// disk. They replace the last ones from the same source.
func (e *Engine) SetProblems(source string, alarms []state.Alarm) {
	e.tell(func() {
		if e.publisher.problems == nil {
			e.publisher.problems = map[string][]state.Alarm{}
		}
		e.stale = e.stale || !reflect.DeepEqual(alarms, e.publisher.problems[source])
		e.publisher.problems[source] = alarms
	})
}

// SetCertificateExpiry brings the end of the node's certificate.
func (e *Engine) SetCertificateExpiry(at time.Time) {
	e.tell(func() { e.publisher.expiry, e.stale = at.Unix(), true })
}

// event logs something now, and stores it when it can.
func (e *Engine) event(event state.Event) {
	e.logEvent(event)
	p := &e.publisher
	if p.outbox = append(p.outbox, event.Stamp(e.origin())); len(p.outbox) > maxOutbox {
		p.outbox = slices.Delete(p.outbox, 0, 1)
	}
	e.stale = true
}

func (e *Engine) logEvent(event state.Event) {
	level := slog.LevelInfo
	switch event.Kind {
	case "service-failed", "stop-failed", "quarantined", "swact-failed", "lease-lapsed", "guard-lost", "fencing", "fence-failed", "node-check-failed", "alarm-raised",
		"lock-failed", "unlock-failed", "hook-failed", "job-lost":
		level = slog.LevelWarn
	}
	e.logf(level, event.Subject, "%s", event.Reason)
}

func (e *Engine) publish() {
	p, busy := &e.publisher, e.services.Whole().Busy
	if !busy {
		p.busySince = 0
	} else if p.busySince == 0 {
		p.busySince = e.now
	}
	if !e.calls.fresh || e.nameTaken() || !e.free("report") {
		return
	}
	if busy {
		if p.due == 0 {
			p.due = e.now.Add(min(firstPublishDelay+e.now.Sub(p.busySince), lastPublishDelay))
		}
		if e.until(p.due) {
			return
		}
	}
	p.due = 0
	p.outbox = slices.DeleteFunc(p.outbox, func(event state.Event) bool { return e.view.Events.Rev(event.ID) != 0 })
	c := e.unpublished(state.MaxWrites)
	if p.sweep && c.Len() == 0 {
		e.services.Sweep(e.view, c, state.MaxWrites)
		p.sweep = c.Len() > 0
	}
	c.Events = slices.Clone(p.outbox[:min(len(p.outbox), state.MaxWrites-c.Len())])
	if c.Len() > 0 {
		p.done = false
		e.propose("report", c)
	} else if !p.done {
		p.done, e.stale = true, true
	}
}

// unpublished returns, up to limit writes, what the view lacks of this node.
func (e *Engine) unpublished(limit int) *state.Change {
	c := &state.Change{}
	if report := e.report(); report.Session != 0 && (e.owesGreeting() || !reflect.DeepEqual(report, e.view.Reports.Value(e.Node))) {
		e.view.Reports.Put(c, e.Node, report)
	}
	if e.guard.connected {
		e.services.Publish(e.view, c, limit)
	}
	return c
}

// owesGreeting reports whether a session has begun since this node last reported.
func (e *Engine) owesGreeting() bool {
	for node := range e.view.Sessions.All() {
		if e.view.Sessions.Rev(node) > e.view.Reports.Rev(e.Node) {
			return true
		}
	}
	return false
}

func (e *Engine) report() state.Report {
	r := state.Report{
		Session: e.sessionID(), Version: e.Version, Config: e.configs.version, Refused: e.configs.refused, Kinds: state.Kinds,
		CertificateExpiry: e.publisher.expiry, Leaving: e.ending.leaving, Problems: append(e.configProblems(), e.fenceProblems()...),
	}
	for _, source := range slices.Sorted(maps.Keys(e.publisher.problems)) {
		r.Problems = append(r.Problems, e.publisher.problems[source]...)
	}
	for name, d := range e.domains {
		if f := e.fitness(name, d); f != (state.Fitness{}) {
			if r.Domains == nil {
				r.Domains = map[string]state.Fitness{}
			}
			r.Domains[name] = f
		}
	}
	return r
}

func (e *Engine) fitness(name string, d *domain) state.Fitness {
	sum := e.services.Summary(name)
	f := state.Fitness{Probing: sum.Probing && d.armed == 0, Behind: sum.Behind}
	switch {
	case d.armed != 0:
		f.Behind = ""
	case sum.Stuck != "":
		f.Unclean, f.Leftover = sum.Stuck, true
	case sum.Present != "":
		f.Unclean, f.Leftover = "it is still stopping "+sum.Present, true
	case e.configs.whole.Pair() && !e.pairFacts().Voting(e.Node):
		f.Unclean = "it is catching up, and has no vote yet"
	case e.configs.broken != "":
		f.Unclean = "it cannot use the cluster's config"
	}
	for _, c := range d.checks {
		if c.failedAt != 0 {
			if f.FailingChecks++; f.FailingChecks == 1 {
				f.Unreachable = c.reason
			}
		}
	}
	return f
}
