//go:build chaos

package drivers

import (
	"context"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/systemdbox"
)

// slow is a service that takes half a second to stop.
const slow = "[Service]\nType=notify\nNotifyAccess=all\nExecStart=/bin/sh -c 'trap \"sleep 0.5; exit\" TERM; systemd-notify --ready; sleep 700 & wait'\n"

var composites = map[string]string{
	"app.target":      "[Unit]\nWants=tied.service loose.service shared.service network-online.target\n",
	"tied.service":    "[Unit]\nPartOf=app.target\n" + slow,
	"loose.service":   slow,
	"shared.service":  "[Service]\nExecStart=/bin/sleep 800\n",
	"sidecar.service": "[Unit]\nPartOf=app.target\n" + slow + "[Install]\nWantedBy=multi-user.target\n",

	"tick.timer":    "[Timer]\nOnActiveSec=1ms\nAccuracySec=1ms\n",
	"tick.service":  "[Service]\nType=oneshot\nExecStart=/bin/sleep 700\n",
	"spool.path":    "[Path]\nPathExists=/run\n",
	"spool.service": slow,
	"port.socket":   "[Socket]\nListenStream=127.0.0.1:7001\n",
	"port.service":  slow,
	"each.socket":   "[Socket]\nListenStream=127.0.0.1:7002\nAccept=yes\n",
	"each@.service": slow,

	// The file /run/work stands for what runs outside the unit, such as a container.
	"outside.service": "[Service]\nEnvironment=WORK=/run/work\nWorkingDirectory=-/run\nExecStartPre=/bin/touch ${WORK}\nExecStart=/bin/sleep 700\n" +
		"ExecStop=/bin/sh -c 'test ! -e /run/jammed && sleep 0.2 && rm $$WORK && echo $$MAINPID >/run/stopped'\n",
	"half.service": "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/touch /run/work\nExecStart=/bin/sleep 700\nExecStop=+/bin/rm /run/work\n",
}

func boxedComposites(t *testing.T) bool {
	t.Helper()
	return rerun(t, inBox(t, systemdbox.Options{Units: composites, Enabled: []string{"shared.service"}}))
}

func mainPID(t *testing.T, unit string) int {
	t.Helper()
	pid, _ := strconv.Atoi(show(t, named(unit), "MainPID"))
	if pid == 0 {
		t.Fatalf("%s does not run", unit)
	}
	return pid
}

// expectNoStart checks that a unit cannot be started by hand. The guard is frozen, so that it cannot stop it afterwards.
func expectNoStart(t *testing.T, d *Daemon, unit string) {
	t.Helper()
	_ = syscall.Kill(d.Hello.PID, syscall.SIGSTOP)
	defer func() { _ = syscall.Kill(d.Hello.PID, syscall.SIGCONT) }()
	sh(t, "systemctl start --no-block "+unit+"; while systemctl list-jobs | grep -q waiting; do sleep 0.01; done")
	if !down(t, named(unit)) {
		t.Errorf("%s started without a permit", unit)
	}
}

func TestPartsOfATargetAreCoveredAndWhatIsSharedIsNot(t *testing.T) {
	if !boxedComposites(t) {
		return
	}
	sh(t, "systemctl enable sidecar")
	d, s := armed(t), named("app.target")
	shared := mainPID(t, "shared.service")
	if r := d.Do(driver.Start, s, driver.Running); !r.Inspected || r.Lingers != "" {
		t.Errorf("got %+v", r)
	}
	Eventually(t, "all three parts run", func() bool { return workers(t) == 3 })
	d.Do(driver.Stop, s, driver.Absent)
	if n := workers(t); n != 0 {
		t.Fatalf("%d parts outlived the stop", n)
	}
	expectNoStart(t, d, "tied.service")
	expectNoStart(t, d, "loose.service")

	d.Do(driver.Start, s, driver.Running)
	_ = syscall.Kill(mainPID(t, "loose.service"), syscall.SIGKILL)
	if r := d.Event(wire.Ended).Result; r.Reason != "lost its part loose.service, which was killed by SIGKILL" {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Stop, s, driver.Absent)

	d.Do(driver.Start, s, driver.Running)
	if err := d.KillGuard(context.Background()); err != nil || workers(t) != 0 {
		t.Errorf("a part outlived the guard (%v)", err)
	}
	if !Alive(shared) || show(t, named("network-online.target"), "ActiveState") != "active" {
		t.Error("what the machine shares was stopped")
	}
}

func TestPartsThatAUnitTriggersAreCovered(t *testing.T) {
	if !boxedComposites(t) {
		return
	}
	d := armed(t)
	for _, c := range []struct{ unit, job, trigger string }{
		{"tick.timer", "tick.service", "true"},
		{"spool.path", "spool.service", "true"},
		{"port.socket", "port.service", "bash -c ': >/dev/tcp/127.0.0.1/7001'"},
		{"each.socket", "", "bash -c ': >/dev/tcp/127.0.0.1/7002'"},
	} {
		s := named(c.unit)
		start := func() {
			d.Do(driver.Start, s, driver.Running)
			sh(t, c.trigger)
			Eventually(t, c.unit+" has started its job", func() bool { return workers(t) == 1 })
		}
		start()
		d.Do(driver.Stop, s, driver.Absent)
		if workers(t) != 0 {
			t.Fatalf("the job of %s outlived the stop", c.unit)
		}
		if c.job != "" {
			expectNoStart(t, d, c.job)
		}
		start()
		d.Extend(0)
		Eventually(t, "the deadline ends the job of "+c.unit, func() bool { return workers(t) == 0 })
		d.Do(driver.Stop, s, driver.Absent)
		d.Arm()
	}
}

func TestPartsAreFoundWithoutTheirUnitAndGivenBack(t *testing.T) {
	if !boxedComposites(t) {
		return
	}
	d, s := armed(t), named("app.target")
	sh(t, "systemctl start tied")
	if r := d.Try(driver.Probe, s); r.Presence != driver.Running {
		t.Errorf("a probe missed a part: %+v", r)
	}
	d.Do(driver.Stop, s, driver.Absent)
	claim(d, s)
	claimed := func() bool { return strings.Contains(show(t, named("tied.service"), "DropInPaths"), "zz-smd") }
	Eventually(t, "the part is claimed", claimed)
	claim(d)
	Eventually(t, "the part is given back", func() bool { return !claimed() })
}

func TestPartsOfDebiansPostgreSQLAreCovered(t *testing.T) {
	if !boxedComposites(t) {
		return
	}
	testenv.Program(t, "pg_createcluster")
	version := sh(t, "ls /usr/lib/postgresql | tail -1")
	instance := "postgresql@" + version + "-it.service"
	sh(t, `for dir in /etc/postgresql /var/log/postgresql; do mount -t tmpfs own $dir; done
		install -d -o postgres /run/postgresql /var/lib/postgresql; chmod 755 /var/lib; cd /
		TMPDIR=/run/postgresql pg_createcluster -o ssl=off `+version+` it -- --no-sync
		cp /lib/systemd/system/postgresql*.service /run/systemd/system
		/lib/systemd/system-generators/postgresql-generator /run/systemd/system
		systemctl daemon-reload`)
	d, s := armed(t), named("postgresql.service")
	if r := d.Do(driver.Start, s, driver.Running); !r.Inspected || r.Lingers != "" {
		t.Errorf("got %+v", r)
	}
	pid := mainPID(t, instance)
	d.Do(driver.Stop, s, driver.Absent)
	if Alive(pid) {
		t.Error("the server outlived the stop")
	}
	expectNoStart(t, d, instance)

	d.Do(driver.Start, s, driver.Running)
	_ = syscall.Kill(mainPID(t, instance), syscall.SIGKILL)
	d.Event(wire.Ended)
	d.Do(driver.Stop, s, driver.Absent)

	d.Do(driver.Start, s, driver.Running)
	pid = mainPID(t, instance)
	d.Extend(0)
	Eventually(t, "the deadline kills the server", func() bool { return !Alive(pid) })
}

func TestLingeringUnitHasItsOwnStopRunHoweverItEnds(t *testing.T) {
	if !boxedComposites(t) {
		return
	}
	d, s := armed(t), named("outside.service")
	trusting := d.Request(driver.Start, s)
	trusting.Unit.TrustsKill = true
	if r := d.Call(trusting).Result; !r.Withheld || r.Lingers == "" || rig.Exists("/run/work") {
		t.Fatalf("it started though a takeover would not wait for it: %+v", r)
	}
	expectUndone := func(s config.Service, after string) {
		t.Helper()
		d.Do(driver.Stop, s, driver.Absent)
		if rig.Exists("/run/work") || workers(t) != 0 {
			t.Fatalf("its work outlived %s", after)
		}
	}

	pid := d.Do(driver.Start, s, driver.Running).PID
	d.Extend(0)
	expectUndone(s, "a lapse")
	if got := sh(t, "cat /run/stopped"); got != strconv.Itoa(pid) {
		t.Errorf("the stop did not run as the unit's own: MAINPID was %q", got)
	}
	d.Arm()

	_ = syscall.Kill(d.Do(driver.Start, s, driver.Running).PID, syscall.SIGKILL)
	if r := d.Event(wire.Ended).Result; r.Presence == driver.Absent {
		t.Errorf("a crash counted as the end of its work: %+v", r)
	}
	expectUndone(s, "a crash")

	d.Ask(d.Request(driver.Start, named("half.service")))
	Eventually(t, "the start is half done", func() bool { return workers(t) == 1 })
	d.Extend(0)
	expectUndone(named("half.service"), "half a start")
}

func TestLingeringUnitIsNotGoneUntilItsStopSucceeds(t *testing.T) {
	if !boxedComposites(t) {
		return
	}
	d, s := armed(t), named("outside.service")
	pid := d.Do(driver.Start, s, driver.Running).PID
	sh(t, "touch /run/jammed")
	d.Extend(0)
	if r := d.Try(driver.Stop, s); r.OK() || Alive(pid) {
		t.Fatalf("a failed stop command gave %+v", r)
	}
	_ = d.KillGuard(context.Background())
	d.Connect()
	if r := d.Try(driver.Probe, s); r.Presence == driver.Absent {
		t.Errorf("the next guard took it for gone: %+v", r)
	}
	sh(t, "rm /run/jammed")
	d.Do(driver.Stop, s, driver.Absent)
	if rig.Exists("/run/work") {
		t.Error("the stop command was not run again")
	}
	d.Do(driver.Probe, s, driver.Absent)
}

func TestPartsDieWithNeitherSystemdNorCgroupKill(t *testing.T) {
	if !rerun(t, freezable(t, composites)) {
		return
	}
	d := armed(t)
	d.Do(driver.Start, named("app.target"), driver.Running)
	Eventually(t, "both parts run", func() bool { return workers(t) == 2 })
	sh(t, "for file in /sys/fs/cgroup/system.slice/*/cgroup.kill; do mount --bind /dev/null $file; done")
	defer freezeSystemd(t)()
	d.Extend(0)
	for end := time.Now().Add(5 * time.Second); workers(t) != 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("a part outlived the deadline")
		}
	}
}
