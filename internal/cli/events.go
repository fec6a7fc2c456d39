package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/text/say"
)

func (a *app) eventsCommand() *cobra.Command {
	var query api.EventQuery
	var follow, verbose bool
	var since string
	cmd := &cobra.Command{
		Use:   "events [SUBJECT]",
		Short: "Show the cluster's history",
		Long: `Show what happened in the cluster and why, oldest first. SUBJECT keeps the
events of one service, node or domain. The history is stored with the cluster,
so every node has the same one.`,
		Example: `  smd events vim --verbose
  smd events --since 2h
  smd events --follow -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeArg(subjectNames),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new events; with -o json, one object a line")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "also show what a failing service or check printed")
	cmd.Flags().IntVarP(&query.Last, "last", "n", 0, "show only the newest `N` (default all, or 20 with --follow)")
	cmd.Flags().StringVar(&query.Kind, "kind", "", "show only one `KIND`, such as service-failed")
	cmd.Flags().StringVar(&since, "since", "", "show only those since a `TIME`: 2h, 3d, 03:00, 2030-01-31 or '2030-01-31 03:00'")
	completeFlag(cmd, "kind", cobra.FixedCompletions(eventKinds(), cobra.ShellCompDirectiveNoFileComp))
	return a.reads(cmd, func(ctx context.Context, args []string) error {
		if query.Last < 0 {
			return usagef("--last is %d, but cannot be negative", query.Last)
		}
		if cmd.Flags().Changed("since") {
			from, err := parseSince(since, a.now())
			if err != nil {
				return err
			}
			query.Since = from.Unix()
		}
		query.Subject = strings.Join(args, "")
		brief, err := a.client().Status(ctx, api.StatusQuery{Brief: true})
		if err != nil {
			return err
		}
		a.warnIfStale(brief)
		print := a.eventPrinter(brief, verbose)
		switch limited := cmd.Flags().Changed("last"); {
		case !follow:
			return a.listEvents(ctx, query, print)
		case limited && query.Last == 0:
			query.After = brief.Revision
		case !limited && query.Since == 0:
			query.Last = 20
		}
		return a.followEvents(ctx, query, print)
	})
}

// parseSince reads an age, or a time in the reader's zone.
func parseSince(text string, now time.Time) (time.Time, error) {
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
		// A time of day is the last one that has passed.
		if at, err := time.ParseInLocation(layout, now.Format(time.DateOnly)+" "+text, now.Location()); err == nil {
			if at.After(now) {
				at = at.AddDate(0, 0, -1)
			}
			return at, nil
		}
	}
	return time.Time{}, usagef("--since is %s, but must be an age such as 2h or 3d, or a time such as 03:00 or '2030-01-31 03:00'", say.Quote(text))
}

func eventKinds() []string {
	var names []string
	for _, kind := range state.EventKinds() {
		names = append(names, kind.Name)
	}
	return names
}

func (a *app) listEvents(ctx context.Context, query api.EventQuery, print func(api.Event)) error {
	events, err := a.client().Events(ctx, query)
	if err != nil {
		return err
	}
	events = status.InOrder(events)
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
		print(event)
		if a.out.failure != nil {
			break
		}
	}
	return nil
}

// eventPrinter keeps to one line an event, for grep.
func (a *app) eventPrinter(s api.Status, verbose bool) func(api.Event) {
	width := 0
	for _, n := range s.Nodes {
		width = max(width, len(n.Name))
	}
	return func(e api.Event) {
		if a.format.json {
			_ = a.out.json(e, "") // the printer keeps the error in its field failure
			return
		}
		kind := normal.of(fmt.Sprintf("%-16s", e.Kind))
		if state.IsTrouble(e.Kind) {
			kind.colour = red
		}
		a.out.printf("%s  %-*s  %s  %s: %s\n", dim.of(a.stamp(e.Time)), width, e.Node, kind, bold.of(e.Subject), say.WithWords(e.Reason, e.Said))
		if verbose {
			a.out.quote("    ", e.Output)
		}
	}
}
