package services

import (
	"cmp"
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
	// OrderReload has the running service read its files again.
	OrderReload OrderAction = "reload"
	// OrderReset forgets the service's failures on every node.
	OrderReset OrderAction = "reset"
	// OrderUnmanage suspends the service's checks and restarts, until OrderManage.
	OrderUnmanage OrderAction = "unmanage"
	OrderManage   OrderAction = "manage"
)

// TakesNode reports whether the action can be limited to one node.
func (a OrderAction) TakesNode() bool {
	return a == OrderStart || a == OrderStop || a == OrderRestart || a == OrderReload
}

// Order is an operator's command for one service.
type Order struct {
	Service string
	Action  OrderAction
	// Node limits a start, a stop, a restart or a reload to one controller. Alone limits a restart to the service itself.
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
	if o.Node != "" && !o.Action.TakesNode() {
		return 0, state.Refuse(state.Invalid, "%s holds for every node, so it takes none", o.Action)
	}
	if o.Node != "" && !slices.Contains(cfg.Controllers(), o.Node) {
		return 0, state.Refuse(state.NoSuch, "there is no controller %q; the controllers are %s", o.Node, strings.Join(cfg.Controllers(), ", "))
	}
	if o.Node != "" && !view.Has(o.Node, spec) {
		return 0, state.Refuse(state.NoSuch, "%s does not run on %s; its nodes are %s", o.Service, o.Node, strings.Join(cfg.NodesFor(spec), ", "))
	}
	control := view.Controls.Value(o.Service)
	control.Serial++
	control.Stops = maps.Clone(control.Stops)
	switch o.Action {
	case OrderStart:
		o.start(cfg.NodesFor(spec), &control)
	case OrderStop:
		err = o.stop(view, spec, &control)
	case OrderReload:
		control.Reloads, err = o.reloads(cfg, view, spec, control)
	case OrderManage:
		control.UnmanagedBy = ""
	case OrderUnmanage:
		control.UnmanagedBy = o.By
		control.UnmanageReason = o.Reason
	case OrderReset:
		control.Reset = control.Serial
	case OrderRestart:
		control.Restarts, err = o.restarts(cfg, view, spec, control)
	default:
		err = state.Refuse(state.Invalid, "there is no action %q; use start, stop, restart, reload, reset, manage or unmanage", o.Action)
	}
	if err == nil && (o.Action == OrderReload || o.Node != "" && len(control.Stops) > 0) {
		err = view.SupportsNodeOrders(cfg)
	}
	if err != nil {
		return 0, err
	}
	view.Controls.Swap(c, o.Service, control)
	c.Log(state.EventOperator, o.Service, say.WithReason(fmt.Sprintf("%s asked to %s %s", o.By, o.Action, o.subject()), o.Reason))
	return control.Serial, nil
}

func (o Order) subject() string {
	if o.Node == "" {
		return o.Service
	}
	return o.Service + " on " + o.Node
}

// start takes stops back. For one node, it leaves a stop of every copy in force on the others.
func (o Order) start(nodes []string, control *state.Control) {
	if o.Node == "" {
		control.Stops = nil
	} else if control.StoppedBy != "" {
		control.Stops = map[string]state.StopOrder{}
		for _, node := range nodes {
			control.Stops[node] = state.StopOrder{By: control.StoppedBy, Reason: control.StopReason}
		}
	}
	delete(control.Stops, o.Node)
	control.StoppedBy = ""
}

func (o Order) stop(view *state.View, spec *config.Service, control *state.Control) error {
	switch {
	case o.Node == "":
		control.StoppedBy = o.By
		control.StopReason = o.Reason
		return nil
	case spec.Promotable() && view.Active(spec.Domain) == o.Node:
		return state.Refuse(state.NotNow, "%s has the primary of %s; run 'smd swact --domain %s' first, or stop every copy", o.Node, o.Service, spec.Domain)
	case control.Stops == nil:
		control.Stops = map[string]state.StopOrder{}
	}
	control.Stops[o.Node] = state.StopOrder{By: o.By, Reason: o.Reason}
	return nil
}

// reloads aims a reload at the nodes where the service runs.
func (o Order) reloads(cfg *config.Config, view *state.View, spec *config.Service, control state.Control) (map[string]uint64, error) {
	if traits := spec.Traits(); !traits.Reloads {
		return nil, state.Refuse(state.Invalid, "cannot reload %s: %s; use 'smd service restart %[1]s'", o.Service, cmp.Or(traits.ToReload, "its driver has no way to"))
	}
	orders := map[string]uint64{}
	maps.Copy(orders, control.Reloads)
	runs := false
	for _, node := range view.NodesWith(cfg, spec) {
		report := view.Services.Value(state.OnNode(node, o.Service))
		if (o.Node == "" || o.Node == node) && view.Sessions.Rev(node) != 0 && report.State != "" && report.State != state.Disabled {
			orders[node] = control.Serial
			runs = true
		}
	}
	if !runs {
		return nil, state.Refuse(state.NotNow, "cannot reload %s: it is not running; see 'smd why %s'", o.subject(), o.Service)
	}
	return orders, nil
}

// restarts aims a restart at the nodes where the service should be running.
func (o Order) restarts(cfg *config.Config, view *state.View, spec *config.Service, control state.Control) (map[string]state.RestartOrder, error) {
	nodes := cfg.NodesFor(spec)
	active := view.Active(spec.Domain)
	only := cmp.Or(o.Node, active)
	switch {
	case control.StoppedBy != "":
		return nil, state.Refuse(state.NotNow, "%s was stopped by %s; use 'smd service start %s'", o.Service, control.StoppedBy, o.Service)
	case view.StoppedBy(only, o.Service) != "":
		return nil, state.Refuse(state.NotNow, "%s was stopped on %s by %s; use 'smd service start %[1]s --node %[2]s'", o.Service, only, view.StoppedBy(only, o.Service))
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
