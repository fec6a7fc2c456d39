// Package agent runs a service through an OCF resource agent or an LSB init script.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"smd/internal/config"
	"smd/internal/services/driver"
	"smd/internal/services/host"
	"smd/internal/services/output"
	"smd/internal/services/proc"
)

// Agent is one life of a service that an agent runs.
type Agent struct {
	host    host.Host
	service config.Service
	pids    *pidWatch
	checked bool // its parameters have been compared with the meta-data
	history History
}

// History is what earlier calls have shown. It gives some exit codes their meaning.
type History struct {
	// Started and Promoted say that the action succeeded, and has not been undone.
	Started, Promoted bool
	// Unfit says that the agent refused to start for want of parameters, software or rights.
	Unfit bool
}

// New returns an agent that has not been called.
func New(h host.Host, s config.Service) *Agent {
	return &Agent{host: h, service: s, pids: newPIDWatch(s, h.Ended)}
}

// Preflight checks that the agent is installed, and that it knows the service's parameters.
func Preflight(s config.Service) error {
	if s.OCF == nil {
		_, err := proc.LookPath([]string{s.LSB.Script}, nil, "")
		return err
	}
	return preflightOCF(s)
}

// Do implements host.Instance.
func (a *Agent) Do(ctx context.Context, call host.Call) driver.Result {
	switch call.Action {
	case driver.Start:
		a.pids.beforeStart(ctx)
	case driver.Stop, driver.Demote, driver.Promote:
		a.pids.stop() // a change of role may be a restart
	case driver.Probe:
	}
	r := a.call(ctx, call)
	a.history.note(call.Action, r)
	if r.OK() && r.Presence != driver.Absent {
		r.PID = a.pids.follow(ctx)
	}
	if a.service.OCF != nil && ctx.Err() == nil {
		r = a.compareParameters(ctx, call, r)
	}
	return r
}

func (h *History) note(action driver.Action, r driver.Result) {
	switch {
	case action == driver.Start:
		h.Started = h.Started || r.OK()
		h.Unfit = !h.Started && r.Hopeless
	case action == driver.Promote:
		h.Promoted = r.OK()
	case action == driver.Demote && r.OK():
		h.Promoted = false
	}
}

func (a *Agent) call(ctx context.Context, call host.Call) driver.Result {
	cmd, secrets, err := a.command(ctx, call)
	if err != nil {
		return a.notRun(call.Action, err)
	}
	if call.Action == driver.Start || call.Action == driver.Promote {
		cmd.Allowed = call.Allowed
	}
	status, printed, err := run(ctx, a.host.Procs, a.host.Log, cmd, 4*driver.MaxOutput)
	for _, secret := range secrets {
		printed = strings.ReplaceAll(printed, secret, "***")
	}
	var r driver.Result
	switch name := cmd.Args[1]; {
	case err != nil && ctx.Err() == nil:
		return a.notRun(call.Action, err)
	case err != nil && call.Action == driver.Probe:
		r = host.Unsure(fmt.Sprintf("its %s action %v", name, err))
	case err != nil:
		r = host.Failed(driver.Unknown, fmt.Sprintf("its %s action %v", name, err))
	default:
		r = verdict(&a.service, a.history, call.Action, status.Code())
		if r.Health != driver.Healthy || call.Action == driver.Probe && r.Presence == driver.Absent {
			r.Reason = explain(&a.service, call.Action, name, status, r.Reason, exitReason(printed))
		}
	}
	if r.Health != driver.Healthy || r.Reason != "" {
		r.Output = output.Last(printed, driver.MaxOutput)
	}
	return r
}

func (a *Agent) command(ctx context.Context, call host.Call) (cmd proc.Command, secrets []string, err error) {
	if a.service.OCF == nil {
		return lsbCommand(a.service, call), nil, nil
	}
	return ocfCommand(ctx, a.service, call, a.history.Started)
}

// notRun is the result of an agent that could not even be called.
func (a *Agent) notRun(action driver.Action, err error) driver.Result {
	lacking := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
	switch {
	case lacking && !a.history.Started && action != driver.Start && action != driver.Promote:
		return host.Healthy(driver.Absent)
	case action == driver.Probe:
		return host.Unsure(err.Error())
	}
	r := host.Failed(driver.Unknown, err.Error())
	r.Hopeless = lacking
	return r
}

// run calls an agent. If ctx ends first, it kills that call's tree, which
// holds nothing from any earlier call.
func run(ctx context.Context, procs *proc.Supervisor, log *output.Log, cmd proc.Command, keep int) (proc.Status, string, error) {
	pipe, w, err := log.Pipe(keep)
	if err != nil {
		return 0, "", err
	}
	cmd.Stdout, cmd.Stderr, cmd.Dir = w, w, "/"
	tree, err := procs.Start(ctx, cmd)
	_ = w.Close()
	if err != nil {
		return 0, "", err
	}
	select {
	case <-tree.Exited():
		go tree.Release()
		return tree.Status(), pipe.Tail(), nil
	case <-ctx.Done():
	}
	kill, cancel := host.AfterTimeout(ctx)
	defer cancel()
	if err := tree.Kill(kill); err != nil {
		return 0, pipe.Tail(), fmt.Errorf("%w, and %w", context.Cause(ctx), err)
	}
	tree.Discard()
	return 0, pipe.Tail(), context.Cause(ctx)
}

// Close implements host.Instance.
func (a *Agent) Close() { a.pids.stop() }

// Save implements host.Instance.
func (a *Agent) Save() (host.Saved, bool) {
	return host.Saved{Started: a.history.Started, Promoted: a.history.Promoted, Unfit: a.history.Unfit}, true
}

// Resume implements host.Instance.
func (a *Agent) Resume(saved host.Saved) {
	a.history, a.checked = History{Started: saved.Started, Promoted: saved.Promoted, Unfit: saved.Unfit}, true
	if saved.Up {
		a.pids.resume()
	}
}
