// Package host is what the guard and its drivers know of each other.
package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/services/driver"
	"smd/internal/services/output"
	"smd/internal/services/proc"
)

// Host is what the guard gives to the instance of one service.
type Host struct {
	Procs *proc.Supervisor
	Log   *output.Log
	// Ended reports that the service failed by itself. It never blocks.
	Ended func(driver.Result)
	// Lease returns the deadline, and a channel that closes when it moves.
	Lease func() (clock.Instant, <-chan struct{})
}

// Call is one action on a service.
type Call struct {
	Action driver.Action
	// Timeout is how long the action may take.
	Timeout time.Duration
	// Env is the guard's environment with the SMD_ variables.
	Env []string
	// Allowed must be asked just before anything is started or promoted.
	Allowed func() error
}

// Instance is one life of a service: from a start, or the probe that found it, until it is gone.
type Instance interface {
	// Do carries out an action. Calls come one at a time. The context ends
	// with ErrTimeout at the action's timeout, or earlier to cut it short.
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
	// Socket is a descriptor to keep open, or zero.
	Socket int
	// Pipe is the newest of the service's open pipes.
	Pipe *output.Pipe `json:"-"`
	// Started, Promoted and Unfit are what earlier actions have shown.
	Started, Promoted, Unfit bool
}

// GuardUnitVar, in the environment, names the systemd unit that the guard runs in.
const GuardUnitVar = "SMD_GUARD_UNIT"

// Killer is an Instance that can be ended for sure. An agent's is not.
type Killer interface {
	// Kill ends the service at once, whatever Do is doing, and returns nil once it is gone.
	Kill(ctx context.Context) error
}

// The causes for which an action's context ends, besides the end of its epoch.
var (
	ErrTimeout   = errors.New("timed out")
	ErrStopAsked = errors.New("a stop cut the start short")
)

// KillWait is how long a killed service gets to disappear.
const KillWait = 5 * time.Second

// AfterTimeout returns a context for the kill that follows the end of ctx.
func AfterTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.WithoutCancel(ctx), KillWait, fmt.Errorf("%w %s after SIGKILL", ErrTimeout, KillWait))
}

// Timeout is how long an action on a service may take.
func Timeout(s *config.Service, action driver.Action) time.Duration {
	var own time.Duration
	switch {
	case action == driver.Promote && s.OCF != nil:
		own = s.OCF.PromoteTimeout
	case action == driver.Demote && s.OCF != nil:
		own = s.OCF.DemoteTimeout
	case action == driver.Probe && s.OCF != nil:
		own = s.OCF.Monitor.Timeout
	case action == driver.Probe && s.LSB != nil:
		own = s.LSB.Monitor.Timeout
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
