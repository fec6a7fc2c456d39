//go:build chaos

package drivers

import (
	"strings"
	"testing"

	"smd/test/systemdbox"
)

// boundDB is a part of app.target, and is also bound to a unit that runs on every controller, as a container is to its engine.
var boundDB = map[string]string{
	"app.target":     "[Unit]\nWants=db.service\n",
	"db.service":     "[Unit]\nPartOf=app.target\nBindsTo=engine.service\nAfter=engine.service\n" + dbUnit,
	"engine.service": "[Service]\nExecStart=/bin/sleep 600\n",
	"node.target":    "[Unit]\nWants=engine.service db.service\n",
}

const (
	appOnEngine = "{name: app, systemd: {unit: app.target}, needs: [engine]}, "
	mainGroup   = "groups:\n  - {name: main, services: [" + appOnEngine + otherService + "]}\n"
	engineGroup = "  - {name: base, mode: all-active, services: [{name: engine, systemd: {unit: engine}}]}\n"
)

func hasPermit(b *systemdbox.Box, unit string) bool {
	return b.Command("test", "-e", "/run/smd-permits/"+unit).Run() == nil
}

// staysOffTheStandby has db enabled on the standby, which then boots, and moves the domain there.
func (s site) staysOffTheStandby() {
	s.t.Helper()
	s.awaitRun(1, 0, true)
	first, second := s.Boxes[0], s.Boxes[1]
	second.Run("systemctl", "add-wants", "multi-user.target", "db.service")
	second.PowerOff()
	second.Boot()
	second.Eventually("smd starts the engine", func() bool { return hasPermit(second, "engine.service") })
	awaitNoJobs(second)
	second.Eventually("all is well", func() bool { return second.Command(s.Smd, "status", "--check").Run() == nil })
	s.awaitRun(1, 0, true)
	first.Run(s.Smd, "swact")
	s.awaitRun(2, 1, true)
}

func TestPartOfTheActiveIsNoPartOfAnAllActiveUnit(t *testing.T) {
	startSiteWith(t, mainGroup+engineGroup, systemdbox.Options{Units: boundDB}).staysOffTheStandby()
}

func TestPartOfTheActiveIsNoPartOfAReplica(t *testing.T) {
	config := strings.Replace(mainGroup, otherService, `{name: engine, systemd: {unit: engine}, replica: {promote: ["true"], position: [echo, "1"]}}`, 1)
	startSiteWith(t, config, systemdbox.Options{Units: boundDB}).staysOffTheStandby()
}

func TestPartOfTheActiveIsNotStartedByAnAllActiveTarget(t *testing.T) {
	s := startSiteWith(t, mainGroup+strings.Replace(engineGroup, "unit: engine", "unit: node.target", 1), systemdbox.Options{Units: boundDB})
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	engine := first.Show("engine", "MainPID")
	first.Run(s.Smd, "swact")
	s.awaitRun(2, 1, true)
	if first.Show("engine", "MainPID") != engine {
		t.Error("the stop of db has restarted the all-active target")
	}
}

// The all-active unit runs first, and has let db start on every controller until then.
func TestPartThatTheActiveGainsLosesItsPermitOnTheStandby(t *testing.T) {
	s := startSiteWith(t, strings.Replace(mainGroup, appOnEngine, "", 1)+engineGroup, systemdbox.Options{Units: boundDB})
	second := s.Boxes[1]
	second.Eventually("all is well", func() bool { return second.Command(s.Smd, "status", "--check").Run() == nil })
	second.Run("systemctl", "add-wants", "multi-user.target", "db.service")
	second.Eventually("db may start", func() bool { return hasPermit(second, "db.service") })
	s.add(strings.TrimSuffix(appOnEngine, ", "))
	s.awaitRun(1, 0, false)
	second.Eventually("db may not start", func() bool { return !hasPermit(second, "db.service") })
	second.Run("systemctl", "start", "db")
	s.awaitRun(1, 0, false)
}

// The standby's engine runs without db, and each swact stops the active's.
func TestAnAllActiveUnitThatRequiresAPartOfTheActiveIsAnAlarm(t *testing.T) {
	s := startSiteWith(t, mainGroup+engineGroup, systemdbox.Options{Units: map[string]string{
		"app.target":     "[Unit]\nWants=db.service\n",
		"db.service":     dbUnit,
		"engine.service": "[Unit]\nRequires=db.service\n" + boundDB["engine.service"],
	}})
	s.await("an alarm tells of the required part", hasAlarm("service-degraded"))
	s.awaitRun(1, 0, false)
}
