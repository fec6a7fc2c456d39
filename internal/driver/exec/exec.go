// Package exec runs a foreground process as a service.
package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"syscall"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/sys/proc"
)

// lingerWait is how long the report of a crash waits for the rest of the tree to die.
const lingerWait = 500 * time.Millisecond

// Process is one run of an exec service.
type Process struct {
	host    host.Host
	service config.Service

	mu      sync.Mutex
	tree    *proc.Tree
	pipe    *output.Pipe
	notices *notifySocket
	ending  bool // its exit is no failure
}

// New returns a process that has not started.
func New(h host.Host, s config.Service) host.Instance { return &Process{host: h, service: s} }

// Do implements host.Instance.
func (p *Process) Do(ctx context.Context, call host.Call) driver.Result {
	tree := p.current()
	switch {
	case tree == nil && call.Action == driver.Start:
		return p.start(ctx, call)
	case call.Action == driver.Reload:
		return p.reload(tree, call.Service.Exec.ReloadSignal)
	case tree == nil:
		return host.Healthy(driver.Absent)
	case call.Action == driver.Stop:
		return p.stop(ctx, tree)
	}
	select {
	case <-tree.Exited():
		return p.failAndKill(tree, tree.Status().String())
	default:
		return running(tree)
	}
}

func (p *Process) reload(tree *proc.Tree, sig syscall.Signal) driver.Result {
	switch {
	case tree == nil:
		return host.Failed(driver.Absent, "it is not running")
	case sig == 0:
		return host.Failed(driver.Running, "it was started under a config without a reload_signal")
	}
	tree.Signal(sig)
	return running(tree)
}

func (p *Process) current() *proc.Tree {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tree
}

func running(tree *proc.Tree) driver.Result {
	return driver.Result{Presence: driver.Running, Health: driver.Healthy, PID: tree.ID().PID}
}

func (p *Process) start(ctx context.Context, call host.Call) driver.Result {
	tree, err := p.spawn(ctx, call)
	if err != nil {
		r := host.Failed(driver.Absent, err.Error())
		r.Hopeless = errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOEXEC)
		return r
	}
	if p.notices != nil {
		select {
		case <-p.notices.ready:
		case <-tree.Exited():
			return p.failAndKill(tree, tree.Status().String()+" before it was ready")
		case <-ctx.Done():
		}
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, driver.ErrStopAsked):
		// It may be at work already, so it gets its stop signal like any other.
		return host.Failed(driver.Running, cause.Error())
	case cause != nil && p.notices != nil:
		return p.failAndKill(tree, fmt.Sprintf("sent no READY=1: %v", cause))
	case cause != nil:
		return p.failAndKill(tree, cause.Error())
	}
	go p.watch(tree)
	return running(tree)
}

func (p *Process) spawn(ctx context.Context, call host.Call) (*proc.Tree, error) {
	cmd, err := proc.Abandonable(ctx, func() (proc.Command, error) { return Command(p.service, call.Env) })
	if err != nil {
		return nil, err
	}
	pipe, w, err := p.host.Log.Pipe(2 * driver.MaxOutput)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if cmd.User != nil {
		_ = w.Chown(int(cmd.User.Uid), int(cmd.User.Gid)) // so that it can open /dev/stdout
	}
	var notices *notifySocket
	if p.service.Exec.Notify {
		notices, err = listenForNotices(cmd.User)
		if err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+notices.address())
	}
	cmd.Stdout = w
	cmd.Stderr = w
	cmd.Allowed = call.Allowed
	tree, err := p.host.Procs.Start(ctx, cmd)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tree = tree
	p.pipe = pipe
	p.notices = notices
	if p.ending && tree != nil {
		tree.SignalAll(syscall.SIGKILL) // Kill came during the fork
	}
	return tree, err
}

func (p *Process) watch(tree *proc.Tree) {
	<-tree.Exited()
	p.mu.Lock()
	ending := p.ending
	p.mu.Unlock()
	if !ending {
		p.host.Ended(p.failAndKill(tree, tree.Status().String()))
	}
}

// failAndKill kills what is left of a failed tree, and returns the failure.
func (p *Process) failAndKill(tree *proc.Tree, reason string) driver.Result {
	ctx, cancel := context.WithTimeout(context.Background(), lingerWait)
	defer cancel()
	r := host.Failed(driver.Absent, reason)
	if tree.Kill(ctx) == nil {
		tree.Discard()
	} else {
		r.Presence = driver.Running
	}
	r.PID = tree.ID().PID
	r.Output = output.Last(p.pipe.Tail(), driver.MaxOutput)
	return r
}

func (p *Process) stop(ctx context.Context, tree *proc.Tree) driver.Result {
	p.expectEnd()
	sig := cmp.Or(p.service.Exec.StopSignal, syscall.SIGTERM)
	tree.Signal(sig)
	tree.Signal(syscall.SIGCONT)
	select {
	case <-tree.Exited():
	case <-ctx.Done():
	}
	r := host.Healthy(driver.Absent)
	if ctx.Err() != nil || !tree.Gone() && !stopRest(ctx, tree, sig) {
		r.Reason = fmt.Sprintf("killed, since its stop by %s %v", proc.SignalName(sig), context.Cause(ctx))
		kill, cancel := host.KillContext(ctx)
		defer cancel()
		if err := tree.Kill(kill); err != nil {
			return host.Failed(driver.Running, err.Error())
		}
	}
	tree.Discard()
	return r
}

// stopRest gives the processes that outlived their leader the same signal:
// the leader may have been only a shell around the real service.
func stopRest(ctx context.Context, tree *proc.Tree, sig syscall.Signal) bool {
	tree.SignalAll(sig)
	tree.SignalAll(syscall.SIGCONT)
	return tree.Wait(ctx) == nil
}

func (p *Process) expectEnd() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ending = true
}

// Kill implements host.Killer.
func (p *Process) Kill(ctx context.Context) error {
	p.expectEnd()
	if tree := p.current(); tree != nil {
		return tree.Kill(ctx)
	}
	return nil
}

// Close implements host.Instance.
func (p *Process) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.notices != nil {
		go p.notices.conn.Close()
	}
}

// Save implements host.Instance.
func (p *Process) Save() (saved host.Saved, steady bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tree == nil || p.ending {
		return saved, false
	}
	select {
	case <-p.tree.Exited():
		return saved, false
	default:
	}
	saved.Tree = p.tree.ID()
	if p.notices != nil {
		saved.Socket = p.notices.descriptor()
	}
	return saved, true
}

// Resume implements host.Instance.
func (p *Process) Resume(saved host.Saved) {
	p.tree = p.host.Procs.Adopt(saved.Tree)
	p.pipe = saved.Pipe
	if saved.Socket != 0 {
		p.notices = resumeNotices(saved.Socket)
	}
	go p.watch(p.tree)
}
