//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func TestARestartOfTheActivesDaemonKeepsTheTurnsOfAPairApart(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	unfenced := breakSlowFences(c)
	first.Isolate()
	cut := time.Now()
	c.Throughout(time.Second, "nothing is fenced", unfenced)
	first.StopDaemon(syscall.SIGTERM)
	c.Throughout(time.Until(cut.Add(rig.FenceDelay+500*time.Millisecond)), "nothing is fenced", unfenced)
	first.Boot()
	c.Throughout(time.Until(cut.Add(11*time.Second)), "nothing is fenced", unfenced)
	for _, n := range c.Nodes {
		n.MendFence()
		n.SlowFence()
	}
	c.Eventually("a node is off", func() bool { return !first.On() || !second.On() })
	c.Throughout(4*time.Second, "the other stays on", func() bool { return first.On() || second.On() })
}

func TestARemovedAssumptionCountsDuringATakeover(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("8s"), Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+first.Name, "fails")
	first.BreakFence()
	first.Isolate()
	second.Await("the takeover waits", rig.Raised("no-active"))
	applyEdited(t, c, second, []string{assuming("8s"), ""}, "--no-wait")
	staysDown(c, second, 12*time.Second)
}

func TestAHolderThatIsConfirmedDownAndRemovedBlocksNothing(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	second.MustSmd("pause")
	first.Kill()
	second.Await("the active is offline", rig.Offline(first))
	second.MustSmd("node", "confirm-down", first.Name)
	second.MustSmd("config", "apply", "--no-wait", "--force", c.WriteFile("next.yaml", c.Header(c.Nodes[1:]...)+busyConfig))
	second.MustSmd("resume")
	if !rig.Poll(8*time.Second, func() bool { return c.RunsOn("web", second) }) {
		t.Fatalf("no takeover:\n%s\n%s", second.Status(), second.Smd("node", "confirm-down", first.Name))
	}
}

// spareAgent is the spare's own power switch.
const spareAgent = `#!/bin/sh
case $(cat) in
*action=off*) touch $DIR/spare-off ;;
*action=status*) [ ! -e $DIR/spare-off ] || exit 2 ;;
*) exit 1 ;;
esac
`

func TestAFenceOfASpareFreesNothingOfTheNodeThatItReplaces(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true, Etcd: true})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+first.Name, "fails")
	first.BreakFence()
	first.Unplug(0)
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	spare := first.Twin(false)
	spare.Boot()
	second.Await("the spare is online", rig.Online(first))
	text := rig.ReadFile(t, spare.ConfigFile)
	edited := strings.Replace(text, c.Path("fence/agent"), c.WriteFile("spare-agent", spareAgent), 1)
	second.MustSmd("config", "apply", "--no-wait", "--force", c.WriteFile("next.yaml", edited))
	if rig.Poll(15*time.Second, func() bool { return rig.Exists(c.Path("spare-off")) }) {
		spare.Kill()
	}
	staysDown(c, second, 6*time.Second)
}

func TestASpareFreesNoEpochAfterARecovery(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("stop@"+first.Name, "fails")
	first.BreakFence()
	witness.Kill()
	first.Unplug(0)
	second.Reboot()
	second.StopDaemon(syscall.SIGINT)
	t.Log(second.MustSmd("recover", "--config", second.ConfigFile, "--data-dir", second.DataDir, "--node", second.Name, "--yes"))
	second.Boot()
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	spare := first.Twin(false)
	second.MustSmd("config", "apply", "--no-wait", "--force", spare.ConfigFile)
	spare.Boot()
	second.Await("the spare is online", rig.Online(first))
	c.Throughout(longEnough, "busy runs once", func() bool { return len(c.Running("busy")) == 1 })
}

const twoDomains = `
domains: [{name: a}, {name: b}]
groups:
  - name: ga
    domain: a
    services:
      - {name: vip, ip: {address: $VIP/24, interface: eth0}}
  - name: gb
    domain: b
    services:
      - {name: idle, exec: {command: [$STANDIN]}}
`

func TestAnAddressMovesToNoOtherDomainWhileItsHolderRestarts(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: twoDomains})
	first, second := c.Nodes[0], c.Nodes[1]
	second.MustSmd("swact", "--domain", "b", "--to", second.Name)
	first.StopDaemon(syscall.SIGTERM)
	renumbered := c.Header(c.Nodes...) + strings.Replace(twoDomains, "$VIP/24", "192.0.2.222/24", 1)
	second.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", renumbered))
	reused := renumbered + "      - {name: vip-b, ip: {address: $VIP/24, interface: eth0}}\n"
	t.Log(second.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", reused)))
	c.Throughout(5*time.Second, "one node has the address", func() bool { return len(first.Floating()) == 0 || len(second.Floating()) == 0 })
}
