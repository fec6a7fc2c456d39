package cli

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"smd/internal/guard"
)

func (a *app) guardCommand() *cobra.Command {
	var o guard.Options
	cmd := &cobra.Command{
		Use:   "guard",
		Short: "Run this node's guard ('smd run' starts one by itself)",
		Long: `Run this node's guard: the parent of the services, which ends them when the lease
lapses. 'smd run' starts one by itself; this command is for the guard's own systemd
unit. Give it the daemon's --data-dir and --socket. Stopping it is an orderly handover.`,
	}
	cmd.Flags().StringVar(&o.Node, "node", "", "which `NODE` this is")
	cmd.Flags().StringVar(&o.DataDir, "data-dir", "", "the daemon's data `DIR` (default "+systemPlaces.data+")")
	sweep := cmd.Flags().Bool("sweep", false, "only end what a guard that has exited left behind")
	logged := a.logFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p := defaultPlaces()
		o.Socket = a.socket
		if err := errors.Join(absolute(&o.DataDir, p.data), absolute(&o.Socket, p.socket)); err != nil {
			return err
		}
		return logged(func(logger *slog.Logger) error {
			o.Logger = logger
			if *sweep {
				return guard.Sweep(cmd.Context(), o)
			}
			return guard.Main(o)
		})
	}
	return cmd
}
