package api

import (
	"context"
	"time"
)

// Backend is what the daemon offers to the server.
type Backend interface {
	Agents
	Configurer
	StoreBackend
	Fencer
	Locks
	Jobs
	Replicas
	StrategyBackend
	// Status catches up with the store if it can do so quickly, and answers either way.
	Status(ctx context.Context) Status
	// Why explains a service, a node, a domain or a job.
	Why(ctx context.Context, q WhyQuery) (Why, error)
	// Changed returns a channel that is closed at the next change of status or events.
	Changed() <-chan struct{}
	// Events returns the stored events after a revision, oldest first.
	Events(ctx context.Context, after int64) []Event
	// Logs returns a service's output on a node, which it fetches from a peer if need be.
	Logs(ctx context.Context, q LogQuery) (LogPage, error)
	// Swact stores the request and returns. Status shows its progress, by ID.
	Swact(ctx context.Context, by Caller, req SwactRequest) (Swact, error)
	// CancelSwact takes back a swact that is still waiting.
	CancelSwact(ctx context.Context, by Caller, domain string, id uint64) error
	// Control stores an order for a service and returns.
	Control(ctx context.Context, by Caller, req ControlRequest) (Order, error)
	// Progress tells how far the nodes are with an order.
	Progress(ctx context.Context, order Order) (Progress, error)
	// Pause suspends or resumes all automatic recovery.
	Pause(ctx context.Context, by Caller, paused bool, reason string) error
}

// Caller is who made a request, as the kernel tells it.
type Caller struct {
	// Name is user@node. Behind sudo, the login user follows in brackets.
	Name string
	// Job is the caller's SMD_JOB, if it runs inside a job.
	Job string
}

// SwactRequest asks for a planned swact. Empty fields are worked out.
type SwactRequest struct {
	Domain string `json:"domain,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	Force  bool   `json:"force,omitempty"`
	// AcceptDataLoss has the copies on To promoted even if they are stale.
	AcceptDataLoss bool `json:"accept_data_loss,omitempty"`
	// Reason goes in the history.
	Reason string `json:"reason,omitempty"`
	// WaitSeconds bounds the wait for running jobs.
	WaitSeconds float64 `json:"wait_seconds,omitempty"`
}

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

// LogQuery asks for a service's output.
type LogQuery struct {
	Service string `json:"service"`
	// Node is by default the service's active, or else this node.
	Node string `json:"node,omitempty"`
	// After is the Next of an earlier page. With zero, the page has the last Lines lines.
	After int64 `json:"after,omitempty"`
	Lines int   `json:"lines,omitempty"`
	// Wait makes an empty page wait a few seconds for more.
	Wait bool `json:"wait,omitempty"`
}

// LogPage is a part of a service's output.
type LogPage struct {
	Node  string    `json:"node"`
	Lines []LogLine `json:"lines"`
	Next  int64     `json:"next"`
}

// LogLine is one line that a service printed.
type LogLine struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}
