package starlingx

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"smd/internal/api"
	"smd/internal/starlingx/fm"
	"smd/internal/starlingx/smtools"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	lookInterval = 500 * time.Millisecond
	lookTimeout  = 5 * time.Second
	// daemonPatience outlasts the lease of a daemon that restarts. After it, pmon should hear that smd is gone.
	daemonPatience = 45 * time.Second

	catchupInterval = 2 * time.Second
	// refusedPause follows a change that the cluster has refused. Each try runs agents on every node.
	refusedPause   = 30 * time.Second
	catchupTimeout = 2 * time.Minute

	degradedFlag = "/var/run/.sm_degraded"
	spoolFile    = "/var/run/sm/fm-logs.json"
)

// RunSM does what StarlingX expects of SM's daemon besides managing services, until ctx ends.
// pmon watches this process in place of smd, so it lives only while smd answers.
func (c Controller) RunSM(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	// This comes before pmon hears of the start, after which Puppet may go on to changes that are for the next one.
	catchup, err := smtools.NewCatchup(c.Daemon, c.ConfigFile, c.Name)
	if err != nil {
		c.Logger.Error("changes by SM's tools will not be applied", "error", err)
	} else {
		background.Go(func() { c.catchUp(ctx, catchup) })
	}
	reporter := fm.NewReporter(fm.Client(c.Settings.Path(fm.Program)), c.Settings.Networks, c.Settings.Path(spoolFile), c.Logger)
	if err := c.look(ctx, reporter); err != nil || ctx.Err() != nil {
		return err
	}
	withdraw, err := c.announce("sm")
	if err != nil {
		return err
	}
	defer withdraw()
	c.Logger.Info("following smd", "node", c.Name)
	background.Go(func() { reporter.Deliver(ctx) })
	for clock.Sleep(ctx, lookInterval) {
		if err := c.look(ctx, reporter); err != nil {
			return err
		}
	}
	return nil
}

// look waits for one answer of the daemon, and passes it on.
func (c Controller) look(ctx context.Context, reporter *fm.Reporter) error {
	giveUpAt := clock.Now().Add(daemonPatience)
	for {
		status, events, err := c.ask(ctx, reporter.After())
		if err == nil {
			reporter.Observe(status, events, time.Now())
			c.flagDegraded(status)
			return nil
		}
		if clock.Now() > giveUpAt {
			return fmt.Errorf("smd has not answered for %s: %w", daemonPatience, err)
		}
		if !clock.Sleep(ctx, lookInterval) {
			return nil
		}
	}
}

func (c Controller) ask(ctx context.Context, after int64) (api.Status, []api.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	status, err := c.Daemon.Status(ctx, api.StatusQuery{})
	if err != nil {
		return status, nil, err
	}
	events, err := c.Daemon.Events(ctx, api.EventQuery{After: after})
	return status, events, err
}

// flagDegraded keeps the file by which mtce degrades the host.
func (c Controller) flagDegraded(s api.Status) {
	degraded := slices.ContainsFunc(s.Groups, func(g api.Group) bool { return g.Node == s.Node && g.Status == state.StatusDegraded })
	path := c.Settings.Path(degradedFlag)
	_, err := os.Stat(path)
	switch flagged := !errors.Is(err, fs.ErrNotExist); {
	case degraded == flagged:
		return
	case degraded:
		err = os.WriteFile(path, nil, 0o644)
	default:
		err = os.Remove(path)
	}
	if err != nil {
		c.Logger.Warn("cannot tell mtce whether the host is degraded", "error", err)
	}
}

func (c Controller) catchUp(ctx context.Context, catchup *smtools.Catchup) {
	for pause := time.Duration(0); clock.Sleep(ctx, pause); {
		limited, cancel := context.WithTimeout(ctx, catchupTimeout)
		done, err := catchup.Step(limited)
		cancel()
		pause = catchupInterval
		if done != "" {
			c.Logger.Info(done)
		}
		if code := api.CodeOf(err); err != nil && code != api.Unreachable && code != api.Unavailable && ctx.Err() == nil {
			c.Logger.Error("the changes that SM's tools made here are not applied yet", "error", err)
			pause = refusedPause
		}
	}
}
