//go:build chaos

package ops

import (
	"net"
	"os"
	"syscall"
	"testing"

	"smd/test/rig"
)

// startAlone starts the first node as a cluster of one, with no certificates. The function gives it some.
func (s *site) startAlone() (certify func()) {
	first := s.Nodes[0]
	issued := first.TLSDir
	s.members = s.Nodes[:1]
	first.TLSDir = s.Path("first-tls")
	s.WriteFile("smd.yaml", "cluster: test\nnodes: [{name: "+first.Name+"}]\n"+s.body)
	first.Boot()
	s.settle()
	return func() { rig.Must(s.t, os.Symlink(issued, first.TLSDir)) }
}

func TestGrowsFromOneNodeToFiveAndShrinks(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{Nodes: []string{"controller-0", "controller-1", "witness", "controller-2", "witness-2"}, Config: rig.WebConfig + `
  - name: everywhere
    mode: all-active
    services: [{name: agent, exec: {command: [$STANDIN, -everywhere]}}]
`})
	first := s.Nodes[0]
	certify := s.startAlone()
	first.ConfigFile = s.WriteFile("stale.yaml", "cluster: test\nnodes: [{name: controller-0}]\n"+s.body)

	s.members = s.Nodes[:2]
	s.refused(first, "needs certificates", "config", "apply", s.WriteFile("next.yaml", s.text()))
	certify()
	contains(t, s.apply(first), "add node controller-1", "still to take it up: controller-1")
	s.Nodes[1].Boot()
	s.settle()

	// These are running before the cluster knows them, so the command waits until they vote.
	for _, size := range []int{3, 5} {
		s.members = s.Nodes[:size]
		s.WriteFile("smd.yaml", s.text())
		for _, n := range s.members {
			if !n.DaemonRuns() {
				n.Boot()
				n.Status()
			}
		}
		s.apply(s.Nodes[1])
		contains(t, first.MustSmd("members"), s.members[size-1].Name+" witness")
		s.settle()
	}

	// Its own file still says that it is alone.
	first.RestartDaemon()
	s.settle()

	gone := s.Nodes[3]
	s.members = s.Nodes[:3]
	s.apply(first)
	s.settle()
	alarm(gone, "node-removed", gone.Name)
	s.Eventually("the removed node has stopped its services", func() bool { return !s.RunsOn("agent", gone) })

	// Two of five are gone and a third dies: only a quorum of the three that are left can carry on.
	s.Nodes[4].Kill()
	gone.Kill()
	s.Nodes[2].Kill()
	first.MustSmd("pause")
	first.MustSmd("resume")

	s.members = s.Nodes[:1]
	s.apply(first)
	s.settle()
	s.Nodes[1].Kill()
	first.MustSmd("pause")
	s.ranOnce("web")
}

func TestReplacesADeadNode(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{Nodes: []string{"controller-0", "controller-1", "witness", "controller-2"}})
	active, dead, witness, spare := s.Nodes[0], s.Nodes[1], s.Nodes[2], s.Nodes[3]
	s.members = s.Nodes[:3]
	s.WriteFile("smd.yaml", s.text())
	for _, n := range s.members {
		n.Boot()
	}
	s.settle()

	// Under the same name, the config does not change.
	dead.Kill()
	dead.Wipe()
	dead.Boot()
	s.settle()

	dead.Kill()
	alarm(active, "node-offline", dead.Name)
	s.refused(active, "would lose quorum", "config", "apply", s.WriteFile("next.yaml", s.Header(active, dead, spare)+s.body))
	s.members = []*rig.Node{active, spare, witness}
	s.apply(active)
	spare.Boot()
	s.settle()
	s.ranOnce("web")

	client := s.Probe(rig.Cheap)
	active.Kill()
	client.AwaitAnswerFrom(spare)
}

func TestChangesAddresses(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	active, standby, witness := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	move := func(n *rig.Node) { n.Address = net.JoinHostPort(n.IP, "7500") }

	// One moves while it is off.
	witness.StopDaemon(syscall.SIGINT)
	move(witness)
	s.apply(active)
	witness.Boot()
	s.settle()

	// The others move at once, live, and the files stay behind.
	move(active)
	move(standby)
	standby.MustSmd("config", "apply", s.WriteFile("next.yaml", s.text()))
	contains(t, witness.MustSmd("members"), active.Address, standby.Address)
	for _, n := range s.Nodes {
		n.RestartDaemon()
		s.settle()
	}
	s.ranOnce("web")
}

func TestOnePulledCableIsAnAlarmAndNoPartition(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{TwoLinks: true, Config: "groups: [{name: main, services: [{name: web, exec: {command: [$STANDIN]}}]}]\n"})
	active, witness := s.Nodes[0], s.Nodes[2]
	for link, number := range []string{"1", "2"} {
		active.Unplug(link)
		if a := alarm(witness, "link-down", "controller-0,witness,"+number); a.ID != "400.005" {
			t.Errorf("the alarm's ID is %q", a.ID)
		}
		active.MustSmd("config", "apply", s.WriteFile("next.yaml", s.text()+"# "+number+"\n"))
		active.Plug(link)
		noAlarm(witness, "link-down")
	}
	s.ranOnce("web")
}
