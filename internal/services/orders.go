package services

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
)

// Order is an operator's command for one service.
type Order struct {
	Service string
	// Action is start, stop, restart, reset, manage or unmanage.
	Action string
	// Node limits a restart to one controller, and Alone to the service itself.
	Node  string
	Alone bool
	By    string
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
	control := view.Controls.Value(o.Service)
	control.Serial++
	switch o.Action {
	case "start":
		control.StoppedBy = ""
	case "stop":
		control.StoppedBy = o.By
	case "manage":
		control.UnmanagedBy = ""
	case "unmanage":
		control.UnmanagedBy = o.By
	case "reset":
		control.Reset = control.Serial
	case "restart":
		if control.Restarts, err = o.restarts(cfg, view, spec, control); err != nil {
			return 0, err
		}
	default:
		return 0, state.Refuse(state.Senseless, "there is no action %q; use start, stop, restart, reset, manage or unmanage", o.Action)
	}
	view.Controls.Swap(c, o.Service, control)
	c.Log("operator", o.Service, fmt.Sprintf("%s asked to %s %s", o.By, o.Action, o.Service))
	return control.Serial, nil
}

// restarts aims a restart at the nodes where the service should be running.
func (o Order) restarts(cfg *config.Config, view *state.View, spec *config.Service, control state.Control) (map[string]state.RestartOrder, error) {
	nodes := cfg.Controllers()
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

// Progress is how far the online controllers are with an order.
type Progress struct {
	Taken, Done, Failed bool
	Reason              string
}

// ProgressOf judges an order by the nodes' reports.
func ProgressOf(cfg *config.Config, view *state.View, service, action string, serial uint64) Progress {
	p := Progress{Taken: true, Done: true}
	var told, pending, failed string
	for _, node := range cfg.Controllers() {
		if !view.Online(node) {
			continue
		}
		r := view.Services.Value(state.OnNode(node, service))
		said := fmt.Sprintf("%s on %s: %s", service, node, r.Reason)
		wanted := r.Desired == state.EnabledActive
		switch {
		case r.Order < serial:
			p.Taken, p.Done, pending = false, false, "waiting for "+node+" to take the order"
		case action == "manage" || action == "unmanage":
		case !r.Settled:
			p.Done, pending = false, said
		case r.Condition == state.ActionFailure || (wanted && r.State != state.EnabledActive):
			failed = said
		}
		if wanted || told == "" {
			told = said
		}
	}
	p.Failed = p.Done && failed != ""
	p.Reason = cmp.Or(pending, failed, told, "no controller is online; the order is stored")
	return p
}

// Pause adds the suspension of automatic recovery, or its end, to a change.
func Pause(view *state.View, paused bool, by, reason string, c *state.Change) {
	view.Pauses.Hold(c, state.Current)
	switch {
	case paused:
		view.Pauses.Put(c, state.Current, state.Pause{By: by, Reason: reason})
		c.Log("operator", "cluster", strings.TrimSuffix(by+" paused automatic recovery: "+reason, ": "))
	case view.Paused():
		view.Pauses.Delete(c, state.Current)
		c.Log("operator", "cluster", by+" resumed automatic recovery")
	}
}
