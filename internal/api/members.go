package api

import (
	"context"
	"time"
)

// StoreBackend is the part of Backend that is about the store itself.
type StoreBackend interface {
	Members(ctx context.Context, _ None) (Members, error)
	// Backup returns everything in the store; without quorum, what the node last knew.
	Backup(ctx context.Context, by Caller, _ None) (Backup, error)
}

var (
	membersRoute = read("/v1/members", "Each node's role, vote, version and lag", Backend.Members)
	backupRoute  = change("/v1/backup", "Everything in the store; changes nothing", Backend.Backup)
)

// Members is the cluster's nodes as one of them sees them.
type Members struct {
	Node string `json:"node"`
	// Store is raft or etcd.
	Store      string   `json:"store" enum:"StoreRaft..."`
	Quorum     bool     `json:"quorum"`
	AgeSeconds float64  `json:"age_seconds"`
	Members    []Member `json:"members"`
}

// Member is a node, and its part in the store.
type Member struct {
	Node
	// Vote is leader, voter, catching-up, joining or leaving. With etcd it is empty.
	Vote string `json:"vote" enum:"empty VoteLeader..."`
	// Reachable says that Raft's leader hears from it.
	Reachable bool `json:"reachable"`
	// Config is the version of the config that it last ran.
	Config uint64 `json:"config"`
}

// Backup is the store at one revision.
type Backup struct {
	Cluster  string    `json:"cluster"`
	Node     string    `json:"node"`
	Version  string    `json:"version"`
	Time     time.Time `json:"time"`
	Revision int64     `json:"revision"`
	// Quorum is false if later changes may be missing.
	Quorum  bool              `json:"quorum"`
	Records map[string]string `json:"records,omitempty"`
}

// Members lists the cluster's nodes.
func (c *Client) Members(ctx context.Context) (Members, error) {
	return membersRoute.call(ctx, c, None{})
}

// Backup fetches everything in the store.
func (c *Client) Backup(ctx context.Context) (Backup, error) { return backupRoute.call(ctx, c, None{}) }
