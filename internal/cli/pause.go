package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.pausing(true, "automatic recovery is paused until 'smd resume'", &cobra.Command{
		Use:   "pause",
		Short: "Suspend all automatic recovery",
		Long: `Suspend all automatic recovery in the cluster: no restart, no recovery swact and
no failover. Services keep running, and the lease is still enforced, so an active
that is cut off stops its services and nothing takes over. An alarm stays raised
until 'smd resume'.`,
		Example: `  smd pause --reason "replacing the switch"`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.pausing(false, "automatic recovery is on", &cobra.Command{
		Use:   "resume",
		Short: "Resume automatic recovery",
		Long:  "Resume automatic recovery. What failed during the pause is recovered now.",
	})
}

func (a *app) pausing(paused bool, done string, cmd *cobra.Command) *cobra.Command {
	reason := cmd.Flags().String("reason", "", "`TEXT` for the history and the alarm")
	return a.changes(cmd, &waiting{timeout: readTimeout}, nil, func(ctx context.Context, _ []string) error {
		if err := a.client().Pause(ctx, paused, *reason); err != nil {
			return err
		}
		return a.show(map[string]bool{"paused": paused}, func(p *printer) { p.printf("%s\n", done) })
	})
}
