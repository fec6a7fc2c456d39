package smtools

import (
	"context"
	"errors"
	"fmt"

	"smd/internal/api"
)

// action is a tool that gives one order for a service.
type action struct {
	verb  string
	alone bool
	says  string
}

func (a action) run(t tool, ctx context.Context, args []string) error {
	given, err := t.parse(&syntax{description: "SM Action", commands: []*syntax{
		{name: "service", description: "service action", operand: "service", operandHelp: "service name"},
	}}, args)
	if err != nil {
		return err
	}
	name := given.operands[0]
	status, err := t.daemon.Status(ctx, api.StatusQuery{Local: true})
	if api.CodeOf(err) == api.Unreachable {
		fmt.Fprintf(t.err, "%s: %v\n", t.name, err)
		return errors.New("unable to open database file")
	} else if err != nil {
		return err
	}
	if _, ok := findService(status, name); !ok {
		t.say("Given service (%s) does not exist.", name)
		return nil
	}
	request := api.ControlRequest{Service: name, Action: a.verb, Alone: a.alone}
	if a.verb == "restart" {
		request.Node = status.Node // SM restarts a service only where it is asked
	}
	order, err := t.daemon.Control(ctx, request)
	if err != nil {
		return err
	}
	if err := t.awaitEffect(ctx, order); err != nil {
		return fmt.Errorf("the order is stored, but has not taken effect yet: %w", err)
	}
	t.say("Service (%s) %s.", name, a.says)
	return nil
}

// awaitEffect waits until an order is taken. After a restart, scripts at once
// poll for enabled-active, so the old run must no longer show as that.
func (t tool) awaitEffect(ctx context.Context, order api.Order) error {
	for progress, err := range t.daemon.WatchProgress(ctx, order) {
		if err != nil {
			return err
		}
		if !progress.Taken {
			continue
		}
		if progress.Done || order.Action != "restart" {
			break
		}
		status, err := t.daemon.Status(ctx, api.StatusQuery{Local: true, Service: order.Service})
		if s, _ := findService(status, order.Service); err == nil && s.State != "enabled-active" {
			break
		}
	}
	return nil
}
