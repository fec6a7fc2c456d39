package guard

import (
	"cmp"
	"context"
	"fmt"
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

	"smd/internal/driver/host"
	"smd/internal/guard/core"
	"smd/internal/guard/watchdog"
	"smd/internal/sys/footprint"
	"smd/internal/sys/priority"
	"smd/internal/sys/proc"
	"smd/internal/sys/wakeup"
)

// UnitVar, in the environment of daemon and guard, names the guard's systemd
// unit. The daemon then starts no guard, and the guard outlasts any wait for a daemon.
const UnitVar = host.GuardUnitVar

// Main is the guard process. Call it from the main goroutine, and exit when it returns.
func Main(o Options) error {
	if os.Getenv(handoverVar) == handoverQuery {
		_, err := os.Stdout.WriteString(handoverFormat)
		return err
	}
	if orders := os.Getenv(sweepVar); orders != "" {
		return sweepForSentinel(orders)
	}
	o, err := o.complete()
	if err != nil {
		return err
	}
	withholdDescriptors()
	// A fork holds one of the runtime's processors, and the deadline needs another.
	runtime.GOMAXPROCS(min(max(runtime.GOMAXPROCS(0), 2), 4))
	priority.Raise(o.Logger)
	footprint.KeepSmall()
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
	go func() {
		for range stop {
			g.step(core.StopSignal{})
		}
	}()
	g.procs.Serve(ctx)
	return g.leave()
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
	socket, err := filepath.Abs(o.Socket)
	if err != nil {
		return o, err
	}
	o.Socket = socket
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.Shell = cmp.Or(o.Shell, "/bin/sh")
	o.Patience = cmp.Or(o.Patience, core.DefaultPatience)
	return o, nil
}

func newGuard(o Options, h home, scope proc.Scope, quit context.CancelFunc) (*guard, error) {
	timer, err := newDeadlineTimer()
	if err != nil {
		return nil, err
	}
	procs, err := proc.NewSupervisor(scope)
	if err != nil {
		return nil, err
	}
	g := &guard{
		opts:          o,
		home:          h,
		log:           o.Logger,
		watchdog:      watchdogFeeder{Feeder: watchdog.Feeder{Calls: cmp.Or[watchdog.Calls](o.Watchdog, watchdog.Kernel{})}, wake: wakeup.New()},
		procs:         procs,
		scope:         scope,
		timer:         timer,
		journal:       newJournal(h),
		outputs:       newOutputs(),
		reconfigured:  wakeup.New(),
		starts:        newPace(procs.BackedUp),
		others:        newPace(func() bool { return false }),
		quit:          quit,
		core:          core.New(core.Options{Patience: o.Patience, Persistent: os.Getenv(UnitVar) != ""}),
		services:      map[string]*service{},
		cancels:       map[core.ID]context.CancelCauseFunc{},
		deadlineMoved: make(chan struct{}),
	}
	g.setEnvironment(o.Node, o.Socket)
	return g, nil
}

func (g *guard) runLoops() {
	go g.runTimer()
	go g.runJournal()
	go g.keepFiles()
	go g.runWatchdog()
	go g.claimUnits()
}

// start becomes the node's guard, and listens once nothing of an earlier one runs.
func start(o Options, quit context.CancelFunc) (*guard, error) {
	if from := os.Getenv(handoverVar); from != "" {
		return resume(o, from, quit)
	}
	h := o.findHomeUnderUnit()
	if pid, other := o.findUnrecorded(); pid != 0 && other.holder() == pid {
		return nil, fmt.Errorf("a guard is running already for %s", other)
	}
	if err := h.prepare(); err != nil {
		return nil, err
	}
	lock, err := h.lock()
	if err != nil {
		return nil, err
	}
	// A sweep that began before this guard had the lock must not meet its services.
	unlock := h.lockSweep()
	unlock()
	g, err := newGuard(o, h, proc.NewScope(o.Node, h.key()), quit)
	if err != nil {
		return nil, err
	}
	g.lock = lock
	g.inherit(g.journal.read())
	g.runLoops()
	g.startSentinel()
	_ = g.journal.await(g.journal.rewrite()) // the writer logs a failure
	listener, err := h.listen()
	if err != nil {
		return nil, err
	}
	g.listenOn(listener)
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

// leave tidies up, and returns the guard's outcome. The journal stays, for whatever would not stop.
func (g *guard) leave() error {
	resetWithin := g.releaseWatchdog()
	_ = g.journal.await(g.journal.rewrite()) // the writer logs a failure
	g.scope.Remove()
	g.outputs.awaitTaken()
	g.mu.Lock()
	daemon, err := g.daemon, g.exitErr
	clean := g.core.Clean()
	g.mu.Unlock()
	if clean {
		g.dismissSentinel()
	}
	if !g.replaced() {
		if clean {
			_ = os.Remove(g.home.path(ownerFile))
		}
		_ = os.Remove(g.home.path("socket"))
	}
	if daemon != nil {
		daemon.flush(time.Second)
	}
	// An exit would let a reboot go on, at whose end systemd takes the device and gives it ten minutes.
	time.Sleep(resetWithin)
	return err
}
