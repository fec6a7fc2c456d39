//go:build chaos

package drivers

import (
	"strings"
	"testing"

	"smd/test/systemdbox"
)

const otherService = "{name: other, exec: {command: [sleep, '600']}}"

// giveToSmd starts units by hand on the active, and then adds services to the config. It returns that box.
func (s site) giveToSmd(services string, units ...string) *systemdbox.Box {
	first := s.Boxes[0]
	first.Eventually("all is well", func() bool { return first.Command(s.Smd, "status", "--check").Run() == nil })
	first.Run(append([]string{"systemctl", "start", "--no-block"}, units...)...)
	s.awaitRun(1, 0, false)
	s.add(services)
	return first
}

func (s site) add(services string) {
	if out, err := s.apply(otherService, services+", "+otherService); err != nil {
		s.t.Fatal(out)
	}
}

func startWithoutDB(t *testing.T, units map[string]string) site {
	return startSiteWith(t, "groups: [{name: main, services: ["+otherService+"]}]\n", systemdbox.Options{Units: units})
}

func awaitStopping(b *systemdbox.Box, unit string) {
	b.Eventually(unit+" is being stopped", func() bool { return b.Show(unit, "ActiveState") == "deactivating" })
}

// slowApp holds up the stop of what it needs until /run/go exists.
const slowApp = `[Service]
ExecStart=/bin/sh -c 'trap "until [ -e /run/go ]; do sleep 0.02; done; exit" TERM; sleep 600 & wait'
KillMode=mixed
`

const dbAndApp = "{name: db, systemd: {unit: db}}, {name: app, systemd: {unit: app}, needs: [db]}"

// So it is while a database recovers. No stop has been asked for yet when the daemon freezes.
func TestLeftoverThatIsStillStartingEndsWithItsEpoch(t *testing.T) {
	s := startWithoutDB(t, map[string]string{"db.service": dbUnit + "Type=notify\n", "app.service": slowApp})
	first := s.giveToSmd(dbAndApp, "db", "app")
	awaitStopping(first, "app")
	signalUnit(first, "smd", "STOP")
	s.awaitRun(2, 1, false)
}

func TestLeftoverWhoseTimeoutIsChangedEndsWithItsEpoch(t *testing.T) {
	s := startWithoutDB(t, map[string]string{"db.service": slowToStop, "app.service": slowApp})
	first := s.giveToSmd(dbAndApp, "db", "app")
	awaitStopping(first, "app")
	s.add(strings.Replace(dbAndApp, "name: db,", "name: db, stop_timeout: 1m,", 1))
	first.Run("touch", "/run/go")
	awaitStopping(first, "db")
	signalUnit(first, "smd", "STOP")
	s.awaitRun(2, 1, false)
}

// Something starts the crashed unit after smd has seen it down, and before smd has taken its permit away.
// A pipe in place of the next record holds smd up there, as a busy machine or a unit of many parts does.
func TestUnitThatIsStartedJustAsItEndsIsNotTakenForGone(t *testing.T) {
	s := startSiteWith(t, strings.Replace(oneDB, "{unit: db}", "{unit: db}, restart: {budget: 0}", 1),
		systemdbox.Options{Units: map[string]string{"db.service": dbUnit}})
	s.awaitRun(1, 0, true)
	s.Boxes[0].Run("timeout", "30", "sh", "-ec", `cd /run/smd-permits; mkfifo db.service.parts~; exec 3<>db.service.parts~
head -c 65536 /dev/zero >&3
kill -KILL $(systemctl show --value -p MainPID db)
until ls -l /proc/$(systemctl show --value -p MainPID smd-guard)/fd | grep -q parts~; do sleep 0.01; done
systemctl start db
until [ $(wc -l <$0/runs) = 2 ]; do sleep 0.01; done
head -c 65536 <&3 >/dev/null`, s.Dir)
	s.awaitRun(3, 1, false)
}
