//go:build chaos

package ops

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

// leaveAsSoleVoter makes a node the active, and powers the others off. The witness hands its vote over.
func (s *site) leaveAsSoleVoter(n, former, witness *rig.Node) {
	s.t.Helper()
	former.MustSmd("swact", "--to", n.Name)
	s.AwaitRunning("web", n)
	former.Kill()
	alarm(n, "node-offline", former.Name)
	witness.StopDaemon(syscall.SIGINT)
	witness.Kill()
}

// rescueSpare runs a recovery or a restore on a second machine of a name, and starts it.
func (s *site) rescueSpare(spare *rig.Node, name string, args ...string) {
	s.t.Helper()
	said := spare.Smd(spare.WithPaths(append(args, "--node", name)...)...)
	s.t.Log(said)
	if said.Code != 0 {
		s.t.Fatal("the rescue was refused")
	}
	spare.Boot()
	spare.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
}

// staysSingle watches for longer than a new cluster waits for its last active, which is prefer_previous.
func (s *site) staysSingle(service string) {
	s.t.Helper()
	s.Throughout(8*time.Second, service+" runs once", func() bool { return len(s.Running(service)) == 1 })
}

// backUpAndGrow saves a backup and a snapshot of the first node while the cluster has one controller and a witness,
// and then adds the second controller.
func backUpAndGrow(t *testing.T, config string) (s *site, first, second, witness *rig.Node) {
	t.Helper()
	s = newSite(t, rig.Options{Nodes: []string{"controller-0", "witness", "controller-1"}, Config: config})
	first, witness, second = s.Nodes[0], s.Nodes[1], s.Nodes[2]
	s.members = s.Nodes[:2]
	s.WriteFile("smd.yaml", s.text())
	first.Boot()
	witness.Boot()
	s.settle()
	first.MustSmd("backup", s.Path("backup.json"))
	first.Freeze()
	s.Client.MustRun("cp", "-a", first.DataDir, s.Path("snapshot"))
	first.Thaw()
	s.settle()
	s.members = s.Nodes
	s.apply(first)
	second.Boot()
	s.settle()
	return s, first, second, witness
}

func TestARecoveryFromACopyOfAStandbyWaitsForTheOriginal(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	first, second, witness := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	second.Freeze()
	clone := second.Twin(true)
	second.Thaw()
	s.settle()
	s.leaveAsSoleVoter(second, first, witness)
	s.rescueSpare(clone, second.Name, "recover")
	clone.MustSmd("node", "confirm-down", first.Name)
	s.staysSingle("web")
}

func TestARestoreOnASpareWaitsForItsOwnNameThatOnlyTheFileLists(t *testing.T) {
	t.Parallel()
	s, first, second, witness := backUpAndGrow(t, rig.WebConfig)
	s.leaveAsSoleVoter(second, first, witness)
	spare := second.Twin(false)
	s.rescueSpare(spare, second.Name, "restore", s.Path("backup.json"))
	spare.MustSmd("node", "confirm-down", first.Name)
	s.staysSingle("web")
}

func TestADomainThatIsAddedAfterARecoveryWaitsForTheOldControllers(t *testing.T) {
	t.Parallel()
	const (
		main = "  - {name: main, domain: controller, services: [{name: web, exec: {command: [$STANDIN]}}]}\n"
		one  = "domains: [{name: controller}]\ngroups:\n" + main
		two  = "domains: [{name: controller}, {name: app}]\ngroups:\n" + main +
			"  - {name: app, domain: app, services: [{name: late, exec: {command: [$STANDIN, -listen, ':8081']}}]}\n"
	)
	for name, keepConfig := range map[string]bool{"with the file of that time": false, "with the latest file and keep-config": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, rig.Options{Config: one})
			active, standby, witness := s.Nodes[0], s.Nodes[1], s.Nodes[2]
			args := []string{"recover", "--keep-config"}
			if !keepConfig {
				args = args[:1]
				standby.ConfigFile = s.WriteFile("old.yaml", s.text())
			}
			standby.Isolate()
			alarm(active, "node-offline", standby.Name)
			s.body = two
			s.apply(active)
			s.AwaitRunning("late", active)
			witness.StopDaemon(syscall.SIGINT)
			witness.Kill()
			standby.StopDaemon(syscall.SIGINT)

			t.Log(standby.MustSmd(standby.WithPaths(args...)...))
			standby.Boot()
			standby.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
			if said := standby.Smd("config", "apply", "--no-wait", s.ConfigFile); said.Code == 0 {
				s.staysSingle("late")
				t.Errorf("the change was accepted: %s", said)
			}
		})
	}
}

func TestARecoveryDistrustsCopiesIfOnlyTheFileListsASecondController(t *testing.T) {
	t.Parallel()
	const copies = rig.WebConfig + `
        needs: [db]
      - name: db
        exec: {command: [$STANDIN, -everywhere]}
        replica:
          promote: [/bin/sh, -c, "echo $SMD_NODE >>$DIR/promoted"]
          follow: [/bin/true]
          position: [/bin/sh, -c, "cat $DIR/position@$SMD_NODE || echo 0"]
          interval: 500ms
`
	s, first, second, witness := backUpAndGrow(t, copies)
	first.Await("all is well", rig.AllIsWell)
	first.Kill()
	s.AwaitRunning("web", second)
	s.WriteFile("position@"+second.Name, "500")
	second.Kill()
	witness.Kill()
	promotions := func() int {
		return len(strings.Fields(s.Written("promoted")))
	}
	before := promotions()

	// The directory itself stays, as it does when a machine is rolled back.
	s.Client.MustRun("sh", "-c", `find "$0" -mindepth 1 -delete && cp -a "$1/." "$0"`, first.DataDir, s.Path("snapshot"))
	first.PowerOn()
	t.Log(first.MustSmd(first.WithPaths("recover", "--confirm-down")...))
	first.Boot()
	first.Await("it has a lease", rig.Online(first))
	s.Throughout(8*time.Second, "the stale copy is not promoted", func() bool { return promotions() == before })
}

func TestARecoveryCountsNoFenceThatTheFileHasReplaced(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{
		Nodes: []string{"controller-0", "controller-1", "controller-2", "witness-0", "witness-1"}, Fences: true,
		Config: rig.WebConfig + "domains: [{name: controller, nodes: [controller-0, controller-1]}]\n",
	})
	retired, survivor, third := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	s.AwaitHealthy()
	survivor.Await("all is well", rig.AllIsWell)
	survivor.Kill()
	retired.Kill()
	alarm(third, "node-offline", retired.Name)
	third.MustSmd("node", "confirm-down", retired.Name)

	// The spare has no fence device.
	spare := retired.Twin(false)
	text := rig.ReadFile(t, spare.ConfigFile)
	fence := regexp.MustCompile(`(name: ` + retired.Name + `, .*), fence: .*`)
	latest := s.WriteFile("twin.yaml", fence.ReplaceAllString(text, "$1}"))
	third.MustSmd("config", "apply", "--no-wait", "--force", latest)
	spare.Boot()
	s.Eventually("the spare serves", func() bool { return len(spare.Floating()) > 0 && len(s.Running("web")) == 1 })
	spare.MustSmd("pause")
	for _, n := range s.Nodes[2:] {
		n.Kill()
	}
	spare.Await("it has lost its quorum", rig.Raised("no-quorum"))
	survivor.PowerOn()
	spare.DropFrom(survivor)
	survivor.DropFrom(spare)

	survivor.ConfigFile = latest
	said := survivor.Smd(survivor.WithPaths("recover", "--keep-config")...)
	t.Log(said)
	if said.Code == 0 { // a refusal is right too
		survivor.Boot()
		survivor.Await("it has a lease", rig.Online(survivor))
	}
	s.staysSingle("web")
}
