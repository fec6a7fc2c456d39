package services

import (
	"cmp"
	"fmt"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/text/say"
)

// Progress is how far the online controllers are with an order.
type Progress struct {
	// Taken says that each has seen the order, and Done that none has work left from it.
	Taken, Done bool
	Failed      bool
	Reason      string
}

// ProgressOf judges an order by the nodes' reports.
func ProgressOf(cfg *config.Config, view *state.View, o Order, serial uint64) Progress {
	service, action := o.Service, o.Action
	p := Progress{Taken: true, Done: true}
	var told, pending, failed string
	spec, configured := cfg.Service(service)
	for _, node := range cfg.Controllers() {
		if !view.Online(node) || (configured && !view.Has(node, spec)) || (o.Node != "" && node != o.Node) {
			continue
		}
		r := view.Services.Value(state.OnNode(node, service))
		said := fmt.Sprintf("%s on %s: %s", service, node, say.WithWords(r.Reason, r.Said))
		wanted := r.Desired == state.EnabledActive
		switch {
		case r.Order < serial:
			p.Taken = false
			p.Done = false
			pending = "waiting for " + node + " to take the order"
		case action == OrderManage || action == OrderUnmanage:
			// These start and stop nothing, so they are done once they are taken.
		case r.Turn.FailedOrder >= serial && (action == OrderRestart || action == OrderReload):
			return Progress{Taken: true, Done: true, Failed: true, Reason: r.Turn.Failure}
		case !r.Settled && r.Turn.Phase == state.TurnWaiting:
			// The node whose turn it is has more to tell.
			p.Done = false
			pending = cmp.Or(pending, said)
		case !r.Settled:
			p.Done = false
			pending = said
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
