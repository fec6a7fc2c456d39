package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"smd/internal/api"
)

func (a *app) eventsCommand() *cobra.Command {
	var query api.EventQuery
	var follow, verbose bool
	cmd := &cobra.Command{
		Use:   "events [SUBJECT]",
		Short: "Show the cluster's history",
		Long: `Show what happened in the cluster and why, oldest first. SUBJECT keeps the
events of one service, node or domain. The history is stored with the cluster,
so every node has the same one.`,
		Example: `  smd events vim --verbose
  smd events --follow -o json`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeArg(func(s api.Status) []string {
			return append(append(serviceNames(s), nodeNames(s)...), domainNames(s)...)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new events; with -o json, one object a line")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "also show what a failing service or check printed")
	cmd.Flags().IntVarP(&query.Last, "last", "n", 0, "show only the newest `N` (default all, or 20 with --follow)")
	cmd.Flags().StringVar(&query.Kind, "kind", "", "show only one `KIND`, such as service-failed")
	return a.reads(cmd, func(ctx context.Context, args []string) error {
		if query.Last < 0 {
			return usagef("--last is %d, but cannot be negative", query.Last)
		}
		query.Subject = strings.Join(args, "")
		status, err := a.client().Status(ctx, api.StatusQuery{Brief: true})
		if err != nil {
			return err
		}
		a.warnIfStale(status)
		print := a.eventPrinter(status, verbose)
		if !follow {
			return a.listEvents(ctx, query, print)
		}
		if !cmd.Flags().Changed("last") {
			query.Last = 20
		}
		return a.followEvents(ctx, query, print)
	})
}

func (a *app) listEvents(ctx context.Context, query api.EventQuery, print func(api.Event)) error {
	events, err := a.client().Events(ctx, query)
	if err != nil {
		return err
	}
	return a.show(events, func(*printer) {
		if len(events) == 0 {
			a.err.printf("no events\n")
		}
		for _, e := range events {
			print(e)
		}
	})
}

func (a *app) followEvents(ctx context.Context, query api.EventQuery, print func(api.Event)) error {
	for event, err := range a.client().FollowEvents(ctx, query) {
		if err != nil {
			return endOfFollow(ctx, err)
		}
		if print(event); a.out.failure != nil {
			break
		}
	}
	return nil
}

// eventPrinter keeps to one line an event, for grep.
func (a *app) eventPrinter(status api.Status, verbose bool) func(api.Event) {
	width := 0
	for _, n := range status.Nodes {
		width = max(width, len(n.Name))
	}
	return func(e api.Event) {
		if a.format.json {
			_ = a.out.json(e, "") // failure holds the error
			return
		}
		kind := normal.of(fmt.Sprintf("%-16s", e.Kind))
		if strings.Contains(e.Kind, "fail") || e.Kind == "alarm-raised" {
			kind.colour = red
		}
		a.out.printf("%s  %-*s  %s  %s: %s\n", dim.of(a.stamp(e.Time)), width, e.Node, kind, bold.of(e.Subject), e.Reason)
		if verbose {
			a.out.quote("    ", e.Output)
		}
	}
}
