//go:build chaos

package drivers

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/test/systemdbox"
)

var units = map[string]string{
	"eager.service":    "[Service]\nExecStart=/bin/sleep 600\nRestart=always\nRestartSec=0\n",
	"patient.service":  "[Service]\nExecStart=/bin/sleep 600\nRestart=always\nRestartSec=1h\n",
	"stubborn.service": "[Service]\nType=notify\nNotifyAccess=all\nExecStart=/bin/sh -c 'trap \"\" TERM; systemd-notify --ready; exec sleep 600'\nTimeoutStopSec=1h\n",
	"leaky.service":    "[Service]\nType=notify\nNotifyAccess=all\nExecStart=/bin/sh -c 'sleep 601 & systemd-notify --ready; exec sleep 600'\nKillMode=process\n",
	"unready.service":  "[Service]\nType=notify\nExecStart=/bin/sh -c 'trap \"\" TERM; exec sleep 602'\nTimeoutSec=1h\n",
	"broken.service":   "[Service]\nType=notify\nExecStart=/bin/sh -c 'exit 3'\nRestart=always\n",
	"mounter.service":  "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\nExecStop=/bin/false\n",
}

// boxed is rerun under a real systemd.
func boxed(t *testing.T) bool {
	t.Helper()
	return rerun(t, inBox(t, systemdbox.Options{Units: units}))
}

func TestUnitsDeathIsReportedAndSystemdDoesNotRestartIt(t *testing.T) {
	if !boxed(t) {
		return
	}
	d, s := armed(t), unit("eager")
	d.Do(driver.Probe, s, driver.Absent)
	// More starts than systemd's own limit allows.
	for range 7 {
		_ = syscall.Kill(d.Do(driver.Start, s, driver.Running).PID, syscall.SIGKILL)
		if r := d.Event(wire.Ended).Result; r.Reason != "was killed by SIGKILL" {
			t.Errorf("got %+v", r)
		}
		d.Do(driver.Stop, s, driver.Absent)
		if !down(t, s) || show(t, s, "NRestarts") != "0" {
			t.Fatal("systemd restarted it")
		}
	}
}

func TestClaimedUnitStartsOnlyThroughSmdUntilGivenBack(t *testing.T) {
	if !boxed(t) {
		return
	}
	d, s := armed(t), unit("eager")
	claim(d, s)
	Eventually(t, "it is claimed", func() bool { return show(t, s, "Restart") == "no" })
	// A frozen guard cannot stop it afterwards, so it must not start at all.
	_ = syscall.Kill(d.Hello.PID, syscall.SIGSTOP)
	sh(t, "systemctl start eager")
	if !down(t, s) {
		t.Error("it started without smd")
	}
	_ = syscall.Kill(d.Hello.PID, syscall.SIGCONT)
	claim(d)
	Eventually(t, "it is given back", func() bool { return show(t, s, "Restart") == "always" })
	sh(t, "systemctl start eager")
	d.Do(driver.Probe, s, driver.Running)
	d.Do(driver.Stop, s, driver.Absent)
}

func TestOverrideCannotLetAUnitStartWithoutSmd(t *testing.T) {
	if !boxed(t) {
		return
	}
	// The second file is as format 1 left it. An empty condition clears all that come before it.
	sh(t, `mkdir /etc/systemd/system/eager.service.d; cd /etc/systemd/system/eager.service.d
		printf '[Unit]\nConditionPathExists=\n[Service]\nRestart=on-failure\n' >override.conf
		printf '[Service]\nRestart=no\n' >50-smd.conf`)
	d, s := armed(t), unit("eager")
	claim(d, s)
	Eventually(t, "its old drop-in is replaced", func() bool {
		paths := show(t, s, "DropInPaths")
		return strings.Contains(paths, "smd-gate") && !strings.Contains(paths, "/50-smd.conf")
	})
	_ = syscall.Kill(d.Hello.PID, syscall.SIGSTOP)
	sh(t, "systemctl start eager")
	if !down(t, s) || show(t, s, "Restart") != "no" {
		t.Error("the override lets it start without smd")
	}
	_ = syscall.Kill(d.Hello.PID, syscall.SIGCONT)
}

func TestUnitIsKeptDownWhereNoDropInCanBeWritten(t *testing.T) {
	if !boxed(t) {
		return
	}
	// A restart with no delay can beat the guard, and is then a failure for the daemon to act on.
	sh(t, "for d in /etc /run; do touch $d/systemd/system/patient.service.d; done")
	d, s := armed(t), unit("patient")
	claim(d, s)
	_ = syscall.Kill(d.Do(driver.Start, s, driver.Running).PID, syscall.SIGKILL)
	d.Event(wire.Ended)
	Eventually(t, "it stays down", func() bool { return down(t, s) })
	d.Do(driver.Stop, s, driver.Absent)
	sh(t, "systemctl start patient || true")
	Eventually(t, "it is stopped again", func() bool { return down(t, s) })
}

func TestUnitsEndAtTheDeadlineAndWithTheirGuard(t *testing.T) {
	if !boxed(t) {
		return
	}
	d := armed(t)
	pid := d.Do(driver.Start, unit("stubborn"), driver.Running).PID
	start := d.Ask(d.Request(driver.Start, unit("unready")))
	Eventually(t, "it is starting", func() bool { return sh(t, "pgrep -f '^sleep 602' || true") != "" })
	d.Extend(0)
	Eventually(t, "both are down", func() bool { return !Alive(pid) && down(t, unit("stubborn")) && down(t, unit("unready")) })
	if d.Reply(start).Refused == "" || d.Got(wire.Ended) {
		t.Error("the lapse was blamed on a unit")
	}
	d.Arm()
	pid = d.Do(driver.Start, unit("stubborn"), driver.Running).PID
	if err := d.KillGuard(context.Background()); err != nil || Alive(pid) {
		t.Errorf("it outlived its guard (%v)", err)
	}
}

func TestStopOfAUnitSucceedsOnlyIfNothingIsLeft(t *testing.T) {
	if !boxed(t) {
		return
	}
	d := armed(t)
	for _, s := range []config.Service{unit("stubborn"), unit("leaky")} {
		s.StopTimeout = 500 * time.Millisecond
		d.Do(driver.Start, s, driver.Running)
		d.Do(driver.Stop, s, driver.Absent)
		if sh(t, "pgrep -f '^sleep 60' || true") != "" {
			t.Errorf("%s left a process", s.Name)
		}
	}
	s := unit("mounter")
	d.Do(driver.Start, s, driver.Running)
	for range 2 {
		if r := d.Try(driver.Stop, s); r.OK() || !strings.Contains(r.Reason, "reset-failed") {
			t.Errorf("a failed stop command gave %+v", r)
		}
	}
	applyRemedy(t, d, s, "a failed stop command")
}

func TestFailedStartOfAUnitSaysWhy(t *testing.T) {
	if !boxed(t) {
		return
	}
	d := armed(t)
	if r := d.Try(driver.Start, unit("broken")); r.OK() || r.Reason != "exited with status 3" {
		t.Errorf("got %+v", r)
	}
	if r := d.Try(driver.Start, unit("none")); !r.Hopeless || guard.Preflight(unit("none")) == nil || guard.Preflight(unit("eager")) != nil {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Stop, unit("none"), driver.Absent)
}

func TestReloadAndReexecOfSystemdFailNothing(t *testing.T) {
	if !boxed(t) {
		return
	}
	d, s := New(t), unit("eager")
	upgrade := d.StartOldGuard()
	d.Arm()
	pid := d.Do(driver.Start, s, driver.Running).PID
	upgrade()
	sh(t, "systemctl daemon-reload; systemctl daemon-reexec")
	if d.Do(driver.Probe, s, driver.Running).PID != pid || d.Got(wire.Ended) {
		t.Error("the unit was taken for failed")
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	d.Event(wire.Ended)
}

func TestSilentSystemdIsUnknownAndDelaysNoKill(t *testing.T) {
	if !rerun(t, freezable(t, units)) {
		return
	}
	d, s := armed(t), unit("stubborn")
	pid := d.Do(driver.Start, s, driver.Running).PID
	defer freezeSystemd(t)()
	if r := d.Try(driver.Probe, s); r.Health != driver.Unsure || d.Got(wire.Ended) {
		t.Errorf("got %+v", r)
	}
	d.Extend(0)
	Eventually(t, "the deadline kills it", func() bool { return !Alive(pid) })
}
