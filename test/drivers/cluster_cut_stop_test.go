//go:build chaos

package drivers

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"smd/internal/driver/host"
	"smd/test/systemdbox"
)

func (s site) awaitFile(name string) {
	s.t.Helper()
	s.Boxes[2].Eventually(name+" exists", func() bool { _, err := os.Stat(s.Dir + "/" + name); return err == nil })
}

// mustNotOverlap watches the runs for a while.
func (s site) mustNotOverlap(unit string, period time.Duration) {
	s.t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if slices.Contains(s.runs(), "overlap") {
			time.Sleep(3 * time.Second)
			status, _ := s.Boxes[2].Command(s.Smd, "status").CombinedOutput()
			s.t.Fatalf("it ran on two nodes at once: %v\n3 s later, %s is %s and %s\n%s",
				s.runs(), unit, s.Boxes[0].Show(unit, "ActiveState"), s.Boxes[1].Show(unit, "ActiveState"), status)
		}
	}
}

// systemd skips ExecStop= for a unit that is stopped in the midst of a reload.
func TestLingeringUnitThatIsStoppedDuringAReloadStillHasItsStopRun(t *testing.T) {
	const (
		outside = "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/systemctl start work\nExecStop=/bin/systemctl stop work\n"
		slow    = "/bin/sh -c 'touch $DIR/reloading; exec sleep 20'\n"
		// This one says RELOADING=1 at SIGHUP, and takes its time over the rest.
		notifying = "[Service]\nType=notify\nNotifyAccess=all\nExecStop=/bin/systemctl stop work\nExecReload=/bin/kill -HUP $MAINPID\n" +
			`ExecStart=/bin/sh -c 'systemctl start work; trap "systemd-notify RELOADING=1; touch $DIR/reloading" HUP; systemd-notify --ready; while :; do sleep 0.1; done'` + "\n"
	)
	for _, c := range []struct{ name, unit string }{
		{"plain", outside + "ExecReload=" + slow},
		{"may-fail", outside + "ExecReload=-" + slow},
		{"notify", notifying},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := startSiteWith(t, longAssumption+oneDB, systemdbox.Options{Units: map[string]string{"db.service": c.unit, "work.service": dbUnit}})
			s.awaitRun(1, 0, true)
			s.Boxes[2].Run(s.Smd, "service", "reload", "db", "--no-wait")
			s.awaitFile("reloading")
			s.Boxes[2].Run(s.Smd, "swact", "--yes", "--no-wait")
			s.Boxes[2].Eventually("the work runs anew", func() bool { return len(s.runs()) > 1 })
			s.mustNotOverlap("work", time.Second)
		})
	}
}

// deafDockerRun acts as 'docker run' does for a container that ignores SIGTERM, as a PID 1 without a handler does.
const deafDockerRun = `#!/bin/sh
trap '' TERM
systemctl start work
exec sleep 600
`

// A oneshot is never active, only activating.
func TestScheduledJobWhoseContainerOutlivesItsClientBlocksTheSwact(t *testing.T) {
	for _, c := range []struct{ name, unit, start string }{
		{"daemon", "report.service", "ExecStart="},
		{"job", "report.timer", "Type=oneshot\nExecStart="},
		{"job-run", "report.timer", "Type=oneshot\nExecStart=/usr/bin/smd job run report --no-wait --deadline 2h -- "},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(dir+"/docker", []byte(deafDockerRun), 0o755); err != nil {
				t.Fatal(err)
			}
			config := "groups: [{name: main, services: [{name: report, systemd: {unit: " + c.unit + "}, stop_timeout: 2s, impact: minor}]}]\n"
			s := startSiteWith(t, longAssumption+config, systemdbox.Options{
				Writable: []string{dir},
				Units: map[string]string{
					"report.timer":   "[Timer]\nOnCalendar=*:*:*\nAccuracySec=10ms\n",
					"report.service": "[Service]\n" + c.start + dir + "/docker run --rm image\n",
					"work.service":   dbUnit,
				},
			})
			s.awaitRun(1, 0, true)
			s.Boxes[2].Run(s.Smd, "swact", "--yes", "--no-wait", "--force")
			period := 10 * time.Second
			if c.name == "job-run" {
				period += 35 * time.Second // the old job bars the next for its time to live
			}
			s.mustNotOverlap("work", period)
			s.await("the stop has failed", hasAlarm("stop-failed"))
		})
	}
}

// systemd tests a unit's conditions only before its first command.
func TestAStartThatSystemdResumesAfterTheDeadlineRunsNothing(t *testing.T) {
	t.Run("while the guard still tries", func(t *testing.T) { resumeTheStart(t, 0) })
	t.Run("once the guard has given up", func(t *testing.T) { resumeTheStart(t, 3*host.KillWait) })
}

func resumeTheStart(t *testing.T, silence time.Duration) {
	const config = "groups: [{name: main, services: [{name: db, systemd: {unit: db}, stop_timeout: 2s}]}]\n"
	const pre = "ExecStartPre=/bin/sh -c 'touch $DIR/preparing; while [ -e $DIR/hold ]; do sleep 0.05; done'\n"
	s := startSiteWith(t, config, systemdbox.Options{Units: map[string]string{"db.service": dbUnit + pre}})
	first := s.Boxes[0]
	s.awaitRun(1, 0, true)
	first.Run("sh", "-c", "cd "+s.Dir+"; rm preparing; touch hold")
	daemon := first.Show("smd", "MainPID")
	first.Run(s.Smd, "service", "restart", "db", "--no-wait")
	s.awaitFile("preparing")
	// systemd is silent, as in a long daemon-reload, while the node loses its lease.
	if err := syscall.Kill(first.PID(), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	first.Run("rm", s.Dir+"/hold")
	first.Run("kill", "-STOP", daemon)
	s.awaitRun(2, 1, false)
	time.Sleep(silence)
	if err := syscall.Kill(first.PID(), syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	s.mustNotOverlap("db", 3*time.Second)
}

func TestLingeringUnitThatReloadsAtTheDeadlineStillHasItsStopRun(t *testing.T) {
	const unit = "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/systemctl start work\nExecStop=/bin/systemctl stop work\n" +
		"ExecReload=-/bin/sh -c 'touch $DIR/reloading; exec sleep 20'\n"
	const assumption = "domains: [{name: controller, assume_stopped_after: 8s}]\n"
	const config = "groups: [{name: main, services: [{name: db, systemd: {unit: db}, stop_timeout: 2s}]}]\n"
	s := startSiteWith(t, assumption+config, systemdbox.Options{Units: map[string]string{"db.service": unit, "work.service": dbUnit}})
	s.awaitRun(1, 0, true)
	s.Boxes[2].Run(s.Smd, "service", "reload", "db", "--no-wait")
	s.awaitFile("reloading")
	s.Boxes[0].Run("systemctl", "kill", "--signal=STOP", "--kill-whom=main", "smd")
	s.Boxes[2].Eventually("the work runs anew", func() bool { return len(s.runs()) > 1 })
	s.mustNotOverlap("work", time.Second)
}

func TestContainerWhoseClientIsKilledDuringItsStartBlocksTheSwact(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/docker", []byte(deafDockerRun), 0o755); err != nil {
		t.Fatal(err)
	}
	const config = "groups: [{name: main, services: [{name: db, systemd: {unit: db}, stop_timeout: 2s}]}]\n"
	s := startSiteWith(t, longAssumption+config, systemdbox.Options{
		Writable: []string{dir},
		Units:    map[string]string{"db.service": "[Service]\nExecStart=" + dir + "/docker run --rm image\nExecStartPost=/bin/sleep 20\n", "work.service": dbUnit},
	})
	s.awaitRun(1, 0, false)
	s.Boxes[2].Eventually("the swact is accepted", func() bool { return s.Boxes[2].Command(s.Smd, "swact", "--yes", "--no-wait").Run() == nil })
	s.mustNotOverlap("work", 10*time.Second)
	s.await("the stop has failed", hasAlarm("stop-failed"))
}
