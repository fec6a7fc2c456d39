package api

import (
	"context"
	"crypto/rand"
	"strings"
	"time"
)

// Jobs keeps track of the work that locks and planned swacts wait for.
type Jobs interface {
	StartJob(ctx context.Context, by Caller, req StartJobRequest) (Job, error)
	RenewJob(ctx context.Context, by Caller, req RenewJobRequest) (Job, error)
	AwaitJob(ctx context.Context, by Caller, req AwaitJobRequest) (Job, error)
	FinishJob(ctx context.Context, by Caller, req FinishJobRequest) (Job, error)
	CancelJob(ctx context.Context, by Caller, req CancelJobRequest) (Job, error)
	ListJobs(ctx context.Context, q JobQuery) ([]Job, error)
}

var (
	startJobRoute  = change("/v1/job/start", "Start a job, or wait for its turn", Backend.StartJob)
	renewJobRoute  = change("/v1/job/renew", "Keep a job for another time to live, counted from the send", Backend.RenewJob)
	finishJobRoute = change("/v1/job/finish", "End a job as its owner", Backend.FinishJob)
	cancelJobRoute = change("/v1/job/cancel", "Cancel a job", Backend.CancelJob)
	// It changes nothing, but every running job makes this call, and they must not use up the allowance for reads.
	awaitJobRoute = change("/v1/job/await", "Wait until a job's state or notice changes", Backend.AwaitJob)
	jobsRoute     = read("/v1/jobs", "The jobs that run or wait, and those lost in the last hour", Backend.ListJobs)
)

// StartJobRequest asks for a job.
type StartJobRequest struct {
	Name string `json:"name"`
	// Nonce, of 8 to 40 letters, digits and dashes, makes the request safe to repeat. The token is NAME@NONCE.
	Nonce string `json:"nonce,omitempty"`
	// Owner is by default the caller.
	Owner string `json:"owner,omitempty"`
	// Nodes is by default every node that is not locked.
	Nodes []string `json:"nodes,omitempty"`
	// TTLSeconds is how long the job lasts without a renewal; by default 30.
	TTLSeconds float64 `json:"ttl_seconds,omitempty"`
	// DeadlineSeconds, if not zero, cancels the job that long after its start.
	DeadlineSeconds float64 `json:"deadline_seconds,omitempty"`
	// GraceSeconds is how long the owner needs to end the work and finish the job, once it has heard of a cancel.
	GraceSeconds float64 `json:"grace_seconds,omitempty"`
	Progress     string  `json:"progress,omitempty"`
	// WaitSeconds is how long to wait for the job's turn before the answer is "barred".
	WaitSeconds float64 `json:"wait_seconds,omitempty"`
}

// NewNonce makes the Nonce of a StartJobRequest.
func NewNonce() string { return strings.ToLower(rand.Text()[:12]) }

// RenewJobRequest keeps a job alive. Only a new progress line writes to disk.
type RenewJobRequest struct {
	Token    string `json:"token"`
	Progress string `json:"progress,omitempty"`
}

// AwaitJobRequest is answered once the job's state or notice is not the one given, or after WaitSeconds.
type AwaitJobRequest struct {
	Token       string  `json:"token"`
	State       string  `json:"state" enum:"state.JobState"`
	Notice      string  `json:"notice,omitempty"`
	WaitSeconds float64 `json:"wait_seconds"`
}

// FinishJobRequest ends a job. Failure says how the work failed, if it did.
type FinishJobRequest struct {
	Token   string `json:"token"`
	Failure string `json:"failure,omitempty"`
}

// CancelJobRequest names a job by its name or its token.
type CancelJobRequest struct {
	Job    string `json:"job"`
	Reason string `json:"reason,omitempty"`
}

// JobQuery asks for jobs.
type JobQuery struct {
	// All adds every job that has ended and is still remembered.
	All bool `json:"all,omitempty"`
}

// StartJob starts a job. One that must wait its turn gets the code Barred.
func (c *Client) StartJob(ctx context.Context, req StartJobRequest) (Job, error) {
	return startJobRoute.call(ctx, c, req)
}

// RenewJob keeps a job for another time to live.
func (c *Client) RenewJob(ctx context.Context, req RenewJobRequest) (Job, error) {
	return renewJobRoute.call(ctx, c, req)
}

// AwaitJob returns the job once its state or notice differs from known's, or after wait.
func (c *Client) AwaitJob(ctx context.Context, known Job, wait time.Duration) (Job, error) {
	return awaitJobRoute.call(ctx, c, AwaitJobRequest{known.Token, known.State, known.Notice, wait.Seconds()})
}

// FinishJob ends a job as its owner.
func (c *Client) FinishJob(ctx context.Context, req FinishJobRequest) (Job, error) {
	return finishJobRoute.call(ctx, c, req)
}

// CancelJob cancels a job.
func (c *Client) CancelJob(ctx context.Context, req CancelJobRequest) (Job, error) {
	return cancelJobRoute.call(ctx, c, req)
}

// Jobs lists jobs.
func (c *Client) Jobs(ctx context.Context, q JobQuery) ([]Job, error) {
	return jobsRoute.call(ctx, c, q)
}

// Job is work that needs some nodes.
type Job struct {
	Name string `json:"name"`
	// Token names this one run of the job.
	Token string `json:"token"`
	Owner string `json:"owner"`
	// State is waiting, running or cancelling, and in the end finished, failed, cancelled or lost.
	State string `json:"state" enum:"state.JobState"`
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
