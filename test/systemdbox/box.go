// Package systemdbox boots a real systemd as PID 1 of its own namespaces, for
// tests and benchmarks. It needs root.
//
// A box sees the machine's files read-only, with its own /run, /dev, /var/lib,
// /etc/default and /etc/systemd/system. It has none of the machine's units,
// and no journal: what units print goes to Log.
package systemdbox

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/sys/proc"
	"smd/internal/testenv"
	"smd/test/rig"
)

//go:embed init.sh
var initScript string

const patience = 60 * time.Second

// Options describe a box.
type Options struct {
	// Units maps the name of a unit to its text. Those in Enabled start at boot.
	Units   map[string]string
	Enabled []string
	// Files maps a path under the box's own /etc/default, /etc/systemd/system or /var/lib to its text.
	Files map[string]string
	// Writable lists directories of the machine that the box may write to.
	Writable []string
	// Network is the path of a network namespace to join. By default the box has its own, with loopback alone.
	Network string
	// Released makes a Cluster begin with the released smd.
	Released bool
	// Replaceable makes a Cluster begin with a copy of this build, which Install can replace.
	Replaceable bool
}

// Box is one machine. Its own /etc and /var directories outlast PowerOff.
type Box struct {
	// Dir is writable, and has the same path inside and outside.
	Dir string

	tb     testing.TB
	opts   Options
	cgroup string
	init   *exec.Cmd
}

// Start makes a box and boots it. The end of the test removes it.
func Start(tb testing.TB, opts Options) *Box {
	tb.Helper()
	testenv.Root(tb)
	testenv.Program(tb, "systemctl")
	b := &Box{tb: tb, opts: opts, Dir: tb.TempDir()}
	for _, dir := range []string{"/empty", "/etc/default", "/etc/systemd/system", "/var/lib"} {
		rig.Must(b.tb, os.MkdirAll(b.Dir+dir, 0o750))
	}
	b.write("/log", "")
	b.write("/units/service.d/log.conf", "[Service]\nStandardOutput=append:"+b.Dir+"/log\n")
	for _, target := range []string{"sysinit", "basic", "shutdown", "network-online"} {
		b.write("/units/"+target+".target", "[Unit]\nDefaultDependencies=no\n")
	}
	// As on a real machine, this target comes after what it wants.
	b.write("/units/multi-user.target", "[Unit]\nWants="+strings.Join(opts.Enabled, " ")+"\n")
	for name, text := range opts.Units {
		b.write("/units/"+name, text)
	}
	for path, text := range opts.Files {
		b.write(path, text)
	}
	tb.Cleanup(func() {
		b.PowerOff()
		if tb.Failed() {
			log := b.Log()
			tb.Logf("the box's log:\n%s", log[max(0, len(log)-6000):])
		}
	})
	b.Boot()
	return b
}

func (b *Box) write(path, text string) {
	rig.Must(b.tb, os.MkdirAll(filepath.Dir(b.Dir+path), 0o750))
	rig.Must(b.tb, os.WriteFile(b.Dir+path, []byte(text), 0o644))
}

// Boot starts systemd, and waits until it answers.
func (b *Box) Boot() {
	b.tb.Helper()
	parent := proc.OwnCgroup()
	if parent == "" {
		testenv.Missing(b.tb, "cgroup v2")
	}
	var err error
	b.cgroup, err = os.MkdirTemp(parent, "smd-box-")
	rig.Must(b.tb, err)
	fd, err := unix.Open(b.cgroup, unix.O_PATH|unix.O_CLOEXEC, 0)
	rig.Must(b.tb, err)
	defer unix.Close(fd)
	log, err := os.OpenFile(b.Dir+"/log", os.O_WRONLY|os.O_APPEND, 0)
	rig.Must(b.tb, err)
	defer log.Close()

	network := []string{"unshare", "--net"}
	if b.opts.Network != "" {
		network = []string{"nsenter", "--net=" + b.opts.Network}
	}
	args := append([]string{network[1], "unshare", "--mount-proc", "--propagation", "private", "--uts", "--ipc", "--cgroup", "sh", "-c", initScript, "init", b.Dir}, b.opts.Writable...)
	b.init = exec.Command(network[0], args...)
	b.init.Stdout, b.init.Stderr = log, log
	b.init.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Setsid: true, UseCgroupFD: true, CgroupFD: fd}
	rig.Must(b.tb, b.init.Start())
	b.Eventually("systemd answers", func() bool {
		// Until it is systemd, the process may still see the machine's own /run.
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", b.PID()))
		return string(name) == "systemd\n" && b.Command("systemctl", "show", "--property=Version").Run() == nil
	})
}

// PowerOff kills everything in the box at once.
func (b *Box) PowerOff() {
	if b.init == nil || b.init.Process == nil {
		return
	}
	proc.KillCgroup(b.cgroup)
	_ = b.init.Process.Kill()
	_ = b.init.Wait()
	b.init = nil
	b.Eventually("the box's cgroup is removed", func() bool { return proc.RemoveCgroup(b.cgroup) == nil })
}

// PID is systemd's, as seen from outside.
func (b *Box) PID() int { return b.init.Process.Pid }

// Command returns a command that runs in the box.
func (b *Box) Command(args ...string) *exec.Cmd {
	enter := []string{"--target", strconv.Itoa(b.PID()), "--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup"}
	return exec.Command("nsenter", append(enter, args...)...)
}

// Run runs a command in the box, which must succeed, and returns its output.
func (b *Box) Run(args ...string) string {
	b.tb.Helper()
	out, err := b.Command(args...).CombinedOutput()
	if err != nil {
		b.tb.Fatalf("%v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Show returns a property of a unit, such as ActiveState or MainPID.
func (b *Box) Show(unit, property string) string {
	b.tb.Helper()
	return b.Run("systemctl", "show", "--value", "--property", property, unit)
}

// Log is what the units have printed. systemd itself logs only to a terminal or a journal.
func (b *Box) Log() string {
	log, _ := os.ReadFile(b.Dir + "/log")
	return string(log)
}

// Eventually fails the test unless the condition comes true.
func (b *Box) Eventually(what string, done func() bool) {
	b.tb.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(end) {
			b.tb.Fatalf("waited in vain until %s", what)
		}
	}
}
