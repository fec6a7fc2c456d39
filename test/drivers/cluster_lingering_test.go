//go:build chaos

package drivers

import (
	"os"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/driver"
	"smd/internal/guard/wire"
	"smd/test/systemdbox"
)

// outsideUnit does its work outside its cgroup, as a container's unit does. work.service stands for the container.
const outsideUnit = "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/systemctl start work\nExecStop=/bin/sh -c 'sleep 4; systemctl stop work'\n"

func startOutside(t *testing.T) site {
	s := startSiteWith(t, longAssumption+oneDB, systemdbox.Options{Units: map[string]string{"db.service": outsideUnit, "work.service": dbUnit}})
	s.awaitRun(1, 0, true)
	return s
}

func TestLingeringUnitThatLosesItsFileBlocksTheSwact(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"systemctl mask db; $0 swact --no-wait", "systemctl mask --now db"} {
		t.Run(command, func(t *testing.T) {
			s := startOutside(t)
			first := s.Boxes[0]
			first.Run("sh", "-ec", command, s.Smd)
			s.await("the stop has failed", hasAlarm("stop-failed"))
			s.awaitRun(1, 0, false)
			first.Run("systemctl", "unmask", "db")
			first.Eventually("the work runs anew, after its stop", func() bool { return len(s.runs()) > 1 })
		})
	}
}

// The unit goes from a container to a native daemon, and a swact is to put that into effect.
func TestUnitThatLosesItsStopCommandStillHasItRun(t *testing.T) {
	s := startOutside(t)
	for _, b := range s.Boxes[:2] {
		b.Run("sh", "-ec", "(cat "+b.Dir+"/units/work.service; echo RemainAfterExit=yes) >/etc/systemd/system/db.service; systemctl daemon-reload")
	}
	s.Boxes[2].Run(s.Smd, "swact")
	s.awaitRun(2, 1, false)
}

// dockerRun acts as 'docker run --name' does: it passes SIGTERM on, and refuses a name that is in use. SIGUSR1 stands for the loss of its engine.
const dockerRun = `#!/bin/sh
systemctl -q is-active work && exit 125
trap 'systemctl stop work; exit 0' TERM
trap 'exit 125' USR1
systemctl start work
sleep 600 & wait
`

func TestContainerWhoseClientIsKilledBlocksTheSwact(t *testing.T) {
	t.Parallel()
	for _, signal := range []string{"KILL", "USR1"} {
		t.Run(signal, func(t *testing.T) { loseTheClient(t, signal) })
	}
}

func loseTheClient(t *testing.T, signal string) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/docker", []byte(dockerRun), 0o755); err != nil {
		t.Fatal(err)
	}
	s := startSiteWith(t, longAssumption+oneDB, systemdbox.Options{
		Writable: []string{dir},
		Units:    map[string]string{"db.service": "[Service]\nKillMode=mixed\nExecStart=" + dir + "/docker run --rm --name db image\n", "work.service": dbUnit},
	})
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	signalUnit(first, "db", signal)
	s.await("the stop has failed", hasAlarm("stop-failed"))
	s.awaitRun(1, 0, false)
	first.Run("systemctl", "stop", "work")
	first.Run("mkdir", "-p", "/run/smd-permits/db.service.receipts/undone")
	first.Eventually("the container runs anew", func() bool { return len(s.runs()) > 1 })
}

func TestLingeringPartThatJoinsARunningUnitBlocksTheTakeover(t *testing.T) {
	s := startSiteWith(t, "groups: [{name: main, services: [{name: app, systemd: {unit: app.target}}]}]\n", systemdbox.Options{
		Units: map[string]string{"app.target": "[Unit]\nDescription=app\n", "box.service": "[Unit]\nPartOf=app.target\n" + outsideUnit, "work.service": dbUnit},
	})
	first := s.Boxes[0]
	first.Eventually("all is well", func() bool { return first.Command(s.Smd, "status", "--check").Run() == nil })
	first.Run(s.Smd, "service", "unmanage", "app")
	first.Run("systemctl", "add-wants", "app.target", "box.service")
	first.Run("systemctl", "start", "box")
	s.awaitRun(1, 0, false)
	s.await("an alarm tells of the part", hasAlarm("unprotected"))
	first.PowerOff()
	s.await("the takeover is blocked", hasAlarm("takeover-blocked"))
}

func TestGuardReportsANewLingeringPartUnasked(t *testing.T) {
	if !boxedComposites(t) {
		return
	}
	d := armed(t)
	d.Do(driver.Start, named("app.target"), driver.Running)
	// The looks that follow a start would find the part by luck, and a first reload has signals of its own.
	sh(t, "systemctl daemon-reload; sleep 1")
	sh(t, `printf '[Unit]\nPartOf=app.target\n[Service]\nExecStart=/bin/sleep 600\nExecStop=/bin/undo\n' >/run/systemd/system/late.service`)
	sh(t, "systemctl --runtime add-wants app.target late.service")
	if r := d.Event(wire.Inspected).Result; !strings.Contains(r.Lingers, "late.service") {
		t.Errorf("got %+v", r)
	}
}

// Operators and playbooks run 'systemctl reset-failed' out of habit. It says nothing of a unit's work.
func TestResetOfAFailedUnitDoesNotCountAsItsStop(t *testing.T) {
	s := startSiteWith(t, longAssumption+oneDB, systemdbox.Options{Units: map[string]string{
		"db.service":   strings.Replace(outsideUnit, "sleep 4;", "test -e /run/mended &&", 1),
		"work.service": dbUnit,
	}})
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	first.Run(s.Smd, "service", "stop", "db", "--no-wait")
	s.await("the stop has failed", hasAlarm("stop-failed"))
	first.Run("sh", "-ec", "systemctl reset-failed; touch /run/mended")
	s.await("the stop has succeeded", func(status api.Status) bool { return !hasAlarm("stop-failed")(status) })
	first.Eventually("the swact is done", func() bool { return first.Command(s.Smd, "swact", "--to", "controller-1").Run() == nil })
	first.Run(s.Smd, "service", "start", "db")
	s.awaitRun(2, 1, false)
}
