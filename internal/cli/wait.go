package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/sys/clock"
)

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait",
		Short: "Wait until all is well",
		Long: `Wait until 'smd status' says that all is well, and say meanwhile what is not.
It also waits for a daemon that is starting. At --timeout it exits with 3.`,
		Example: "  systemctl restart smd && smd wait --timeout 2m",
	}
	a.formatFlag(cmd)
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "give up after this long; 0 is never")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return runWithin(cmd.Context(), *timeout, args, a.wait)
	}
	return cmd
}

func (a *app) wait(ctx context.Context, _ []string) error {
	notes := a.lateProgress()
	defer notes.stop()
	wrong := "the daemon does not answer"
	for ; ctx.Err() == nil; clock.Sleep(ctx, 200*time.Millisecond) {
		for s, err := range a.client().WatchStatus(ctx, api.StatusQuery{Brief: true}) {
			switch {
			case ctx.Err() != nil:
			case api.CodeOf(err) == api.Forbidden:
				return err
			case err != nil:
				wrong = err.Error()
			case s.Healthy:
				notes.stop()
				return a.show(s, func(p *printer) { p.printf("%s\n", green.of(s.Cluster+": "+s.Summary)) })
			default:
				wrong = s.Summary
			}
			notes.say(wrong)
		}
	}
	return api.Errorf(api.OutcomeUnknown, "gave up waiting: %s; see 'smd status'", wrong)
}
