//go:build chaos

package drivers

import (
	"os"
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/test/rig"
	"smd/test/systemdbox"
)

func TestLingeringUnitThatIsStoppedDuringAReloadStillHasItsStopRun(t *testing.T) {
	const unit = "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/systemctl start work\nExecStop=/bin/systemctl stop work\n" +
		"ExecReload=-/bin/sh -c 'touch $DIR/reloading; exec sleep 600'\n"
	s := startSiteWith(t, longAssumption+oneDB, systemdbox.Options{Units: map[string]string{"db.service": unit, "work.service": dbUnit}})
	s.awaitRun(1, 0, true)
	s.Boxes[2].Run(s.Smd, "service", "reload", "db", "--no-wait")
	s.Boxes[2].Eventually("it reloads", func() bool { return rig.Exists(s.Dir + "/reloading") })
	s.Boxes[2].Run(s.Smd, "swact", "--yes", "--no-wait")
	s.awaitRun(2, 1, false)
}

// deafOnce acts as 'docker run' does for a container that ignores SIGTERM. Later runs succeed at once.
const deafOnce = `#!/bin/sh
systemctl -q is-active work && exec touch /run/ran-again
trap '' TERM
systemctl start work
exec sleep 600
`

func TestScheduledJobWhoseContainerOutlivesItsClientBlocksTheSwact(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/docker", []byte(deafOnce), 0o755); err != nil {
		t.Fatal(err)
	}
	const config = "groups: [{name: main, services: [{name: report, systemd: {unit: report.timer}, impact: minor}]}]\n"
	s := startSiteWith(t, longAssumption+config, systemdbox.Options{
		Writable: []string{dir},
		Units: map[string]string{
			"report.timer":   "[Timer]\nOnCalendar=*:*:*\nAccuracySec=10ms\n",
			"report.service": "[Service]\nType=oneshot\nExecStart=/usr/bin/smd job run report --no-wait --deadline 2h --grace 100ms -- " + dir + "/docker run --rm image\n",
			"work.service":   dbUnit,
		},
	})
	first := s.Boxes[0]
	s.awaitRun(1, 0, true)
	first.Run(s.Smd, "job", "cancel", "report", "--yes")
	first.Eventually("the job has run again", func() bool { return first.Command("test", "-e", "/run/ran-again").Run() == nil })
	first.Run(s.Smd, "swact", "--yes", "--no-wait", "--force")
	s.await("the stop has failed", func(status api.Status) bool {
		return len(s.runs()) > 1 || slices.ContainsFunc(status.Alarms, func(a api.Alarm) bool {
			return a.Kind == "stop-failed" && strings.Contains(a.Reason, "status 137")
		})
	})
	s.awaitRun(1, 0, false)
}
