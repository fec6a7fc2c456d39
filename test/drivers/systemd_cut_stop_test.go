//go:build chaos

package drivers

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/test/rig"
)

const (
	// The file /run/work stands for what runs outside the unit. The stop command fails if it runs twice.
	undoesWork = "[Service]\nExecStartPre=/bin/touch /run/work\nExecStop=/bin/sh -c 'test ! -e /run/jammed && rm /run/work'\n"
	// saysAtHUP sends systemd the message in /run/message.
	saysAtHUP = "Type=notify\nNotifyAccess=all\n" +
		`ExecStart=/bin/sh -c 'trap "xargs systemd-notify </run/message" HUP; systemd-notify --ready; while :; do sleep 600 & wait; done'` + "\n"
	// held waits while the file /run/hold exists.
	held = "/bin/sh -c 'test ! -e /run/hold || exec sleep 700'\n"
)

var cutUnits = map[string]string{
	"reloads.service":  undoesWork + "Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\nExecReload=-/bin/sleep 700\n",
	"notifies.service": undoesWork + saysAtHUP,
	"begins.service":   undoesWork + "ExecStart=/bin/sleep 600\nExecStartPost=-" + held,
	"hangs.service":    "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\nExecStop=-" + held,

	"client.service":  "[Service]\nExecStart=/run/docker run image\nExecStartPost=-/bin/sleep 600\n",
	"wrapped.service": "[Service]\nExecStart=/bin/sh -c '/run/docker run image; true'\n",
	"job.timer":       "[Timer]\nOnActiveSec=1h\n",
	"job.service":     "[Service]\nType=oneshot\nExecStart=/run/docker run image\n",

	"prepares.service": "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStartPre=-" + held + "ExecStart=/bin/touch /run/work\n",
	"door.socket":      "[Socket]\nListenStream=127.0.0.1:7003\nAccept=yes\n",
	"door@.service":    "[Service]\nType=oneshot\nExecStartPre=-" + held + "ExecStart=/bin/touch /run/work\n",
}

func boxedCuts(t *testing.T) bool {
	t.Helper()
	return rerun(t, freezable(t, cutUnits))
}

func awaitState(t *testing.T, s config.Service, state string) {
	t.Helper()
	Eventually(t, s.Name+" is "+state, func() bool { return show(t, s, "ActiveState") == state })
}

func TestStopCommandThatSystemdSkipsIsRunOnce(t *testing.T) {
	if !boxedCuts(t) {
		return
	}
	d, s := armed(t), unit("reloads")
	expectUndone := func(after string) {
		t.Helper()
		if r := d.Try(driver.Stop, s); !r.OK() || rig.Exists("/run/work") {
			t.Fatalf("its work was not undone once after %s: %+v", after, r)
		}
	}
	reload := func() {
		sh(t, "systemctl reload --no-block reloads")
		awaitWorker(t)
	}
	d.Do(driver.Start, s, driver.Running)
	expectUndone("a plain stop")

	d.Do(driver.Start, s, driver.Running)
	reload()
	d.Extend(0)
	expectUndone("a lapse during a reload")
	d.Arm()

	d.Do(driver.Start, s, driver.Running)
	unseen(d, func() {
		sh(t, "systemctl restart reloads")
		reload()
		sh(t, "systemctl stop reloads")
	})
	expectUndone("a stop that no guard saw")

	d.Do(driver.Start, s, driver.Running)
	reload()
	sh(t, "touch /run/jammed")
	applyRemedy(t, d, s, "a command that failed")
	sh(t, "rm /run/jammed")

	s = unit("notifies")
	for message, state := range map[string]string{"RELOADING=1": "reloading", "STOPPING=1": "deactivating"} {
		sh(t, "echo "+message+" >/run/message")
		pid := d.Do(driver.Start, s, driver.Running).PID
		_ = syscall.Kill(pid, syscall.SIGHUP)
		awaitState(t, s, state)
		if state == "deactivating" {
			sh(t, "systemctl kill notifies")
		}
		expectUndone(message)
	}

	s = unit("begins")
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Stop, s, driver.Absent)
	unseen(d, func() {
		sh(t, "touch /run/hold /run/smd-permits/begins.service; systemctl start --no-block begins")
		awaitWorker(t)
		sh(t, "systemctl stop begins")
	})
	expectUndone("half a start that no guard saw")
}

func TestStopCommandThatIsKilledHasNotSucceeded(t *testing.T) {
	if !boxedCuts(t) {
		return
	}
	d, s := armed(t), unit("hangs")
	s.StopTimeout = 500 * time.Millisecond
	d.Do(driver.Start, s, driver.Running)
	sh(t, "touch /run/hold")
	applyRemedy(t, d, s, "a command that was killed")
}

func TestClientThatIsKilledOwesItsStopThoughItWasNeverActive(t *testing.T) {
	if !boxedCuts(t) {
		return
	}
	sh(t, `printf '#!/bin/sh\ntrap "" TERM\ntest ! -e /run/hold || exec sleep 700\n' >/run/docker; chmod +x /run/docker; touch /run/hold`)
	d, s := armed(t), unit("client")
	s.StopTimeout = 500 * time.Millisecond
	d.Ask(d.Request(driver.Start, s))
	awaitWorker(t)
	applyRemedy(t, d, s, "a kill during the start")

	// The shell dies of SIGTERM, so systemd sees nothing wrong.
	s = unit("wrapped")
	s.StopTimeout = 500 * time.Millisecond
	d.Do(driver.Start, s, driver.Running)
	awaitWorker(t)
	applyRemedy(t, d, s, "a kill under a shell")

	s = named("job.timer")
	killARun := func() {
		sh(t, "touch /run/hold; systemctl start --no-block job")
		awaitWorker(t)
		sh(t, "systemctl kill --signal=KILL job; rm /run/hold")
		awaitState(t, unit("job"), "failed")
	}
	d.Do(driver.Start, s, driver.Running)
	unseen(d, func() {
		killARun()
		sh(t, "systemctl start job")
	})
	applyRemedy(t, d, s, "a run after an unseen kill")

	d.Do(driver.Start, s, driver.Running)
	killARun()
	if r := d.Try(driver.Probe, s); r.Health != driver.Degraded || !strings.Contains(r.Reason, "SIGKILL") {
		t.Errorf("a probe gave %+v", r)
	}
	unseen(d, func() { sh(t, "systemctl start job") })
	applyRemedy(t, d, s, "a run after a kill")
}

func TestAStartThatSystemdResumesAfterTheDeadlineRunsNothing(t *testing.T) {
	t.Run("service", func(t *testing.T) {
		resumeTheStart(t, unit("prepares"), func(d *Daemon, s config.Service) { d.Ask(d.Request(driver.Start, s)) })
	})
	t.Run("connection", func(t *testing.T) {
		resumeTheStart(t, named("door.socket"), func(d *Daemon, s config.Service) {
			d.Do(driver.Start, s, driver.Running)
			sh(t, "bash -c ': >/dev/tcp/127.0.0.1/7003'")
		})
	})
}

func resumeTheStart(t *testing.T, s config.Service, start func(*Daemon, config.Service)) {
	if !boxedCuts(t) {
		return
	}
	d := armed(t)
	sh(t, "touch /run/hold")
	start(d, s)
	awaitWorker(t)
	// The guard must know of the command, to kill it without systemd.
	Eventually(t, "the guard has seen the start", func() bool { return sh(t, "grep -l Starting /run/smd-permits/*.parts || true") != "" })
	thaw := freezeSystemd(t)
	d.Extend(0)
	Eventually(t, "the deadline kills the first command", func() bool { return workers(t) == 0 })
	unseen(d, func() {
		thaw()
		Eventually(t, "the start is over", func() bool { return sh(t, "systemctl list-units --no-legend --state=activating") == "" })
	})
	if rig.Exists("/run/work") {
		t.Fatal("it started after the deadline")
	}
	sh(t, "rm /run/hold")
	start(d, s)
	Eventually(t, "a later start works", func() bool { return rig.Exists("/run/work") })
}
