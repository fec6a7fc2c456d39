//go:build chaos

package drivers

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/systemdbox"
)

// The unit judges by itself: all boxes share its lock, and each run notes its node, or that it met another.
const dbUnit = `[Service]
EnvironmentFile=/etc/default/smd
ExecStart=/bin/sh -c 'exec 9>$DIR/lock; flock -n 9 || echo overlap >>$DIR/runs; echo $$NODE >>$DIR/runs; exec sleep 600'
Restart=always
`

type site struct {
	*systemdbox.Cluster
	t *testing.T
}

func startSite(t *testing.T, services string) site {
	return startSiteWith(t, oneDB+services, systemdbox.Options{
		Units: map[string]string{"db.service": dbUnit, "vim.service": "[Service]\nExecStart=/bin/sh -c 'sleep 0.1; exit 200'\nRestart=always\n"},
	})
}

func (s site) runs() []string {
	runs, _ := os.ReadFile(s.Dir + "/runs")
	return strings.Fields(string(runs))
}

func (s site) await(what string, done func(api.Status) bool) {
	s.t.Helper()
	witness := s.Boxes[2]
	witness.Eventually(what, func() bool {
		var status api.Status
		out, _ := witness.Command(s.Smd, "status", "-o", "json").Output()
		return json.Unmarshal(out, &status) == nil && done(status)
	})
}

// awaitRun waits until db has been started so many times, the last on the given box, and the other stands by.
func (s site) awaitRun(count, box int, standby bool) {
	s.t.Helper()
	s.Boxes[2].Eventually("db runs on "+systemdbox.Names[box], func() bool { return len(s.runs()) >= count })
	s.await("the cluster has settled", func(status api.Status) bool {
		return !standby || len(status.Alarms) == 0 && len(status.Services) >= 2 &&
			!slices.ContainsFunc(status.Services, func(r api.Service) bool { return r.State == "initial" })
	})
	if runs := s.runs(); len(runs) != count || runs[count-1] != systemdbox.Names[box] {
		s.t.Fatalf("want run %d on %s, got %v", count, systemdbox.Names[box], runs)
	}
}

func TestUnitFailsOverAndStaysOffARebootedStandby(t *testing.T) {
	s := startSite(t, "")
	first, second := s.Boxes[0], s.Boxes[1]
	s.awaitRun(1, 0, true)
	first.Run("sh", "-c", "mkdir /etc/systemd/system/multi-user.target.wants; ln -s "+first.Dir+"/units/db.service /etc/systemd/system/multi-user.target.wants")
	first.PowerOff()
	s.awaitRun(2, 1, false)
	first.Boot()
	s.awaitRun(2, 1, true)
	if first.Show("db", "ConditionResult") != "no" {
		t.Error("the boot did not even try the enabled unit")
	}

	// With the daemon frozen, only the guard's unit can end it.
	second.Run("systemctl", "kill", "--signal=STOP", "--kill-whom=main", "smd")
	second.Run("systemctl", "kill", "--signal=KILL", "--kill-whom=main", "smd-guard")
	s.awaitRun(3, 0, false)
}

func TestRestartKeepsUnitsAndShutdownHandsOver(t *testing.T) {
	s := startSite(t, "")
	first := s.Boxes[0]
	s.awaitRun(1, 0, true)
	first.Run("systemctl", "restart", "smd")
	s.awaitRun(1, 0, true)
	first.Eventually("the status line shows", func() bool { return first.Show("smd", "StatusText") != "" })

	first.Run("systemctl", "start", "--job-mode=replace-irreversibly", "shutdown.target")
	s.awaitRun(2, 1, false)
	first.Eventually("smd has ended", func() bool { return first.Show("smd-guard", "ActiveState") == "inactive" })
	if log := first.Log(); strings.Contains(log, "lapsed") || strings.Contains(log, "behind smd's back") || first.Show("smd", "Result") != "success" {
		t.Error("the handover was not orderly")
	}
}

func TestCrashingUnitIsQuarantined(t *testing.T) {
	s := startSite(t, "      - {name: vim, systemd: {unit: vim}, needs: [db], restart: {budget: 1, retry: 1h}}\n")
	s.await("vim is quarantined", func(status api.Status) bool {
		return slices.ContainsFunc(status.Alarms, func(a api.Alarm) bool { return a.Kind == "crash-loop" && strings.Contains(a.Reason, "status 200") })
	})
	s.awaitRun(2, 1, false)
	if state := s.Boxes[1].Show("db", "ActiveState"); state != "active" {
		t.Errorf("db is %s", state)
	}
}

func TestUnitFilesPassVerify(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sh(t, "cd "+rig.RepoFile(t, "configs/systemd")+"; for u in *.service; do sed s,/usr/bin/smd,"+rig.Binary(t)+", $u >"+dir+"/$u; done")
	out, err := exec.Command(testenv.Program(t, "systemd-analyze"), "verify", "--man=no", dir+"/smd.service", dir+"/smd-guard.service").CombinedOutput()
	if err != nil || strings.Contains(string(out), "smd") {
		t.Errorf("%v\n%s", err, out)
	}
}
