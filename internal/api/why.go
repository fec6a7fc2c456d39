package api

import "context"

var whyRoute = read("/v1/why", "Explain a service, a node, a domain or a job", Backend.Why)

// WhyQuery names what to explain.
type WhyQuery struct {
	// Name is that of a service, a node, a domain or a job, looked up in that order.
	Name string `json:"name"`
	// Node is where to follow a service's needs. By default it is the active, or else where the service is in trouble.
	Node string `json:"node,omitempty"`
}

// Why has exactly one of its fields set.
type Why struct {
	Service *ServiceWhy `json:"service,omitempty"`
	Node    *NodeWhy    `json:"node,omitempty"`
	Domain  *DomainWhy  `json:"domain,omitempty"`
	Job     *JobWhy     `json:"job,omitempty"`
}

// Background is the part that every explanation has.
type Background struct {
	// AnsweredBy is the node that answered.
	AnsweredBy string `json:"answered_by"`
	Quorum     bool   `json:"quorum"`
	// AgeSeconds is how old the data about other nodes may be. It is zero with quorum.
	AgeSeconds float64 `json:"age_seconds"`
	// Revision is that of the last stored change that the node knows of.
	Revision int64 `json:"revision"`
	// Alarms are those that bear on the subject, the most severe first.
	Alarms []Alarm `json:"alarms"`
	// Events are the last few that bear on the subject, oldest first.
	Events []Event `json:"events"`
}

// ServiceWhy explains a service's state, down to its root cause.
type ServiceWhy struct {
	Service string `json:"service"`
	// Node is the controller that Reason and Chain are about.
	Node      string    `json:"node"`
	Reason    string    `json:"reason"`
	Instances []Service `json:"instances"`
	// Chain leads from the service through what it waits for, on Node.
	Chain []Service `json:"chain"`
	// RootCause is the end of the chain, on every controller. It is empty if the service waits for nothing.
	RootCause []Service `json:"root_cause"`
	Domain    *Domain   `json:"domain,omitempty"`
	Background
}

// NodeWhy explains a node's role and its lock.
type NodeWhy struct {
	Node Node `json:"node"`
	// Standings says where the node stands in line for each domain. A witness has none.
	Standings []Standing `json:"standings"`
	// Jobs are those that need the node.
	Jobs []Job `json:"jobs"`
	Background
}

// DomainWhy explains who is active, and whether a failover would work.
type DomainWhy struct {
	Domain Domain `json:"domain"`
	// Troubled are the domain's services that need attention, causes first, each where it is worst.
	Troubled []Service `json:"troubled"`
	Background
}

// JobWhy tells how a job has gone.
type JobWhy struct {
	// Jobs are its last few runs, oldest first.
	Jobs []Job `json:"jobs"`
	Background
}

// Why explains a service, a node, a domain or a job.
func (c *Client) Why(ctx context.Context, q WhyQuery) (Why, error) { return whyRoute.call(ctx, c, q) }
