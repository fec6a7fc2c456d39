//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func TestARecoveryWaitsForANodeThatJoinedTheDomainsNodesLater(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true, Config: "domains: [{name: controller, nodes: [controller-0]}]\n"})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	first.StopDaemon(syscall.SIGINT)
	mustEditStored(t, c, second, "nodes: [controller-0]", "nodes: [controller-1]")
	c.AwaitRunning("busy", second)
	c.WriteFile("stop@"+second.Name, "fails")
	witness.Kill()
	second.Isolate()
	second.Await("it has lost its quorum", rig.Raised("no-quorum"))
	recoverOn(t, first, first.ConfigFile)
	busyRunsOnce(c, 10*time.Second)
}

func TestARecoveryThatMovesAServiceToAnotherDomainWaitsForItsOldNode(t *testing.T) {
	t.Parallel()
	const text = `
  - name: other
    domain: b
    services:
      - {name: idle, exec: {command: [$STANDIN]}}
domains: [{name: a, nodes: [controller-0]}, {name: b, nodes: [controller-1]}]
`
	c := startWithBusyScript(t, rig.Options{Fences: true, Config: strings.Replace(busyConfig, "- name: main\n", "- name: main\n    domain: a\n", 1) + text[1:]})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("stop@"+first.Name, "fails")
	first.BreakFence()
	witness.Kill()
	first.Isolate()
	time.Sleep(longEnough)
	file := rig.ReadFile(t, c.ConfigFile)
	bootUnlessRefused(t, second, runRecover(second, c.WriteFile("next.yaml", strings.Replace(file, "domain: a", "domain: b", 1))).Wait())
	busyRunsOnce(c, 10*time.Second)
}

func TestARecoveryWaitsForEveryControllerThatMayHaveBeenActive(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Nodes: rig.ThreeControllers, Fences: true})
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	third.Isolate()
	first.MustSmd("swact", "--to", second.Name)
	c.AwaitRunning("busy", second)
	c.WriteFile("stop@"+second.Name, "fails")
	first.Kill()
	time.Sleep(longEnough)
	recoverOn(t, third, third.ConfigFile)
	busyRunsOnce(c, 12*time.Second)
}

func TestARecoveryOnASpareWaitsForTheNodeThatItReplaces(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("stop@"+first.Name, "fails")
	first.BreakFence()
	first.Unplug(0)
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	spare := first.Twin(false)
	second.MustSmd("config", "apply", "--no-wait", "--force", spare.ConfigFile)
	spare.Boot()
	second.Await("the spare is online", rig.Online(first))
	time.Sleep(lease)
	second.Kill()
	witness.Kill()
	spare.StopDaemon(syscall.SIGINT)
	rescueSpare(t, spare, first, "recover", "--yes")
	spare.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	t.Log(spare.MustSmd("node", "confirm-down", second.Name))
	busyRunsOnce(c, 12*time.Second)
}

func TestARecoveryDropsNoDomainThatMayStillRun(t *testing.T) {
	t.Parallel()
	const (
		b     = "{name: b, nodes: [controller-1], assume_stopped_after: 1s}"
		other = "groups:\n  - {name: gb, domain: b, services: [{name: idle, exec: {command: [$STANDIN]}}]}\n"
	)
	c := startWithBusyScript(t, rig.Options{Fences: true, Config: "domains: [{name: a, nodes: [controller-0]}, " + b + "]\n" + other + "  - {name: ga, domain: a, services: [" + busyEntry + "]}\n"})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("stop@"+first.Name, "fails")
	first.BreakFence()
	first.Isolate()
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	witness.Kill()
	without := c.Header(c.Nodes...) + "domains: [" + b + "]\n" + other
	if acceptedOrRefusedFor(t, stillRuns, runRecover(second, c.WriteFile("without.yaml", without)).Wait()) {
		t.Error("the recovery forgot domain a, so its service could be given to another")
	}
}

func TestARecoveryWaitsForARestartThatItsDataDoesNotKnowOf(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	second.StopDaemon(syscall.SIGINT)
	first.StopDaemon(syscall.SIGTERM)
	witness.Kill()
	recoverOn(t, second, second.ConfigFile)
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	staysDown(c, second, longEnough)
}

func TestARecoveryKeepsTheTurnsOfAPairApart(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	for _, n := range c.Nodes {
		n.BreakFence()
	}
	first.Isolate()
	secondTurn := time.Now().Add(lease + 4*rig.FenceDelay)
	second.Await("it has lost its quorum", rig.Raised("no-quorum"))
	time.Sleep(time.Until(secondTurn.Add(-4*rig.FenceDelay + lease))) // the active's first turn passes
	second.StopDaemon(syscall.SIGINT)
	t.Log(second.MustSmd(second.WithPaths("recover", "--yes")...))
	for _, n := range c.Nodes {
		n.MendFence()
		n.SlowFence()
	}
	// The recovered node fences once the last active has had its time to come back.
	time.Sleep(time.Until(secondTurn.Add(-5*time.Second - 500*time.Millisecond)))
	second.Boot()
	c.Eventually("a node is off", func() bool { return !first.On() || !second.On() })
	t.Log(c.Fences())
	c.Throughout(longEnough, "the other stays on", func() bool { return first.On() || second.On() })
}

func TestASecondRecoveryStillWaitsForAHolderThatMissedTheResume(t *testing.T) {
	s := newSite(t, rig.Options{Config: rig.WebConfig + assuming("1s")})
	s.standby.MustSmd("pause")
	s.active.Isolate()
	s.standby.Await("the active is offline", rig.Offline(s.active))
	s.standby.MustSmd("resume")
	s.witness.Kill()
	for range 2 {
		recoverOn(t, s.standby, s.ConfigFile)
		s.standby.Await("it has a lease", rig.Online(s.standby))
	}
	s.standby.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	s.Throughout(longEnough, "web runs once", func() bool { return len(s.Running("web")) == 1 })
}
