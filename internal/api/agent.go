package api

import "context"

// Agents is the part of Backend behind the tools that resource agents expect from Pacemaker.
type Agents interface {
	Rechecker
	// Attribute reads, sets or deletes an attribute.
	Attribute(ctx context.Context, by Caller, req AttributeRequest) (Attribute, error)
	// AgentView lists the controllers, with their roles in one service.
	AgentView(ctx context.Context, q AgentViewQuery) (AgentView, error)
}

var (
	attributeRoute = change("/v1/agent/attribute", "Read, set or delete an attribute of a resource agent", Backend.Attribute)
	agentViewRoute = read("/v1/agent/view", "The controllers as a service's resource agent sees them", Backend.AgentView)
)

// AttributeRequest is one use of an attribute by the agent of a service.
type AttributeRequest struct {
	Verb    string `json:"verb" enum:"attribute.Verb"`
	Service string `json:"service"`
	// Node is empty for an attribute of the whole cluster.
	Node        string `json:"node,omitempty"`
	Name        string `json:"name"`
	Value       string `json:"value,omitempty"`
	UntilReboot bool   `json:"until_reboot,omitempty"`
	Private     bool   `json:"private,omitempty"`
	// Hurry fails at once on a node that has no quorum, and does not wait for an election.
	Hurry bool `json:"hurry,omitempty"`
	// Local answers from what the node knows already, and stores nothing.
	Local bool `json:"local,omitempty"`
}

// Attribute is an attribute after a request.
type Attribute struct {
	// Value is empty if it is not set.
	Value string `json:"value"`
	// Unsupported says why nothing was stored, if a member is too old to know attributes.
	Unsupported string `json:"unsupported,omitempty"`
}

// AgentViewQuery names a service.
type AgentViewQuery struct {
	Service string `json:"service"`
}

// AgentView is the cluster as an agent sees it.
type AgentView struct {
	// Quorum says that the answer has every change that was acknowledged before the request.
	Quorum  bool          `json:"quorum"`
	Members []AgentMember `json:"members"`
}

// AgentMember is a controller, and how a service stands there.
type AgentMember struct {
	Name   string `json:"name"`
	Online bool   `json:"online"`
	Role   string `json:"role" enum:"attribute.Role"`
}

// Attribute reads, sets or deletes an attribute.
func (c *Client) Attribute(ctx context.Context, req AttributeRequest) (Attribute, error) {
	return attributeRoute.call(ctx, c, req)
}

// AgentView lists the controllers, with their roles in a service.
func (c *Client) AgentView(ctx context.Context, service string) (AgentView, error) {
	return agentViewRoute.call(ctx, c, AgentViewQuery{service})
}
