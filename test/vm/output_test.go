//go:build chaos

package vm

import (
	"strings"
	"testing"

	"smd/test/rig"
)

func TestOutputReachesTheJournalAndAUnitsComesFromIt(t *testing.T) {
	s := boot(t)
	s.each(func(g *guest) {
		g.write("/etc/systemd/system/talker.service", `[Service]
ExecStart=/bin/sh -c 'echo the unit speaks; test ! -e /run/broken || { echo no licence; exit 1; }; exec sleep infinity'
`)
		g.sh("systemctl daemon-reload")
	})
	s.form(setup{timing: patientTiming, services: webServices + `
      - {name: app, exec: {command: [sh, -c, "echo run $SMD_EPOCH begins; exec sleep infinity"]}}
      - {name: talker, systemd: {unit: talker}, impact: minor, restart: {budget: 1}}
`})
	active, standby := s.settle()
	prints := func(g *guest, command, words string) {
		t.Helper()
		s.eventually(command+" prints "+words, func() bool { return strings.Contains(g.sh(command), words) })
	}
	prints(active, "journalctl -t app", "run 1 begins")
	prints(standby, "smd logs talker", "the unit speaks")
	active.sh("touch /run/broken\nsystemctl kill -s KILL talker")
	standby.await("the unit is quarantined", rig.Raised("crash-loop"))
	prints(standby, "smd why talker", "| no licence")

	active.cutPower()
	active.powerOn()
	active.awaitBoot()
	s.settle()
	prints(standby, "smd logs app --node "+active.name, "run 1 begins")
}
