package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a program that was started on a host. It ends with the host at the latest.
type Process struct {
	PID            int
	host           *Host
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	done           chan struct{}
}

// Result is what a program printed, and its exit status: -1 after a signal.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\n%s%s", r.Code, r.Stdout, r.Stderr)
}

// Launch starts cmd on the host. Output that cmd does not direct elsewhere is collected.
func (h *Host) Launch(cmd *exec.Cmd) *Process {
	h.c.tb.Helper()
	p := &Process{host: h, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
		cmd.Stderr = &p.stderr
	}
	group, err := os.Open(string(h.cgroup))
	Must(h.c.tb, err)
	defer group.Close()
	if cmd.SysProcAttr == nil {
		// Linux shares the processor among sessions first, and a host's programs are not the test's.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	cmd.SysProcAttr.UseCgroupFD = true
	cmd.SysProcAttr.CgroupFD = int(group.Fd())
	cmd.Env = append(cmd.Environ(), h.Env...)
	cmd.WaitDelay = time.Second
	Must(h.c.tb, h.Do(func() error {
		defer setPriority(h.c.priority())()
		return h.inMounts(cmd.Start)
	}))
	p.PID = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // Wait reads the status from cmd
		close(p.done)
	}()
	return p
}

// Spawn starts a program on the host.
func (h *Host) Spawn(program string, args ...string) *Process {
	h.c.tb.Helper()
	return h.Launch(exec.Command(program, args...))
}

// Run runs a program on the host, to its end.
func (h *Host) Run(program string, args ...string) Result {
	h.c.tb.Helper()
	return h.Spawn(program, args...).Wait()
}

// MustRun runs a program that must succeed, and returns its standard output.
func (h *Host) MustRun(program string, args ...string) string {
	h.c.tb.Helper()
	return h.Spawn(program, args...).MustSucceed()
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(sig syscall.Signal) {
	if err := p.cmd.Process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.host.c.tb.Error(err)
	}
}

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Output is what the process has printed so far, standard output first.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// AwaitOutput waits until the process has printed a text.
func (p *Process) AwaitOutput(text string) {
	tb := p.host.c.tb
	tb.Helper()
	printed := func() bool { return strings.Contains(p.Output(), text) }
	Poll(Patience, func() bool { return printed() || p.Ended() })
	if !printed() {
		tb.Fatalf("%s: waited in vain until %s prints %q:\n%s", p.host, p.cmd, text, p.Output())
	}
}

// Wait waits for the process to end, for at most twice the Patience.
func (p *Process) Wait() Result {
	p.host.c.tb.Helper()
	select {
	case <-p.done:
	case <-time.After(2 * Patience):
		p.host.c.tb.Fatalf("%s: %s never ended\n%s", p.host, p.cmd, p.Output())
	}
	return Result{p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// MustSucceed waits for exit status 0, and returns the standard output.
func (p *Process) MustSucceed() string {
	p.host.c.tb.Helper()
	r := p.Wait()
	if r.Code != 0 {
		p.host.c.tb.Fatalf("%s: %s: %s", p.host, p.cmd, r)
	}
	return r.Stdout
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
