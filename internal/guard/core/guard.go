package core

import (
	"fmt"
	"log/slog"
	"time"

	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// DefaultPatience is the usual value of Options.Patience.
const DefaultPatience = 30 * time.Second

// Options are fixed for the life of a guard.
type Options struct {
	// Patience is how long the guard keeps services without a daemon.
	Patience time.Duration
	// Persistent makes a guard whose patience has run out wait for the next
	// daemon once it has stopped everything. Any other guard exits.
	Persistent bool
}

// Guard is all that a guard knows. Only Step changes it.
type Guard struct {
	opts      Options
	settings  wire.Settings
	authority ha.Authority
	lastID    ID

	// protection is what the last update of the watchdog confirmed.
	protection wire.Protection
	// reportDue says that the daemon has yet to hear what came of its last Configure.
	reportDue bool
	// survivors says that processes of the last guard have outlived their kill. Any of them may be of a closed epoch.
	survivors bool

	units map[string]*unit
	// starts counts the starts and promotions so far, to give units their order.
	starts uint64
	// actions holds those for which the shell owes an event.
	actions   map[ID]*action
	evictions []*teardown

	// held is the open epochs as of the last step, and losses those whose hooks have yet to start.
	held   map[string]uint64
	losses []loss

	// tasks holds those that run or whose result is kept, by the daemon's ID.
	tasks map[string]*task
	// runningTasks also holds forgotten tasks, until they have ended.
	runningTasks map[ID]*task

	// daemon names the present connection, and is zero if there is none.
	daemon ID
	// leaving says that a signal has told the guard to exit.
	leaving bool
	// shutdownAt is when the guard stops waiting for a daemon, or for the daemon's handover.
	shutdownAt clock.Instant
	// shutdown is set while everything is being stopped, and until the guard exits.
	shutdown *teardown
	exited   bool

	// wake is the instant of the last Wake.
	wake clock.Instant
	// now and effects belong to the step under way.
	now     clock.Instant
	effects []Effect
}

// New returns a guard whose first event must be Started or Resumed.
func New(o Options) *Guard {
	return &Guard{
		opts:         o,
		units:        map[string]*unit{},
		actions:      map[ID]*action{},
		tasks:        map[string]*task{},
		runningTasks: map[ID]*task{},
	}
}

// Step takes in an event that has happened by now, and returns what to do about it.
func (g *Guard) Step(now clock.Instant, event Event) []Effect {
	g.now = now
	g.enforceDeadline("")
	g.handle(event)
	g.advanceEvictions()
	g.advanceLosses()
	g.advanceShutdown()
	g.setWake()

	effects := g.effects
	g.effects = nil
	return effects
}

func (g *Guard) handle(event Event) {
	switch e := event.(type) {
	case Started:
		g.awaitDaemon()
		g.inherit(e)
	case Resumed:
		g.daemonConnected()
		g.restore(e.Saved)
	case Tick:
	case DaemonConnected:
		g.daemonConnected()
	case DaemonGone:
		g.daemonGone()
	case Request:
		g.request(e.Request)
	case StopSignal:
		g.stopSignal()
	case ActionDone:
		g.actionDone(e.ID, e.Result)
	case WatchdogUpdated:
		g.watchdogUpdated(e.Protection)
	case Exposed:
		g.exposed(e.Reason)
	case Superseded:
		g.superseded(e)
	case SurvivorsGone:
		g.survivors = false
	case KillDone:
		g.killDone(e.ID)
	case ServiceEnded:
		g.serviceEnded(e)
	case ServiceInspected:
		g.serviceInspected(e)
	case ServiceTold:
		g.serviceTold(e)
	case ServiceChanged:
		g.serviceChanged(e)
	case TaskDone:
		g.taskDone(e)
	default:
		panic(fmt.Sprintf("the guard's core does not handle %T", event))
	}
}

func (g *Guard) setWake() {
	at := g.shutdownAt
	if g.authority.Grant.Session != 0 && !g.authority.Lapsed {
		// A deadline of zero has passed. It does not mean never.
		at = clock.Earliest(at, max(g.authority.Grant.Deadline, 1))
	}
	for _, keep := range g.authority.Kept {
		if keep.Until != ha.Forever {
			at = clock.Earliest(at, keep.Until)
		}
	}
	if at != g.wake {
		g.wake = at
		g.emit(Wake{At: at})
	}
}

func (g *Guard) emit(e Effect) { g.effects = append(g.effects, e) }

func (g *Guard) log(level slog.Level, message string, attrs ...slog.Attr) {
	g.emit(Log{Level: level, Message: message, Attrs: attrs})
}

func (g *Guard) newID() ID {
	g.lastID++
	return g.lastID
}
