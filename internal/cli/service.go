package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/services"
)

// A serviceAction is a subcommand of smd service. With a question, it asks first.
type serviceAction struct {
	name                        services.OrderAction
	done, question, short, long string
}

var serviceActions = []serviceAction{
	{services.OrderStart, "started", "", "Start a service that was stopped",
		"Take back a stop, and wait until the service and what it needs are up."},
	{services.OrderStop, "stopped", "Stop %s, and every service that needs it?", "Stop a service and those that need it",
		"Stop a service and those that need it, on every controller or on one. It stays\nstopped through swacts and reboots, with an alarm, until 'smd service start'."},
	{services.OrderRestart, "restarted", "", "Restart a service and those that need it",
		"Restart a service and those that need it. This costs none of its restart budget.\nAn all-active one is restarted on one node at a time, and on no more after a failure."},
	{services.OrderReload, "reloaded", "", "Have a running service read its files again",
		"Have a running service read its files again: by its reload_signal, its unit's\nExecReload=, or its agent's reload action. It goes one node at a time, and no\nfurther after a failure."},
	{services.OrderReset, "reset", "", "Forget a service's failures, and try it now",
		"Refill a service's restart budget on every controller, end its quarantine, and\ntry it now. Use it once the cause is mended."},
	{services.OrderUnmanage, "unmanaged", "", "Suspend a service's checks and restarts",
		"Suspend a service's checks and restarts, and nothing else: a failover still moves\nit. It raises an alarm, and a planned swact is refused until 'smd service manage'."},
	{services.OrderManage, "managed", "", "Resume a service's checks and restarts",
		"Resume the checks and restarts of a service that was unmanaged."},
}

func (a *app) serviceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "service", Short: "Start, stop, restart, reload, reset, unmanage or manage one service"}
	for _, action := range serviceActions {
		cmd.AddCommand(a.serviceActionCommand(action))
	}
	return cmd
}

func (a *app) serviceActionCommand(action serviceAction) *cobra.Command {
	req := api.ControlRequest{Action: string(action.name)}
	wait := waiting{timeout: 5 * time.Minute}
	cmd := &cobra.Command{
		Use: req.Action + " SERVICE", Short: action.short, Long: action.long,
		Args: takes("SERVICE"), ValidArgsFunction: a.completeArg(serviceNames),
	}
	cmd.Flags().StringVar(&req.Reason, "reason", "", "`TEXT` for the history")
	if action.name.TakesNode() {
		cmd.Flags().StringVar(&req.Node, "node", "", req.Action+" it only on this `NODE`")
		completeFlag(cmd, "node", a.complete(controllerNames))
	}
	if action.name == services.OrderRestart {
		cmd.Flags().BoolVar(&req.Alone, "alone", false, "leave the services that need it running")
	}
	var ask runner
	if action.question != "" {
		ask = func(_ context.Context, args []string) error {
			return a.confirm(fmt.Sprintf(action.question, args[0]+onNode(req.Node)))
		}
	}
	return a.changes(cmd, &wait, ask, func(ctx context.Context, args []string) error {
		req.Service = args[0]
		order, err := a.client().Control(ctx, req)
		if err != nil {
			return a.suggestService(ctx, req.Service, err)
		}
		if wait.noWait {
			return a.show(order, func(p *printer) { p.printf("%s of %s requested\n", action.name, order.Service) })
		}
		return a.followOrder(ctx, order, action.done)
	})
}

func onNode(node string) string {
	if node == "" {
		return ""
	}
	return " on " + node
}

func (a *app) followOrder(ctx context.Context, order api.Order, done string) error {
	began := a.now()
	notes := a.lateProgress()
	defer notes.stop()
	for state, err := range a.client().WatchProgress(ctx, order) {
		switch {
		case err != nil:
			return leftWaiting(ctx, err, "the "+order.Action, "smd why "+order.Service)
		case state.Failed:
			return fmt.Errorf("cannot %s %s: %s; see 'smd why %[2]s'", order.Action, order.Service, state.Reason)
		case state.Done:
			notes.stop()
			result := struct {
				api.Order
				api.Progress
			}{order, state}
			return a.show(result, func(p *printer) {
				p.printf("%s is %s%s (%s)\n", order.Service, green.of(done), onNode(order.Node), span(a.now().Sub(began)))
			})
		}
		notes.say(state.Reason)
	}
	return nil
}
