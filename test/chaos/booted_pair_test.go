//go:build chaos

package chaos

import (
	"testing"
	"time"

	"smd/test/rig"
)

// refusesToFence orders a fence on a node that has booted.
func refusesToFence(t *testing.T, booted, peer *rig.Node) {
	t.Helper()
	booted.Await("it has no quorum", rig.Raised("no-quorum"))
	if acceptedOrRefusedFor(t, "could fence at once", booted.Smd("node", "fence", peer.Name)) {
		t.Fatal("the order was taken")
	}
}

func TestAPairThatHasBootedFencesOnlyANodeThatIsOff(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers, Fences: true, FenceDelay: time.Second})
	first, second := c.Nodes[0], c.Nodes[1]
	keepQuorum(c, time.Second)
	c.PowerCut()
	for _, n := range c.Nodes {
		n.PowerOn()
		n.Isolate()
		n.Boot()
	}
	refusesToFence(t, first, second)
	refusesToFence(t, second, first)
	first.Kill()
	second.MustSmd("node", "fence", first.Name)
	c.AwaitRunning("web", second)
}

// The active lets its turns pass until its disk works again, which may be just as the other's power-off is on its way.
func TestABootedNodeFencesNoPeerThatAHungDiskKeepsQuiet(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers, Fences: true, FenceDelay: time.Second, Disks: true})
	first, second := c.Nodes[0], c.Nodes[1]
	keepQuorum(c, time.Second)
	first.HangDisk()
	second.SpawnSmd("service", "unmanage", "vip") // only a write shows the fault
	first.Await("its disk is in trouble", rig.Raised("disk"))
	second.Kill()
	second.PowerOn()
	second.Isolate()
	second.Boot()
	refusesToFence(t, second, first)
	first.MendDisk()
	neverBothOff(t, c)
	wantFences(t, c, "controller-0 fenced controller-1")
}
