//go:build chaos

package chaos

import (
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

// onSecondCard has the address on eth1, which the daemons can do without.
const onSecondCard = `
groups:
  - name: main
    services:
      - name: vip
        ip: {address: 198.51.100.100/24, interface: eth1}
      - name: web
        exec: {command: [$STANDIN]}
        needs: [vip]
`

func TestADomainLeavesADeadCardUnlessThePeerIsNoBetter(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{TwoLinks: true, Config: onSecondCard})
	first, second := c.Active(), c.Standby()
	second.Unplug(1)
	s := first.Await("the standby's card is an alarm", rig.Raised("node-check-failing"))
	if len(s.Domains[0].Standbys) > 0 {
		t.Errorf("a failover is said to work: %s", s)
	}
	first.Unplug(1)
	first.Await("both cards are alarms", func(s rig.Status) bool { return len(s.AlarmsOf("node-check-failing")) == 2 })
	c.Throughout(2*time.Second, "the domain stays", func() bool { return c.RunsOn("web", first) })
	second.Plug(1)
	c.AwaitRunning("web", second)
	first.Plug(1)
	c.AwaitHealthy()
	second.Unplug(1)
	c.AwaitRunning("web", first)
}

func TestALateCardCostsNoRestartAndAWaitingStartCanBeStopped(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: strings.ReplaceAll(onSecondCard, "eth1", "late0")})
	c.Boot()
	// Both lack the card, and the one that is last to say so may get the domain.
	first, second := c.Nodes[0], c.Nodes[1]
	if first.Await("a node is active", func(s rig.Status) bool { return s.Active() != "" }).Active() == second.Name {
		first, second = second, first
	}
	starting := func(n *rig.Node) {
		t.Helper()
		n.Await("the start waits", func(s rig.Status) bool { return s.Service("vip", n).State == "enabling" })
	}
	addCard := func(n *rig.Node) {
		n.MustRun("sh", "-c", "ip link add late0 type veth peer name late1; ip link set late1 up; ip link set late0 up")
	}
	starting(first)
	first.MustSmd("swact", "--force", "--timeout", "10s", "--no-wait")
	starting(second)
	addCard(second)
	c.AwaitRunning("web", second)
	addCard(first)
	if s := c.AwaitHealthy(); s.Service("vip", first).Restarts+s.Service("vip", second).Restarts > 0 {
		t.Errorf("the status is %s", s)
	}
}

func TestAnotherHostWithTheAddressIsAnAlarm(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: strings.Replace(rig.WebConfig, "interface: eth0", "interface: eth0, announce: 1s", 1)})
	n := c.Active()
	c.Client.MustRun("ip", "addr", "add", c.VIP+"/32", "dev", "eth0")
	alarm := n.Await("the conflict is an alarm", rig.Raised("address-conflict")).AlarmsOf("address-conflict")[0]
	if mac := c.Client.Link("eth0").Attrs().HardwareAddr.String(); !strings.Contains(alarm.Reason, mac) {
		t.Errorf("%s is missing from %+v", mac, alarm)
	}
	c.Client.MustRun("ip", "addr", "del", c.VIP+"/32", "dev", "eth0")
	if s := c.AwaitHealthy(); s.Domains[0].Epoch != 1 {
		t.Errorf("the domain has moved: %s", s)
	}
}

func TestAnInterfaceThatAServiceMakesIsNoFaultOfTheStandby(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `
groups:
  - name: main
    services:
      - {name: tunnel, exec: {command: [sh, -c, "ip link add made0 type veth peer name made1; ip link set made1 up; ip link set made0 up; exec sleep infinity"]}}
      - {name: second, ip: {address: 203.0.113.2/24, interface: made0}, needs: [first]}
      - {name: first, ip: {address: 203.0.113.1/24, interface: made0}, needs: [tunnel]}
`})
	n := c.Active()
	c.Throughout(time.Second, "no alarm is raised", func() bool { return len(n.Status().Alarms) == 0 })
	n.MustSmd("swact")
}
