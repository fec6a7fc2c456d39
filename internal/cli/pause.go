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
no failover. The services are left alone, also through a loss of quorum and
'systemctl stop smd'. The command returns once every controller that holds a
lease has confirmed that. An alarm stays raised until 'smd resume'.`,
		Example: `  smd pause --reason "replacing the switch"`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.pausing(false, "automatic recovery is on", &cobra.Command{
		Use:   "resume",
		Short: "Resume automatic recovery",
		Long: `Resume automatic recovery. What failed during the pause is recovered now.
Nothing takes over from an active that was lost during the pause until it is
back, is fenced, or you confirm that it is down.`,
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
