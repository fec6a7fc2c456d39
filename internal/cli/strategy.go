package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/config/yamlfile"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/strategy"
	"smd/internal/text/say"
)

func (a *app) strategyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "strategy",
		Short: "Run an upgrade in stages, with deadlines and undos",
		Long: `A strategy is a stored plan of steps, each with a deadline and an undo. The
cluster runs it: it goes on when this command, a daemon or a node goes away.
There is one strategy at a time.`,
	}
	cmd.AddCommand(a.createStrategyCommand(), a.showStrategyCommand())
	for _, order := range strategyOrders {
		cmd.AddCommand(a.strategyOrderCommand(order))
	}
	return cmd
}

func (a *app) createStrategyCommand() *cobra.Command {
	var dryRun bool
	var configFile string
	cmd := &cobra.Command{
		Use:   "create FILE",
		Short: "Check a plan and store it",
		Long: `Check a plan against the cluster's config, list every problem with its line, and
store a good one. Nothing runs until 'smd strategy apply'. A FILE of - is the
standard input.`,
		Example: `  smd strategy create patch.yaml
  smd strategy create patch.yaml --dry-run --config smd.yaml   # needs no daemon`,
		Args: takes("FILE"),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the steps and store nothing")
	force := cmd.Flags().Bool("force", false, "accept a program that no node has yet, because a step installs it")
	cmd.Flags().StringVar(&configFile, "config", "", "with --dry-run, check against this config `FILE` and not the cluster's")
	return a.changes(cmd, &waiting{timeout: readTimeout}, nil, func(ctx context.Context, args []string) error {
		if configFile != "" && !dryRun {
			return usagef("--config needs --dry-run")
		}
		s, err := a.createStrategy(ctx, args[0], configFile, dryRun, *force)
		if err != nil {
			return err
		}
		return a.show(s, func(p *printer) {
			printSteps(p, s.Steps)
			if dryRun {
				p.printf("the plan is good, with %s; nothing was stored\n", say.Count(len(s.Steps), "step"))
			} else {
				p.printf("strategy %s is %s; start it with 'smd strategy apply'\n", s.Name, s.State)
			}
		})
	})
}

func (a *app) createStrategy(ctx context.Context, file, configFile string, dryRun, force bool) (api.Strategy, error) {
	var data []byte
	var err error
	if file == "-" {
		file = "standard input"
		data, err = yamlfile.ReadAll(a.in)
	} else {
		data, err = yamlfile.Read(file)
	}
	if err != nil {
		return api.Strategy{}, err
	}
	if configFile != "" {
		cfg, err := config.Load(configFile)
		if err != nil {
			return api.Strategy{}, err
		}
		plan, err := strategy.Parse(file, data, cfg)
		return status.PreviewStrategy(strategy.Cluster{Config: cfg, View: state.NewView()}, plan), err
	}
	// The daemon gets UTF-8, however the file was saved.
	parsed, err := yamlfile.Parse(file, data)
	if err != nil {
		return api.Strategy{}, err
	}
	return a.client().CreateStrategy(ctx, api.CreateStrategyRequest{File: file, Plan: parsed.Source, DryRun: dryRun, Force: force})
}

func (a *app) showStrategyCommand() *cobra.Command {
	var all, watch bool
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Show how far the strategy has come",
		Long:  "Show the strategy's state, the steps under way with their time left, and the\noutput of a step that failed.",
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list every step of a long plan too")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow it until it comes to rest")
	return a.reads(cmd, func(ctx context.Context, _ []string) error {
		s, err := a.client().Strategy(ctx)
		if err == nil && watch {
			s, err = a.followStrategy(ctx, s, s)
			err = endOfFollow(ctx, err)
		}
		if err != nil {
			return err
		}
		return a.show(s, func(p *printer) { printStrategy(p, s, all) })
	})
}

type strategyOrder struct {
	verb        strategy.Verb
	short, long string
	// force is the help of --force, and question what a person is asked first.
	force, question string
}

var strategyOrders = []strategyOrder{
	{
		verb: strategy.Apply, short: "Run the strategy", force: "start even under alarms, on the record", question: "Apply",
		long: "Run the strategy and show each step. Ctrl-C and --timeout only end the showing;\n'smd strategy abort' ends the strategy.",
	},
	{
		verb: strategy.Abort, short: "Stop the strategy and undo what it did", question: "Abort and undo",
		long: `Kill the steps under way, and run the undos of all that began, the latest first.
It works in every state: after the strategy is applied, it rolls that back. An
undo whose node is offline is recorded as owed, and that node stays locked.`,
	},
	{verb: strategy.Retry, short: "Run the failed step or undo again", long: "Run the step that paused the strategy, the undo that failed, or the undos that\nare owed, and go on."},
	{
		verb: strategy.Skip, short: "Go on without the failed step or undo", question: "Skip what failed in",
		long: "Pass over the step that paused the strategy, the undo that failed, or the undos\nthat are owed, and go on. Do their work yourself first.",
	},
	{
		verb: strategy.Delete, short: "Remove the strategy", force: "abandon a strategy that is under way, undoing nothing", question: "Delete",
		long: "Remove the strategy, so that another can be created. Its locks are released,\nexcept on a node with a change that was not undone.",
	},
}

func (a *app) strategyOrderCommand(o strategyOrder) *cobra.Command {
	order := api.StrategyOrder{Action: string(o.verb)}
	wait := waiting{}
	cmd := &cobra.Command{Use: order.Action, Short: o.short, Long: o.long}
	if o.force != "" {
		cmd.Flags().BoolVar(&order.Force, "force", false, o.force)
	}
	var ask runner
	if o.question != "" {
		ask = func(ctx context.Context, _ []string) error {
			s, err := a.client().Strategy(ctx)
			if err != nil {
				return err
			}
			return a.confirm(fmt.Sprintf("%s strategy %s, which is %s?", o.question, s.Name, s.State))
		}
	}
	return a.changes(cmd, &wait, ask, func(ctx context.Context, _ []string) error { return a.orderStrategy(ctx, order, wait.noWait) })
}

func (a *app) orderStrategy(ctx context.Context, order api.StrategyOrder, noWait bool) error {
	before, _ := a.client().Strategy(ctx) // this only hides old steps, and the order reports any error
	s, err := a.client().OrderStrategy(ctx, order)
	if err != nil {
		return err
	}
	if order.Action == string(strategy.Delete) {
		return a.show(s, func(p *printer) { p.printf("%s\n", s.Reason) })
	}
	goal := "applied"
	if order.Action == string(strategy.Abort) || order.Action != string(strategy.Apply) && before.Phase == api.PhaseAbort {
		goal = "aborted"
	}
	if !noWait {
		s, err = a.followStrategy(ctx, before, s)
		if api.CodeOf(err) == api.NotFound {
			return fmt.Errorf("strategy %s was deleted meanwhile; see 'smd events'", s.Name)
		} else if err != nil {
			return leftWaiting(ctx, err, "the strategy", "smd strategy show")
		}
	}
	err = a.show(s, func(p *printer) {
		printStrategyHead(p, s)
		printOutputs(p, s)
		printNext(p, s)
	})
	if err == nil && !noWait && s.State != goal {
		return exitStatus(exitFailed)
	}
	return err
}

func underWay(s api.Strategy) bool { return s.State == "applying" || s.State == "aborting" }

// followStrategy prints what changes, from how things were before, until the strategy comes to rest.
func (a *app) followStrategy(ctx context.Context, before, s api.Strategy) (api.Strategy, error) {
	a.printNews(before, s)
	if !underWay(s) {
		return s, nil
	}
	for next, err := range a.client().WatchStrategy(ctx) {
		switch {
		case err != nil:
			return s, err
		case next.Revision < s.Revision: // a daemon that has just restarted
			continue
		case next.ID != s.ID:
			return s, api.Errorf(api.NotFound, "another strategy has taken its place")
		}
		a.printNews(s, next)
		if !underWay(next) {
			return next, nil
		}
		s = next
	}
	return s, ctx.Err()
}

func (a *app) printNews(before, s api.Strategy) {
	old := map[int]api.StrategyStep{}
	for _, step := range before.Steps {
		old[step.Index] = step
	}
	tell := func(title string, was, is *api.StrategyAction) {
		if is == nil || is.Status == api.ActionPending || was != nil && was.Status == is.Status && was.Reason == is.Reason {
			return
		}
		a.err.printf("[%3d%%] %s: %s\n", s.Percent, title, statusColour(is.Status).of(strings.TrimSuffix(is.Status+": "+detail(*is), ": ")))
	}
	for _, step := range s.Steps {
		tell(stepTitle(step), new(old[step.Index].StrategyAction), &step.StrategyAction)
	}
	for _, step := range slices.Backward(s.Steps) {
		tell("undo "+stepTitle(step), old[step.Index].Undo, step.Undo)
	}
}
