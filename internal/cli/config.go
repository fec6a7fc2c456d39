package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/config/yamlfile"
	"smd/internal/reconfig"
	"smd/internal/text/plain"
)

func (a *app) configCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "config", Short: "Show and change the config of the running cluster"}
	cmd.AddCommand(a.configShowCommand(), a.configDiffCommand(), a.configApplyCommand(),
		a.configReloadCommand(), a.configHistoryCommand(), a.configRollbackCommand())
	return cmd
}

func (a *app) configShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show", Short: "Print the cluster's config",
		Long:    "Print the cluster's config as it was written, comments included. Only root and the\ndaemon's user may see it.",
		Example: "  smd config show > smd.yaml",
	}
	version := cmd.Flags().Uint64("version", 0, "print this earlier `VERSION`")
	return a.reads(cmd, func(ctx context.Context, _ []string) error {
		c, err := a.client().Config(ctx, *version)
		if err != nil {
			return err
		}
		a.warnWithoutQuorum(ctx)
		return a.show(c, func(p *printer) {
			if p.width == 0 {
				p.write(c.Source) // output that is redirected gets the exact text
				return
			}
			p.write(plain.Text(c.Source))
		})
	})
}

func (a *app) configHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "history", Short: "List the versions that can be rolled back to"}
	return a.reads(cmd, func(ctx context.Context, _ []string) error {
		history, err := a.client().ConfigHistory(ctx)
		if err != nil {
			return err
		}
		a.warnWithoutQuorum(ctx)
		return a.show(history, func(p *printer) {
			var rows [][]cell
			for _, c := range history {
				rows = append(rows, []cell{normal.of(fmt.Sprint(c.Version)), normal.of(a.stamp(c.Time)), normal.of(c.By), normal.of(c.Summary)})
			}
			p.table("VERSION\tTIME\tBY\tCHANGE", rows)
		})
	})
}

func (a *app) configDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "diff FILE", Short: "Show what a config would start, stop and restart", Args: takes("FILE"),
		Long: `Show what a config would start, stop and restart, and try it on every node. Nothing
changes. It exits with 1 if 'smd config apply' would refuse the file.`,
		Example: "  smd config diff smd.yaml",
	}
	return a.reads(cmd, func(ctx context.Context, args []string) error {
		source, err := a.readConfig(args[0])
		if err != nil {
			return err
		}
		change, err := a.client().ApplyConfig(ctx, api.ConfigRequest{Source: source, DryRun: true})
		if err != nil {
			return err
		}
		a.warnWithoutQuorum(ctx)
		if err := a.show(change, func(p *printer) { printChange(p, change) }); err != nil || len(change.Problems) == 0 {
			return err
		}
		return exitStatus(exitFailed)
	})
}

// loadConfig reads a file, or with "-" the standard input.
func (a *app) loadConfig(file string) (*config.Config, error) {
	if file != "-" {
		return config.Load(file)
	}
	data, err := yamlfile.ReadAll(a.in)
	if err != nil {
		return nil, err
	}
	return config.Parse("standard input", data)
}

// readConfig checks a file here, where its problems can carry its name.
func (a *app) readConfig(file string) (string, error) {
	cfg, err := a.loadConfig(file)
	if err != nil {
		return "", fmt.Errorf("%w\nnothing was changed", err)
	}
	return cfg.Source, nil
}

func printChange(p *printer, change api.ConfigChange) {
	var rows [][]cell
	for _, s := range change.Steps {
		action := map[string]colour{"start": green, "stop": red, "restart": yellow}[s.Action].of(s.Action)
		name := s.Name
		if kind := reconfig.Kind(s.Kind); kind != reconfig.KindService && kind != reconfig.KindSetting {
			name = s.Kind + " " + name
		}
		if len(s.Nodes) > 0 {
			name += " on " + strings.Join(s.Nodes, ", ")
		}
		rows = append(rows, []cell{action, normal.of(name), dim.of(s.Reason)})
	}
	switch {
	case len(rows) > 0:
		p.table("", rows)
	case change.Changed:
		p.printf("only comments or layout differ from version %d\n", change.From)
	case len(change.Problems) == 0:
		p.printf("no changes: this is version %d\n", change.From)
	}
	for _, warning := range change.Warnings {
		p.paragraph("", yellow.of("warning: "+warning))
	}
	for _, problem := range change.Problems {
		p.paragraph("", red.of("refused: "+problem))
	}
}

func (a *app) configApplyCommand() *cobra.Command {
	return a.changesConfig(&cobra.Command{
		Use: "apply FILE", Short: "Make a file the cluster's config", Args: takes("FILE"),
		Long: `Make a file the cluster's config, whole or not at all. Every online node first
checks that it can read the file and has the programs and agents. Only services
whose way to run has changed are restarted, with those that need them. An all-active
one is restarted on one node at a time, and on no more after a failure. The command
waits until every online node has done so. FILE can be - for standard input.

Copy the file to each node too: one whose own file differs raises config-drift.`,
		Example: "  smd config apply smd.yaml",
	}, func(args []string) (api.ConfigRequest, error) {
		source, err := a.readConfig(args[0])
		return api.ConfigRequest{Source: source}, err
	})
}

func (a *app) configReloadCommand() *cobra.Command {
	return a.changesConfig(&cobra.Command{
		Use: "reload", Short: "Apply the daemon's own config file",
		Long: `Apply the file that the daemon was started with, as SIGHUP does. A file that is
merely an earlier version, untouched since, is refused: it would undo later changes.`,
	}, func([]string) (api.ConfigRequest, error) { return api.ConfigRequest{Reload: true}, nil })
}

func (a *app) configRollbackCommand() *cobra.Command {
	return a.changesConfig(&cobra.Command{
		Use: "rollback [VERSION]", Short: "Go back to an earlier config", Args: cobra.MaximumNArgs(1),
		Long: `Apply an earlier version again, by default the one before the present. It gets a
new version number, so a second rollback undoes the first.`,
		Example: "  smd config rollback\n  smd config rollback 4",
	}, func(args []string) (req api.ConfigRequest, err error) {
		req.Rollback = true
		if len(args) == 0 {
			return req, nil
		}
		req.To, err = strconv.ParseUint(args[0], 10, 64)
		if err != nil || req.To == 0 {
			return req, usagef("%q is not a version; 'smd config history' lists them", args[0])
		}
		return req, nil
	})
}

func (a *app) changesConfig(cmd *cobra.Command, request func(args []string) (api.ConfigRequest, error)) *cobra.Command {
	wait := waiting{timeout: 5 * time.Minute}
	force := cmd.Flags().Bool("force", false, "go ahead although a node lacks a program or does not answer")
	// What a person has agreed to is what is applied, against the version that they saw.
	var agreed *api.ConfigRequest
	ask := func(ctx context.Context, args []string) error {
		req, err := request(args)
		if err != nil {
			return err
		}
		req.DryRun = true
		req.Force = *force
		change, err := a.client().ApplyConfig(ctx, req)
		req.DryRun = false
		req.Base = change.From
		agreed = &req
		if err != nil || len(change.Problems) > 0 || !slices.ContainsFunc(change.Steps, takesAway) {
			return err
		}
		printChange(a.err, change)
		return a.confirm("Apply this?")
	}
	return a.changes(cmd, &wait, ask, func(ctx context.Context, args []string) error {
		if agreed == nil {
			req, err := request(args)
			if err != nil {
				return err
			}
			req.Force = *force
			agreed = &req
		}
		return a.applyConfig(ctx, *agreed, wait.noWait)
	})
}

func takesAway(s api.ConfigStep) bool {
	return s.Action == "stop" || s.Action == "restart" || s.Action == "remove"
}

func (a *app) applyConfig(ctx context.Context, req api.ConfigRequest, noWait bool) error {
	began := a.now()
	change, err := a.client().ApplyConfig(ctx, req)
	if err != nil {
		return err
	}
	if !a.format.json {
		printChange(a.out, change)
	}
	if !change.Changed {
		return a.show(change, func(*printer) {})
	}
	if noWait {
		return a.show(change, func(p *printer) { p.printf("version %d is stored\n", change.Version) })
	}
	state, err := a.awaitConfig(ctx, change)
	if err != nil {
		return err
	}
	return a.show(change, func(p *printer) {
		p.printf("version %d is %s (%s)\n", change.Version, green.of("applied"), span(a.now().Sub(began)))
		if len(state.Offline) > 0 {
			p.printf("not online, so still to take it up: %s\n", strings.Join(state.Offline, ", "))
		}
	})
}

func (a *app) awaitConfig(ctx context.Context, change api.ConfigChange) (api.ConfigProgress, error) {
	began := a.now()
	notes := progress{to: a.err}
	query := api.ConfigProgressQuery{Version: change.Version, Joining: strings.Join(change.Joining, ",")}
	for state, err := range a.client().WatchConfigProgress(ctx, query) {
		switch {
		case err != nil:
			return state, leftWaiting(ctx, err, fmt.Sprintf("version %d is stored, and the change", change.Version), "smd status")
		case state.Failed:
			return state, fmt.Errorf("%s\n'smd config rollback' goes back", state.Reason)
		case state.Done:
			return state, a.checkStarted(ctx, change, state.Halted)
		}
		if state.Reached || a.now().Sub(began) > time.Second {
			notes.say(state.Reason)
		}
	}
	return api.ConfigProgress{}, errors.New("the daemon stopped answering")
}

// checkStarted fails if a service that the change started has failed.
func (a *app) checkStarted(ctx context.Context, change api.ConfigChange, halted map[string]string) error {
	started := map[string]bool{}
	for _, s := range change.Steps {
		if s.Action != "start" && s.Action != "restart" {
			continue
		}
		if why := halted[s.Name]; why != "" {
			return fmt.Errorf("version %d is stored, but the change of %s goes no further: %s\nsee 'smd why %[2]s'; 'smd config rollback' goes back", change.Version, s.Name, why)
		}
		started[s.Name] = true
	}
	if len(started) == 0 {
		return nil
	}
	status, err := a.client().Status(ctx, api.StatusQuery{})
	for _, s := range status.Services {
		if started[s.Name] && s.Status == "failed" && s.Desired == "enabled-active" {
			return fmt.Errorf("version %d is applied, but %s has failed on %s: %s\nsee 'smd why %[2]s'; 'smd config rollback' goes back", change.Version, s.Name, s.Node, s.Reason)
		}
	}
	return err
}
