package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/config"
	"smd/internal/daemon"
	"smd/internal/starlingx"
	"smd/internal/starlingx/hostlock"
)

func (a *app) starlingXCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "starlingx", Short: "Take the place of SM on a StarlingX controller"}
	cmd.AddCommand(
		a.starlingXProcess(starlingx.Controller.RunSM, &cobra.Command{
			Use:   "sm",
			Short: "Report to pmon, mtce and the fault manager, in the foreground",
			Long: `Apply what SM's tools have changed since the last start. Then keep the fault
manager's alarms and mtce's flag of a degraded host up to date, for as long as
smd answers. sm.service runs this. Ending it stops no service.`,
		}),
		a.starlingXProcess(starlingx.Controller.RunAPI, &cobra.Command{
			Use:   "sm-api",
			Short: "Serve SM's REST API, in the foreground",
			Long: `Serve SM's REST API to mtce, sysinv and smc, at the address in
/etc/sm-api/sm-api.conf. Each request needs a Keystone token with the role admin.
sm-api.service runs this.`,
		}),
		a.holdJobCommand(),
	)
	return cmd
}

func (a *app) starlingXProcess(run func(starlingx.Controller, context.Context) error, cmd *cobra.Command) *cobra.Command {
	find := a.controllerFlags(cmd)
	logged := a.logFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return runWithin(cmd.Context(), 0, args, func(ctx context.Context, _ []string) error {
			c, err := find(ctx)
			if err != nil {
				return err
			}
			return logged(func(logger *slog.Logger) error {
				c.Logger = logger
				return run(c, ctx)
			})
		})
	}
	return cmd
}

func (a *app) holdJobCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hold-job NAME",
		Short: "Hold a job for sysinv until standard input closes",
		Long: `Start a job that needs every controller, print "running", and hold the job until
standard input closes. Meanwhile 'system host-lock' is refused, and names it. If a
lock has passed its pre-check already, this waits for that lock first.

It is for work inside another program, such as an application apply in sysinv.`,
		Example: "  sleep 60 | smd starlingx hold-job apply.platform-integ-apps",
		Args:    takes("NAME"),
	}
	find := a.controllerFlags(cmd)
	timeout := cmd.Flags().Duration("timeout", 15*time.Minute, "give up if the job has not started after this long")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return runWithin(cmd.Context(), 0, args, func(ctx context.Context, args []string) error {
			c, err := find(ctx)
			if err != nil {
				return err
			}
			return a.holdJob(ctx, &hostlock.Hold{Daemon: c.Daemon, Locks: hostlock.Of(c.Settings), Name: args[0], Say: (&progress{to: a.err}).say}, *timeout)
		})
	}
	return cmd
}

func (a *app) holdJob(ctx context.Context, hold *hostlock.Hold, timeout time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, a.in)
		stop()
	}()
	starting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := hold.Start(starting); err != nil {
		return err
	}
	a.out.printf("running\n")
	hold.Keep(ctx)
	return nil
}

// controllerFlags adds --config and --node, and returns what finds the controller by them.
func (a *app) controllerFlags(cmd *cobra.Command) func(context.Context) (starlingx.Controller, error) {
	file := cmd.Flags().String("config", "", "this node's config `FILE` (default: SMD_CONFIG, or "+systemPlaces.config+")")
	node := cmd.Flags().String("node", "", "which `NODE` this is (default: SMD_NODE, the only one, or the one named like this host)")
	return func(ctx context.Context) (starlingx.Controller, error) {
		c := starlingx.Controller{ConfigFile: cmp.Or(*file, os.Getenv("SMD_CONFIG"), systemPlaces.config), Daemon: a.client()}
		cfg, err := a.fileOrRunningConfig(ctx, c.ConfigFile)
		if err != nil {
			return c, err
		}
		c.Name, err = daemon.PickNode(cfg, cmp.Or(*node, os.Getenv("SMD_NODE")))
		switch {
		case err != nil:
			return c, err
		case cfg.StarlingX == nil:
			return c, fmt.Errorf("%s is not for StarlingX; add 'starlingx: true' to it", c.ConfigFile)
		case !slices.Contains(cfg.Controllers(), c.Name):
			return c, fmt.Errorf("%s is a witness; run this on the controllers only", c.Name)
		}
		c.Settings = cfg.ForNode(c.Name).StarlingX
		return c, nil
	}
}

// fileOrRunningConfig does not let a mistake in the file end a process, for which StarlingX would reboot the host.
func (a *app) fileOrRunningConfig(ctx context.Context, file string) (*config.Config, error) {
	cfg, fileErr := config.Load(file)
	if fileErr == nil {
		return cfg, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	running, err := a.client().Config(ctx, 0)
	if err != nil {
		return nil, fileErr
	}
	return config.ParseStored("the cluster's config", []byte(running.Source))
}
