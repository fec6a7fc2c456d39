// Package guard is the process that runs a node's services and enforces its
// lease, and the daemon's client of that process.
//
// One mutex covers the guard's state. Nothing that holds it waits for a disk,
// the network, a log, a driver or the daemon, so the deadline never does.
package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/ha/guard/watchdog"
	"smd/internal/ha/guard/wire"
	"smd/internal/services/proc"
	"smd/internal/version"
)

// Options name a guard.
type Options struct {
	Node    string
	DataDir string
	// Socket is the API's socket. The guard's files are in the directory Socket + ".guard".
	Socket string
	// Logger must never block; see package logging.
	Logger *slog.Logger
	// Patience is how long the guard keeps services without a daemon. Zero means 30 s.
	Patience time.Duration
	// Watchdog stands in for the kernel's calls on a watchdog device, in tests.
	Watchdog watchdog.Calls
}

type guard struct {
	opts         Options
	log          *slog.Logger
	lock         int
	listener     *net.UnixListener
	watchdog     dog
	reconfigured chan struct{}
	procs        *proc.Supervisor
	scope        proc.Scope
	timer        *deadlineTimer
	journal      *journal
	// quit ends the process, and presence tells that a daemon came or went.
	quit     context.CancelFunc
	presence chan struct{}

	mu         sync.Mutex
	settings   wire.Settings
	env        []string
	authority  ha.Authority
	leaseMoved chan struct{}
	units      map[string]*unit
	starts     uint64
	tasks      map[string]*task
	running    int // tasks, forgotten or not
	evictions  int // under way
	daemon     *link
	leaving    bool
	closing    bool // everything is being stopped, so nothing may start
}

// caller is a request that waits for its reply. Its link may have gone since.
type caller struct {
	link *link
	id   uint64
}

func (c caller) reply(e wire.Event) {
	e.Kind, e.ID = wire.Reply, c.id
	c.link.send(e)
}

func (c caller) answer(err error) {
	if err != nil {
		c.reply(wire.Event{Refused: err.Error()})
		return
	}
	c.reply(wire.Event{})
}

var errClosing = errors.New("the guard is stopping everything")

func (g *guard) handle(from caller, r wire.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.expire()
	switch {
	case r.Op == wire.Extend:
		from.answer(g.extend(r.Grant, now))
	case r.Op == wire.Arm:
		from.answer(g.authority.Arm(r.Session, r.Domain, r.Epoch, now))
	case r.Op == wire.Disarm:
		g.disarm(from, r.Domain, r.Epoch)
	case r.Op == wire.Act && r.Unit != nil:
		g.act(from, r.Action, *r.Unit)
	case r.Op == wire.Run && r.Task != nil:
		g.run(from, *r.Task)
	case r.Op == wire.Forget && r.Task != nil:
		g.forget(from, r.Task.ID)
	case r.Op == wire.Configure && r.Settings != nil:
		g.configure(*r.Settings)
		from.answer(nil)
	case r.Op == wire.Quit:
		g.closing = true
		go func() {
			from.reply(wire.Event{Result: g.stopEverything()})
			g.quit()
		}()
	default:
		from.answer(fmt.Errorf("the guard does not understand this %q request", r.Op))
	}
}

func (g *guard) extend(grant ha.Grant, now clock.Instant) error {
	old := g.authority.Grant.Session
	if err := g.authority.Extend(grant, now); err != nil {
		return err
	}
	if grant.Session != old {
		g.killTasks(old)
	}
	g.timer.set(grant.Deadline)
	close(g.leaseMoved)
	g.leaseMoved = make(chan struct{})
	return nil
}

func (g *guard) lease() (clock.Instant, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.authority.Grant.Deadline, g.leaseMoved
}

// hello describes the guard to a daemon that connects.
func (g *guard) hello() wire.Hello {
	h := wire.Hello{PID: os.Getpid(), Version: version.Version, Authority: g.authority, Leaving: g.leaving, Units: map[string]wire.UnitState{}}
	for name, u := range g.units {
		if u.held {
			h.Units[name] = u.state()
		}
	}
	h.Tasks = slices.Sorted(maps.Keys(g.tasks))
	return h
}
