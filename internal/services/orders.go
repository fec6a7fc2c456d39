package services

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/text/say"
)

// OrderAction is what an operator asks of a service.
type OrderAction string

// The actions of an order, spelled as the API spells them.
const (
	OrderStart   OrderAction = "start"
	OrderStop    OrderAction = "stop"
	OrderRestart OrderAction = "restart"
	// OrderReset forgets the service's failures on every node.
	OrderReset OrderAction = "reset"
	// OrderUnmanage suspends the service's checks and restarts, until OrderManage.
	OrderUnmanage OrderAction = "unmanage"
	OrderManage   OrderAction = "manage"
)

// Order is an operator's command for one service.
type Order struct {
	Service string
	Action  OrderAction
	// Node limits a restart to one controller, and Alone to the service itself.
	Node  string
	Alone bool
	By    string
	// Reason is the operator's, and may be empty.
	Reason string
}

// Find looks a service up for a command.
func Find(cfg *config.Config, name string) (*config.Service, error) {
	if spec, ok := cfg.Service(name); ok {
		return spec, nil
	}
	return nil, state.Refuse(state.NoSuch, "there is no service %q; 'smd status --all' lists them", name)
}

// Store checks an order, adds it to a change, and returns its serial.
func (o Order) Store(cfg *config.Config, view *state.View, c *state.Change) (uint64, error) {
	spec, err := Find(cfg, o.Service)
	if err != nil {
		return 0, err
	}
	if o.Node != "" && !slices.Contains(cfg.Controllers(), o.Node) {
		return 0, state.Refuse(state.NoSuch, "there is no controller %q; the controllers are %s", o.Node, strings.Join(cfg.Controllers(), ", "))
	}
	if o.Node != "" && !view.Has(o.Node, spec) {
		return 0, state.Refuse(state.NoSuch, "%s does not run on %s; its nodes are %s", o.Service, o.Node, strings.Join(cfg.NodesFor(spec), ", "))
	}
	control := view.Controls.Value(o.Service)
	control.Serial++
	switch o.Action {
	case OrderStart:
		control.StoppedBy = ""
	case OrderStop:
		control.StoppedBy = o.By
		control.StopReason = o.Reason
	case OrderManage:
		control.UnmanagedBy = ""
	case OrderUnmanage:
		control.UnmanagedBy = o.By
		control.UnmanageReason = o.Reason
	case OrderReset:
		control.Reset = control.Serial
	case OrderRestart:
		control.Restarts, err = o.restarts(cfg, view, spec, control)
		if err != nil {
			return 0, err
		}
	default:
		return 0, state.Refuse(state.Invalid, "there is no action %q; use start, stop, restart, reset, manage or unmanage", o.Action)
	}
	view.Controls.Swap(c, o.Service, control)
	c.Log(state.EventOperator, o.Service, say.WithReason(fmt.Sprintf("%s asked to %s %s", o.By, o.Action, o.Service), o.Reason))
	return control.Serial, nil
}

// restarts aims a restart at the nodes where the service should be running.
func (o Order) restarts(cfg *config.Config, view *state.View, spec *config.Service, control state.Control) (map[string]state.RestartOrder, error) {
	nodes := cfg.NodesFor(spec)
	active := view.Active(spec.Domain)
	switch {
	case control.StoppedBy != "":
		return nil, state.Refuse(state.NotNow, "%s was stopped by %s; use 'smd service start %s'", o.Service, control.StoppedBy, o.Service)
	case o.Node != "":
		nodes = []string{o.Node}
	case spec.Domain != "" && active == "":
		return nil, state.Refuse(state.NotNow, "cannot restart %s: no node is active; see 'smd status'", o.Service)
	case spec.Domain != "":
		nodes = []string{active}
	}
	orders := map[string]state.RestartOrder{}
	maps.Copy(orders, control.Restarts)
	for _, node := range nodes {
		orders[node] = state.RestartOrder{Serial: control.Serial, By: o.By, Alone: o.Alone}
	}
	return orders, nil
}
