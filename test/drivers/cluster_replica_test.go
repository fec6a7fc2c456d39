//go:build chaos

package drivers

import (
	"strings"
	"testing"

	"smd/internal/api"
	"smd/test/rig"
	"smd/test/systemdbox"
)

// replicaUnit is a standby until it gets SIGUSR1. It then takes the lock that all boxes share, and notes that as dbUnit does.
const replicaUnit = `[Service]
Type=notify
NotifyAccess=all
EnvironmentFile=/etc/default/smd
WorkingDirectory=$DIR
ExecStart=/bin/sh -c 'trap "exec 9>lock; flock -n 9 || echo overlap >>runs; echo $$NODE >>runs; touch /run/promoted" USR1; \
	rm -f /run/promoted; : >/run/follows; systemd-notify --ready; sleep 600 & until wait; do :; done'
Restart=always
`

const replicaConfig = `groups:
  - name: main
    services:
      - name: db
        systemd: {unit: db}
        replica:
          promote: [sh, -c, 'systemctl kill --kill-whom=main --signal=USR1 db; until [ -e /run/promoted ]; do sleep 0.01; done']
          follow: [sh, -c, 'echo $SMD_PRIMARY >>/run/follows']
          position: [echo, "1"]
`

func startReplicas(t *testing.T) site {
	s := startSiteWith(t, replicaConfig, systemdbox.Options{Units: map[string]string{"db.service": replicaUnit}})
	s.awaitPromotion(1, 0)
	return s
}

// awaitPromotion waits until there have been so many, the last on the given box, and the other controller follows it.
func (s site) awaitPromotion(count, box int) {
	s.t.Helper()
	s.awaitRun(count, box, false)
	standby := s.Boxes[1-box]
	standby.Eventually("the other copy is a standby that follows", func() bool {
		follows, err := standby.Command("sh", "-c", "[ ! -e /run/promoted ] && tail -1 /run/follows").Output()
		return err == nil && strings.TrimSpace(string(follows)) == systemdbox.Names[box]
	})
	s.await("both copies are current", settled)
	s.awaitRun(count, box, false)
}

func settled(status api.Status) bool { return rig.Status{Status: status}.Settled() }

// servers returns the process IDs of both copies.
func (s site) servers() [2]string {
	return [2]string{s.Boxes[0].Show("db", "MainPID"), s.Boxes[1].Show("db", "MainPID")}
}

func TestReplicaUnitIsPromotedInPlaceAndDemotedByARestart(t *testing.T) {
	s := startReplicas(t)
	before := s.servers()
	s.Boxes[0].Run(s.Smd, "swact")
	s.awaitPromotion(2, 1)
	if after := s.servers(); after[0] == before[0] || after[1] != before[1] {
		t.Errorf("the servers were %v, and are %v", before, after)
	}
	s.Boxes[1].PowerOff()
	s.awaitRun(3, 0, false)
	s.Boxes[1].Boot()
	s.awaitPromotion(3, 0)

	// A restart behind smd's back makes a standby of the primary.
	_ = s.Boxes[0].Command("systemctl", "restart", "db").Run() // smd may cancel the job
	s.awaitPromotion(4, 0)
}

func TestPromotedUnitIsKilledAtTheDeadlineAndAfterItsGuard(t *testing.T) {
	s := startReplicas(t)
	first, second := s.Boxes[0], s.Boxes[1]
	signalUnit(first, "smd", "STOP")
	s.awaitRun(2, 1, false)
	signalUnit(first, "smd", "CONT")
	s.awaitPromotion(2, 1)

	signalUnit(second, "smd", "STOP")
	signalUnit(second, "smd-guard", "KILL")
	s.awaitRun(3, 0, false)
	signalUnit(second, "smd", "CONT")
	s.awaitPromotion(3, 0)

	// A standby outlives its guard, and the next one cannot tell its role.
	before := s.servers()
	signalUnit(second, "smd-guard", "KILL")
	second.Eventually("the standby has been restarted", func() bool { return s.servers()[1] != before[1] })
	s.awaitPromotion(3, 0)
}

func TestReplicaUnitThatIsFoundRunningIsRestarted(t *testing.T) {
	s := startSiteWith(t, strings.Replace(oneDB, "name: db, systemd: {unit: db}", "name: idle, exec: {command: [sleep, infinity]}", 1),
		systemdbox.Options{Units: map[string]string{"db.service": replicaUnit}})
	s.await("the cluster has settled", settled)
	for _, box := range s.Boxes[:2] {
		box.Run("systemctl", "start", "db")
	}
	signalUnit(s.Boxes[1], "db", "USR1")
	s.awaitRun(1, 1, false)
	before := s.servers()
	if out, err := s.apply("groups:\n  - name: main\n    services:\n", replicaConfig); err != nil {
		t.Fatal(out)
	}
	s.awaitPromotion(2, 0)
	if after := s.servers(); after[0] == before[0] || after[1] == before[1] {
		t.Errorf("the servers were %v, and are %v", before, after)
	}
}

func TestRestartAndUpgradeLeaveReplicaUnitsAlone(t *testing.T) {
	s := startSiteWith(t, replicaConfig, systemdbox.Options{Units: map[string]string{"db.service": replicaUnit}, Replaceable: true})
	s.awaitPromotion(1, 0)
	before := s.servers()
	s.Install(t, rig.Binary(t))
	for _, box := range s.Boxes[:2] {
		guard := "/proc/" + box.Show("smd-guard", "MainPID") + "/exe"
		if box.Run("readlink", guard) == s.Smd {
			t.Fatal("the guard runs the new program already")
		}
		box.Run("systemctl", "restart", "smd")
		box.Eventually("the guard has been upgraded", func() bool { return box.Run("readlink", guard) == s.Smd })
		box.Run("systemctl", "restart", "smd")
		s.awaitPromotion(1, 0)
	}
	if after, follows := s.servers(), s.Boxes[1].Run("cat", "/run/follows"); after != before || follows != systemdbox.Names[0] {
		t.Errorf("the servers were %v, and are %v; the standby followed %q", before, after, follows)
	}
	signalUnit(s.Boxes[0], "smd", "STOP")
	s.awaitRun(2, 1, false)
}

func TestPromotedUnitThatLingersBlocksTheTakeover(t *testing.T) {
	s := startReplicas(t)
	second := s.Boxes[1]
	second.Run("sh", "-ec", `printf '[Service]\nExecStop=/bin/sh -c "echo undo"\n' >/etc/systemd/system/db.service.d/stop.conf; systemctl daemon-reload`)
	s.Boxes[2].Run(s.Smd, "swact")
	s.awaitRun(2, 1, false)
	second.PowerOff()
	s.await("the takeover is blocked", hasAlarm("takeover-blocked"))
	s.awaitRun(2, 1, false)
}
