package guardtest

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/guard"
	"smd/internal/guard/watchdog"
	"smd/internal/guard/wire"
	"smd/internal/sys/logging"
)

// fileWatchdog notes in a plain file what would be done to a device: o for
// open, . for a feed and V for disarming. It allows no timeout under ten seconds but one.
type fileWatchdog struct{}

func (fileWatchdog) Open(path string) (int, error) {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return fd, err
	}
	return fd, note(fd, "o")
}

func (fileWatchdog) Is(int, string) bool { return false }

// SetTimeout keeps the timeout with the file, where an upgraded guard finds it too.
func (fileWatchdog) SetTimeout(fd int, timeout time.Duration) error {
	if timeout != time.Second {
		timeout = max(timeout, 10*time.Second)
	}
	return os.WriteFile(timeoutFile(fd), []byte(timeout.String()), 0o600)
}

func (fileWatchdog) Describe(fd int) (watchdog.Facts, error) {
	text, _ := os.ReadFile(timeoutFile(fd))
	timeout, err := time.ParseDuration(string(text))
	return watchdog.Facts{Timeout: timeout, MagicClose: true}, err
}

func timeoutFile(fd int) string {
	path, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	return path + ".timeout"
}

func (fileWatchdog) Feed(fd int) error { return note(fd, ".") }

func (fileWatchdog) Disarm(fd int) error { return errors.Join(note(fd, "V"), unix.Close(fd)) }

func note(fd int, mark string) error {
	_, err := unix.Write(fd, []byte(mark))
	return err
}

// StartOldGuard connects to a guard that runs from a copy of this program. It
// stays on that copy until upgrade is called, which waits for the change.
func (d *Daemon) StartOldGuard() (upgrade func()) {
	d.t.Helper()
	self, _ := os.Executable()
	old, hold := filepath.Join(d.Dir, "old"), filepath.Join(d.Dir, "hold")
	// A child forked while this process wrote the copy would make running it fail.
	if out, err := exec.Command("cp", self, old).CombinedOutput(); err != nil {
		d.t.Fatalf("%v: %s", err, out)
	}
	cmd := exec.Command(old, "guard", "--node", d.Options.Node, "--data-dir", d.Dir, "--socket", d.Options.Socket)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stderr = os.Stderr
	cmd.Env = append(os.Environ(), holdVar+"="+hold)
	if err := cmd.Start(); err != nil {
		d.t.Fatal(err)
	}
	go func() { _ = cmd.Wait() }()
	Eventually(d.t, "the old guard listens", func() bool { _, err := os.Stat(d.Options.Socket + ".guard/socket"); return err == nil })
	d.Connect()
	program := func() string { path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", d.Hello.PID)); return path }
	return func() {
		d.t.Helper()
		if program() != old {
			d.t.Fatal("the guard has upgraded too early")
		}
		if err := os.WriteFile(hold, nil, 0o600); err != nil {
			d.t.Fatal(err)
		}
		Eventually(d.t, "the guard has upgraded", func() bool {
			d.Call(wire.Request{Op: wire.Forget, Task: &wire.Task{}})
			return program() == self
		})
	}
}

// holdVar names a file. Until it exists, this program does not answer a guard's query whether it can take over.
const holdVar = "SMD_TEST_HOLD"

func holdQuery() {
	for file := os.Getenv(holdVar); file != "" && os.Getenv("SMD_GUARD_HANDOVER") == "query"; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(file); err == nil {
			return
		}
	}
}

// Files that, if they are in Dir when a guard starts, make its life hard.
const (
	// BlockLog makes every write to the guard's log hang.
	BlockLog = "block-log"
	// ChurnThreads makes the guard's threads exit all the time.
	ChurnThreads = "churn-threads"
	// OwnShell makes the guard run its sentinel with the program "sh" in Dir, if there is one.
	OwnShell = "own-shell"
)

func harass(o *guard.Options) {
	if _, err := os.Stat(filepath.Join(o.DataDir, OwnShell)); err == nil {
		o.Shell = filepath.Join(o.DataDir, "sh")
	}
	if _, err := os.Stat(filepath.Join(o.DataDir, BlockLog)); err == nil {
		_, unread := io.Pipe()
		o.Logger, _, _ = logging.New(unread, "text", slog.LevelInfo) // it knows the format
	}
	if _, err := os.Stat(filepath.Join(o.DataDir, ChurnThreads)); err == nil {
		go func() {
			for range time.Tick(time.Millisecond) {
				go runtime.LockOSThread() // a goroutine that ends so takes its thread with it
			}
		}()
	}
}
