// Package exec runs a foreground process as a service.
package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/sys/proc"
	"smd/internal/sys/wakeup"
)

const (
	// lingerWait is how long the report of a crash waits for the rest of the tree to die.
	lingerWait = 500 * time.Millisecond
	// reloadingWait is how long a service gets to say that it has begun to reload. Many never do.
	reloadingWait = time.Second
)

// Process is one run of an exec service.
type Process struct {
	host    host.Host
	service config.Service
	// life ends with Close.
	life context.Context
	end  context.CancelFunc
	// ready and reloading are for those messages, and passed for a new main process.
	// news says that the guard is to be told something, and urgent that this must not wait.
	ready, reloading, passed, news, urgent wakeup.Signal

	// These are set once, with the tree. ended is closed when the main process has exited.
	ended <-chan struct{}
	began time.Time
	uid   uint32

	mu      sync.Mutex
	tree    *proc.Tree
	heir    *proc.Heir
	pipe    *output.Pipe
	notices *notifySocket
	ending  bool // its exit is no failure
	// extend is that of the action under way.
	extend func(time.Duration)
	// notice is the last STATUS=, and killedFor is the reason if smd has ended the service.
	notice, killedFor string
}

// New returns a process that has not started.
func New(h host.Host, s config.Service) host.Instance {
	p := &Process{
		host: h, service: s, uid: uint32(os.Geteuid()),
		ready: wakeup.New(), reloading: wakeup.New(), passed: wakeup.New(), news: wakeup.New(), urgent: wakeup.New(),
	}
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// Do implements host.Instance.
func (p *Process) Do(ctx context.Context, call host.Call) driver.Result {
	p.mu.Lock()
	p.extend = call.Extend
	started := p.tree != nil
	p.mu.Unlock()
	switch {
	case !started && call.Action == driver.Start:
		return p.start(ctx, call)
	case !started:
		return host.Healthy(driver.Absent)
	case call.Action == driver.Stop:
		return p.stop(ctx)
	case call.Action == driver.Reload:
		return p.reload(ctx, call.Service.Exec.ReloadSignal)
	case closed(p.ended):
		return p.endOfMain("")
	}
	return p.running()
}

func (p *Process) running() driver.Result {
	return p.withNotice(driver.Result{Presence: driver.Running, Health: driver.Healthy, PID: p.main().pid})
}

// reload sends the signal. If the service answers with RELOADING=1, it also waits for READY=1.
func (p *Process) reload(ctx context.Context, sig syscall.Signal) driver.Result {
	if sig == 0 {
		return host.Failed(driver.Running, "the config under which it runs has no reload_signal")
	}
	p.reloading.Lower()
	p.main().signal(sig)
	if p.notices == nil {
		return p.running()
	}
	select {
	case <-p.reloading:
	case <-time.After(reloadingWait):
		return p.running()
	case <-ctx.Done():
	}
	select {
	case <-p.ready:
		return p.running()
	case <-p.ended:
		return host.Failed(driver.Unknown, "it ended meanwhile")
	case <-ctx.Done():
		return host.Failed(driver.Running, fmt.Sprintf("it sent no READY=1 after RELOADING=1: %v", context.Cause(ctx)))
	}
}

func (p *Process) start(ctx context.Context, call host.Call) driver.Result {
	if err := p.spawn(ctx, call); err != nil {
		r := host.Failed(driver.Absent, err.Error())
		r.Hopeless = errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOEXEC)
		return r
	}
	p.attend()
	if p.notices != nil {
		select {
		case <-p.ready:
		case <-p.ended:
			if len(p.ready) == 0 {
				return p.endOfMain(" before it was ready")
			}
		case <-ctx.Done():
		}
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, driver.ErrStopAsked):
		// It may be at work already, so it gets its stop signal like any other.
		return host.Failed(driver.Running, cause.Error())
	case cause != nil && p.notices != nil:
		return p.failAndKill(fmt.Sprintf("sent no READY=1: %v", cause))
	case cause != nil:
		return p.failAndKill(cause.Error())
	}
	go p.watch()
	r := p.running()
	if took := time.Since(p.began); p.notices != nil && took > call.Timeout {
		// It has asked for more time, and its checks must get some too.
		r.StartTimeout = took + call.Timeout
	}
	return r
}

func (p *Process) spawn(ctx context.Context, call host.Call) error {
	cmd, err := proc.Abandonable(ctx, func() (proc.Command, error) {
		return Command(p.service, call.Env, AskThrough(ctx, p.host.Procs))
	})
	if err != nil {
		return err
	}
	pipe, w, err := p.host.Log.Pipe(2 * driver.MaxOutput)
	if err != nil {
		return err
	}
	defer w.Close()
	if cmd.User != nil {
		p.uid = cmd.User.Uid
		_ = w.Chown(int(cmd.User.Uid), int(cmd.User.Gid)) // so that it can open /dev/stdout
	}
	var notices *notifySocket
	if p.service.Exec.Notify {
		notices, err = openNotices()
		if err != nil {
			return err
		}
		cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+notices.address())
	}
	cmd.Stdout = w
	cmd.Stderr = w
	cmd.Allowed = call.Allowed
	p.began = time.Now()
	tree, err := p.host.Procs.Start(ctx, cmd)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tree = tree
	p.pipe = pipe
	p.notices = notices
	if p.ending && tree != nil {
		tree.SignalAll(syscall.SIGKILL) // Kill came during the fork
	}
	return err
}

// attend begins to follow a tree's main process, its messages and its usage.
func (p *Process) attend() {
	p.ended = p.tree.Exited()
	if p.notices != nil {
		ended := make(chan struct{})
		p.ended = ended
		p.listen()
		go p.followMain(ended)
	}
	go p.enforceLimits()
}

func (p *Process) watch() {
	select {
	case <-p.ended:
	case <-p.life.Done():
		return
	}
	p.mu.Lock()
	ending := p.ending
	p.mu.Unlock()
	if !ending {
		p.host.Ended(p.endOfMain(""))
	}
}

// failAndKill kills what is left of a failed tree, and returns the failure.
func (p *Process) failAndKill(reason string) driver.Result {
	ctx, cancel := context.WithTimeout(context.Background(), lingerWait)
	defer cancel()
	r := p.withNotice(host.Failed(driver.Absent, reason))
	if p.tree.Kill(ctx) == nil {
		p.tree.Discard()
	} else {
		r.Presence = driver.Running
	}
	r.PID = p.main().pid
	r.Said = r.Notice
	r.Output = output.Last(p.pipe.Tail(), driver.MaxOutput)
	return r
}

func (p *Process) stop(ctx context.Context) driver.Result {
	p.expectEnd()
	tree, main := p.tree, p.main()
	sig := cmp.Or(p.service.Exec.StopSignal, syscall.SIGTERM)
	main.signal(sig)
	main.signal(syscall.SIGCONT)
	select {
	case <-main.exited:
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

// expectEnd returns the tree, if there is one yet.
func (p *Process) expectEnd() *proc.Tree {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ending = true
	return p.tree
}

// Strike implements host.Striker.
func (p *Process) Strike() {
	if tree := p.expectEnd(); tree != nil {
		tree.Strike()
	}
}

// Kill implements host.Killer.
func (p *Process) Kill(ctx context.Context) error {
	if tree := p.expectEnd(); tree != nil {
		return tree.Kill(ctx)
	}
	return nil
}

// Close implements host.Instance.
func (p *Process) Close() {
	p.end()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.notices != nil {
		go p.notices.conn.Close()
	}
	if p.heir != nil {
		p.heir.Drop()
	}
}

// Save implements host.Instance.
func (p *Process) Save() (saved host.Saved, steady bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tree == nil || p.ending {
		return saved, false
	}
	saved = host.Saved{Tree: p.tree.ID(), Leaderless: closed(p.tree.Exited()), UID: p.uid, Notice: p.notice}
	if p.notices != nil {
		saved.Socket = p.notices.descriptor()
	}
	if p.heir == nil {
		return saved, !saved.Leaderless
	}
	saved.Heir = p.heir.PID
	return saved, !closed(p.heir.Exited())
}

// Resume implements host.Instance.
func (p *Process) Resume(saved host.Saved) {
	if saved.Leaderless {
		p.tree = p.host.Procs.AdoptLeaderless(saved.Tree)
	} else {
		p.tree = p.host.Procs.Adopt(saved.Tree)
	}
	p.pipe = saved.Pipe
	p.uid = cmp.Or(saved.UID, p.uid)
	p.notice = saved.Notice
	if saved.Socket != 0 {
		p.notices = resumeNotices(saved.Socket)
	}
	if saved.Heir != 0 && p.passTo(saved.Heir) != nil {
		// It has ended during the upgrade, and so has the service.
		p.killedFor = fmt.Sprint("lost its main process ", saved.Heir)
		p.tree.Signal(syscall.SIGKILL)
	}
	p.attend()
	go p.watch()
}
