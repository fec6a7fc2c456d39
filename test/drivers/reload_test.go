//go:build chaos

package drivers

import (
	"strings"
	"syscall"
	"testing"

	"smd/internal/config"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/testenv"
)

func TestOnlyAnAgentThatAdvertisesReloadIsReloaded(t *testing.T) {
	if !isolated(t) {
		return
	}
	d, s := armed(t), stock(t, "Dummy", nil)
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Reload, s, driver.Running)
	if out := d.Output(s.Name); !strings.Contains(out, "Reloading") {
		t.Errorf("the agent printed %q", out)
	}
	d.Do(driver.Stop, s, driver.Absent)

	s = stock(t, "anything", map[string]string{"binfile": "/bin/sleep", "cmdline_options": "987", "pidfile": "/run/it.pid"})
	d.Do(driver.Start, s, driver.Running)
	if r := d.Try(driver.Reload, s); r.OK() || !strings.Contains(r.Reason, "has no reload action") {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Stop, s, driver.Absent)
}

func TestAnInitScriptsDaemonIsStillWatchedAfterItsReload(t *testing.T) {
	if !isolated(t) {
		return
	}
	// The script makes its own directories, which must not be the machine's.
	sh(t, "mount -t tmpfs log /var/log; mount -t tmpfs cache /var/cache")
	d := armed(t)
	s := config.Service{Name: "web", Domain: Domain, LSB: &config.LSB{Script: testenv.Program(t, "/etc/init.d/lighttpd"), PIDFile: "/run/lighttpd.pid"}}
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Reload, s, driver.Running)
	// This is how the daemon comes to probe it at once.
	d.Event(wire.Changed)
	pid := d.Do(driver.Probe, s, driver.Running).PID
	if pid == 0 || d.Got(wire.Ended) {
		t.Fatalf("after the reload its process is %d", pid)
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	d.Event(wire.Ended)
}
