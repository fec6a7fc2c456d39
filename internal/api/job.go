package api

import "time"

// Job is work that needs some nodes.
type Job struct {
	Name string `json:"name"`
	// Token names this one run of the job.
	Token string `json:"token"`
	Owner string `json:"owner"`
	// State is waiting, running or cancelling, and in the end finished, failed, cancelled or lost.
	State string `json:"state"`
	// Nodes are those that it needs. With AllNodes, that is every node that is not locked.
	Nodes    []string `json:"nodes"`
	AllNodes bool     `json:"all_nodes,omitempty"`
	// Parent is the token of the job that it runs in.
	Parent     string    `json:"parent,omitempty"`
	TTLSeconds float64   `json:"ttl_seconds"`
	Since      time.Time `json:"since,omitzero"`
	Deadline   time.Time `json:"deadline,omitzero"`
	Ended      time.Time `json:"ended,omitzero"`
	Progress   string    `json:"progress,omitempty"`
	// Notice tells of a swact that did not wait for the job.
	Notice string `json:"notice,omitempty"`
	// Reason says what the job waits for, or why it is ending or has ended.
	Reason string `json:"reason,omitempty"`
}
