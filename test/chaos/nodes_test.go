//go:build chaos

package chaos

import (
	"net/http"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"smd/test/rig"
)

func TestTheStandbyTakesOverFromADeadNodeAndKeepsTheServices(t *testing.T) {
	s := usualSite(t)
	s.active.Kill()
	s.awaitTakeover(s.standby)
	s.standby.Await("the missing standby is an alarm", func(st rig.Status) bool {
		return !st.Member(s.active).Online && len(st.AlarmsOf("no-standby")) == 1
	})

	s.active.Boot()
	s.AwaitHealthy()
	s.staysPut(s.standby)
	s.standby.Kill()
	s.awaitTakeover(s.active)
}

func TestANodeThatRebootsWithinItsLeaseStartsNothingUnderTheOldEpoch(t *testing.T) {
	s := usualSite(t)
	old := s.AwaitRunning("db", s.active)
	s.active.Reboot()
	if answer := s.client.AwaitAnswerFrom(s.active, s.standby); answer.Epoch <= old.Epoch {
		t.Errorf("%s serves under epoch %d, and the epoch before the reboot was %d", answer.Node, answer.Epoch, old.Epoch)
	}
	s.AwaitHealthy()
}

func TestTheDeathOfTheStandbyOrTheWitnessRestartsNothing(t *testing.T) {
	s := newSite(t, rig.Options{Config: rig.WebConfig})
	undisturbed := s.undisturbed()
	// Whichever of them does not lead now will once the other is dead.
	victims := []*rig.Node{s.standby, s.witness}
	if s.Leader() == s.witness {
		victims = []*rig.Node{s.witness, s.standby}
	}
	for _, victim := range victims {
		victim.Kill()
		s.Throughout(longEnough, "the active is undisturbed without "+victim.Name, undisturbed)
		victim.Boot()
		s.AwaitHealthy()
	}
}

func TestAPowerCutOfEveryNodeLosesNothingAcknowledged(t *testing.T) {
	s := newSite(t, rig.Options{Config: services, Disks: true})
	s.witness.MustSmd("swact")
	s.awaitTakeover(s.standby)
	s.witness.MustSmd("service", "stop", "agent")
	agents := len(s.Runs("agent"))

	s.PowerCut()
	s.Boot()
	s.awaitTakeover(s.standby)
	if st := s.AwaitHealthy(); len(st.AlarmsOf("service-stopped")) != 1 || len(s.Running("agent")) > 0 {
		t.Errorf("the order to stop the agent was lost:\n%s", st)
	}
	if len(s.Runs("agent")) != agents {
		t.Error("the stopped agent started while the cluster came back")
	}
}

func TestAMachinePausedForLessThanItsLeaseStaysActive(t *testing.T) {
	s := usualSite(t)
	undisturbed := s.undisturbed()
	s.active.Freeze()
	time.Sleep(lease / 4)
	s.active.Thaw()
	s.Throughout(longEnough, "nothing moves", undisturbed)
	s.client.AwaitAnswerFrom(s.active)
}

func TestAMachinePausedPastItsLeaseYieldsAndClientsFindTheNewOwner(t *testing.T) {
	s := usualSite(t)
	s.active.Freeze()
	s.client.AwaitAnswerFrom(s.standby)
	s.active.Thaw()
	s.awaitTakeover(s.standby)
	s.AwaitHealthy()

	// Pretend that the old owner announced the address last. Only a new announcement corrects an idle client.
	s.client.Stop()
	s.Client.MustRun("ip", "neighbour", "replace", s.VIP, "dev", "eth0", "nud", "stale", "lladdr", mac(s.active))
	s.Eventually("the client's neighbour cache names the owner", func() bool { return neighbour(t, s.Client, s.VIP) == mac(s.standby) })
}

func mac(n *rig.Node) string { return n.Link("eth0").Attrs().HardwareAddr.String() }

func neighbour(t *testing.T, h *rig.Host, ip string) string {
	t.Helper()
	entries, err := h.Netlink.NeighList(h.Link("eth0").Attrs().Index, netlink.FAMILY_ALL)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		if e.IP.String() == ip {
			return e.HardwareAddr.String()
		}
	}
	return ""
}

func TestASingleNodeNeedsNoSetUpAndSurvivesAReboot(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: services, Nodes: []string{"alone"}})
	n := c.Nodes[0]
	client := c.Probe(rig.Cheap)
	first := client.AwaitAnswerFrom(n)
	n.Reboot()
	if second := client.AwaitAnswerFrom(n); second.Epoch <= first.Epoch {
		t.Errorf("the epoch went from %d to %d", first.Epoch, second.Epoch)
	}
	if code, body := c.Client.Get("http://" + n.HTTP + "/active"); code != http.StatusOK {
		t.Errorf("/active answers %d: %s", code, body)
	}
}
