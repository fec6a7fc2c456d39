package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/kube"
	"smd/internal/kube/kubename"
)

// A rollout is the answer of smd kube wait.
type rollout struct {
	Workload string `json:"workload"`
	Done     bool   `json:"done"`
	Reason   string `json:"reason"`
}

func (a *app) kubeCommand() *cobra.Command {
	var namespace, kubeconfig string
	var timeout time.Duration
	wait := &cobra.Command{
		Use:   "wait KIND/NAME",
		Short: "Wait for a rollout",
		Long: `Wait until the current generation of a Deployment, DaemonSet or StatefulSet is
rolled out, and say what is lacking until then. It outlasts an API server that
is down, and needs no daemon.

It exits with 1 if the rollout fails, is deleted, or is replaced by another, and
with 3 if it is still under way at the timeout.`,
		Example: "  smd kube wait deployment/coredns -n kube-system --timeout 5m",
		Args:    takes("KIND/NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			workload, err := kubename.ParseWorkload(args[0], namespace)
			if err != nil {
				return usageError{err}
			}
			return runWithin(cmd.Context(), timeout, args, func(ctx context.Context, _ []string) error {
				return a.waitForRollout(ctx, kube.New(kubeconfig), workload)
			})
		},
	}
	a.formatFlag(wait)
	wait.Flags().StringVarP(&namespace, "namespace", "n", "", "the workload's `NAMESPACE` (default: the kubeconfig's)")
	wait.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` (default $KUBECONFIG, or ~/.kube/config)")
	wait.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "give up after this long; 0 is never")
	cmd := &cobra.Command{Use: "kube", Short: "Work with Kubernetes"}
	cmd.AddCommand(wait)
	return cmd
}

func (a *app) waitForRollout(ctx context.Context, client *kube.Client, w kubename.Workload) error {
	// Waiting does not mend a bad kubeconfig, so fail at once.
	if _, err := client.Namespace(); err != nil {
		return err
	}
	reason, err := client.Wait(ctx, w, func(lack string) { a.err.printf("%s\n", dim.of("waiting for "+w.String()+": "+lack)) })
	if err != nil {
		reason = err.Error()
	}
	if errors.Is(err, kube.ErrGaveUp) {
		err = api.Errorf(api.OutcomeUnknown, "%v", err)
	}
	return errors.Join(err, a.show(rollout{w.String(), err == nil, reason}, func(p *printer) {
		if err == nil {
			p.printf("%s\n", reason)
		}
	}))
}
