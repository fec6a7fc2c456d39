//go:build chaos

package drivers

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"smd/internal/config"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/test/rig"
	"smd/test/systemdbox"
)

// inBox is, for rerun, a sandbox with a real systemd.
func inBox(t *testing.T, opts systemdbox.Options) func(args ...string) *exec.Cmd {
	return func(args ...string) *exec.Cmd { return boxCommand(systemdbox.Start(t, opts), args) }
}

func boxCommand(b *systemdbox.Box, args []string) *exec.Cmd {
	return b.Command(append([]string{"env", "TMPDIR=" + b.Dir}, args...)...)
}

// freezable boots a box for freezeSystemd. Only a process outside the box can stop its PID 1, so the test inside asks for that by a file.
func freezable(t *testing.T, units map[string]string) func(args ...string) *exec.Cmd {
	return func(args ...string) *exec.Cmd {
		b := systemdbox.Start(t, systemdbox.Options{Units: units})
		_ = syscall.Mkfifo(b.Dir+"/freeze", 0o600)
		go func(pid int) {
			if _, err := os.ReadFile(b.Dir + "/freeze"); err == nil {
				_ = syscall.Kill(pid, syscall.SIGSTOP)
				_, _ = os.ReadFile(b.Dir + "/freeze")
				_ = syscall.Kill(pid, syscall.SIGCONT)
			}
		}(b.PID())
		return boxCommand(b, args)
	}
}

func freezeSystemd(t *testing.T) (thaw func()) {
	sh(t, `: >$TMPDIR/freeze; until grep -q stopped /proc/1/status; do sleep 0.01; done`)
	return func() { sh(t, ": >$TMPDIR/freeze") }
}

func unit(name string) config.Service {
	return config.Service{Name: name, Domain: Domain, Systemd: &config.Systemd{Unit: name + ".service"}}
}

func named(unit string) config.Service {
	return config.Service{Name: unit, Domain: Domain, Systemd: &config.Systemd{Unit: unit}}
}

func show(t *testing.T, s config.Service, property string) string {
	return sh(t, "systemctl show --value -p "+property+" "+s.Systemd.Unit)
}

func down(t *testing.T, s config.Service) bool {
	state := show(t, s, "ActiveState")
	return state == "inactive" || state == "failed"
}

func claim(d *Daemon, services ...config.Service) {
	d.Call(wire.Request{Op: wire.Configure, Settings: &wire.Settings{Node: "one", Units: services}})
}

// workers counts the processes "sleep 700", which the units run for whatever takes long.
func workers(t *testing.T) int {
	return len(strings.Fields(sh(t, "pgrep -xf '(/bin/)?sleep 700' || true")))
}

func awaitWorker(t *testing.T) {
	t.Helper()
	Eventually(t, "the slow command runs", func() bool { return workers(t) == 1 })
}

// unseen does something that the guard gets no chance to see, since it freezes before and dies after.
func unseen(d *Daemon, do func()) {
	_ = syscall.Kill(d.Hello.PID, syscall.SIGSTOP)
	do()
	_ = d.KillGuard(context.Background())
	d.Connect()
	d.Arm()
}

// applyRemedy expects a stop to fail, and to succeed after the command that its reason names.
func applyRemedy(t *testing.T, d *Daemon, s config.Service, what string) {
	t.Helper()
	r := d.Try(driver.Stop, s)
	remedy := regexp.MustCompile(`then run '(.*)'`).FindStringSubmatch(r.Reason)
	if r.OK() || remedy == nil {
		t.Fatalf("%s counted as a stop: %+v", what, r)
	}
	sh(t, remedy[1])
	d.Do(driver.Stop, s, driver.Absent)
}

func expectWorkEnded(t *testing.T, d *Daemon, name, after string) {
	t.Helper()
	if r := d.Try(driver.Stop, unit(name)); !r.OK() || rig.Exists("/run/work") {
		t.Fatalf("its work was not ended after %s: %+v", after, r)
	}
}
