package engine

import (
	"fmt"
	"log/slog"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/services"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
	"smd/internal/trust"
)

// Options is what a node knows before it has heard anything.
type Options struct {
	Node string
	state.Identity
	Version string
	// File is the local config. It counts only until the cluster has a stored one.
	File *config.Config
	// Last, if set, is the config to run until the store has one of at least LastVersion.
	Last        *Parsed
	LastVersion uint64
	// Trust is what the node last trusted.
	Trust trust.Memory
	Peers PeerOptions
}

// Output is what one step asks of the shell.
type Output struct {
	// Calls go to the store, all at once. Their answers come back to Answered.
	Calls []ha.Call
	// Requests go to the guard, in order. What it says comes back to FromGuard.
	Requests []wire.Request
	// Checks run all at once. Their results come back to Checked.
	Checks []services.CheckRun
	// The tasks in StartBackground run all at once, until they end or are named in CancelBackground. They answer to BackgroundReported.
	StartBackground  []BackgroundTask
	CancelBackground []uint64
	// KillGuard says that the guard has gone silent: kill it, do its killing, and call GuardLost.
	KillGuard bool
	// Shrink makes this node the store's only voter. The outcome comes back to Shrunk.
	Shrink bool
	// Introduction, if set, is what the node tells its peers from now on. They answer to PeerIntroduced and PeerAsked.
	Introduction *swact.Introduction
	// Readings, if set, go to every other node, for PeerRead. Each outcome comes back to ReadingsSent.
	Readings Readings
	// Memory, if set, is to be kept for the next daemon. MemoryIsNews says that more of it has changed than etcd's revisions.
	Memory       *Memory
	MemoryIsNews bool
	// Locate, if not zero, numbers a question for etcd about which one it is. The answer comes back to Located.
	Locate uint64
	// Config, if set, is the config that the node runs from now on.
	Config *config.Config
	// StoreGoal, if set, is the shape that the store should work toward.
	StoreGoal *ha.Goal
	Log       []Line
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
	// store is the node's own view of the store's health.
	store  ha.Status
	memory Memory
	news   []func()
	out    Output

	// stale says that the deciders must run again; redecideAt is when time alone makes it so.
	stale      bool
	redecideAt clock.Instant

	calls        calls
	time         clusterClock
	configs      configs
	vouching     vouching
	session      session
	guard        guardLink
	domains      map[string]*domain
	domainNames  []string // in order
	services     *services.Supervisor
	publisher    publisher
	ending       ending
	housekeeping housekeeping
	outages      outages
	links        linkWatch
	lacks        lacks
	readiness    Readiness
	ownAlarms    ownAlarms
	fencers      map[string]*fencer
	pair         pair
	replicas     replicas
	lineage      lineage
	rivals       rivals
	tasks        map[string]*guardTask
	taints       map[string]*taint
	background   map[string]*backgroundRun
	steps        map[string]*stepRun
}

// New returns the engine of a node that starts now.
func New(o Options, now clock.Instant) *Engine {
	e := &Engine{
		Options: o, now: now, view: state.NewView(), stale: true,
		services:   services.NewSupervisor(o.Node),
		domains:    map[string]*domain{},
		fencers:    map[string]*fencer{},
		tasks:      map[string]*guardTask{},
		taints:     map[string]*taint{},
		steps:      map[string]*stepRun{},
		background: map[string]*backgroundRun{},
	}
	e.services.Identity = o.Identity
	e.replicas.heard = map[string]Readings{}
	e.replicas.unreached = map[string]bool{}
	e.calls.init(now)
	e.time.forget(now, 1)
	e.guard.replies = map[uint64]func(wire.Event){}
	e.vouching.memory = o.Trust
	e.initRivals()
	e.configs.parsed = o.Last
	if o.Last == nil {
		e.configs.parsed = Prepare(o.Node, o.File)
	}
	e.queue(func() {
		e.useConfig(e.configs.parsed, 0)
		e.services.Recall(e.memory.Unfinished, o.LastVersion != 0)
	})
	return e
}

// Watched brings an update of the store.
func (e *Engine) Watched(u ha.Update) {
	e.queue(func() {
		e.noticeReset(u)
		before := e.view
		e.view = e.view.Apply(u)
		e.noteEndedSessions(before, u)
		e.stale = true
		e.observeTime()
		e.followConfig()
	})
}

// Checked brings the result of a check.
func (e *Engine) Checked(run services.CheckRun, r driver.Result) {
	if run.Service != "" {
		e.services.Done(run.Ticket, r, "")
		return
	}
	if run.WhoHas != nil {
		e.queue(func() { e.linkAnswered(run, r) })
		return
	}
	e.queue(func() { e.nodeChecked(run.Ticket, r) })
}

func (e *Engine) queue(news func()) { e.news = append(e.news, news) }

// Step takes in the queued news and decides what to do now. The wall time only labels events.
func (e *Engine) Step(now clock.Instant, wall time.Time) Output {
	e.noticeStall(now)
	e.now = now
	e.wall = wall
	e.out = Output{}
	// The deadline comes before the news: a late renewal must not revive a session.
	e.checkDeadline()
	for i := 0; i < len(e.news); i++ {
		e.news[i]()
	}
	e.news = nil
	if e.redecideAt != 0 && now >= e.redecideAt {
		e.stale = true
	}
	e.runRoutine()
	if !e.stale {
		// Most steps are a renewal or a check that passed, and end here.
		e.supervise()
	}
	for e.stale {
		e.stale = false
		e.redecideAt = 0
		e.out.Changed = true
		e.decide()
		if !e.stale {
			// This round reset every wake-up time, so the routine runs again to set its own.
			// A decision may also have cleared the way for it, as for a new session.
			e.runRoutine()
		}
	}
	if e.out.Changed {
		e.memory.Unfinished = e.services.Unfinished()
		e.tellOfCluster()
	}
	if e.replicas.looked {
		e.replicas.looked = false
		e.shareReadings()
	}
	e.watchGuard()
	e.watchForStall()
	e.wake(e.redecideAt)
	return e.out
}

// runRoutine is the part of each step that needs no decision: renewals and node checks.
func (e *Engine) runRoutine() {
	e.catchUp()
	e.keepSession()
	e.renewKeeps()
	e.runNodeChecks()
}

// decide runs every decider once. A feature adds its line here.
//
// The order is part of the safety argument in this package's doc:
//   - The config comes first, so that no decider works by an older one than the view holds.
//   - Domains come before services. The guard is told to arm or close an epoch
//     before it is asked for any action under that role, and it takes requests in order.
//   - If the services have changed, the round ends there and begins again. So a
//     release is only ever decided by a summary that has every action asked for so far,
//     and nothing below reports or ends the node by an outdated role.
//   - Whatever asks for background tasks comes before cancelUnwantedBackground.
//   - The checkpoint comes last, when every decider has named its next deadline.
func (e *Engine) decide() {
	e.time.pending = 0
	e.learnTime()
	e.decideRivals()
	e.storeFirstConfig()
	e.followConfig()
	e.followTrust()
	e.followFork()
	e.followHeldOver()
	e.decideDomains()
	e.decideReplicas()
	e.supervise()
	if e.stale {
		return
	}
	e.configureGuard()
	e.decideFences()
	e.recordReturns()
	e.decidePair()
	e.storeReadings()
	e.publish()
	e.maintain()
	e.decideStrategy()
	e.runLockTasks()
	e.taintFencedNodes()
	e.cancelUnwantedBackground()
	e.timeOutages()
	e.watchOwnAlarms()
	e.doHousekeeping()
	e.runNotices()
	e.rememberDomains()
	e.setStoreGoal()
	e.depart()
	e.end()
	e.checkpoint()
}

func (e *Engine) wake(at clock.Instant) { e.out.Wake = clock.Earliest(e.out.Wake, at) }

// waitsUntil reports whether an instant is still ahead, and if so decides again then.
func (e *Engine) waitsUntil(at clock.Instant) bool {
	if e.now >= at {
		return false
	}
	e.redecideAt = clock.Earliest(e.redecideAt, at)
	return true
}

func (e *Engine) logf(level slog.Level, subject, format string, args ...any) {
	e.out.Log = append(e.out.Log, Line{Level: level, Subject: subject, Text: fmt.Sprintf(format, args...)})
}

// Recheck has a service on this node looked at now, ahead of its schedule.
func (e *Engine) Recheck(service string) { e.services.Changed(service) }
