//go:build chaos

package chaos

import (
	"strings"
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

// The paused active does not fence by itself, so a round without a fence tells the booted standby nothing of its turns.
func TestFencesFromBothSidesOfAPausedPairLeaveOneOnAfterOneHasBooted(t *testing.T) {
	t.Parallel()
	const delay, round = 3 * time.Second, 12 * time.Second
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers, Fences: true, FenceDelay: delay})
	first, second := c.Nodes[0], c.Nodes[1]
	first.MustSmd("pause")
	second.Await("it is paused", func(s rig.Status) bool { return s.Paused })
	keepQuorum(c, delay)
	// The loss is timed so that the active's turns meet those that the standby has by the wall clock.
	lost := time.Now().Add(round).Truncate(round).Add(round/2 - lease - 300*time.Millisecond)
	c.Throughout(time.Until(lost), "nothing is fenced", c.Unfenced)
	second.Kill()
	second.PowerOn()
	second.Isolate()
	second.Boot()
	for _, n := range c.Nodes {
		n.SlowFence()
		n.Await("it has no quorum", rig.Raised("no-quorum"))
	}
	second.SpawnSmd("node", "fence", first.Name)
	c.Throughout(time.Until(lost.Add(2*round-delay)), "nothing is fenced", c.Unfenced)
	first.SpawnSmd("node", "fence", second.Name)
	neverBothOff(t, c)
}

// The standby then takes the active's quiet round for its death, and would carry out an order of its own at any time.
func TestNoFenceFollowsAPauseThatAPowerCutMadeThePeerForget(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers, Fences: true, FenceDelay: time.Second, Disks: true})
	first, second := c.Nodes[0], c.Nodes[1]
	first.MustSmd("pause")
	second.Kill()
	second.PowerOn()
	second.Isolate()
	second.Boot()
	first.Await("it says why it does not fence", func(s rig.Status) bool {
		found := s.AlarmsOf("no-quorum")
		return len(found) == 1 && strings.Contains(found[0].Reason, "paused")
	})
	if second.Await("it answers", func(s rig.Status) bool { return len(s.Nodes) > 0 }).Paused {
		return // its disk was quicker than the power cut, so it is the one to refuse
	}
	if acceptedOrRefusedFor(t, "may have missed", first.Smd("node", "fence", second.Name)) {
		t.Error("the order was taken")
	}
}
