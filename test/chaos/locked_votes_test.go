//go:build chaos

package chaos

import (
	"testing"

	"smd/test/rig"
)

func TestALockedNodeOfAPairCanBePoweredOffWhileTheOtherReboots(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	active, standby := c.Active(), c.Standby()
	active.MustSmd("lock", standby.Name)
	shutDown(active)
	standby.Kill()
	active.Boot()
	// It cannot know what its peer did meanwhile, so it needs the operator's word. A node without a vote would refuse that.
	c.Eventually("the peer is confirmed down", func() bool {
		return c.RunsOn("web", active) || active.Smd("node", "confirm-down", standby.Name).Code == 0
	})
	c.AwaitRunning("web", active)
}

func TestALockedNodeThatWasWipedVotesAgain(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig})
	active, standby := c.Active(), c.Standby()
	active.MustSmd("lock", standby.Name)
	shutDown(standby)
	standby.Wipe()
	standby.Boot()
	awaitVote(standby)
	servesOn(t, c, active)
	c.Node("witness").Kill()
	servesOn(t, c, active)
}

func TestARemovedNodeCanBeShutDownAtOnce(t *testing.T) {
	t.Parallel()
	eachWithoutASpareVote(t, func(t *testing.T, c *rig.Cluster, active, standby *rig.Node) {
		active.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(active)+rig.WebConfig))
		standby.Await("it knows that it was removed", rig.Raised("node-removed"))
		shutDown(standby)
		servesOn(t, c, active)
	})
}
