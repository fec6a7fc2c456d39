package api

import (
	"context"
	"iter"
	"time"
)

var (
	controlRoute  = change("/v1/service", "Start, stop, restart, reload, reset, manage or unmanage a service", Backend.Control)
	progressRoute = read("/v1/service/progress", "How far an order for a service has come", Backend.Progress)

	pauseRoute = change("/v1/pause", "Suspend automatic recovery",
		func(b Backend, ctx context.Context, by Caller, req PauseRequest) (None, error) {
			return None{}, b.Pause(ctx, by, true, req.Reason)
		})
	resumeRoute = change("/v1/resume", "Resume automatic recovery",
		func(b Backend, ctx context.Context, by Caller, req PauseRequest) (None, error) {
			return None{}, b.Pause(ctx, by, false, req.Reason)
		})
)

// ControlRequest is an operator's order for one service.
type ControlRequest struct {
	Service string `json:"service"`
	// Action is start, stop, restart, reload, reset, manage or unmanage.
	Action string `json:"action" enum:"services.OrderAction"`
	// Node limits a start, a stop, a restart or a reload to one controller.
	Node string `json:"node,omitempty"`
	// Alone makes a restart leave the service's dependents running.
	Alone bool `json:"alone,omitempty"`
	// Reason goes in the history, and in the alarm of a service that is stopped or unmanaged.
	Reason string `json:"reason,omitempty"`
}

// Order names a stored ControlRequest.
type Order struct {
	Service string `json:"service"`
	Action  string `json:"action" enum:"services.OrderAction"`
	// Node is the one controller that the order is for, if it is.
	Node   string `json:"node,omitempty"`
	Serial uint64 `json:"serial"`
}

// Progress is how far an order has come.
type Progress struct {
	// Taken says that every online controller has begun to act on the order.
	Taken  bool   `json:"taken"`
	Done   bool   `json:"done"`
	Failed bool   `json:"failed"`
	Reason string `json:"reason"`
}

// PauseRequest says why recovery is paused or resumed.
type PauseRequest struct {
	Reason string `json:"reason,omitempty"`
}

// Control stores an order for a service.
func (c *Client) Control(ctx context.Context, req ControlRequest) (Order, error) {
	return controlRoute.call(ctx, c, req)
}

// WatchProgress yields an order's progress now and at each change, until it yields an error.
func (c *Client) WatchProgress(ctx context.Context, order Order) iter.Seq2[Progress, error] {
	return progressRoute.watchAgain(ctx, c, order, time.Now())
}

// Pause suspends or resumes all automatic recovery.
func (c *Client) Pause(ctx context.Context, paused bool, reason string) error {
	route := resumeRoute
	if paused {
		route = pauseRoute
	}
	_, err := route.call(ctx, c, PauseRequest{reason})
	return err
}
