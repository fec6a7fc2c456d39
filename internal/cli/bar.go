package cli

import (
	"context"

	"github.com/spf13/cobra"

	"smd/internal/api"
)

func (a *app) barCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bar NODE",
		Short: "Keep a controller from becoming active",
		Long: `Keep a controller from becoming active, until 'smd node unbar'. It stops nothing
there, and a domain that the node holds now stays. To empty a node, use 'smd lock'.

Each owner has a bar of its own, and the node is barred while it has any.`,
		Example: `  smd node bar controller-1 --allow-failover --reason "a fan has failed"`,
		Args:    takes("NODE"), ValidArgsFunction: a.completeArg(nodeNames),
	}
	var request api.BarRequest
	cmd.Flags().BoolVar(&request.AllowFailover, "allow-failover", false, "bar only swacts; the node still takes over from an active that dies")
	cmd.Flags().StringVar(&request.Owner, "owner", "", "`NAME` of the automation that asks")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "`TEXT` for the history and the alarm")
	return a.changes(cmd, &waiting{timeout: readTimeout}, nil, func(ctx context.Context, args []string) error {
		request.Node = args[0]
		bars, err := a.client().Bar(ctx, request)
		if err != nil {
			return err
		}
		return a.showBars(request.Node, bars)
	})
}

func (a *app) unbarCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unbar NODE",
		Short:   "Lift a bar",
		Long:    "Lift the operators' bar on a controller, or with --owner that of an automation.",
		Example: "  smd node unbar controller-1",
		Args:    takes("NODE"), ValidArgsFunction: a.completeArg(nodeNames),
	}
	owner := cmd.Flags().String("owner", "", "`NAME` of the automation whose bar it is")
	return a.changes(cmd, &waiting{timeout: readTimeout}, nil, func(ctx context.Context, args []string) error {
		bars, err := a.client().Unbar(ctx, api.UnbarRequest{Node: args[0], Owner: *owner})
		if err != nil {
			return err
		}
		return a.showBars(args[0], bars)
	})
}

func (a *app) showBars(node string, bars []api.Bar) error {
	return a.show(bars, func(p *printer) {
		if len(bars) == 0 {
			p.printf("%s is not barred\n", node)
		}
		for _, bar := range bars {
			if bar.Owner == "" {
				p.printf("%s is barred by %s, until 'smd node unbar %[1]s'\n", node, bar.By)
			} else {
				p.printf("%s is barred by %s, until 'smd node unbar %[1]s --owner %[2]s'\n", node, bar.Owner)
			}
		}
	})
}
