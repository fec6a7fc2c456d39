package state

import (
	"slices"
	"time"

	"smd/internal/ha"
)

// JobState is how a job stands.
type JobState string

// The states of a job. A cancelling one still blocks, until its owner has ended the work.
const (
	JobWaiting    JobState = "waiting"
	JobRunning    JobState = "running"
	JobCancelling JobState = "cancelling"
	JobFinished   JobState = "finished"
	JobFailed     JobState = "failed"
	JobCancelled  JobState = "cancelled"
	JobLost       JobState = "lost"
)

// Job is work that needs some nodes.
type Job struct {
	Name  string
	Token string
	Owner string
	State JobState
	// Nodes is empty for a job that needs every node that is not locked.
	Nodes []string `json:",omitempty"`
	// Ancestors holds the tokens of the jobs that it runs in, its parent last.
	Ancestors []string `json:",omitempty"`
	// Passed names the locks and swacts that it was admitted past, as a child.
	Passed []string `json:",omitempty"`
	TTL    time.Duration
	// Grace is how long the owner gets to end the work after a cancel.
	Grace time.Duration `json:",omitempty"`
	Since Time
	// Deadline is when a running job is cancelled, and when a cancelling one is over.
	Deadline   Time   `json:",omitempty"`
	Progress   string `json:",omitempty"`
	ProgressAt Time   `json:",omitempty"`
	// Epochs holds each domain's last epoch that the job knows of, and Notice tells of a swact that did not wait for it.
	Epochs map[string]uint64 `json:",omitempty"`
	Notice string            `json:",omitempty"`
	// Reason says why the job is ending, or has ended.
	Reason string `json:",omitempty"`
	Ended  Time   `json:",omitempty"`
}

// Needs reports whether the job needs a node.
func (j Job) Needs(node string) bool { return len(j.Nodes) == 0 || slices.Contains(j.Nodes, node) }

// Claim exists for as long as a job's lease does. A job without one is lost.
type Claim struct {
	Lease ha.LeaseID
}
