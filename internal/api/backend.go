package api

import "context"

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
