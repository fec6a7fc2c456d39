//go:build chaos

package chaos

import (
	"testing"

	"smd/test/rig"
)

const cannotStore = "cannot store the config"

// bootCutOff reboots a node whose disk works again, and whose network does not yet.
func bootCutOff(n *rig.Node) {
	n.Kill()
	n.MendDisk()
	n.PowerOn()
	n.Isolate()
	n.Boot()
}

func TestAConfigThatADiskMissesDoublesNoAllActiveService(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*rig.Node){"full": (*rig.Node).FillDisk, "hung": (*rig.Node).HangDisk} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: agentOnSecond, Disks: true})
			first, second := c.Nodes[0], c.Nodes[1]
			apply := func(body string) rig.Result {
				return first.Smd("config", "apply", "--force", c.WriteFile("next.yaml", c.Header(c.Nodes...)+body))
			}
			fail(second)
			if r := apply(agentOnSecond + "# It takes nothing from the node.\n"); r.Code != 0 {
				t.Fatal(r)
			}
			if acceptedOrRefusedFor(t, cannotStore, apply(agentless)) {
				t.Log(apply(agentInDomain))
				bootCutOff(second)
				agentRunsOnce(c)
				return
			}
			second.MendDisk()
			for _, body := range []string{agentless, agentInDomain} {
				if r := apply(body); r.Code != 0 {
					t.Fatal(r)
				}
			}
			bootCutOff(second)
			agentRunsOnce(c)
		})
	}
}

// Nobody talks to a removed node, so it needs no partition to go by its old config.
func TestARemovalThatADiskMissesDoublesNoAllActiveService(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond, Nodes: rig.ThreeControllers, Disks: true})
	first, removed := c.Nodes[0], c.Nodes[1]
	rest := c.Header(first, c.Nodes[2])
	removed.FillDisk()
	if !acceptedOrRefusedFor(t, cannotStore, first.Smd("config", "apply", c.WriteFile("next.yaml", rest+agentless))) {
		return
	}
	first.Await("its vote is gone", func(s rig.Status) bool { return len(s.Nodes) == 2 && len(c.Running("agent")) == 0 })
	floating := c.WriteFile("next.yaml", rest+agentInDomain)
	c.Eventually("the change is accepted", func() bool { return first.Smd("config", "apply", floating).Code == 0 })
	c.Throughout(longEnough, "the agent runs once", func() bool { return len(c.Running("agent")) <= 1 })
	removed.Kill()
	removed.MendDisk()
	removed.Boot()
	agentRunsOnce(c)
}

func TestAConfigThatADiskMissesLetsNoNodeTakeAnAddressThatNeedsQuorum(t *testing.T) {
	t.Parallel()
	const address = "groups:\n  - name: main\n    services:\n      - {name: vip, ip: {address: $VIP/24, interface: eth0}}\n"
	c := rig.Start(t, rig.Options{Config: address + "domains: [{name: controller, quorum: optional}]\n", Disks: true})
	first, second := c.Nodes[0], c.Nodes[1]
	second.HangDisk()
	if !acceptedOrRefusedFor(t, cannotStore, first.Smd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+address))) {
		return
	}
	bootCutOff(second)
	second.Split()
	c.Throughout(2*longEnough, "the address is in one place", func() bool { return len(second.Floating()) == 0 })
}

func TestAWipedNodeStartsNothingByAnOldFile(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond})
	first, second := c.Nodes[0], c.Nodes[1]
	first.MustSmd("config", "apply", c.WriteFile("without.yaml", c.Header(c.Nodes...)+agentless))
	first.MustSmd("config", "apply", c.WriteFile("floating.yaml", c.Header(c.Nodes...)+agentInDomain))
	second.Kill()
	second.Wipe()
	second.PowerOn()
	second.Isolate()
	second.Boot()
	agentRunsOnce(c)
}
