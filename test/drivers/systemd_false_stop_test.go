//go:build chaos

package drivers

import (
	"strings"
	"testing"
	"time"

	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/test/rig"
)

const (
	// heldUndo counts its runs in /run/stops, and ends the work unless the file /run/hold exists.
	heldUndo = "/bin/sh -c 'echo >>/run/stops; test ! -e /run/hold || exec sleep 700; rm /run/work'\n"
	works    = "[Service]\nType=exec\nExecStartPre=/bin/touch /run/work\nExecStart=/bin/sleep 600\n"
	stays    = "[Service]\nType=oneshot\nRemainAfterExit=yes\n"
	wraps    = "[Service]\nExecStart=/bin/sh -c '/run/docker run image; echo ended'\n"

	loginCgroup = "/sys/fs/cgroup/user.slice/user-0.slice/session-1.scope"

	// fakeDocker acts as 'docker run' does, with /run/work for the container.
	fakeDocker = `cat >/run/docker <<'END'
#!/bin/sh
test "$2" = -d && exec touch /run/work
trap 'trap "" TERM; rm /run/work; exit 0' TERM
touch /run/work
sleep 700 & wait
END
chmod +x /run/docker`
)

var falseStops = map[string]string{
	"post.service":  works + "ExecStopPost=-" + heldUndo,
	"dash.service":  stays + "ExecStart=/bin/touch /run/work\nExecStop=-" + heldUndo,
	"dies.service":  works + "ExecStop=-/bin/sh -c 'kill -KILL $$$$'\n",
	"traps.service": works + "TimeoutStopSec=500ms\n" + `ExecStop=/bin/sh -c 'trap "exit 0" TERM; test ! -e /run/hold || { rm /run/hold; sleep 700 & wait; exit; }; rm /run/work'` + "\n",
	"jams.service":  undoesWork + "Type=exec\nExecStart=/bin/sleep 600\n",
	"reload.service": works + "ExecStop=" + heldUndo +
		"ExecStopPost=/bin/sh -c 'until grep -q Proven /run/smd-permits/*.parts; do sleep 0.01; done; systemctl daemon-reload'\n",
	"job.timer":    "[Timer]\nOnActiveSec=1h\n",
	"job.service":  "[Service]\nType=oneshot\nExecStart=/bin/touch /run/work\nExecStopPost=-" + heldUndo,
	"tidy.service": "[Service]\nType=exec\nWorkingDirectory=/run/scratch\nExecStart=/bin/sleep 600\nExecStop=/bin/rmdir /run/scratch\n",

	"mixed.service":   wraps + "KillMode=mixed\n",
	"process.service": wraps + "KillMode=process\n",
	// Its client moves to a login session, as under su.
	"login.service":    "[Service]\nExecStart=/bin/sh -c '(echo 0 >" + loginCgroup + "/cgroup.procs; exec /run/docker run image); true'\n",
	"detached.service": stays + "ExecStart=/run/docker run -d image\n",
	"hidden.service":   stays + "Environment=HOW=-d\nExecStart=/bin/sh -c '/run/docker run $$HOW image'\n",
}

func boxedFalseStops(t *testing.T) bool {
	t.Helper()
	inside := rerun(t, freezable(t, falseStops))
	if inside {
		sh(t, fakeDocker)
	}
	return inside
}

func TestStopCommandCountsOnlyIfItExitedByItself(t *testing.T) {
	if !boxedFalseStops(t) {
		return
	}
	d, s := armed(t), unit("post")
	for _, name := range []string{"post", "dash", "reload"} {
		d.Do(driver.Start, unit(name), driver.Running)
		expectWorkEnded(t, d, name, "a clean stop of "+name)
		if runs := sh(t, "wc -l </run/stops; rm /run/stops"); runs != "1" {
			t.Fatalf("a clean stop ran its command %s times", runs)
		}
	}

	s.StopTimeout = 500 * time.Millisecond
	d.Do(driver.Start, s, driver.Running)
	sh(t, "touch /run/hold")
	if r := d.Try(driver.Stop, s); r.OK() {
		t.Fatalf("an ExecStopPost= that smd killed counted: %+v", r)
	}
	sh(t, "rm /run/hold")
	expectWorkEnded(t, d, "post", "smd's kill")

	s = unit("dash")
	d.Do(driver.Start, s, driver.Running)
	sh(t, "touch /run/hold; systemctl stop --no-block dash")
	awaitWorker(t)
	sh(t, "rm /run/hold; systemctl kill dash")
	expectWorkEnded(t, d, "dash", "an operator's kill")

	// The record has this unit's cgroup and shows no stop, so the sweep kills the command.
	d.Do(driver.Start, unit("post"), driver.Running)
	unseen(d, func() {
		sh(t, "touch /run/hold; systemctl stop --no-block post")
		awaitWorker(t)
		sh(t, "rm /run/hold")
	})
	expectWorkEnded(t, d, "post", "a sweep")

	d.Do(driver.Start, unit("traps"), driver.Running)
	sh(t, "touch /run/hold")
	expectWorkEnded(t, d, "traps", "systemd's timeout")

	s = named("job.timer")
	d.Do(driver.Start, s, driver.Running)
	sh(t, "systemctl start job")
	d.Do(driver.Probe, s, driver.Running)
	sh(t, "touch /run/hold; systemctl start --no-block job")
	awaitWorker(t)
	sh(t, "rm /run/hold; systemctl kill job")
	if r := d.Try(driver.Stop, s); !r.OK() || rig.Exists("/run/work") {
		t.Fatalf("the stop of a first run counted for a second: %+v", r)
	}
}

func TestStopCommandThatSmdRunsMustExitByItselfToo(t *testing.T) {
	if !boxedFalseStops(t) {
		return
	}
	d, s := armed(t), unit("dies")
	d.Do(driver.Start, s, driver.Running)
	applyRemedy(t, d, s, "a command that was killed twice")
}

func TestStopCommandMayFailOnlyIfNobodyAskedForTheStop(t *testing.T) {
	if !boxedFalseStops(t) {
		return
	}
	d, s := armed(t), unit("jams")
	sh(t, "touch /run/jammed")
	d.Do(driver.Start, s, driver.Running)
	sh(t, "systemctl kill --signal=KILL jams")
	d.Event(wire.Ended)
	if r := d.Try(driver.Stop, s); !r.OK() {
		t.Fatalf("a crash blocked the stop: %+v", r)
	}

	d.Do(driver.Start, s, driver.Running)
	sh(t, "systemctl stop jams || true")
	d.Event(wire.Ended)
	applyRemedy(t, d, s, "a failure under systemctl stop")
}

func TestUnitThatLeavesTheConfigHasItsStopRunOnce(t *testing.T) {
	if !boxedFalseStops(t) {
		return
	}
	d, s := armed(t), unit("post")
	claimed := func() bool { return strings.Contains(show(t, s, "DropInPaths"), "smd") }
	claim(d, s)
	Eventually(t, "it is claimed", claimed)
	d.Do(driver.Start, s, driver.Running)
	claim(d)
	Eventually(t, "it is given back", func() bool { return !claimed() })
	expectWorkEnded(t, d, "post", "it left the config")
	if runs := sh(t, "wc -l </run/stops"); runs != "1" {
		t.Fatalf("its stop command ran %s times", runs)
	}
	Eventually(t, "no drop-in is left", func() bool { return !rig.Exists("/run/systemd/system/-.slice.d") })
}

func TestStopCommandThatRemovesTheWorkingDirectorySucceeds(t *testing.T) {
	if !boxedFalseStops(t) {
		return
	}
	d, s := armed(t), unit("tidy")
	sh(t, "mkdir /run/scratch")
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Stop, s, driver.Absent)
}

func TestWrappedClientGetsSIGTERMOrFailsItsStop(t *testing.T) {
	if !boxedFalseStops(t) {
		return
	}
	d := armed(t)
	start := func(name string) {
		d.Do(driver.Start, unit(name), driver.Running)
		awaitWorker(t)
	}
	for _, name := range []string{"mixed", "process"} {
		start(name)
		expectWorkEnded(t, d, name, "a stop with KillMode="+name)
	}

	sh(t, "mkdir -p "+loginCgroup)
	start("login")
	applyRemedy(t, d, unit("login"), "a kill in a login session")

	sh(t, `mkdir -p /run/systemd/system/mixed.service.d
		printf '[Service]\nKillMode=mixed\n' >/run/systemd/system/mixed.service.d/zzz.conf; systemctl daemon-reload`)
	start("mixed")
	applyRemedy(t, d, unit("mixed"), "a kill under a later drop-in")
}

func TestDetachedContainerNeedsAStopCommand(t *testing.T) {
	if !boxedFalseStops(t) {
		return
	}
	d, s := armed(t), unit("hidden")
	if r := d.Try(driver.Start, unit("detached")); !r.Hopeless || !strings.Contains(r.Reason, "ExecStop=") || rig.Exists("/run/work") {
		t.Fatalf("it was not refused: %+v", r)
	}

	d.Do(driver.Start, s, driver.Running)
	applyRemedy(t, d, s, "the end of a unit without processes")

	d.Do(driver.Start, s, driver.Running)
	d.Try(driver.Stop, s)
	sh(t, `printf '[Service]\nExecStop=/bin/rm /run/work\n' >/run/systemd/system/hidden.service.d/stop.conf; systemctl daemon-reload`)
	expectWorkEnded(t, d, "hidden", "it was given a stop command")
}
