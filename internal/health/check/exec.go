package check

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/driver"
	"smd/internal/sys/priority"
	"smd/internal/sys/proc"
)

const (
	// DegradedExit is how an exec check says degraded: OCF's code for it.
	DegradedExit = 190
	// drainTime bounds the wait for output once the check has been ended.
	drainTime = 100 * time.Millisecond
)

func execute(ctx context.Context, command, vars []string) driver.Result {
	var output tail
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), meantForDaemon), vars...)
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.WaitDelay = drainTime
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}

	// A program on a hung disk blocks both its start and its end, so neither is waited for here.
	done := make(chan driver.Result, 1)
	go func() { done <- supervise(ctx, cmd) }()
	var r driver.Result
	select {
	case r = <-done:
	case <-ctx.Done():
		select {
		case r = <-done:
		case <-time.After(2 * drainTime):
			r = answer(driver.Unsure, "cannot be ended")
		}
	}
	r.Output = output.String()
	return r
}

// meantForDaemon picks out what systemd tells the daemon alone.
func meantForDaemon(pair string) bool {
	return strings.HasPrefix(pair, "NOTIFY_SOCKET=") || strings.HasPrefix(pair, "WATCHDOG_") || strings.HasPrefix(pair, "LISTEN_")
}

// supervise runs the command, and ends whatever it leaves in its process group.
func supervise(ctx context.Context, cmd *exec.Cmd) driver.Result {
	// The parent-death signal fires when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := priority.Start(cmd); err != nil {
		r := failure(err, "no such program")
		if r.Health == driver.Failed {
			r.Reason = "cannot be run: " + r.Reason
		}
		return r
	}
	pid := cmd.Process.Pid
	killed := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		// Some descendants have a group of their own, as timeout(1) and sudo make.
		proc.KillWithDescendants(pid)
		close(killed)
	})
	// The process is reaped only after the kills, so its ID cannot have passed to another.
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	if !stop() {
		<-killed
	}
	_ = unix.Kill(-pid, unix.SIGKILL)
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return answer(driver.Unsure, "its exit status was lost: %v", err)
	}
	return judge(cmd.ProcessState.Sys().(syscall.WaitStatus))
}

func judge(status syscall.WaitStatus) driver.Result {
	if status.Signaled() {
		return answer(driver.Failed, "killed by %s", unix.SignalName(status.Signal()))
	}
	r := answer(driver.Failed, "exited with status %d", status.ExitStatus())
	switch status.ExitStatus() {
	case 0:
		r.Health = driver.Healthy
	case DegradedExit:
		r.Health = driver.Degraded
	}
	return r
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p[max(len(p)-driver.MaxOutput, 0):]...)
	t.data = t.data[max(len(t.data)-driver.MaxOutput, 0):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(strings.TrimSpace(string(t.data)), "")
}
