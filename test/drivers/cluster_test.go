//go:build chaos

package drivers

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/systemdbox"
)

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
	signalUnit(second, "smd", "STOP")
	signalUnit(second, "smd-guard", "KILL")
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

func TestUnitThatStartedWhileRunWasFullEndsWithItsGuard(t *testing.T) {
	// These use up the room in the journal's last page.
	config := "groups:\n  - name: main\n    services:\n"
	var needs []string
	for i := range 12 {
		needs = append(needs, fmt.Sprint("worker", i))
		config += fmt.Sprintf("      - {name: worker%d, systemd: {unit: worker@%[1]d}}\n", i)
	}
	s := startSiteWith(t, config+"      - {name: db, systemd: {unit: db}, needs: ["+strings.Join(needs, ", ")+"]}\n", systemdbox.Options{
		Units: map[string]string{"db.service": dbUnit, "worker@.service": "[Service]\nExecStart=/bin/sleep 600\n"},
	})
	s.awaitRun(1, 0, true)
	second := s.Boxes[1]
	second.Run("sh", "-ec", "mount -o remount,size=32M /run; head -c 32M /dev/zero >/run/filler || true")
	second.Run(s.Smd, "swact")
	s.awaitRun(2, 1, true)
	signalUnit(second, "smd", "STOP")
	signalUnit(second, "smd-guard", "KILL")
	s.awaitRun(3, 0, false)
}

func TestUnitThatTheJournalCannotHoldIsNotStarted(t *testing.T) {
	s := startSite(t, "")
	s.awaitRun(1, 0, true)
	second := s.Boxes[1]
	// A directory in the way keeps the guard from putting the journal back before /run is full.
	second.Run("sh", "-ec", `cd /run/smd/*.guard; until mkdir -p journal.new/obstacle; do :; done; rm journal
mount -o remount,size=32M /run; head -c 32M /dev/zero >/run/filler || true; rm -r journal.new`)
	second.Eventually("the guard has missed its journal", func() bool { return strings.Contains(second.Log(), "cannot write the guard's journal") })
	_ = second.Command(s.Smd, "swact").Run() // it fails
	s.awaitRun(2, 0, false)
}
