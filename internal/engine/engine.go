// Package engine is one node's mind: it joins the deciders into a state machine
// that takes news and the time, and returns what to do. It reads no clock,
// starts no goroutine and does no I/O, so the daemon and the simulator run the
// very same code.
package engine

import (
	"fmt"
	"log/slog"
	"time"

	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/ha/guard/wire"
	"smd/internal/services"
	"smd/internal/services/driver"
	"smd/internal/state"
)

// Options is what a node knows before it has heard anything.
type Options struct {
	Node string
	// NodeID is the ID of the node's data directory, and Boot that of this boot.
	NodeID, Boot string
	Version      string
	// File is the local config. It counts only until the cluster has a stored one.
	File *config.Config
	// Last, if set, is the config to run until the store has one of at least LastVersion.
	Last        *Parsed
	LastVersion uint64
}

// Output is what one step asks of the shell.
type Output struct {
	// Calls go to the store, all at once. Their answers come back to Answered.
	Calls []ha.Call
	// Requests go to the guard, in order. What it says comes back to FromGuard.
	Requests []wire.Request
	// Checks run all at once. Their results come back to Checked.
	Checks []services.CheckRun
	// Errands run all at once, until they end or are named in Recall. They answer to ErrandSaid.
	Errands []Errand
	Recall  []uint64
	// Abolish says that the guard has gone silent: kill it, do its killing, and call GuardLost.
	Abolish bool
	// Shrink makes this node the store's only voter. The outcome comes back to Shrunk.
	Shrink bool
	// Config, if set, is the config that the node runs from now on.
	Config *config.Config
	// Wishes, if set, are for the store.
	Wishes *ha.Wishes
	Log    []Line
	// Changed says that Snapshot may differ from before.
	Changed bool
	// Exit says that Suspend or Leave has done all that it can.
	Exit bool
	// Wake is when to step again even if there is no news.
	Wake clock.Instant
}

// Line is one line for the log.
type Line struct {
	Level         slog.Level
	Subject, Text string
}

// Engine is not safe for concurrent use. Its methods other than Step and
// Snapshot only queue news for the next step.
type Engine struct {
	Options
	now  clock.Instant
	wall time.Time
	view *state.View
	news []func()
	out  Output

	// stale says that the deciders must run again; redecideAt is when time alone makes it so.
	stale      bool
	redecideAt clock.Instant

	calls     calls
	time      timekeeper
	configs   configs
	session   session
	guard     guardLink
	domains   map[string]*domain
	services  *services.Supervisor
	publisher publisher
	ending    ending
	chores    chores
	fencers   map[string]*fencer
	pair      pair
	hooks     hookTasks
	errands   map[string]*errand
	steps     stepRunner
}

// New returns the engine of a node that starts now.
func New(o Options, now clock.Instant) *Engine {
	e := &Engine{
		Options: o, now: now, view: state.NewView(), stale: true,
		domains: map[string]*domain{}, fencers: map[string]*fencer{}, services: services.NewSupervisor(o.Node),
	}
	e.calls.init(now)
	e.time.init(now)
	e.guard.replies = map[uint64]func(wire.Event){}
	if e.configs.parsed = o.Last; o.Last == nil {
		e.configs.parsed = Prepare(o.Node, o.File)
	}
	e.tell(func() { e.useConfig(e.configs.parsed, 0) })
	return e
}

// Watched brings an update of the store.
func (e *Engine) Watched(u ha.Update) {
	e.tell(func() {
		e.view, e.stale = e.view.Apply(u), true
		e.time.observe(e)
		e.followConfig()
	})
}

// Checked brings the result of a check.
func (e *Engine) Checked(run services.CheckRun, r driver.Result) {
	if run.Service != "" {
		e.services.Done(run.Ticket, r, "")
		return
	}
	e.tell(func() { e.nodeChecked(run.Ticket, r) })
}

func (e *Engine) tell(news func()) { e.news = append(e.news, news) }

// Step takes in the queued news and decides what to do now. The wall time only labels events.
func (e *Engine) Step(now clock.Instant, wall time.Time) Output {
	e.now, e.wall, e.out = now, wall, Output{}
	// The deadline comes before the news: a late renewal must not revive a session.
	e.checkDeadline()
	for i := 0; i < len(e.news); i++ {
		e.news[i]()
	}
	e.news = nil
	if e.redecideAt != 0 && now >= e.redecideAt {
		e.stale = true
	}
	e.keepUp()
	if !e.stale {
		// Most steps are a renewal or a check that passed, and end here.
		e.supervise()
	}
	for e.stale {
		e.stale, e.redecideAt, e.out.Changed = false, 0, true
		if e.decide(); !e.stale {
			// Its waits were dropped with the rest, and a decision may have cleared its way.
			e.keepUp()
		}
	}
	e.watchGuard()
	e.wake(e.redecideAt)
	return e.out
}

// keepUp is the part of each step that needs no decision.
func (e *Engine) keepUp() {
	e.catchUp()
	e.keepSession()
	e.runNodeChecks()
}

// decide runs every decider once. A feature adds its line here.
func (e *Engine) decide() {
	e.time.pending = 0
	e.storeFirstConfig()
	e.followConfig()
	e.decideDomains()
	if e.supervise(); e.stale {
		// What the services did may have changed what their domain should do.
		return
	}
	e.decideFences()
	e.decidePair()
	e.publish()
	e.maintain()
	e.decideStrategy()
	e.runLockErrands()
	e.recallErrands()
	e.doChores()
	e.steer()
	e.depart()
	e.end()
	e.checkpoint()
}

func (e *Engine) wake(at clock.Instant) { e.out.Wake = clock.Earliest(e.out.Wake, at) }

// until reports whether an instant is still ahead, and if so decides again then.
func (e *Engine) until(at clock.Instant) bool {
	if e.now >= at {
		return false
	}
	e.redecideAt = clock.Earliest(e.redecideAt, at)
	return true
}

func (e *Engine) logf(level slog.Level, subject, format string, args ...any) {
	e.out.Log = append(e.out.Log, Line{Level: level, Subject: subject, Text: fmt.Sprintf(format, args...)})
}
