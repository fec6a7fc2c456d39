//go:build chaos

package drivers

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"smd/test/rig"
	"smd/test/systemdbox"
)

// So it is with Debian's redis.service, which exists only while redis-server.service is enabled.
func TestUnitThatLosesItsAliasIsStillStopped(t *testing.T) {
	s := startSiteWith(t, "groups: [{name: main, services: [{name: other, exec: {command: [sleep, '600']}}]}]\n", systemdbox.Options{
		Units: map[string]string{"db-server.service": dbUnit + "[Install]\nAlias=db.service\n"},
	})
	first := s.Boxes[0]
	for _, b := range s.Boxes[:2] {
		b.Run("systemctl", "enable", "db-server")
	}
	first.Eventually("all is well", func() bool { return first.Command(s.Smd, "status", "--check").Run() == nil })
	if out, err := s.apply("{name: other,", "{name: db, systemd: {unit: db}}, {name: other,"); err != nil {
		t.Fatal(out)
	}
	s.awaitRun(1, 0, false)
	first.Run("systemctl", "disable", "db-server")
	s.awaitRun(2, 1, false)
}

// 'systemctl revert' undoes a 'systemctl edit', and takes every other drop-in with it.
func TestRevertedUnitStaysOffARebootedNode(t *testing.T) {
	s := startSite(t, "")
	first, second := s.Boxes[0], s.Boxes[1]
	s.awaitRun(1, 0, true)
	revertAndPowerOff := func(b *systemdbox.Box) {
		b.Run("systemctl", "add-wants", "multi-user.target", "db")
		b.Run("systemctl", "revert", "db")
		// That is less than the time between two probes.
		rig.Poll(5*time.Second, func() bool { return strings.Contains(b.Show("db", "DropInPaths"), "zz-smd.conf") })
		b.PowerOff()
	}
	revertAndPowerOff(second)
	second.Boot()
	s.awaitRun(1, 0, true)
	revertAndPowerOff(first)
	s.awaitRun(2, 1, false)
	first.Boot()
	s.awaitRun(2, 1, true)
}

// slowDockerRun takes a moment to pass SIGTERM on, so it cannot outrun a SIGKILL that follows.
var slowDockerRun = strings.Replace(dockerRun, "trap 'systemctl stop", "trap 'sleep 0.3; systemctl stop", 1)

// The unit goes from a container to a native daemon, and the container still runs when the node's turn ends.
func TestContainerOfAnEarlierUnitFileIsStillEnded(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(site){
		"at the deadline": func(s site) { signalUnit(s.Boxes[0], "smd", "STOP") },
		"at a swact":      func(s site) { s.Boxes[2].Run(s.Smd, "swact") },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(dir+"/docker", []byte(slowDockerRun), 0o755); err != nil {
				t.Fatal(err)
			}
			s := startSiteWith(t, "domains: [{name: controller, assume_stopped_after: 5s}]\n"+strings.Replace(oneDB, "db}}", "db}, stop_timeout: 4s}", 1), systemdbox.Options{
				Writable: []string{dir},
				Units:    map[string]string{"db.service": "[Service]\nExecStart=" + dir + "/docker run --rm --name db image\n", "work.service": dbUnit},
			})
			s.awaitRun(1, 0, true)
			for _, b := range s.Boxes[:2] {
				b.Run("sh", "-ec", "(cat "+b.Dir+"/units/work.service; echo KillMode=mixed) >/etc/systemd/system/db.service; systemctl daemon-reload")
			}
			first := s.Boxes[0]
			first.Eventually("smd has seen the new file", func() bool { return first.Show("db", "KillMode") == "mixed" })
			end(s)
			s.awaitRun(2, 1, false)
		})
	}
}

// The native daemon's stop command succeeds, since it finds nothing to stop.
func TestUnitWhoseStopCommandIsReplacedStillHasItRun(t *testing.T) {
	s := startOutside(t)
	for _, b := range s.Boxes[:2] {
		b.Run("sh", "-ec", "(cat "+b.Dir+"/units/work.service; echo RemainAfterExit=yes; echo ExecStop=/bin/sh -c :) >/etc/systemd/system/db.service; systemctl daemon-reload")
	}
	s.Boxes[2].Run(s.Smd, "swact")
	s.awaitRun(2, 1, false)
}

// The stop command is as 'docker compose down': its directory and its variables name the work, and it succeeds if there is none.
func TestWorkIsStoppedInTheSurroundingsOfItsStart(t *testing.T) {
	t.Parallel()
	const (
		unit = "[Service]\nType=oneshot\nRemainAfterExit=yes\nWorkingDirectory=/var/lib\nEnvironment=VERB=stop\nEnvironmentFile=%s/env\n" +
			"ExecStart=/bin/systemctl start work\nExecStop=/bin/sh -c '[ $$PWD/$$NAME != /var/lib/old ] || systemctl $$VERB work'\n"
		rename = "echo NAME=new >env"
	)
	override := func(settings string) string {
		return `printf '[Service]\n` + settings + `\n' >/etc/systemd/system/db.service.d/override.conf; systemctl daemon-reload`
	}
	for name, change := range map[string]string{
		"another directory":             override("WorkingDirectory=/run"),
		"another variable":              override("Environment=VERB=cat"),
		"another command and directory": override(`WorkingDirectory=/run\nExecStop=\nExecStop=/bin/sh -c :`),
		"another environment file":      rename,
		"the same, and a restart":       rename + "; systemctl restart db",
		"the same, and a stop":          "$0 service unmanage db; " + rename + "; systemctl stop db",
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			rig.Must(t, os.WriteFile(dir+"/env", []byte("NAME=old\n"), 0o600))
			s := startSiteWith(t, longAssumption+oneDB, systemdbox.Options{
				Writable: []string{dir},
				Units:    map[string]string{"db.service": fmt.Sprintf(unit, dir), "work.service": dbUnit},
			})
			s.awaitRun(1, 0, true)
			s.Boxes[0].Run("sh", "-ec", "cd "+dir+"; "+change, s.Smd)
			s.Boxes[2].Run(s.Smd, "swact", "--force")
			s.awaitRun(2, 1, false)
		})
	}
}

// The unit goes from 'docker run' to Compose, whose stop command knows nothing of the container that runs.
func TestContainerOfAnEarlierClientIsStillEnded(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/docker", []byte(strings.Replace(slowDockerRun, "\n", "\n[ $1 != compose ] || exit 0\n", 1)), 0o755); err != nil {
		t.Fatal(err)
	}
	s := startSiteWith(t, "domains: [{name: controller, assume_stopped_after: 5s}]\n"+strings.Replace(oneDB, "db}}", "db}, stop_timeout: 4s}", 1), systemdbox.Options{
		Writable: []string{dir},
		Units:    map[string]string{"db.service": "[Service]\nExecStart=" + dir + "/docker run --rm --name db image\n", "work.service": dbUnit},
	})
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	first.Run("sh", "-ec", `printf '[Service]\nExecStart=%s compose up\nExecStop=%s compose down\nKillMode=mixed\n' $0 $0 >/etc/systemd/system/db.service; systemctl daemon-reload`, dir+"/docker")
	first.Eventually("smd has seen the new file", func() bool { return first.Show("db", "KillMode") == "mixed" })
	signalUnit(first, "smd", "STOP")
	s.awaitRun(2, 1, false)
}

// Each change gives the rest of the machine a use for the part.
func TestPartThatSomethingElseComesToWantStaysAPart(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"systemctl enable db", "systemctl enable exporter"} {
		t.Run(command, func(t *testing.T) {
			const install = "[Install]\nWantedBy=multi-user.target\n"
			s := startSiteWith(t, strings.Replace(oneDB, "unit: db", "unit: app.target", 1), systemdbox.Options{Units: map[string]string{
				"app.target":       "[Unit]\nWants=db.service\n",
				"db.service":       dbUnit + install,
				"exporter.service": "[Unit]\nWants=db.service\n[Service]\nExecStart=/bin/sleep 600\n" + install,
			}})
			s.awaitRun(1, 0, true)
			s.Boxes[1].Run("sh", "-ec", command)
			s.Boxes[2].Run(s.Smd, "swact")
			s.awaitRun(2, 1, true)
			s.Boxes[2].Run(s.Smd, "swact")
			s.awaitRun(3, 0, true)
		})
	}
}

// The start takes long, as one that pulls an image does.
func TestStopCommandThatIsReplacedDuringTheStartIsStillRun(t *testing.T) {
	slow := strings.Replace(outsideUnit, "/bin/systemctl start work", "/bin/sh -c 'systemctl start work; until [ -e $DIR/pulled ]; do sleep 0.1; done'", 1)
	s := startSiteWith(t, longAssumption+oneDB, systemdbox.Options{Units: map[string]string{"db.service": slow, "work.service": dbUnit}})
	s.awaitRun(1, 0, false)
	s.Boxes[0].Run("sh", "-ec", `printf '[Service]\nExecStop=\nExecStop=/bin/sh -c :\n' >/etc/systemd/system/db.service.d/override.conf
systemctl daemon-reload; touch $0/pulled`, s.Dir)
	s.awaitRun(1, 0, true)
	s.Boxes[2].Eventually("the swact is done", func() bool { return s.Boxes[2].Command(s.Smd, "swact", "--to", "controller-1").Run() == nil })
	s.awaitRun(2, 1, false)
}

// slowToStop is dbUnit with a stop that outlasts a takeover.
var slowToStop = strings.Replace(dbUnit, "exec sleep 600", `trap "sleep 8; exit" TERM; sleep 600 9>&- & wait`, 1) + "KillMode=mixed\n"

// Nothing in the config shows that the new service runs already, under another domain's active.
func TestRunningPartBecomesNoServiceOfItsOwn(t *testing.T) {
	s := startSiteWith(t, "domains: [{name: a}, {name: b}]\ngroups:\n"+
		"  - {name: ga, domain: a, services: [{name: app, systemd: {unit: app.target}}]}\n"+
		"  - {name: gb, domain: b, services: [{name: other, exec: {command: [sleep, infinity]}}]}\n", systemdbox.Options{
		Units: map[string]string{"app.target": "[Unit]\nWants=db.service\n", "db.service": strings.Replace(slowToStop, "sleep 8", "sleep 2", 1)},
	})
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	first.Run(s.Smd, "swact", "--domain", "b")
	split := []string{"{name: other", "{name: db, systemd: {unit: db}}, {name: other"}
	if out, _ := s.apply(split...); !strings.Contains(out, "db.service runs as a part of app.target") {
		s.awaitRun(2, 1, false)
		t.Fatalf("the change was not refused: %s", out)
	}
	if first.Command(s.Smd, "config", "apply", "--yes", "--no-wait", "--force", s.Dir+"/next.yaml").Run() == nil {
		s.awaitRun(2, 1, false)
		t.Fatal("--force got the change through")
	}
	first.Run(s.Smd, "service", "stop", "app")
	if out, err := s.apply(split...); err != nil {
		t.Fatal(out)
	}
	s.awaitRun(2, 1, false)
}

// So it is when a unit that runs already is given to smd, which first stops it.
func TestLeftoverThatTheActiveIsStoppingEndsWithItsEpoch(t *testing.T) {
	t.Parallel()
	for name, killGuard := range map[string]bool{"at the deadline": false, "with the guard": true} {
		t.Run(name, func(t *testing.T) {
			s := startSiteWith(t, "groups: [{name: main, services: [{name: other, exec: {command: [sleep, '600']}}]}]\n", systemdbox.Options{
				Units: map[string]string{"db.service": slowToStop},
			})
			first := s.Boxes[0]
			first.Eventually("all is well", func() bool { return first.Command(s.Smd, "status", "--check").Run() == nil })
			first.Run("systemctl", "start", "db")
			if out, err := s.apply("{name: other,", "{name: db, systemd: {unit: db}}, {name: other,"); err != nil {
				t.Fatal(out)
			}
			first.Eventually("db is being stopped", func() bool { return first.Show("db", "ActiveState") == "deactivating" })
			signalUnit(first, "smd", "STOP")
			if killGuard {
				signalUnit(first, "smd-guard", "KILL")
			}
			s.awaitRun(2, 1, false)
		})
	}
}
