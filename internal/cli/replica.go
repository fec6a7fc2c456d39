package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/status"
)

func (a *app) replicaCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "replica", Short: "List the copies of promotable services, or mark one"}
	cmd.AddCommand(a.listReplicasCommand(), a.markCommand(false, &cobra.Command{
		Use: "mark-stale SERVICE --node NODE", Short: "Record that a copy may lack writes",
		Long: `Record that a node's copy may lack writes, so that it is not promoted. The mark is
stored when the command succeeds, so a replication handler can wait for that before
the primary acknowledges writes alone. Only mark-current lifts it.`,
		Example: "  smd replica mark-stale db --node controller-1 --reason 'its disk is being replaced'",
	}), a.markCommand(true, &cobra.Command{
		Use: "mark-current SERVICE --node NODE", Short: "Record that a copy has caught up",
		Long: `Lift the mark of a node's copy, once it has caught up with the primary. It is
refused while no copy is promoted; see 'smd swact --accept-data-loss'.`,
		Example: "  smd replica mark-current db --node controller-1",
	}))
	return cmd
}

func (a *app) listReplicasCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "Show each copy's role, whether it is current, and how new it is",
		Long: `List each controller's copy of each promotable service. Only a current copy is
promoted. POSITION is what the position command printed, SCORE is the agent's
promotion score, and LAG is how far a standby is behind the primary.`,
	}
	return a.reads(cmd, func(ctx context.Context, _ []string) error {
		copies, err := a.client().Copies(ctx)
		if err != nil {
			return err
		}
		a.warnWithoutQuorum(ctx)
		return a.show(copies, func(p *printer) {
			if len(copies) == 0 {
				p.printf("no service is promotable\n")
				return
			}
			printCopies(p, copies)
		})
	})
}

func printCopies(p *printer, copies []api.Copy) {
	var rows [][]cell
	for _, c := range copies {
		data := green.of("current")
		if !c.Current {
			data = red.of("stale")
		}
		if c.Unconfirmed {
			data = yellow.of(status.JudgeCopy(c, false).Word)
		}
		lag := "-"
		if c.LagSeconds != nil {
			lag = seconds(*c.LagSeconds).String()
		}
		rows = append(rows, []cell{
			normal.of(c.Service), normal.of(c.Node), normal.of(c.Role), data,
			number(c.Position), number(c.Score), normal.of(lag), normal.of(c.Reason),
		})
	}
	p.table("SERVICE\tNODE\tROLE\tDATA\tPOSITION\tSCORE\tLAG\tREASON", rows)
}

func number[T int | uint64](n *T) cell {
	if n == nil {
		return normal.of("-")
	}
	return normal.of(fmt.Sprint(*n))
}

func (a *app) markCommand(current bool, cmd *cobra.Command) *cobra.Command {
	req := api.MarkRequest{Current: current}
	cmd.Args = takes("SERVICE")
	cmd.ValidArgsFunction = a.completeArg(serviceNames)
	cmd.Flags().StringVar(&req.Node, "node", "", "the `NODE` that has the copy")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "a `TEXT` for the history")
	cmd.Flags().Uint64Var(&req.Epoch, "epoch", 0, "refuse unless the domain is active in this `EPOCH` (default: $SMD_EPOCH)")
	completeFlag(cmd, "node", a.complete(controllerNames))
	return a.changes(cmd, &waiting{timeout: time.Minute}, nil, func(ctx context.Context, args []string) error {
		if req.Node == "" {
			return usagef("name the copy's controller with --node")
		}
		if !cmd.Flags().Changed("epoch") {
			req.Epoch, _ = strconv.ParseUint(os.Getenv("SMD_EPOCH"), 10, 64)
		}
		req.Service = args[0]
		c, err := a.client().Mark(ctx, req)
		if err != nil {
			return err
		}
		return a.show(c, func(p *printer) {
			if c.Current {
				p.printf("the copy of %s on %s is %s\n", c.Service, c.Node, green.of("current"))
			} else {
				p.printf("the copy of %s on %s is %s: %s\n", c.Service, c.Node, red.of("stale"), c.Reason)
			}
		})
	})
}

// printCopySummary gives one line to the copies of each promotable service among some rows of the status.
func printCopySummary(p *printer, rows []status.Row) {
	gap := "\n"
	for _, row := range rows {
		var copies []string
		for _, s := range row.Instances {
			if s.Copy != nil {
				copies = append(copies, describeCopy(*s.Copy))
			}
		}
		if len(copies) > 0 {
			p.write(gap)
			p.paragraph("", normal.of("copies of "+row.Name+": "+strings.Join(copies, "; ")))
			gap = ""
		}
	}
}

func describeCopy(c api.Copy) string {
	text := c.Node + " is current"
	switch {
	case c.Role == string(state.CopyPrimary):
		text = c.Node + " is the primary"
	case !c.Current:
		text = c.Node + " is stale"
	}
	if c.LagSeconds != nil {
		text += ", " + seconds(*c.LagSeconds).String() + " behind"
	}
	return text
}
