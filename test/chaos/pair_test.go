//go:build chaos

package chaos

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func TestTheActiveOfAPairWinsWheneverTheDevicesReturn(t *testing.T) {
	t.Parallel()
	// The outages end before the standby's first turn, during it, and after it.
	for _, outage := range []time.Duration{5 * time.Second, 7 * time.Second, 9 * time.Second} {
		for how, fail := range map[string]func(*rig.Node){"refused": (*rig.Node).BreakFence, "silent": (*rig.Node).HangFence} {
			t.Run(fmt.Sprint(how, " for ", outage), func(t *testing.T) {
				t.Parallel()
				c := startPair(t)
				first, second := c.Nodes[0], c.Nodes[1]
				for _, n := range c.Nodes {
					n.SlowFence()
					fail(n)
				}
				first.Isolate()
				c.Throughout(outage, "nothing is fenced", c.Unfenced)
				first.MendFence()
				second.MendFence()
				c.Eventually("a node is off", func() bool { return !first.On() || !second.On() })
				wantFences(t, c, "controller-0 fenced controller-1")
				first.Await("the active goes on alone", func(s rig.Status) bool { return s.Quorum })
			})
		}
	}
}

// The standby's last status was answered, and its turn comes while the active's power-off is stuck.
func TestDevicesThatFallSilentAtAPowerOffLeaveOneOn(t *testing.T) {
	t.Parallel()
	const delay = 3 * lease
	c := rig.New(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers, Fences: true, FenceDelay: delay})
	first := c.Nodes[0]
	// The agents must outlast the silence.
	c.WriteFile("smd.yaml", strings.ReplaceAll(rig.ReadFile(t, c.ConfigFile), "timeout: 8s", "timeout: 1m"))
	c.Boot()
	c.AwaitHealthy()
	keepQuorum(c, delay)
	for _, n := range c.Nodes {
		n.HangFenceAtPowerOff()
	}
	first.Isolate()
	c.Eventually("the active sends its power-off", func() bool { return strings.Contains(first.Log(), "is fencing") })
	c.Throughout(2*delay, "nothing is fenced", c.Unfenced)
	for _, n := range c.Nodes {
		n.SlowFence()
		n.MendFence()
	}
	neverBothOff(t, c)
	wantFences(t, c, "controller-0 fenced controller-1")
}

func TestAPairFencesNobodyWhileARemovedNodeStillVotes(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: rig.WebConfig, Nodes: rig.ThreeControllers, Fences: true})
	first, removed, next := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.MakeCerts()
	c.WriteFile("smd.yaml", c.Header(first, removed)+rig.WebConfig)
	first.Boot()
	removed.Boot()
	first.Await("all is well", rig.AllIsWell)
	first.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(first, next)+rig.WebConfig))
	removed.Await("it knows that it was removed", rig.Raised("node-removed"))
	removed.Unplug(0)
	c.Throughout(lease+4*rig.FenceDelay, "nothing is fenced", c.Unfenced)
	if !c.RunsOn("web", first) {
		t.Error("the active has stopped")
	}
}

func TestAPausedStandbyKeepsTheTurnsOfAPairApart(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	second := c.Nodes[1]
	breakSlowFences(c)
	second.Isolate()
	second.Freeze()
	cut := time.Now()
	c.Throughout(2*rig.FenceDelay, "nothing is fenced", c.Unfenced)
	for _, n := range c.Nodes {
		n.MendFence()
	}
	c.Throughout(time.Until(cut.Add(3*rig.FenceDelay)), "nothing is fenced", c.Unfenced)
	second.Thaw()
	neverBothOff(t, c)
}

func neverBothOff(t *testing.T, c *rig.Cluster) {
	t.Helper()
	first, second := c.Nodes[0], c.Nodes[1]
	c.Eventually("a node is off", func() bool { return !first.On() || !second.On() })
	if rig.Poll(4*time.Second, func() bool { return !first.On() && !second.On() }) {
		t.Errorf("both nodes are off: %q", c.Fences())
	}
}

// The order comes on the standby just before the active's turn.
func TestAnOperatorsFenceKeepsTheTurnsOfAPairApart(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*rig.Node){"running": func(*rig.Node) {}, "rebooted": (*rig.Node).Reboot} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startPair(t)
			first, second := c.Nodes[0], c.Nodes[1]
			breakSlowFences(c)
			first.Isolate()
			secondRound := time.Now().Add(lease + 4*rig.FenceDelay)
			meanwhile(second)
			c.Throughout(lease+2*rig.FenceDelay, "nothing is fenced", c.Unfenced)
			for _, n := range c.Nodes {
				n.MendFence()
			}
			c.Throughout(time.Until(secondRound)-1200*time.Millisecond, "nothing is fenced", c.Unfenced)
			second.SpawnSmd("node", "fence", first.Name)
			neverBothOff(t, c)
		})
	}
}

func TestFencesFromBothSidesOfAPausedPairTakeTurns(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	first.MustSmd("pause")
	second.Await("it is paused", func(s rig.Status) bool { return s.Paused })
	first.Isolate()
	for _, n := range c.Nodes {
		n.SlowFence()
		n.Await("it has no quorum", func(s rig.Status) bool { return !s.Quorum })
	}
	first.SpawnSmd("node", "fence", second.Name)
	second.SpawnSmd("node", "fence", first.Name)
	neverBothOff(t, c)
}

func TestFencesFromBothSidesOfAPairThatHasQuorumLeaveOneOn(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	for _, n := range c.Nodes {
		n.SlowFence()
	}
	first.SpawnSmd("node", "fence", second.Name)
	second.SpawnSmd("node", "fence", first.Name)
	neverBothOff(t, c)
}

func TestANodeThatIsBeingFencedDoesNotFenceBack(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	first.HangFence()
	second.MustSmd("node", "fence", first.Name, "--no-wait")
	c.Eventually("the active knows of the fence", func() bool { return strings.Contains(first.MustSmd("events"), "is fencing") })
	first.Isolate()
	c.Throughout(lease+2*rig.FenceDelay, "the standby stays on", second.On)
}

// reuniteDuringAPowerOff returns a pair that has quorum again, while the standby's power-off is still on its way to the active.
func reuniteDuringAPowerOff(t *testing.T) *rig.Cluster {
	t.Helper()
	// The power-off must take longer than a flap and the lease after it.
	const delay = 4 * lease
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers, Fences: true, FenceDelay: delay})
	first, second := c.Nodes[0], c.Nodes[1]
	keepQuorum(c, delay)
	first.SlowFence()
	second.BreakFence()
	first.Isolate()
	c.Eventually("the standby has sent its power-off", func() bool { return len(c.Fences()) == 1 })
	second.MendFence()
	c.Heal()
	first.Await("quorum is back", func(s rig.Status) bool { return s.Quorum })
	return c
}

func wantOnlyTheActiveOff(t *testing.T, c *rig.Cluster) {
	t.Helper()
	c.Eventually("the active is off", func() bool { return !c.Nodes[0].On() })
	wantFences(t, c, "controller-1 fenced controller-0")
}

func TestALinkThatFlapsDuringAPowerOffLeavesOneOn(t *testing.T) {
	t.Parallel()
	c := reuniteDuringAPowerOff(t)
	c.Nodes[0].Isolate()
	wantOnlyTheActiveOff(t, c)
}

func TestAnOrderDuringAPowerOffLeavesOneOn(t *testing.T) {
	t.Parallel()
	c := reuniteDuringAPowerOff(t)
	c.Nodes[0].MustSmd("node", "fence", c.Nodes[1].Name, "--no-wait")
	wantOnlyTheActiveOff(t, c)
}

// breakSlowFences makes every fence device slow and broken.
func breakSlowFences(c *rig.Cluster) {
	for _, n := range c.Nodes {
		n.SlowFence()
		n.BreakFence()
	}
}

// missAChangeOfDelay cuts a pair apart once only the standby has stored a longer delay, and breaks the standby's fence device.
func missAChangeOfDelay(t *testing.T) (c *rig.Cluster, active, standby *rig.Node) {
	t.Helper()
	// The standby's new first turn is the active's second under the old delay.
	const delay = 4 * rig.FenceDelay
	c = startPair(t)
	keepQuorum(c, delay)
	active, standby = c.Nodes[0], c.Nodes[1]
	c.Eventually("the standby leads", func() bool { return standby.Status().Leader == standby.Name })
	for _, n := range c.Nodes {
		n.SlowFence()
	}
	longer := strings.ReplaceAll(c.Header(c.Nodes...), "delay: "+rig.FenceDelay.String(), "delay: "+delay.String())
	standby.Delay(150 * time.Millisecond)
	standby.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", longer+rig.WebConfig))
	active.Isolate()
	standby.BreakFence()
	active.Await("it has lost its quorum", func(s rig.Status) bool { return !s.Quorum })
	if strings.Contains(active.MustSmd("config", "show"), longer) {
		t.Skip("the machine was too slow to cut the link before the active learned of the change")
	}
	return c, active, standby
}

func TestAChangeOfDelayThatTheActiveMissesKeepsTheTurnsOfAPairApart(t *testing.T) {
	t.Parallel()
	c, _, standby := missAChangeOfDelay(t)
	c.Throughout(2*rig.FenceDelay, "nothing is fenced", c.Unfenced)
	standby.MendFence()
	neverBothOff(t, c)
}

func TestAnOrderToFenceAPeerThatMissedAChangeOfDelayPowersOnlyOneOff(t *testing.T) {
	t.Parallel()
	c, active, standby := missAChangeOfDelay(t)
	standby.Await("it has lost its quorum", func(s rig.Status) bool { return !s.Quorum })
	standby.SpawnSmd("node", "fence", active.Name)
	c.Throughout(2*rig.FenceDelay, "nothing is fenced", c.Unfenced)
	standby.MendFence()
	neverBothOff(t, c)
}

func TestARestartOfTheActivesDaemonKeepsTheTurnsOfAPairApart(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first := c.Nodes[0]
	breakSlowFences(c)
	first.Isolate()
	cut := time.Now()
	c.Throughout(time.Second, "nothing is fenced", c.Unfenced)
	first.StopDaemon(syscall.SIGTERM)
	c.Throughout(time.Until(cut.Add(rig.FenceDelay+500*time.Millisecond)), "nothing is fenced", c.Unfenced)
	first.Boot()
	c.Throughout(time.Until(cut.Add(11*time.Second)), "nothing is fenced", c.Unfenced)
	for _, n := range c.Nodes {
		n.MendFence()
		n.SlowFence()
	}
	neverBothOff(t, c)
}

// The link comes back for less than a round trip, after the active's first turn has failed.
func TestAGlimpseOfQuorumKeepsTheTurnsOfAPairApart(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	breakSlowFences(c)
	first.Isolate()
	c.Throughout(lease+rig.FenceDelay, "nothing is fenced", c.Unfenced)
	c.Heal()
	second.Delay(300 * time.Millisecond)
	second.Await("the standby has quorum", func(s rig.Status) bool { return s.Quorum })
	first.Isolate()
	for _, n := range c.Nodes {
		n.MendFence()
		n.SlowFence()
	}
	neverBothOff(t, c)
	wantFences(t, c, "controller-0 fenced controller-1")
}

// bootStaleAlone leaves a pair with only its standby on, whose store does not show that the active went on alone.
func bootStaleAlone(t *testing.T) (c *rig.Cluster, gone, alone *rig.Node) {
	t.Helper()
	c = rig.Start(t, rig.Options{Config: copiesConfig, Nodes: rig.TwoControllers, Fences: true, Disks: true})
	gone, alone = c.Nodes[0], c.Nodes[1]
	gone.Await("all is well", rig.AllIsWell)
	keepQuorum(c, rig.FenceDelay)
	alone.Kill()
	gone.Await("the standby's copy is stale", copyIs(alone, false))
	c.WriteFile("position@"+gone.Name, "500")
	gone.Kill()
	alone.Boot()
	alone.Await("it has no quorum", rig.Raised("no-quorum"))
	return c, gone, alone
}

func neverPromotesStale(c *rig.Cluster, alone *rig.Node) {
	alone.Await("it has decided", func(s rig.Status) bool { return len(s.AlarmsOf("no-current-copy")) > 0 || len(promotions(c)) > 1 })
	neverPromoted(c, alone)
}

func TestADaemonThatRestartsWhileItGoesOnAlonePromotesNoStaleCopy(t *testing.T) {
	t.Parallel()
	c, gone, alone := bootStaleAlone(t)
	alone.HangDisk()
	alone.SpawnSmd("node", "confirm-down", gone.Name)
	c.Eventually("it is going on alone", func() bool { return strings.Contains(alone.Log(), "is about to go on alone") })
	alone.SignalDaemon(syscall.SIGTERM)
	c.Eventually("the daemon is ending", func() bool { return strings.Contains(alone.Log(), "the daemon is ending") })
	alone.MendDisk()
	alone.Daemon().Wait()
	alone.Boot()
	neverPromotesStale(c, alone)
}

// The device of a hibernated machine says that it is off, and a power-off changes nothing.
func TestANodeOfAPairThatWasSuspendedPromotesNoStaleCopy(t *testing.T) {
	t.Parallel()
	const delay, round = time.Second, 4 * time.Second
	c := rig.Start(t, rig.Options{Config: copiesConfig, Nodes: rig.TwoControllers, Fences: true, FenceDelay: delay})
	gone, suspended := c.Nodes[0], c.Nodes[1]
	suspended.Await("all is well", rig.AllIsWell)
	suspended.MiswireFence()
	suspended.Freeze()
	gone.Await("the standby's copy is stale", copyIs(suspended, false))
	c.WriteFile("position@"+gone.Name, "500")
	c.Throughout(round, "the active goes on alone", func() bool { return c.RunsOn("web", gone) })
	gone.Kill()
	suspended.Thaw()
	suspended.Await("it has decided", func(s rig.Status) bool {
		found := s.AlarmsOf("no-quorum")
		return len(promotions(c)) > 1 || len(found) == 1 && strings.Contains(found[0].Reason, "may not fence")
	})
	neverPromoted(c, suspended)
	suspended.RestartDaemon()
	confirmDown(c, suspended, gone)
	neverPromotesStale(c, suspended)
}

func TestARestoreFromBeforeTheWitnessLeftKeepsTheTurnsOfAPairApart(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	first.MustSmd("backup", c.Path("backup.json"))
	first.MustSmd("config", "apply", c.WriteFile("smd.yaml", c.Header(first, second)+rig.WebConfig))
	shutDown(c.Nodes[2])
	c.Throughout(longEnough, "nothing is fenced", c.Unfenced)
	breakSlowFences(c)
	first.Isolate()
	secondTurn := time.Now().Add(lease + 4*rig.FenceDelay)
	c.Throughout(longEnough, "nothing is fenced", c.Unfenced)
	second.StopDaemon(syscall.SIGINT)
	second.Wipe()
	second.MustSmd(second.WithPaths("restore", c.Path("backup.json"))...)
	first.MendFence()
	second.MendFence()
	// The restored node would fence once the last active has had its time to come back.
	c.Throughout(time.Until(secondTurn)-5500*time.Millisecond, "nothing is fenced", c.Unfenced)
	second.Boot()
	neverBothOff(t, c)
}

// A node that has no quorum and may not fence has nothing to wake up for but its monitors.
func TestANodeOfAPairThatWasSuspendedWhileCutOffPromotesNoStaleCopy(t *testing.T) {
	t.Parallel()
	const delay, round = time.Second, 4 * time.Second
	rarelyProbed := strings.Replace(agentCopies, "interval: 500ms", "interval: 2m", 1)
	c := rig.New(t, rig.Options{Config: rarelyProbed, Nodes: rig.TwoControllers, Fences: true, FenceDelay: delay})
	c.WriteAgent("Copy", copyAgent)
	c.Boot()
	gone, suspended := c.Nodes[0], c.Nodes[1]
	suspended.Await("all is well", rig.AllIsWell)
	gone.MiswireFence()
	suspended.Smd("node", "fence", "--test", gone.Name)
	suspended.Await("the active's device does not count", rig.Raised("fence-device"))
	suspended.BreakFence()
	gone.Isolate()
	suspended.Await("it has no quorum", rig.Raised("no-quorum"))
	c.Throughout(3*round, "nothing is fenced", c.Unfenced)
	suspended.Freeze()
	suspended.MendFence()
	suspended.MiswireFence()
	gone.Await("the standby's copy is stale", copyIs(suspended, false))
	c.Throughout(2*round, "the active goes on alone", func() bool { return c.RunsOn("web", gone) })
	gone.Kill()
	suspended.Thaw()
	confirmDown(c, suspended, gone)
	neverPromotesStale(c, suspended)
}
