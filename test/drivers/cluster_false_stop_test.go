//go:build chaos

package drivers

import (
	"os"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/test/systemdbox"
)

// dockerAnyWay acts as 'docker run' does, also with -d. A second SIGTERM does not undo the first.
const dockerAnyWay = `#!/bin/sh
test "$2" = -d && exec systemctl start work
trap 'trap "" TERM; systemctl stop work; exit 0' TERM
systemctl start work
sleep 600 & wait
`

// startWithDB runs the unit on the first box. $BIN in it stands for the directory of a stand-in for docker.
func startWithDB(t *testing.T, unit string) site {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/docker", []byte(dockerAnyWay), 0o755); err != nil {
		t.Fatal(err)
	}
	const config = "groups: [{name: main, services: [{name: db, systemd: {unit: db}, stop_timeout: 3s}]}]\n"
	s := startSiteWith(t, longAssumption+config, systemdbox.Options{
		Writable: []string{dir},
		Units:    map[string]string{"db.service": "[Service]\n" + strings.ReplaceAll(unit, "$BIN", dir), "work.service": dbUnit},
	})
	s.awaitRun(1, 0, true)
	return s
}

// awaitMoveOrBlock waits for either outcome. The site fails the test if two runs have met.
func (s site) awaitMoveOrBlock() {
	s.await("the work has moved, or its stop has failed", func(status api.Status) bool {
		return len(s.runs()) > 1 || hasAlarm("stop-failed")(status)
	})
}

func (s site) swactOrBlock() {
	s.Boxes[2].Run(s.Smd, "swact", "--yes", "--no-wait")
	s.awaitMoveOrBlock()
}

func TestWrappedClientThatGetsNoSIGTERMLeavesNoContainerBehind(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"mixed", "process"} {
		t.Run(mode, func(t *testing.T) {
			startWithDB(t, "KillMode="+mode+"\nExecStart=/bin/sh -c '$BIN/docker run image; echo ended'\n").swactOrBlock()
		})
	}
}

func TestDetachedContainerWithoutAStopCommandIsNotLeftBehind(t *testing.T) {
	startWithDB(t, "Type=oneshot\nRemainAfterExit=yes\nExecStart=$BIN/docker run -d image\n").swactOrBlock()
}

func TestExecStopPostThatSmdHasKilledIsNoStop(t *testing.T) {
	startWithDB(t, "ExecStartPre=/bin/systemctl start work\nExecStart=/bin/sleep 600\n"+
		"ExecStopPost=-/bin/sh -c 'sleep 600; systemctl stop work'\n").swactOrBlock()
}

func TestStopCommandThatFailsUnderSystemctlStopIsAFailedStop(t *testing.T) {
	s := startWithDB(t, "ExecStartPre=/bin/sh -c '! systemctl -q is-active work && systemctl start work'\nExecStart=/bin/sleep 600\n"+
		"ExecStop=/bin/sh -c 'test ! -e /run/jammed && systemctl stop work'\n")
	s.Boxes[0].Run("sh", "-c", "touch /run/jammed; systemctl stop db; true")
	s.awaitMoveOrBlock()
}

func TestSweepDoesNotCountAStopCommandThatItHasKilled(t *testing.T) {
	const slow = "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh -c 'touch /run/work; sleep 0.3'\n" +
		"ExecStop=-/bin/sh -c 'test ! -e /run/hold || sleep 700; rm /run/work'\n"
	// The start lasts a while, so that the guard records the cgroup.
	if !rerun(t, freezable(t, map[string]string{"slow.service": slow})) {
		return
	}
	d, s := armed(t), unit("slow")
	// The receipt is left only in some rounds, when the gate reopens before systemd sees the kill.
	for range 40 {
		d.Do(driver.Start, s, driver.Running)
		unseen(d, func() {
			sh(t, "touch /run/hold; systemctl restart --no-block slow")
			awaitWorker(t)
			sh(t, "rm /run/hold")
		})
		Eventually(t, "systemd is done with it", func() bool { return down(t, s) || workers(t) == 1 })
		if r := d.Try(driver.Stop, s); r.OK() && exists("/run/work") {
			t.Fatalf("its work goes on after a stop that succeeded: %+v", r)
		}
	}
}

func TestStopCommandThatAnOperatorHasKilledIsNoStop(t *testing.T) {
	s := startWithDB(t, "Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/systemctl start work\n"+
		"ExecStop=-/bin/sh -c 'touch $DIR/stopping; sleep 600; systemctl stop work'\n")
	s.Boxes[2].Run(s.Smd, "swact", "--yes", "--no-wait")
	s.Boxes[2].Eventually("it stops", func() bool { return exists(s.Dir + "/stopping") })
	_ = s.Boxes[0].Command("systemctl", "kill", "db").Run()
	s.awaitMoveOrBlock()
}
