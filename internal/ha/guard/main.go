package guard

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"smd/internal/footprint"
	"smd/internal/ha/guard/watchdog"
	"smd/internal/ha/guard/wire"
	"smd/internal/services/host"
	"smd/internal/services/proc"
)

// UnitVar, in the environment of daemon and guard, names the guard's systemd
// unit. The daemon then starts no guard, and the guard outlasts any wait for a daemon.
const UnitVar = host.GuardUnitVar

const (
	defaultPatience = 30 * time.Second
	// maxHandover bounds the wait for a daemon's handover.
	maxHandover = 5 * time.Minute
)

// Main is the guard process. Call it from the main goroutine, and exit when it returns.
func Main(o Options) error {
	if os.Getenv(handoverVar) == handoverQuery {
		_, err := os.Stdout.WriteString(handoverFormat)
		return err
	}
	o, err := o.complete()
	if err != nil {
		return err
	}
	withholdDescriptors()
	// A fork holds one of the runtime's processors, and the deadline needs another.
	runtime.GOMAXPROCS(min(max(runtime.GOMAXPROCS(0), 2), 4))
	footprint.Trim()
	footprint.Pin()
	stop := make(chan os.Signal, 2)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	// Caught and not ignored, since services would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)

	ctx, quit := context.WithCancel(context.Background())
	defer quit()
	g, err := start(o, quit)
	if err != nil {
		return err
	}
	go g.notifySystemd()
	outcome := make(chan error, 1)
	go func() {
		outcome <- g.live(stop)
		quit()
	}()
	g.procs.Serve(ctx)
	g.leave()
	select {
	case err := <-outcome:
		return err
	default:
		return nil // the daemon asked, and has its answer
	}
}

// withholdDescriptors keeps whatever smd's own caller left open away from the services.
func withholdDescriptors() {
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

func (o Options) complete() (Options, error) {
	var err error
	if o.Socket, err = filepath.Abs(o.Socket); err != nil {
		return o, err
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.Patience = cmp.Or(o.Patience, defaultPatience)
	return o, o.home().prepare()
}

func newGuard(o Options, scope proc.Scope, quit context.CancelFunc) (*guard, error) {
	g := &guard{
		opts: o, log: o.Logger, scope: scope, quit: quit, journal: newJournal(o.home()),
		env:      append(ownEnvironment(), "SMD_NODE="+o.Node, "SMD_SOCKET="+o.Socket),
		presence: make(chan struct{}, 1), leaseMoved: make(chan struct{}),
		units: map[string]*unit{}, tasks: map[string]*task{}, reconfigured: make(chan struct{}, 1),
		watchdog: dog{calls: cmp.Or[watchdog.Calls](o.Watchdog, watchdog.Kernel{}), wake: make(chan struct{}, 1)},
	}
	var err error
	if g.timer, err = newDeadlineTimer(); err != nil {
		return nil, err
	}
	if g.procs, err = proc.NewSupervisor(scope); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *guard) runLoops() {
	go g.enforceDeadlines()
	go g.keepJournal()
	go g.keepWatchdog()
	go g.claimUnits()
}

// start becomes the node's guard, and listens once nothing of an earlier one runs.
func start(o Options, quit context.CancelFunc) (*guard, error) {
	if from := os.Getenv(handoverVar); from != "" {
		return resume(o, from, quit)
	}
	lock, err := o.home().lock()
	if err != nil {
		return nil, err
	}
	g, err := newGuard(o, proc.NewScope(o.Node, o.home().key()), quit)
	if err != nil {
		return nil, err
	}
	g.inherit(g.journal.read())
	g.runLoops()
	g.journal.await(g.journal.rewrite())
	g.lock = lock
	if g.listener, err = o.home().listen(); err != nil {
		return nil, err
	}
	go g.accept()
	g.log.Info("the guard has started", "pid", os.Getpid(), "cgroup", g.scope.Cgroup)
	return g, nil
}

// ownEnvironment is this process's, less what systemd meant for it alone.
func ownEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{
			"NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES", "JOURNAL_STREAM",
			"INVOCATION_ID", "SYSTEMD_EXEC_PID", "RUNTIME_DIRECTORY", "STATE_DIRECTORY", "SMD_SERVICE", "SMD_EPOCH", "SMD_OPTIONS", UnitVar,
		}, name)
	})
}

// live returns when the guard has stopped everything and should exit.
func (g *guard) live(stop <-chan os.Signal) error {
	alone := time.After(g.opts.Patience)
	for {
		select {
		case <-g.presence:
			if alone = nil; !g.hasDaemon() {
				alone = time.After(g.opts.Patience)
			}
		case <-stop:
			g.awaitHandover(stop)
			return resultError(g.stopEverything())
		case <-alone:
			if !g.closeIfAlone() {
				continue
			}
			g.log.Warn("no daemon has connected, so the guard stops everything", "waited", g.opts.Patience)
			if result := g.stopEverything(); os.Getenv(UnitVar) == "" {
				return resultError(result)
			}
			g.reopen()
		}
	}
}

// reopen readies a guard that has stopped everything for the next daemon, to which those stops are no failures.
func (g *guard) reopen() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closing = false
	for _, u := range g.units {
		u.held = u.held && u.live
	}
}

func (g *guard) hasDaemon() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.daemon != nil
}

func (g *guard) closeIfAlone() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closing = g.closing || g.daemon == nil
	return g.daemon == nil
}

// awaitHandover gives the daemon the time to stop every service in turn.
// A second signal ends the wait, and so does the daemon's going.
func (g *guard) awaitHandover(stop <-chan os.Signal) {
	g.mu.Lock()
	g.leaving = true
	g.daemon.send(wire.Event{Kind: wire.Leaving})
	limit := g.opts.Patience
	for _, u := range g.units {
		if u.live {
			limit += u.spec.Service.StopTimeout
		}
	}
	g.mu.Unlock()
	late := time.After(min(limit, maxHandover))
	for !g.closeIfAlone() {
		select {
		case <-g.presence:
		case <-stop:
			return
		case <-late:
			g.log.Warn("the daemon has not handed over in time, so the guard stops everything")
			return
		}
	}
}

// leave tidies up. The journal stays, for whatever would not stop.
func (g *guard) leave() {
	g.releaseWatchdog()
	g.journal.await(g.journal.rewrite())
	g.scope.Remove()
	_ = os.Remove(g.opts.home().path("socket"))
	g.mu.Lock()
	daemon := g.daemon
	g.mu.Unlock()
	if daemon != nil {
		daemon.flush(time.Second)
	}
}
