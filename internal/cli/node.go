package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/guard/fence"
	"smd/internal/text/say"
)

// fenceTimeout outlasts a fence agent with the default timeout.
const fenceTimeout = 3 * time.Minute

func (a *app) nodeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "Make sure that a node is off, or keep it from becoming active"}
	cmd.AddCommand(a.fenceCommand(), a.confirmDownCommand(), a.barCommand(), a.unbarCommand())
	return cmd
}

func (a *app) fenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fence NODE",
		Short: "Power a node off with its fence agent",
		Long: `Power a node off with its fence agent, and ask the device whether it is off.
Its domains then fail over. smd never powers a node on.

With --test, this node only asks the device for the state of the power.`,
		Example: "  smd node fence --test controller-1\n  smd node fence controller-1",
		Args:    takes("NODE"), ValidArgsFunction: a.completeArg(nodeNames),
	}
	test := cmd.Flags().Bool("test", false, "check the device, and change nothing")
	wait := &waiting{timeout: fenceTimeout}
	ask := func(_ context.Context, args []string) error {
		if *test {
			return nil
		}
		return a.confirm("Cut the power of " + args[0] + "?")
	}
	return a.changes(cmd, wait, ask, func(ctx context.Context, args []string) error {
		request := api.FenceRequest{Node: args[0], Action: api.FenceOff}
		if *test {
			request.Action = api.FenceTest
		}
		return a.fence(ctx, request, wait)
	})
}

func (a *app) confirmDownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "confirm-down NODE",
		Short: "Tell smd that a node is off, to free a blocked takeover",
		Long: `Tell smd that you have seen that a node is off, to free a blocked takeover.
If it is not, its services run twice, and shared data may be ruined.

Your word covers the epochs that the node holds now, and no later one. With
--epoch, as the alarm gives it, the command is refused unless the node holds that
epoch, so running it again later frees nothing by mistake.`,
		Example: "  smd node confirm-down controller-0 --epoch 7",
		Args:    takes("NODE"), ValidArgsFunction: a.completeArg(nodeNames),
	}
	epoch := cmd.Flags().Uint64("epoch", 0, "refuse unless the node holds this `EPOCH`")
	wait := &waiting{timeout: fenceTimeout}
	ask := func(_ context.Context, args []string) error {
		return a.confirm("If " + args[0] + " is still running, its services will run twice. Have you seen that it is off?")
	}
	return a.changes(cmd, wait, ask, func(ctx context.Context, args []string) error {
		return a.fence(ctx, api.FenceRequest{Node: args[0], Action: api.FenceConfirmDown, Epoch: *epoch}, wait)
	})
}

func (a *app) fence(ctx context.Context, request api.FenceRequest, wait *waiting) error {
	attempt, err := a.client().Fence(ctx, request)
	if err == nil && attempt.State == api.FenceRunning && !wait.noWait {
		(&progress{to: a.err}).say("powering " + attempt.Node + " off")
		attempt, err = a.awaitFence(ctx, attempt)
	}
	if err != nil {
		return err
	}
	if attempt.State == api.FenceFailed {
		return fmt.Errorf("%s cannot be fenced: %s", attempt.Node, say.WithWords(attempt.Outcome, attempt.Said))
	}
	return a.show(attempt, func(p *printer) {
		switch {
		case request.Action == api.FenceTest:
			p.printf("the fence device of %s works: %s\n", attempt.Node, attempt.Outcome)
		case attempt.State == api.FenceDone:
			p.printf("%s is off: %s\n", attempt.Node, attempt.Outcome)
		default:
			p.printf("%s is being powered off\n", attempt.Node)
		}
	})
}

func (a *app) awaitFence(ctx context.Context, asked api.Fence) (api.Fence, error) {
	var cause error
	for attempt, err := range a.client().WatchFence(ctx, asked.Node) {
		cause = err
		if err == nil && attempt.ID >= asked.ID && attempt.State != api.FenceRunning {
			return attempt, nil
		}
	}
	return asked, leftWaiting(ctx, cause, "the power-off", "smd events")
}

// fenceAgentCommand is what the guard runs for the daemon; see fence.Task.
func (a *app) fenceAgentCommand() *cobra.Command {
	return &cobra.Command{Use: fence.Command, Hidden: true, RunE: func(cmd *cobra.Command, _ []string) error {
		request, err := fence.Decode(os.Getenv(fence.RequestVariable))
		if err != nil {
			return err
		}
		answer := request.Do(cmd.Context())
		if err := a.out.json(answer, ""); err != nil {
			return err
		}
		if !answer.OK {
			return exitStatus(exitFailed)
		}
		return nil
	}}
}
