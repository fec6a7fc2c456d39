//go:build chaos

package drivers

import (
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

// The unit goes from a container to a native daemon, and the container still runs when the node's turn ends.
func TestContainerOfAnEarlierUnitFileIsStillEnded(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(site){
		"at the deadline": func(s site) { signalUnit(s.Boxes[0], "smd", "STOP") },
		"at a swact":      func(s site) { s.Boxes[2].Run(s.Smd, "swact") },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(dir+"/docker", []byte(dockerRun), 0o755); err != nil {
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
