//go:build chaos

package drivers

import (
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/test/rig"
	"smd/test/systemdbox"
)

func awaitNoJobs(b *systemdbox.Box) {
	b.Eventually("systemd has no jobs", func() bool { return b.Run("systemctl", "list-jobs", "--no-legend") == "" })
}

func TestEnabledUnitsOrderedAfterTheBootOrSmdCloseNoCycle(t *testing.T) {
	s := startSiteWith(t, oneDB+"      - {name: late, systemd: {unit: late}}\n", systemdbox.Options{
		Units: map[string]string{
			"db.service":   "[Unit]\nAfter=multi-user.target\n" + dbUnit,
			"late.service": "[Unit]\nAfter=smd.service\n[Service]\nExecStart=/bin/sleep 600\n",
		},
	})
	s.awaitRun(1, 0, true)
	first, second := s.Boxes[0], s.Boxes[1]
	second.Run("systemctl", "add-wants", "multi-user.target", "db.service", "late.service")
	second.PowerOff()
	second.Boot()
	// systemd breaks a cycle by dropping one of its jobs, so every job must be seen to have run.
	awaitNoJobs(second)
	for _, unit := range []string{"db", "late", "smd", "smd-guard"} {
		// On a standby smd cancels a start that it finds waiting. That job was not dropped either.
		cancelled := strings.Contains(second.Log(), "in doubt: "+unit+".service is inactive")
		if second.Show(unit, "ConditionTimestampMonotonic") == "0" && !cancelled {
			t.Fatalf("an ordering cycle cost %s its start", unit)
		}
	}
	s.awaitRun(1, 0, true)

	// At shutdown the dropped job is a matter of chance, and smd makes up for some.
	if strings.Contains(first.Show("late", "Before"), "smd-guard") {
		t.Error("an ordering cycle goes through late")
	}
	_ = first.Command("systemctl", "start", "--job-mode=replace-irreversibly", "shutdown.target").Run()
	awaitNoJobs(first)
	for _, unit := range []string{"db", "late", "smd", "smd-guard", "multi-user.target"} {
		if first.Show(unit, "ActiveState") == "active" {
			t.Fatalf("an ordering cycle cost %s its stop", unit)
		}
	}
	s.awaitRun(2, 1, false)
	if strings.Contains(first.Log(), "db ended, or was stopped") {
		t.Error("db was stopped before the handover")
	}
}

func TestLingeringUnitIsRefusedOrAlarmedAndBlocksTheTakeover(t *testing.T) {
	const lingering = "ExecStop=/bin/sh -c 'echo undo'\n"
	s := startSiteWith(t, oneDB, systemdbox.Options{
		Units: map[string]string{"db.service": dbUnit, "box.service": "[Service]\nExecStart=/bin/sleep 600\n" + lingering},
	})
	s.awaitRun(1, 0, true)
	if out, err := s.apply("{unit: db}}", "{unit: db}}\n      - {name: box, systemd: {unit: box}}"); err == nil || !strings.Contains(out, "assume_stopped_after") {
		t.Errorf("an unprotected unit was not refused: %s", out)
	}

	// The unit changes after the standby's probe, so only its start can find that out.
	second := s.Boxes[1]
	second.Run("sh", "-ec", `printf '[Service]\n%s' "$1" >/etc/systemd/system/db.service.d/stop.conf; systemctl daemon-reload`, "-", lingering)
	s.Boxes[2].Run(s.Smd, "swact")
	s.awaitRun(2, 1, false)
	s.await("an alarm tells of the unit", hasAlarm("unprotected"))
	second.PowerOff()
	s.await("the takeover is blocked", hasAlarm("takeover-blocked"))
	s.awaitRun(2, 1, false)
}

// slowDB notes its runs as dbUnit does, and takes two seconds to stop.
const slowDB = `{name: db, exec: {command: [sh, -c, 'cd $DIR; exec 9>lock; flock -n 9 || echo overlap >>runs; ` +
	`trap "sleep 2; exit" TERM; echo $SMD_NODE >>runs; sleep 600 9>&- & wait']}}`

func TestRenamedServiceStartsOnlyAfterItsSlowStop(t *testing.T) {
	s := startSiteWith(t, "groups: [{name: main, services: ["+slowDB+"]}]\n", systemdbox.Options{})
	s.awaitRun(1, 0, true)
	if out, err := s.apply("name: db", "name: store"); err != nil {
		t.Fatal(out)
	}
	s.awaitRun(2, 0, false)
}

func TestRenamedServiceJoinsAnotherDomainOnlyAfterItsSlowStop(t *testing.T) {
	const idle = "exec: {command: [sleep, infinity]}"
	s := startSiteWith(t, "domains: [{name: a}, {name: b}]\ngroups:\n"+
		"  - {name: ga, domain: a, services: [{name: one, "+idle+"}, "+slowDB+"]}\n"+
		"  - {name: gb, domain: b, services: [{name: two, "+idle+"}]}\n", systemdbox.Options{})
	s.awaitRun(1, 0, true)
	s.Boxes[0].Run(s.Smd, "swact", "--domain", "b")
	db := strings.ReplaceAll(slowDB, "$DIR", s.Dir)
	if out, err := s.apply(db, ""); err != nil {
		t.Fatal(out)
	}
	s.Boxes[0].Eventually("the move is accepted", func() bool {
		_, err := s.apply(db, "", "{name: two", strings.Replace(db, "name: db", "name: store", 1)+", {name: two")
		return err == nil
	})
	s.awaitRun(2, 1, false)
}

func TestUpgradeFindsThePartsOfARunningUnitAndRestartsNothing(t *testing.T) {
	s := startSiteWith(t, strings.Replace(oneDB, "unit: db", "unit: app.target", 1), systemdbox.Options{
		Units: map[string]string{
			"app.target": "[Unit]\nWants=db.service\n",
			"db.service": "[Unit]\nPartOf=app.target\n" + dbUnit + "ExecStop=/bin/sh -c 'sleep 1'\n",
		},
		Released: true,
	})
	s.awaitRun(1, 0, true)
	s.Install(t, rig.Binary(t))
	first, second := s.Boxes[0], s.Boxes[1]
	for _, box := range slices.Backward(s.Boxes) {
		box.Run("systemctl", "restart", "smd")
		box.Eventually("the node is back", func() bool { return box.Command(s.Smd, "status").Run() == nil })
	}
	s.await("the active has found that db lingers", func(status api.Status) bool {
		return slices.ContainsFunc(status.Alarms, func(a api.Alarm) bool {
			return a.Kind == "unprotected" && strings.Contains(a.Reason, "lost controller-0")
		})
	})
	second.Eventually("the part is claimed", func() bool { return second.Show("db", "Restart") == "no" })
	s.awaitRun(1, 0, false)
	first.Run(s.Smd, "swact")
	s.awaitRun(2, 1, false)
}

// At a shutdown systemd restarts no unit, so a guard that dies then stays dead.
func TestAStopOfSmdDoesNotWaitForAGuardThatNeverComes(t *testing.T) {
	s := startSite(t, "")
	s.awaitRun(1, 0, true)
	box := s.Boxes[0]
	box.Run("sh", "-ec", `mkdir -p /run/systemd/system/smd-guard.service.d; cd /run/systemd/system/smd-guard.service.d
printf '[Service]\nRestart=no\n' >never.conf; systemctl daemon-reload; systemctl kill --signal=KILL --kill-whom=main smd-guard`)
	box.Run("timeout", "40", "systemctl", "stop", "smd")
	s.awaitRun(2, 1, false)
}
