package guard

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"smd/internal/config"
	"smd/internal/driver/host"
	"smd/internal/guard/core"
	"smd/internal/guard/watchdog"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
	"smd/internal/sys/wakeup"
)

// Options name a guard.
type Options struct {
	Node    string
	DataDir string
	// Socket is the API's socket. The guard's files are in the directory Socket + ".guard",
	// unless the data directory has a guard elsewhere.
	Socket string
	// Logger must never block; see package logging.
	Logger *slog.Logger
	// Patience is how long the guard keeps services without a daemon. Zero means 30 s.
	Patience time.Duration
	// Watchdog stands in for the kernel's calls on a watchdog device, in tests.
	Watchdog watchdog.Calls
	// Shell runs the sentinel. It is /bin/sh, except in tests.
	Shell string
}

// guard is the shell around the core.
type guard struct {
	opts     Options
	home     home
	sentinel sentinel
	log      *slog.Logger
	watchdog watchdogFeeder
	procs    *proc.Supervisor
	scope    proc.Scope
	timer    *deadlineTimer
	journal  *journal
	outputs  outputs
	// reconfigured wakes claimUnits.
	reconfigured   wakeup.Signal
	starts, others pace
	// quit makes Main return.
	quit context.CancelFunc

	mu       sync.Mutex
	lock     int
	listener *net.UnixListener
	core     *core.Guard
	daemon   *link
	services map[string]*service
	// cancels holds the way to end each action and task under way.
	cancels map[core.ID]context.CancelCauseFunc
	// env is the environment of all that the guard starts, and node the name in it.
	env  []string
	node string
	// unitsToClaim are the services that systemd runs.
	unitsToClaim  []config.Service
	deadlineMoved chan struct{}
	exitErr       error
	// resetWithin is that of the armed watchdog, which may be an earlier guard's. It is zero if no takeover counts on one.
	resetWithin time.Duration
}

// step passes an event to the core, and carries out what that decides.
func (g *guard) step(event core.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stepLocked(event)
}

// stepLocked is step for a caller that holds the lock. It returns the time that the core judged by.
func (g *guard) stepLocked(event core.Event) clock.Instant {
	now := clock.Now()
	effects := g.core.Step(now, event)
	g.strike(effects)
	for _, effect := range effects {
		g.carryOut(effect)
	}
	return now
}

// strike signals all that a step kills before it does anything else, at a few microseconds each.
// It begins with what has started first, since a successor does so too.
func (g *guard) strike(effects []core.Effect) {
	for _, effect := range slices.Backward(effects) {
		if kill, ok := effect.(core.Kill); ok {
			if s, ok := g.services[kill.Service]; ok {
				host.Strike(s.instance)
			}
		}
	}
}

// carryOut runs under the lock, so no case may wait for anything.
func (g *guard) carryOut(effect core.Effect) {
	switch e := effect.(type) {
	case core.Send:
		post(g.daemon, e.Event)
	case core.Wake:
		g.timer.set(e.At)
	case core.OpenInstance:
		g.openInstance(e)
	case core.CloseInstance:
		g.closeInstance(e.Service)
	case core.RunAction:
		g.runAction(e)
	case core.CancelAction:
		g.cancels[e.ID](e.Cause)
	case core.Kill:
		go g.kill(e, g.services[e.Service].instance)
	case core.StartTask:
		g.startTask(e)
	case core.KillTask:
		g.cancels[e.ID](e.Cause)
	case core.PruneJournal:
		if e.Lacking {
			g.journal.rewrite()
		} else {
			g.journal.prune()
		}
	case core.ApplySettings:
		g.applySettings(e.Settings)
	case core.DeadlineMoved:
		close(g.deadlineMoved)
		g.deadlineMoved = make(chan struct{})
	case core.ReportLapse:
		g.log.Warn("the lease has lapsed, so the guard ends what ran under it", "domains", e.Domains)
	case core.Log:
		g.log.LogAttrs(context.Background(), e.Level, e.Message, e.Attrs...)
	case core.Exit:
		g.exitErr = e.Err
		g.quit()
	default:
		panic(fmt.Sprintf("the guard does not handle the effect %T", effect))
	}
}

// background runs the work for an effect in a goroutine, where the core can
// cancel it, and steps with the event that it returns. The lock is held.
func (g *guard) background(id core.ID, work func(context.Context) core.Event) {
	ctx, cancel := context.WithCancelCause(context.Background())
	g.cancels[id] = cancel
	go func() {
		defer cancel(nil)
		event := work(ctx)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.stepLocked(event)
		// Not before the step, in which a lapse may still cancel this work.
		delete(g.cancels, id)
	}()
}
