package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// Host is a machine of the test network: a node or the client.
type Host struct {
	Name string
	// IP is its address on eth0, and IP2 on eth1 if there are two links.
	IP, IP2 string
	// Dir is a directory of its own.
	Dir string
	// Env is added to the environment of all that runs on it.
	Env []string
	// Netlink works in its network namespace. It is nil on loopback.
	Netlink *netlink.Handle

	c      *Cluster
	number int
	ns     netns.NsHandle
	cgroup cgroup
}

func (h *Host) String() string { return h.Name }

// onThread runs f, which may change the thread's network namespace, and changes it back.
// Discarding the thread instead would send the parent-death signal to its children.
func onThread(f func() error) error {
	runtime.LockOSThread()
	own, err := netns.Get()
	if err != nil {
		return err
	}
	defer own.Close()
	defer func() {
		if err := netns.Set(own); err != nil {
			panic("cannot return to this machine's network: " + err.Error())
		}
		runtime.UnlockOSThread()
	}()
	return f()
}

// Do runs f in the host's network namespace. Sockets that f makes stay there.
func (h *Host) Do(f func() error) error {
	return onThread(func() error {
		if err := h.enter(); err != nil {
			return err
		}
		return f()
	})
}

func (h *Host) enter() error {
	if h.c.opts.Loopback {
		return nil
	}
	return netns.Set(h.ns)
}

// Dial connects from the host to an IP address and port.
func (h *Host) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Get fetches a URL from the host, on a new connection. A status of 0 comes with the error's text.
func (h *Host) Get(url string) (status int, body string) {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DialContext: h.Dial, DisableKeepAlives: true}}
	reply, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return 0, err.Error()
	}
	return reply.StatusCode, string(text)
}

// PIDs lists every process of the host.
func (h *Host) PIDs() []int { return h.cgroup.pids() }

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
		return cmd.Start()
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
