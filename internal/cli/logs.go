package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/status"
	"smd/internal/sys/clock"
	"smd/internal/text/plain"
)

func (a *app) logsCommand() *cobra.Command {
	var query api.LogQuery
	var follow, timestamps bool
	cmd := &cobra.Command{
		Use:   "logs SERVICE",
		Short: "Show what a service printed",
		Long: `Show the end of what a service printed, on its active or on another controller.
For a systemd unit, that comes from the node's journal.
With --follow and no --node, it follows the service through a swact.
Terminal escapes are removed; -o json has the exact text.`,
		Example: `  smd logs vim
  smd logs vim --node controller-0 --follow`,
		Args:              takes("SERVICE"),
		ValidArgsFunction: a.completeArg(serviceNames),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new output; with -o json, one page a line")
	cmd.Flags().BoolVarP(&timestamps, "timestamps", "t", false, "show when each line was printed")
	cmd.Flags().IntVarP(&query.Lines, "lines", "n", 100, "show the last `N` lines")
	cmd.Flags().StringVar(&query.Node, "node", "", "read the output on this `NODE` (default: the service's active)")
	completeFlag(cmd, "node", a.complete(controllerNames))
	return a.reads(cmd, func(ctx context.Context, args []string) error {
		query.Service = args[0]
		if query.Lines < 1 || query.Lines > api.MaxLogLines {
			return usagef("--lines is %d, but must be from 1 to %d", query.Lines, api.MaxLogLines)
		}
		page, err := a.client().Logs(ctx, query)
		if err != nil {
			return a.suggestService(ctx, query.Service, err)
		}
		if follow {
			return a.followLogs(ctx, query, page, timestamps)
		}
		if query.Node == "" {
			a.warnWithoutQuorum(ctx) // the daemon chose the node from a view that may be old
		}
		return a.show(page, func(*printer) {
			if len(page.Lines) == 0 {
				a.err.printf("%s has printed nothing on %s\n", query.Service, page.Node)
			}
			a.printLog(page, timestamps)
		})
	})
}

func (a *app) printLog(page api.LogPage, timestamps bool) {
	if a.format.json {
		if len(page.Lines) > 0 {
			_ = a.out.json(page, "") // the printer keeps the error in its field failure
		}
		return
	}
	for _, line := range page.Lines {
		if timestamps {
			a.out.printf("%s  ", dim.of(a.stamp(line.Time)))
		}
		a.out.write(plain.Text(line.Text) + "\n")
	}
}

// followLogs keeps a position for each node, since a position means nothing on another.
func (a *app) followLogs(ctx context.Context, query api.LogQuery, page api.LogPage, timestamps bool) error {
	a.printLog(page, timestamps)
	node := page.Node
	pinned := query.Node != ""
	next := map[string]int64{node: page.Next}
	notes := progress{to: a.err}
	for a.out.failure == nil {
		round, cancel := context.WithCancel(ctx)
		moved := make(chan string, 1)
		if !pinned {
			go a.awaitMove(round, query.Service, node, moved, cancel)
		}
		for round.Err() == nil && a.out.failure == nil {
			q := api.LogQuery{Service: query.Service, Node: node, After: next[node], Lines: query.Lines, Wait: true}
			if q.After != 0 {
				q.Lines = api.MaxLogLines
			}
			page, err := a.client().Logs(round, q)
			if err == nil {
				a.printLog(page, timestamps)
				next[node] = page.Next
				notes.last = ""
			} else if code := api.CodeOf(err); code == api.NotFound || code == api.Forbidden {
				cancel()
				return err
			} else if round.Err() == nil {
				notes.say(err.Error() + "; still trying")
				clock.Sleep(round, 500*time.Millisecond)
			}
		}
		cancel()
		select {
		case node = <-moved:
			notes.say(query.Service + " has moved to " + node)
		default:
			return nil
		}
	}
	return nil
}

// awaitMove sends the service's new active, and then calls wake.
func (a *app) awaitMove(ctx context.Context, service, from string, moved chan<- string, wake func()) {
	for ; ctx.Err() == nil; clock.Sleep(ctx, time.Second) {
		for s, err := range a.client().WatchStatus(ctx, api.StatusQuery{Service: service}) {
			if err != nil || len(s.Services) == 0 {
				break
			}
			if d := status.Rows(s)[0].Domain; d != nil && d.Active != "" && d.Active != from {
				moved <- d.Active
				wake()
				return
			}
		}
	}
}
