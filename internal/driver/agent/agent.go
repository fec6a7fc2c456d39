// Package agent runs a service through an OCF resource agent or an LSB init script.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/agent/toolenv"
	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/sys/proc"
)

// Agent is one life of a service that an agent runs.
type Agent struct {
	host    host.Host
	service config.Service
	pids    *pidWatch
	checked bool // its parameters have been compared with the meta-data
	history History
	// found and promoted say what the last answer showed of the service, whoever started it.
	found, promoted bool
	// demoting says that no sound answer has followed the last demotion.
	demoting bool
	// failed says that the last action failed, or that the service has died since.
	failed atomic.Bool
	// resumed says that an earlier program of the guard handed it over.
	resumed bool
	// left says that an earlier guard has started it, and recalled that this has been looked up.
	left, recalled bool
	// memory is nil until the first action on a promotable service.
	memory *memory
	// link is DRBD's last answer, if it has given one.
	link *driver.Link
}

// History is what earlier calls have shown. It gives some exit codes their meaning.
type History struct {
	// Started and Promoted say that the action succeeded, and has not been undone.
	Started, Promoted bool
	// Unfit says that the agent refused to start for want of parameters, software or rights.
	Unfit bool
}

// New returns an agent that has not been called.
func New(h host.Host, s config.Service) host.Instance {
	a := &Agent{host: h, service: s}
	a.pids = newPIDWatch(s, func(r driver.Result) {
		a.failed.Store(true)
		h.Ended(r)
	})
	return a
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
	if a.service.Promotable() {
		return a.doOnCopy(ctx, call)
	}
	if call.Action == driver.Reload {
		return a.reload(ctx, call)
	}
	return a.act(ctx, call)
}

// act calls the agent for the action itself.
func (a *Agent) act(ctx context.Context, call host.Call) driver.Result {
	described, _ := a.description(ctx, call)
	call.Timeout = a.timeout(call, call.Action, described)
	ctx, cancel := host.WithTimeout(ctx, call.Timeout)
	defer cancel()
	a.recallProcesses(call)
	defer a.noteProcesses(call)
	switch call.Action {
	case driver.Start:
		a.pids.beforeStart(ctx)
	case driver.Stop, driver.Demote, driver.Promote:
		a.pids.stop() // a change of role may be a restart
		a.pids.beforeChange(ctx, a.history.Started)
	case driver.Probe, driver.Follow, driver.Reload:
	}
	a.recallStart(call)
	r := a.doubtAbsence(ctx, call.Action, a.call(ctx, call))
	a.rememberStart(call, r)
	a.note(call.Action, r)
	if r.OK() && r.Presence != driver.Absent {
		r.PID = a.pids.follow(ctx)
	}
	if a.service.OCF != nil && ctx.Err() == nil {
		r = a.compareParameters(ctx, call, r)
	}
	r.StartTimeout = a.timeout(call, driver.Start, described)
	r.StopTimeout = a.timeout(call, driver.Stop, described)
	return r
}

// doubtAbsence takes the kernel's word over the agent's. Most agents know their daemon only by its pid file,
// so they call it stopped once someone has removed that, or once they have signalled it and removed the file.
func (a *Agent) doubtAbsence(ctx context.Context, action driver.Action, r driver.Result) driver.Result {
	if r.Presence != driver.Absent {
		return r
	}
	pid := a.pids.survivor(ctx, action != driver.Probe || a.demoting)
	if pid == 0 {
		return r
	}
	left := driver.Unknown
	if a.demoting {
		// An agent that cannot find its daemon has not demoted it, and a mere error would confirm the demotion.
		left = driver.Promoted
	}
	return host.Failed(left, fmt.Sprintf("is gone by its agent's word, but its process %d, which %s has named, still runs", pid, a.pids.path))
}

func (a *Agent) note(action driver.Action, r driver.Result) {
	a.history.note(action, r)
	a.demoting = action == driver.Demote || a.demoting && !r.OK()
	if r.Health == driver.Unsure {
		return
	}
	a.failed.Store(!r.OK())
	a.promoted = r.Presence == driver.Promoted
	a.found = r.OK() && r.Presence != driver.Absent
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
	end, err := a.invoke(ctx, call, nil)
	var r driver.Result
	switch {
	case err != nil && (ctx.Err() == nil || end.name == ""):
		return a.notRun(call.Action, err)
	case err != nil && call.Action == driver.Probe:
		r = host.Unsure(fmt.Sprintf("its %s action %v", end.name, err))
	case err != nil:
		r = host.Failed(driver.Unknown, fmt.Sprintf("its %s action %v", end.name, err))
	default:
		r = verdict(&a.service, a.wholeHistory(), call.Action, end.status.Code())
		if r.Health != driver.Healthy || call.Action == driver.Probe && r.Presence == driver.Absent {
			r.Reason = explain(&a.service, call.Action, end.name, end.status, r.Reason)
			r.Said = exitReason(end.printed)
		}
	}
	if r.Health != driver.Healthy || r.Reason != "" {
		r.Output = output.Last(end.printed, driver.MaxOutput)
	}
	r.Unrecorded = end.missedStore()
	r.ScoreUnknown = toolenv.Met(end.notes, toolenv.OldMember)
	return r
}

// ending is how one run of an agent ended.
type ending struct {
	// name is the agent's word for the action. It is empty if no command could be made.
	name    string
	status  proc.Status
	printed string
	notes   []toolenv.Note
}

func (e ending) missedStore() bool { return toolenv.Met(e.notes, toolenv.NoQuorum, toolenv.NoDaemon) }

// invoke runs the agent once: for the call's action, or else for a notification.
func (a *Agent) invoke(ctx context.Context, call host.Call, n *notification) (ending, error) {
	cmd, secrets, err := a.command(ctx, call, n)
	if err != nil {
		return ending{}, err
	}
	if n == nil && (call.Action == driver.Start || call.Action == driver.Promote || call.Action == driver.Reload) {
		cmd.Allowed = call.Allowed
	}
	end := ending{name: cmd.Args[1]}
	end.status, end.printed, err = run(ctx, a.host.Procs, a.host.Log, cmd, 4*driver.MaxOutput)
	for _, secret := range secrets {
		end.printed = strings.ReplaceAll(end.printed, secret, "***")
	}
	if a.service.OCF != nil {
		end.notes = toolDirOf(call).notes(a.service.Name).Read()
	}
	return end, err
}

func (a *Agent) command(ctx context.Context, call host.Call, n *notification) (cmd proc.Command, secrets []string, err error) {
	if a.service.OCF == nil {
		return lsbCommand(a.service, call), nil, nil
	}
	action := ocfAction{
		name: actionName(a.service.OCF, call.Action),
		// pgsql takes its standby's score away at each probe.
		recurring: call.Action == driver.Probe && (a.history.Started || a.found && a.service.Promotable()),
	}
	if n != nil {
		action = ocfAction{name: "notify", notification: n, transition: n.transition}
	} else if a.service.Promotable() {
		action.transition = a.transition(call)
	}
	call.Env = slices.Concat(call.Env, a.toolEnv(ctx, call))
	return ocfCommand(ctx, a.service, call, action)
}

// toolEnv leads the agent to the tools. If they cannot be had it goes without, since that must keep nothing from stopping.
func (a *Agent) toolEnv(ctx context.Context, call host.Call) []string {
	dir := toolDirOf(call)
	env, err := proc.Abandonable(ctx, func() ([]string, error) { return dir.env(call) })
	if err != nil {
		a.host.Log.Note("smd: cannot offer Pacemaker's tools: " + err.Error())
		return nil
	}
	notes := dir.notes(a.service.Name)
	_ = os.Remove(string(notes)) // most actions leave none
	env = append(env, toolenv.NotesVar+"="+string(notes))
	// A primary's monitor is different: once it has taken a standby's score away, it may acknowledge writes alone.
	if call.Action == driver.Stop || call.Action == driver.Demote || (call.Action == driver.Probe && !a.promoted && !a.history.Promoted) {
		env = append(env, toolenv.MustFinishVar+"=1")
	}
	return env
}

// notRun is the result of an agent that could not even be called.
func (a *Agent) notRun(action driver.Action, err error) driver.Result {
	lacking := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
	switch {
	case lacking && !a.wholeHistory().Started && action != driver.Start && action != driver.Promote:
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
	cmd.Stdout = w
	cmd.Stderr = w
	cmd.Dir = "/"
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
	kill, cancel := host.KillContext(ctx)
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
	a.history = History{Started: saved.Started, Promoted: saved.Promoted, Unfit: saved.Unfit}
	a.checked = true
	a.resumed = true
	if saved.Up {
		a.pids.resume()
	}
}
