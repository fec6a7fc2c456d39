//go:build chaos

package chaos

import (
	"testing"
	"time"

	"smd/test/rig"
)

// The first command seems to hang, so the operator tries the other node.
func TestFencesFromBothSidesOfAPairThatHasBootedLeaveOneOn(t *testing.T) {
	t.Parallel()
	const delay = 3 * time.Second
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers, Fences: true, FenceDelay: delay})
	first, second := c.Nodes[0], c.Nodes[1]
	c.PowerCut()
	for _, n := range c.Nodes {
		n.SlowFence()
		n.PowerOn()
		n.Isolate()
		n.Boot()
	}
	for _, n := range c.Nodes {
		n.Await("it has no quorum", rig.Raised("no-quorum"))
	}
	first.SpawnSmd("node", "fence", second.Name)
	c.Throughout(delay, "nothing is fenced", c.Unfenced)
	second.SpawnSmd("node", "fence", first.Name)
	neverBothOff(t, c)
}
