package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	var goal kube.NodeGoal
	wait := &cobra.Command{
		Use:   "wait KIND/NAME",
		Short: "Wait for a rollout, or for a node",
		Long: `Wait until the current generation of a Deployment, DaemonSet or StatefulSet is
rolled out, and say what is lacking until then. It outlasts an API server that
is down, and needs no daemon. With node/NAME, wait until that Node is Ready.

It exits with 1 if the rollout fails, is deleted, or is replaced by another, and
with 3 if it is still under way at the timeout.`,
		Example: "  smd kube wait deployment/coredns -n kube-system --timeout 5m\n  smd kube wait node/controller-0 --kubelet-version v1.34.3 --for 1m",
		Args:    takes("KIND/NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			client := kube.New(kubeconfig)
			name, await, err := kubeTarget(client, args[0], namespace, goal)
			if err != nil {
				return usageError{err}
			}
			return runWithin(cmd.Context(), timeout, args, func(ctx context.Context, _ []string) error {
				return a.waitInKubernetes(ctx, client, name, await)
			})
		},
	}
	a.formatFlag(wait)
	wait.Flags().StringVarP(&namespace, "namespace", "n", "", "the workload's `NAMESPACE` (default: the kubeconfig's)")
	wait.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` (default $KUBECONFIG, or ~/.kube/config)")
	wait.Flags().StringVar(&goal.Version, "kubelet-version", "", "for a node: its kubelet must report this `VERSION`")
	wait.Flags().DurationVar(&goal.For, "for", 0, "for a node: it must stay Ready this long")
	wait.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "give up after this long; 0 is never")
	cmd := &cobra.Command{Use: "kube", Short: "Work with Kubernetes"}
	cmd.AddCommand(wait)
	return cmd
}

type kubeWait func(context.Context, kube.Report) (reason string, err error)

// kubeTarget returns the full name of what an argument stands for, and the wait for that.
func kubeTarget(client *kube.Client, arg, namespace string, goal kube.NodeGoal) (string, kubeWait, error) {
	if kind, node, _ := strings.Cut(arg, "/"); slices.Contains([]string{"node", "nodes", "no"}, strings.ToLower(kind)) {
		if !kubename.Valid(node) {
			return "", nil, fmt.Errorf("%q is not node/NAME, with a name of lower-case letters, digits, dots and dashes", arg)
		}
		return "node/" + node, func(ctx context.Context, report kube.Report) (string, error) {
			return client.WaitForNode(ctx, node, goal, report)
		}, nil
	}
	if goal != (kube.NodeGoal{}) {
		return "", nil, errors.New("--kubelet-version and --for are only for node/NAME")
	}
	w, err := kubename.ParseWorkload(arg, namespace)
	return w.String(), func(ctx context.Context, report kube.Report) (string, error) { return client.Wait(ctx, w, report) }, err
}

func (a *app) waitInKubernetes(ctx context.Context, client *kube.Client, name string, await kubeWait) error {
	// Waiting does not mend a bad kubeconfig, so fail at once.
	if _, err := client.Namespace(); err != nil {
		return err
	}
	reason, err := await(ctx, func(lack string) { a.err.printf("%s\n", dim.of("waiting for "+name+": "+lack)) })
	if err != nil {
		reason = err.Error()
	}
	if errors.Is(err, kube.ErrGaveUp) {
		err = api.Errorf(api.OutcomeUnknown, "%v", err)
	}
	return errors.Join(err, a.show(rollout{name, err == nil, reason}, func(p *printer) {
		if err == nil {
			p.printf("%s\n", reason)
		}
	}))
}
