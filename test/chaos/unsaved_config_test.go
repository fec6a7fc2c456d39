//go:build chaos

package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

const cannotStore = "cannot store the config"

// bulk keeps a config out of the odd block that a full disk has left.
var bulk = "# " + strings.Repeat("x", 256<<10) + "\n"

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
	removed.HangDisk()
	r := first.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(first, c.Nodes[2])+agentless))
	rig.WantText(t, "the refusal", r.String(), cannotStore)
}

// The disk has room for the config that the node runs, so it passes the trial.
func TestARemovedNodeIsRememberedUntilItsDiskKnows(t *testing.T) {
	t.Parallel()
	for _, then := range []string{"reboot", "mend"} {
		t.Run(then, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: agentOnSecond, Nodes: rig.ThreeControllers, Disks: true})
			first, removed := c.Nodes[0], c.Nodes[1]
			rest := c.Header(first, c.Nodes[2])
			room := filepath.Join(filepath.Dir(removed.DataDir), "room")
			rig.Must(t, os.WriteFile(room, make([]byte, 64<<10), 0o600))
			removed.FillDisk()
			rig.Must(t, os.Remove(room))
			c.Client.MustRun("sync", "--file-system", removed.DataDir)
			first.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", rest+agentless+bulk))
			c.Eventually("the agent has stopped", func() bool { return len(c.Running("agent")) == 0 })
			floating := c.WriteFile("next.yaml", rest+agentInDomain+bulk)
			accepted := func() bool { return first.Smd("config", "apply", "--no-wait", floating).Code == 0 }
			if then == "mend" {
				removed.MendDisk()
				c.Eventually("the change is accepted", accepted)
			} else {
				rig.Poll(longEnough, accepted)
			}
			bootCutOff(removed)
			agentRunsOnce(c)
		})
	}
}

func TestAConfigThatADiskMissesLetsNoNodeTakeAnAddressThatNeedsQuorum(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: optionalAddress, Disks: true})
	first, second := c.Nodes[0], c.Nodes[1]
	second.HangDisk()
	if !acceptedOrRefusedFor(t, cannotStore, first.Smd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentless))) {
		return
	}
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+oneAddress))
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

// returnWithFullDisk lets a node that was cut off follow the changes that it has missed, and store none.
func returnWithFullDisk(c *rig.Cluster, n *rig.Node) {
	n.FillDisk()
	c.Heal()
	c.Nodes[0].Await("the node is back", rig.Online(n))
	c.Nodes[0].Await("its disk is in trouble", rig.Raised("disk"))
}

func TestANodeThatCaughtUpOnAFullDiskIsNotForgotten(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"online", "offline"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: agentOnSecond, Nodes: rig.ThreeControllers, Disks: true})
			first, removed := c.Nodes[0], c.Nodes[1]
			removed.Isolate()
			first.Await("the node is lost", rig.Offline(removed))
			first.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentless+bulk))
			returnWithFullDisk(c, removed)
			first.Await("the agent is forgotten", func(s rig.Status) bool { return s.Settled() && len(c.Running("agent")) == 0 })
			refusal := cannotStore
			if how == "offline" {
				refusal = "may still run all-active services"
				removed.Kill()
				first.Await("the node is lost", rig.Offline(removed))
			}
			rest := c.Header(first, c.Nodes[2])
			if !acceptedOrRefusedFor(t, refusal, first.Smd("config", "apply", c.WriteFile("next.yaml", rest+agentless+bulk))) {
				return
			}
			floating := c.WriteFile("next.yaml", rest+agentInDomain+bulk)
			c.Eventually("the change is accepted", func() bool { return first.Smd("config", "apply", floating).Code == 0 })
			removed.Kill()
			removed.MendDisk()
			removed.Boot()
			agentRunsOnce(c)
		})
	}
}

const (
	oneAddress      = "groups:\n  - name: main\n    services:\n      - {name: vip, ip: {address: $VIP/24, interface: eth0}}\n"
	optionalAddress = oneAddress + "domains: [{name: controller, quorum: optional}]\n"
)

// The new witness is not on yet, so the change waits a moment for it after the other nodes have answered.
func TestANodeThatIsLostDuringAChangeTakesNoAddressThatNeedsQuorum(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig.Node){"power cut": bootCutOff, "split": (*rig.Node).Isolate} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: optionalAddress, Disks: true})
			first, second := c.Nodes[0], c.Nodes[1]
			first.Await("it is the active", func(s rig.Status) bool { return s.Active() == first.Name })
			later := &rig.Node{Host: c.NewHost("witness-2", 50), Witness: true}
			later.Address = later.IP + ":7420"
			later.Split()
			next := c.WriteFile("next.yaml", c.Header(append(slices.Clone(c.Nodes), later)...)+oneAddress)
			apply := first.SpawnSmd("config", "apply", "--no-wait", next)
			time.Sleep(600 * time.Millisecond)
			lose(second)
			second.Split()
			if acceptedOrRefusedFor(t, "remove the address in one change|would not hear of this change", apply.Wait()) {
				c.Throughout(2*longEnough, "the address is in one place", func() bool { return len(second.Floating()) == 0 })
			}
		})
	}
}

func TestQuorumBecomesRequiredInTwoChanges(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: optionalAddress, Disks: true})
	first, second := c.Active(), c.Standby()
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentless))
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+oneAddress))
	bootCutOff(second)
	second.Split()
	c.Throughout(2*longEnough, "the address is in one place", func() bool { return len(first.Floating()) == 1 && len(second.Floating()) == 0 })
}

func TestANodeThatCaughtUpOnAFullDiskTakesNoAddressThatNeedsQuorum(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: optionalAddress, Disks: true})
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	first.Await("the node is lost", rig.Offline(second))
	first.MustSmd("node", "confirm-down", second.Name)
	first.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentless+bulk))
	second.PowerOn()
	second.Isolate()
	second.Boot()
	second.Status()
	returnWithFullDisk(c, second)
	first.Await("the node has caught up", rig.Status.Settled)
	second.Kill()
	first.Await("the node is lost", rig.Offline(second))
	if !acceptedOrRefusedFor(t, "whenever it runs", first.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(c.Nodes...)+oneAddress+bulk))) {
		return
	}
	bootCutOff(second)
	second.Split()
	c.Throughout(2*longEnough, "the address is in one place", func() bool { return len(second.Floating()) == 0 })
}

// The file is from before controller-0 was added, so the node takes no config on the word of that one.
func TestANodeThatRefusesTheConfigStartsNothingThatADomainHas(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond, Nodes: append(slices.Clone(rig.ThreeControllers), "witness")})
	first, second, retired, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Nodes[3]
	header := c.Header(first, second, witness)
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+agentOnSecond))
	retired.Kill()
	second.Kill()
	first.Await("the node is lost", rig.Offline(second))
	first.MustSmd("node", "confirm-down", second.Name)
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+agentless))
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+agentInDomain))
	second.Wipe()
	second.ConfigFile = c.WriteFile("old.yaml", c.Header(second, retired, witness)+agentOnSecond)
	second.Boot()
	first.Await("the node refuses the config", rig.Raised("config-unvouched"))
	agentRunsOnce(c)
}
