//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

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
	recoverOn(t, second, second.ConfigFile)
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	spare := first.Twin(false)
	second.MustSmd("config", "apply", "--no-wait", "--force", spare.ConfigFile)
	spare.Boot()
	second.Await("the spare is online", rig.Online(first))
	c.Throughout(longEnough, "busy runs once", func() bool { return len(c.Running("busy")) == 1 })
}

func TestACloneTakesNothingFromItsOriginal(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true})
	first := c.Nodes[0]
	first.StopDaemon(syscall.SIGTERM)
	clone := first.Twin(true)
	clone.Boot()
	clone.Await("the clone has heard from the cluster", func(s rig.Status) bool { return s.Quorum })
	c.Throughout(longEnough, "the service is left alone", func() bool { return len(c.Runs("web")) == 1 })
	first.Boot()
	clone.Await("the clone says why it runs nothing", rig.Raised("name-taken"))
	if runs := c.Runs("web"); len(runs) != 1 || !runs[0].Alive {
		t.Errorf("the service's runs are %+v", runs)
	}
}

func TestASpareFreesNoEpochOfTheNodeThatItReplaces(t *testing.T) {
	t.Parallel()
	twinFreesNoEpoch(t, false)
}

// The rig's nodes have one firmware, as some boards of one model and some copies of a virtual machine do.
func TestACloneFreesNoEpochOfItsOriginal(t *testing.T) {
	t.Parallel()
	twinFreesNoEpoch(t, true)
}

func twinFreesNoEpoch(t *testing.T, clone bool) {
	c := startBusy(t, rig.Options{Config: assuming("10m"), Etcd: true})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+first.Name, "fails")
	first.Unplug(0)
	second.Await("the takeover waits", rig.Raised("no-active"))
	first.Twin(clone).Boot()
	second.Await("the twin is online", rig.Online(first))
	c.Throughout(longEnough, "nothing starts", func() bool { return len(c.Runs("web")) == 1 })

	first.Kill()
	c.WriteFile("stop@"+first.Name, "0")
	second.MustSmd("node", "confirm-down", first.Name, "--epoch", "1")
	c.Eventually("the domain runs again", func() bool { return len(c.Running("web")) == 1 })
}

func TestASpareDoesNotHearForItsOriginalThatQuorumIsRequired(t *testing.T) {
	t.Parallel()
	const address = "groups:\n  - name: main\n    services:\n      - {name: vip, ip: {address: $VIP/24, interface: eth0}}\n"
	c := rig.Start(t, rig.Options{Etcd: true, Config: address + "domains: [{name: controller, quorum: optional}]\n"})
	first, second := c.Nodes[0], c.Nodes[1]
	required := c.WriteFile("next.yaml", c.Header(c.Nodes...)+address)
	// The spare listens at another address, so only --force gets past the trial of the config on it.
	second.Isolate()
	first.Await("the second is offline", rig.Offline(second))
	if r := first.Smd("config", "apply", "--force", required); r.Code == 0 {
		t.Fatal("the change was accepted even without a spare")
	}
	second.Twin(false).Boot()
	first.Await("the spare has settled", rig.Status.Settled)
	rig.WantText(t, "the refusal", first.Smd("config", "apply", "--force", required).String(), "confirm-down controller-1@earlier")
	first.MustSmd("config", "apply", "--force", c.WriteFile("none.yaml", c.Header(c.Nodes...)+agentless))
	rig.WantText(t, "the refusal of a later change", first.Smd("config", "apply", "--force", required).String(), "confirm-down controller-1@earlier")
	second.Kill()
	first.MustSmd("node", "confirm-down", "controller-1@earlier")
	first.MustSmd("config", "apply", "--force", required)
}
