package guard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"smd/internal/driver/host"
	"smd/internal/guard/core"
	"smd/internal/guard/wire"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
	"smd/internal/text/textfile"
)

const (
	// answerWait is how long a guard may take over its welcome before it counts as frozen.
	answerWait = 3 * time.Second
	// listenWait is how long a new guard may take over its sweep.
	listenWait = 3 * host.KillWait
	// takenWait lets the guard notice that the last daemon has just gone.
	takenWait = time.Second
	maxLog    = 1 << 20
)

var (
	// ErrTaken means that the guard has a daemon already.
	ErrTaken   = errors.New("another daemon is running on this socket")
	errNoGuard = errors.New("no guard is listening")
	errFrozen  = errors.New("the guard does not answer")
)

// Connect joins the node's guard, and starts one if there is none. It replaces
// a guard that is frozen, and waits for one that is on its way out.
func Connect(ctx context.Context, o Options) (*Client, wire.Hello, error) {
	o, err := o.complete()
	if err != nil {
		return nil, wire.Hello{}, err
	}
	c := connector{opts: o, since: time.Now()}
	defer time.AfterFunc(answerWait, func() {
		o.Logger.Warn("still waiting for the guard, which is stopping everything or has not been started", "unit", os.Getenv(UnitVar))
	}).Stop()
	for pause := time.Millisecond; ; pause = min(pause+pause/4, 50*time.Millisecond) {
		client, hello, err := c.join(ctx)
		if err == nil {
			return client, hello, nil
		}
		if fatal := c.remedy(err); fatal != nil {
			return nil, wire.Hello{}, fatal
		}
		if !clock.Sleep(ctx, pause) {
			return nil, wire.Hello{}, fmt.Errorf("cannot reach the guard: %w: %w", err, context.Cause(ctx))
		}
	}
}

type connector struct {
	opts Options
	// home is where the last try has looked for the guard.
	home home
	// since is when the present wait began.
	since  time.Time
	exited chan error // of the guard that was started here
}

func (c *connector) join(ctx context.Context) (*Client, wire.Hello, error) {
	c.home = c.opts.findHome()
	if err := c.home.prepare(); err != nil {
		return nil, wire.Hello{}, err
	}
	conn, err := c.home.dial()
	if err != nil {
		return nil, wire.Hello{}, errNoGuard
	}
	l := newLink(conn)
	pid, err := peerPID(conn)
	if err != nil {
		l.close()
		return nil, wire.Hello{}, err
	}
	post(l, greeting{})
	w, err := awaitWelcome(ctx, l, pid)
	switch {
	case err != nil:
	case w.Taken:
		err = ErrTaken
	case w.Closing:
		err = core.ErrClosing
	default:
		if err := c.opts.recordHome(c.home); err != nil {
			c.opts.Logger.Warn("cannot record where the guard is", "error", err)
		}
		return newClient(c.opts, c.home, l, pid, w), w.Hello, nil
	}
	l.close()
	return nil, wire.Hello{}, err
}

func awaitWelcome(ctx context.Context, l *link, pid int) (welcome, error) {
	defer l.conn.SetReadDeadline(time.Time{}) //nolint:errcheck // a closed link shows at the next read
	// Counting steps, not time, forgives a pause of the whole machine.
	const step = 250 * time.Millisecond
	for range answerWait / step {
		_ = l.conn.SetReadDeadline(time.Now().Add(step))
		w, err := receive[welcome](l)
		switch {
		case err == nil:
			return w, nil
		case !errors.Is(err, os.ErrDeadlineExceeded), ctx.Err() != nil:
			return w, errNoGuard
		case proc.Stopped(pid):
			return w, errFrozen
		}
	}
	return welcome{}, errFrozen
}

// remedy does what may make the next try work, or returns why nothing will.
func (c *connector) remedy(err error) error {
	waited := time.Since(c.since)
	switch holder := c.home.holder(); {
	case errors.Is(err, ErrTaken) && waited < takenWait:
	case errors.Is(err, core.ErrClosing):
		c.since = time.Now()
	case !errors.Is(err, errNoGuard) && !errors.Is(err, errFrozen):
		return fmt.Errorf("cannot use %s: %w", c.opts.Socket, err)
	case holder > 0 && (errors.Is(err, errFrozen) || waited > listenWait):
		c.opts.Logger.Warn("the guard does not answer, so it is replaced", "pid", holder)
		_ = syscall.Kill(holder, syscall.SIGKILL)
		c.since = time.Now()
		c.exited = nil
	case holder != 0:
	case os.Getenv(UnitVar) != "":
		c.since = time.Now()
	case c.exited == nil:
		return c.findOrSpawn(waited)
	case waited > listenWait:
		return fmt.Errorf("the guard has not started; see %s", c.home.path("log"))
	default:
		select {
		case err := <-c.exited:
			return fmt.Errorf("the guard ended as it started (%w): %s", err, c.lastLogLine())
		default:
		}
	}
	return nil
}

// findOrSpawn starts a guard, unless the data directory has one that was looked for in the wrong place.
func (c *connector) findOrSpawn(waited time.Duration) error {
	pid, h := c.opts.findUnrecorded()
	switch {
	case pid == 0:
		c.since = time.Now()
		return c.spawn()
	case h.holder() == pid:
		if err := c.opts.recordHome(h); err != nil {
			return fmt.Errorf("cannot use the guard in %s, so start with the socket that it has: %w", h, err)
		}
	case waited > answerWait:
		// By now it would have its lock if it were starting, and be gone if it were exiting.
		return fmt.Errorf("the guard of %s still runs, but its directory %s has been removed; stop it with 'kill %d', and start again", c.opts.DataDir, h, pid)
	}
	return nil
}

// spawn starts a guard that outlives this process, and shares no terminal or pipe with it.
func (c *connector) spawn() error {
	o := c.opts
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(c.home.path("log")); err == nil && info.Size() > maxLog {
		flags |= os.O_TRUNC
	}
	// The link still leads to this very program after a package has replaced the file.
	cmd := exec.Command("/proc/self/exe", "guard", "--node", o.Node, "--data-dir", o.DataDir, "--socket", o.Socket)
	if path, err := os.Executable(); err == nil && sameFile(path, cmd.Path) {
		cmd.Path = path
	}
	cmd.Args[0] = "smd"
	cmd.Env = ownEnvironment()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if log, err := os.OpenFile(c.home.path("log"), flags, 0o600); err == nil {
		defer log.Close()
		cmd.Stdout = log
		cmd.Stderr = log
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start the guard: %w", err)
	}
	exited := make(chan error, 1)
	c.exited = exited
	go func() {
		_ = cmd.Wait()
		exited <- errors.New(cmd.ProcessState.String())
	}()
	return nil
}

func sameFile(a, b string) bool {
	first, err1 := os.Stat(a)
	second, err2 := os.Stat(b)
	return err1 == nil && err2 == nil && os.SameFile(first, second)
}

func (c *connector) lastLogLine() string {
	log, _ := textfile.Read(c.home.path("log"), 2*maxLog)
	log = strings.TrimSpace(log)
	return log[strings.LastIndexByte(log, '\n')+1:]
}
