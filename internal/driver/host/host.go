// Package host is what the guard and its drivers know of each other.
package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/output"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
	"smd/internal/text/say"
)

// Host is what the guard gives to the instance of one service.
type Host struct {
	Procs *proc.Supervisor
	Log   *output.Log
	// Ended reports that the service failed by itself. It takes the guard's lock, so
	// it must not be called from Close, Save or Resume themselves.
	Ended func(driver.Result)
	// Inspected reports a change in whether a kill ends the running service. It takes the guard's lock too.
	Inspected func(driver.Result)
	// Changed asks for a probe, which would find something new. It takes the guard's lock too.
	Changed func()
	// Told passes on a running service's PID, Notice and Restarting. It takes the guard's lock too.
	Told func(driver.Result)
	// Lease returns the deadline, and a channel that closes when it moves.
	Lease func() (clock.Instant, <-chan struct{})
	// Tenure says what the node holds of the service's domain now.
	Tenure func() Tenure
	// Superseded reports proof that another node holds an epoch of that domain. It takes the guard's lock.
	Superseded func(epoch uint64)
}

// Tenure names one epoch among those of all clusters. Epoch is zero if none is open.
type Tenure struct {
	// ClusterID is known only to the cluster's nodes, so it can serve as a key.
	ClusterID, Domain string
	Epoch             uint64
	// Renew is the time between two renewals of the lease, or zero if none is to be expected.
	Renew time.Duration
	// Rank, if not zero, stands in for the epoch where the link decides between two holders.
	// Unbacked says that the store does not know of this one.
	Rank     uint64
	Unbacked bool
}

// Call is one action on a service.
type Call struct {
	Action driver.Action
	// Service is the present config of the service. It can have other timeouts than the instance was made with.
	Service *config.Service
	// Timeout is how long the action may take.
	Timeout time.Duration
	// Extend gives the action at least so much longer. It is nil unless the service has the trait AsksForTime.
	Extend func(time.Duration)
	// Env is the guard's environment with the SMD_ variables.
	Env []string
	// Allowed must be asked just before anything is started or promoted.
	Allowed func() error
	// HoldsEpoch reports whether the action's epoch is still open.
	HoldsEpoch func() bool
	// TrustsKill and Copies are those of the driver.Unit.
	TrustsKill bool
	Copies     driver.Copies
	// Replica is the service's as it is now, since that can change without a restart.
	Replica *config.Replica
	// Node is this node's name.
	Node string
}

// Instance is one life of a service: from a start, or the probe that found it, until it is gone.
type Instance interface {
	// Do carries out an action. Calls come one at a time. The context ends
	// with ErrTimeout at the action's timeout, or earlier to cut it short.
	// A driver with the trait SelfTimed sets that timeout itself.
	Do(ctx context.Context, call Call) driver.Result
	// Close ends all watching, and leaves the service as it is. It never blocks.
	Close()
	// Save describes an idle instance for an upgrade of the guard, unless it is in the midst of a change.
	Save() (saved Saved, steady bool)
	// Resume makes a new instance carry on from a saved one. It never blocks.
	Resume(saved Saved)
}

// Saved is an Instance as it passes to the guard's next program.
type Saved struct {
	// Up says that the service is meant to be running, so that its end is news.
	Up   bool
	Tree proc.ID
	// Heir is the main process if that is not the tree's leader, and Leaderless says that the leader has exited.
	Heir       int  `json:",omitempty"`
	Leaderless bool `json:",omitempty"`
	// UID is the service's user, and Notice its last status.
	UID    uint32 `json:",omitempty"`
	Notice string `json:",omitempty"`
	// Socket is a descriptor to keep open, or zero.
	Socket int
	// Pipe is the newest of the service's open pipes.
	Pipe *output.Pipe `json:"-"`
	// Started, Promoted and Unfit are what earlier actions have shown.
	Started, Promoted, Unfit bool
	Copy                     SavedCopy `json:",omitzero"`
}

// SavedCopy is what a service's replica commands have done in this life.
type SavedCopy struct {
	Started, Promoted bool
	PromoteFailure    string `json:",omitempty"`
	Followed          uint64
	FollowedNode      string `json:",omitempty"`
}

// GuardUnitVar, in the environment, names the systemd unit that the guard runs in.
const GuardUnitVar = "SMD_GUARD_UNIT"

// Killer is an Instance that can be ended for sure. An agent's is not.
type Killer interface {
	// Kill ends the service at once, whatever Do is doing, and returns nil once it is gone.
	Kill(ctx context.Context) error
}

// Striker is a Killer whose first blow takes no time.
type Striker interface {
	// Strike begins a Kill. It is called under the guard's lock, and never blocks.
	Strike()
}

// Strike strikes an instance that has a way for that.
func Strike(i Instance) {
	if s, ok := i.(Striker); ok {
		s.Strike()
	}
}

// WithTimeout returns a context that ends with ErrTimeout.
func WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %s", ErrTimeout, say.Duration(limit)))
}

// ErrTimeout is the cause with which an action's context ends at its timeout.
var ErrTimeout = errors.New("timed out")

// KillWait is how long a killed service gets to disappear.
const KillWait = 5 * time.Second

// KillContext bounds a kill by KillWait. It does not end with ctx, since a kill often follows the end of that.
func KillContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.WithoutCancel(ctx), KillWait, fmt.Errorf("%w %s after SIGKILL", ErrTimeout, KillWait))
}

// Timeout is how long an action on a service may take.
func Timeout(s *config.Service, action driver.Action) time.Duration {
	var own time.Duration
	traits := s.Traits()
	switch {
	case action == driver.Promote:
		own = traits.PromoteTimeout
	case action == driver.Demote:
		own = traits.DemoteTimeout
	case action == driver.Probe && traits.Monitor != nil:
		own = traits.Monitor.Timeout
	case action == driver.Probe:
		own = 5 * time.Second
	}
	general := s.StartTimeout
	if action == driver.Stop || action == driver.Demote {
		general = s.StopTimeout
	}
	for _, d := range []time.Duration{own, general} {
		if d > 0 {
			return d
		}
	}
	return 30 * time.Second
}

// Healthy is a success that leaves the given presence.
func Healthy(p driver.Presence) driver.Result {
	return driver.Result{Presence: p, Health: driver.Healthy}
}

// Failed is a failure that leaves the given presence.
func Failed(p driver.Presence, reason string) driver.Result {
	return driver.Result{Presence: p, Health: driver.Failed, Reason: reason}
}

// Unsure is the result of getting no answer.
func Unsure(reason string) driver.Result {
	return driver.Result{Presence: driver.Unknown, Health: driver.Unsure, Reason: reason}
}

// OOMScore has the kernel end the services that matter least first, when the node's memory runs out.
func OOMScore(s *config.Service) int {
	return map[config.Impact]int{config.Major: 250, config.Minor: 500}[s.Impact]
}
