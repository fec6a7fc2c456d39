package api

import (
	"context"
	"iter"
	"time"
)

// StrategyBackend is the part of Backend that runs strategies.
type StrategyBackend interface {
	Strategy(ctx context.Context, _ None) (Strategy, error)
	CreateStrategy(ctx context.Context, by Caller, req CreateStrategyRequest) (Strategy, error)
	// OrderStrategy stores an order, and returns the strategy as that left it.
	OrderStrategy(ctx context.Context, by Caller, req StrategyOrder) (Strategy, error)
}

var (
	strategyRoute       = read("/v1/strategy", "The strategy, step by step", Backend.Strategy)
	createStrategyRoute = change("/v1/strategy/create", "Check a plan and store it as the strategy", Backend.CreateStrategy)
	orderStrategyRoute  = change("/v1/strategy/order", "Apply, abort, retry, skip or delete the strategy", Backend.OrderStrategy)
)

// CreateStrategyRequest carries a plan.
type CreateStrategyRequest struct {
	// File names the plan in messages, and Plan is its YAML.
	File   string `json:"file,omitempty"`
	Plan   string `json:"plan"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Force accepts a program that no node has yet.
	Force bool `json:"force,omitempty"`
}

// StrategyOrder is an operator's order for the strategy.
type StrategyOrder struct {
	// Action is apply, abort, retry, skip or delete.
	Action string `json:"action" enum:"strategy.Verb"`
	// Force applies under alarms, or deletes a strategy that is under way.
	Force bool `json:"force,omitempty"`
}

// StrategySummary is the strategy in a line.
type StrategySummary struct {
	ID   uint64 `json:"id"`
	Name string `json:"name"`
	// State is ready-to-apply, applying, paused, applied, aborting, aborted or abort-failed.
	State string `json:"state" enum:"state.StrategyState StrategyDeleted"`
	// Phase is apply or abort, and Percent is of that phase's steps.
	Phase   string    `json:"phase" enum:"PhaseApply..."`
	Percent int       `json:"percent"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since,omitzero"`
	// Ended of the phase's Total steps have ended.
	Ended int `json:"ended"`
	Total int `json:"total"`
	// Running names a step that is under way, and Deadline is when its time is up.
	Running  string    `json:"running,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// Strategy is a stored plan and its progress.
type Strategy struct {
	StrategySummary
	By string `json:"by"`
	// Revision grows with each change of the strategy.
	Revision int64 `json:"revision"`
	// AgeSeconds is how old the data may be. It is zero with quorum.
	AgeSeconds float64 `json:"age_seconds"`
	// Next lists the actions that it takes now.
	Next []string `json:"next" enum:"strategy.Verb"`
	// Locks names the nodes that it holds locked.
	Locks []string `json:"locks"`
	// Steps come in the order in which they began, and the rest in the plan's.
	Steps []StrategyStep `json:"steps"`
}

// StrategyStep is one step on one node.
type StrategyStep struct {
	// Index is its place in the plan.
	Index int    `json:"index"`
	Stage string `json:"stage"`
	Name  string `json:"name"`
	Item  string `json:"item,omitempty"`
	Node  string `json:"node,omitempty"`
	StrategyAction
	Undo *StrategyAction `json:"undo,omitempty"`
}

// StrategyAction is a step's work or its undo.
type StrategyAction struct {
	Kind    string   `json:"kind" enum:"state.ActionKind ActionPoll"`
	Command []string `json:"command,omitempty"`
	// Status is pending, running, done, failed, skipped, stopped or owed.
	Status         string  `json:"status" enum:"ActionPending state.RunStatus"`
	Reason         string  `json:"reason,omitempty"`
	Output         string  `json:"output,omitempty"`
	Tries          int     `json:"tries"`
	TimeoutSeconds float64 `json:"timeout_seconds"`
	Seconds        float64 `json:"seconds"`
	// SecondsLeft is the time to the deadline of the try under way.
	SecondsLeft float64 `json:"seconds_left,omitempty"`
}

// Strategy returns the strategy.
func (c *Client) Strategy(ctx context.Context) (Strategy, error) {
	return strategyRoute.call(ctx, c, None{})
}

// WatchStrategy yields the strategy now and at each change, until it yields an error.
func (c *Client) WatchStrategy(ctx context.Context) iter.Seq2[Strategy, error] {
	return strategyRoute.watch(ctx, c, None{})
}

// CreateStrategy checks a plan and stores it.
func (c *Client) CreateStrategy(ctx context.Context, req CreateStrategyRequest) (Strategy, error) {
	return createStrategyRoute.call(ctx, c, req)
}

// OrderStrategy stores an order for the strategy.
func (c *Client) OrderStrategy(ctx context.Context, order StrategyOrder) (Strategy, error) {
	return orderStrategyRoute.call(ctx, c, order)
}
