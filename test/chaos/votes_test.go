//go:build chaos

package chaos

import (
	"os"
	"syscall"
	"testing"

	"smd/test/rig"
)

// servesOn checks that the one run of web on a node outlasts what another node has just done.
func servesOn(t *testing.T, c *rig.Cluster, survivor *rig.Node) {
	t.Helper()
	c.AwaitRunning("web", survivor)
	runs := len(c.Runs("web"))
	c.Throughout(2*lease, "web runs on", func() bool { return c.RunsOn("web", survivor) && len(c.Runs("web")) == runs })
}

func shutDown(n *rig.Node) {
	n.StopDaemon(syscall.SIGINT)
	n.Kill()
}

// Each cluster has no vote to spare.
func eachWithoutASpareVote(t *testing.T, test func(t *testing.T, c *rig.Cluster, active, standby *rig.Node)) {
	t.Run("two nodes", func(t *testing.T) {
		t.Parallel()
		c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers})
		test(t, c, c.Active(), c.Standby())
	})
	t.Run("witness down", func(t *testing.T) {
		t.Parallel()
		c := rig.Start(t, rig.Options{Config: rig.WebConfig})
		active, standby, witness := c.Active(), c.Standby(), c.Node("witness")
		witness.Kill()
		active.Await("the witness is missed", rig.Offline(witness))
		test(t, c, active, standby)
	})
}

func awaitVote(n *rig.Node) {
	n.Await("it votes again", func(s rig.Status) bool { return s.Quorum && s.Member(n).Online && s.Member(n).Voter })
}

func TestAShutdownNeverStopsTheSurvivor(t *testing.T) {
	t.Parallel()
	eachWithoutASpareVote(t, func(t *testing.T, c *rig.Cluster, active, standby *rig.Node) {
		shutDown(standby)
		servesOn(t, c, active)
		standby.Boot()
		awaitVote(standby)
		shutDown(active)
		servesOn(t, c, standby)
		if runs := c.Runs("web"); len(runs) != 2 {
			t.Errorf("web has run %d times, and not once on each node", len(runs))
		}
	})
}

func TestALockedNodeCanBePoweredOff(t *testing.T) {
	t.Parallel()
	eachWithoutASpareVote(t, func(t *testing.T, c *rig.Cluster, active, standby *rig.Node) {
		active.MustSmd("lock", active.Name)
		active.Kill()
		servesOn(t, c, standby)
		active.Boot()
		standby.MustSmd("unlock", active.Name)
		awaitVote(active)
	})
}

func TestASlowRestartOfTheStandbyStopsNothing(t *testing.T) {
	t.Parallel()
	eachWithoutASpareVote(t, func(t *testing.T, c *rig.Cluster, active, standby *rig.Node) {
		standby.StopDaemon(syscall.SIGTERM)
		servesOn(t, c, active)
		standby.Boot()
		awaitVote(standby)
	})
}

func TestTwoNodesThatShutDownAtOnceLeaveTheThirdServing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig})
	active := c.Active()
	for _, n := range active.Peers() {
		n.SignalDaemon(syscall.SIGINT)
	}
	servesOn(t, c, active)
	for _, n := range active.Peers() {
		n.Reboot()
	}
	c.AwaitHealthy()
	active.Kill()
	c.AwaitRunning("web", c.Nodes[1])
}

func TestALockedNodeCanBePoweredOffWhileTheOtherReboots(t *testing.T) {
	t.Parallel()
	eachWithoutASpareVote(t, func(t *testing.T, c *rig.Cluster, active, standby *rig.Node) {
		active.MustSmd("lock", standby.Name)
		shutDown(active)
		standby.Kill()
		active.Boot()
		c.AwaitRunning("web", active)
	})
}

func TestALockedNodeCanBePoweredOffWhileTheOtherRestartsItsDaemon(t *testing.T) {
	t.Parallel()
	eachWithoutASpareVote(t, func(t *testing.T, c *rig.Cluster, active, standby *rig.Node) {
		active.MustSmd("lock", standby.Name)
		active.StopDaemon(syscall.SIGTERM)
		standby.Kill()
		active.Boot()
		active.Await("it has quorum", func(s rig.Status) bool { return s.Quorum })
		servesOn(t, c, active)
	})
}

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

// The snapshot is from a shutdown of every node, so its store says that the node is the only voter.
func TestASoleVoterFromASnapshotYieldsToAPeerThatHasMore(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers})
	reverted, active := c.Nodes[0], c.Nodes[1]
	shutDown(active)
	shutDown(reverted)
	c.Client.MustRun("cp", "-a", reverted.DataDir, c.Path("snapshot"))
	c.Boot()
	c.AwaitHealthy()
	awaitVote(active)
	reverted.MustSmd("swact")
	active.MustSmd("pause")
	reverted.Kill()
	reverted.Wipe()
	rig.Must(t, os.Rename(c.Path("snapshot"), reverted.DataDir))
	reverted.Boot()
	c.Throughout(2*longEnough, "the services stay where they are", func() bool { return c.RunsOn("web", active) && !c.RunsOn("web", reverted) })
}
