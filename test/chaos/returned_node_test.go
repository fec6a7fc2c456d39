//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

// floatAgentInARecovery recovers the first node alone, with a file that gives the second node's agent to the domain.
func floatAgentInARecovery(c *rig.Cluster) {
	survivor := c.Nodes[0]
	c.PowerCut()
	survivor.PowerOn()
	survivor.ConfigFile = c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentInDomain)
	survivor.MustSmd(survivor.WithPaths("recover", "--confirm-down")...)
	survivor.Boot()
	c.AwaitRunning("agent", survivor)
}

func TestTheOldMajorityStartsNothingThatTheRecoveredClusterHasInADomain(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond})
	floatAgentInARecovery(c)
	c.Boot()
	c.Nodes[1].Await("the old majority has met", rig.Online(c.Nodes[1]))
	staysSingle(c)
}

func TestTheOldMajorityStopsWhatTheRecoveredClusterHasInADomainWhenTheyMeet(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond})
	c.ExpectViolations()
	floatAgentInARecovery(c)
	c.Nodes[0].Isolate()
	c.Boot()
	c.Eventually("both sides run the agent", func() bool { return len(c.Running("agent")) == 2 })
	c.Heal()
	c.Eventually("the old side has stopped the agent", func() bool { return !c.RunsOn("agent", c.Nodes[1]) })
	staysSingle(c)
}

// The backup is of version 1, so the restored cluster's later config has a lower number than the old node's.
func TestAnOldNodeStartsNothingThatTheRestoredClusterHasInADomain(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond})
	restored, old := c.Nodes[0], c.Nodes[1]
	restored.MustSmd("backup", c.Path("backup.json"))
	for _, comment := range []string{"# two\n", "# three\n"} {
		restored.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentOnSecond+comment))
	}
	c.PowerCut()
	restored.Wipe()
	restored.PowerOn()
	restored.ConfigFile = c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentInDomain)
	restored.MustSmd(restored.WithPaths("restore", c.Path("backup.json"), "--confirm-down")...)
	restored.Boot()
	c.AwaitRunning("agent", restored)
	old.Boot()
	staysSingle(c)
}

// countsAsOnAgain brings a node that was confirmed down back without its store. Whatever happens next, no domain may get its service.
func countsAsOnAgain(t *testing.T, next func(first, second *rig.Node)) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	confirmDown(c, first, second)
	second.PowerOn()
	second.CutFromEtcd()
	second.Boot()
	c.AwaitRunning("agent", second)
	next(first, second)
	applyBody(c, first, agentless)
	if tryApply(t, c, first, agentInDomain) {
		staysSingle(c)
		t.Fatal("the change was accepted")
	}
	second.Kill()
	confirmDown(c, first, second)
	applyBody(c, first, agentInDomain)
	c.AwaitRunning("agent", first)
}

func TestANodeThatIsHeardAgainNoLongerCountsAsOff(t *testing.T) {
	countsAsOnAgain(t, func(_, _ *rig.Node) {})
}

func TestThatANodeWasHeardAgainOutlastsTheDaemonThatHeardIt(t *testing.T) {
	countsAsOnAgain(t, func(first, second *rig.Node) {
		second.Isolate()
		first.RestartDaemon()
		first.Await("it is back", rig.Online(first))
	})
}

func TestANodeWithoutAStoreHeedsAControllerThatJoinedWhileItWasOff(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: agentOnSecond, Etcd: true, Nodes: rig.ThreeControllers})
	retired, returned, successor := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.MakeCerts()
	c.WriteFile("smd.yaml", c.Header(retired, returned)+agentOnSecond)
	retired.Boot()
	returned.Boot()
	retired.Await("all is well", rig.AllIsWell)
	returned.Kill()
	confirmDown(c, retired, returned)
	successor.ConfigFile = applyEach(c, retired, agentless, agentInDomain)
	successor.Boot()
	successor.Await("it has joined", rig.Online(successor))
	retired.Kill()
	c.AwaitRunning("agent", successor)
	returned.PowerOn()
	returned.CutFromEtcd()
	returned.Boot()
	staysSingle(c)
}

func TestANodeThatHasMissedAnAllActiveServiceStillTakesAnAddressWithoutQuorum(t *testing.T) {
	t.Parallel()
	address := strings.Replace(gateway, ", needs: [proxy]", "", 1)
	c := rig.Start(t, rig.Options{Config: address, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	first.Await("the node is lost", rig.Offline(second))
	applyBody(c, first, address+"  - {name: more, mode: all-active, services: [{name: agent, exec: {command: [$STANDIN, -everywhere]}}]}\n")
	second.PowerOn()
	second.CutFromEtcd()
	second.Boot()
	c.Throughout(longEnough, "the address stays", func() bool { return len(second.Floating()) == 0 })
	first.Kill()
	c.Eventually("the survivor has the address", func() bool { return len(second.Floating()) == 1 })
}

// bootCutOffAfterARecovery boots the old active, which gets a quorum from the witness as soon as its network is up.
func bootCutOffAfterARecovery(t *testing.T) (c *rig.Cluster, old, survivor, witness *rig.Node) {
	t.Helper()
	t.Parallel()
	c = rig.Start(t, rig.Options{Config: rig.WebConfig})
	old, survivor, witness = c.Nodes[0], c.Nodes[1], c.Nodes[2]
	survivor.StopDaemon(syscall.SIGINT)
	old.StopDaemon(syscall.SIGINT)
	survivor.CutFrom(witness)
	survivor.ConfigFile = c.WriteFile("next.yaml", c.Header(survivor, witness)+rig.WebConfig)
	survivor.MustSmd(survivor.WithPaths("recover", "--confirm-down")...)
	survivor.Boot()
	c.AwaitRunning("web", survivor)
	old.Isolate()
	// A call then repeats its SYN after 1 s and no more, as on a kernel that lacks this setting.
	old.Run("sh", "-c", "echo 0 >/proc/sys/net/ipv4/tcp_syn_linear_timeouts")
	old.Reboot()
	old.Await("it has started", func(s rig.Status) bool { return !s.Quorum })
	return c, old, survivor, witness
}

func meetsBeforeItStarts(t *testing.T, c *rig.Cluster, old *rig.Node) {
	t.Helper()
	// The alarm would not do, since the witness may have raised it.
	c.Eventually("it has met the recovered cluster", func() bool { return strings.Contains(old.Log(), "while "+old.Name+" has") })
	if runs := c.Runs("web"); len(runs) != 2 {
		t.Errorf("the old node has started web: %+v", runs)
	}
}

// Its first round of questions has found nobody.
func TestAnOldNodeWhoseLinkComesUpLateAsksAgainBeforeItClaims(t *testing.T) {
	c, old, survivor, _ := bootCutOffAfterARecovery(t)
	c.Throughout(1200*time.Millisecond, "its round passes", func() bool { return c.RunsOn("web", survivor) })
	c.Heal()
	// A call that began only once the hanging one had timed out would then be too late.
	survivor.DelayTo(old, 250*time.Millisecond)
	meetsBeforeItStarts(t, c, old)
}

// The link comes up after the kernel's last ARP request for the survivor, so even a call that begins then fails.
func TestAnOldNodeTakesNoFailureFromBeforeItsLinkCameUpForAnAnswer(t *testing.T) {
	c, old, survivor, witness := bootCutOffAfterARecovery(t)
	old.Split()
	c.Heal()
	survivor.DelayTo(old, 20*time.Millisecond)
	old.MustRun("ip", "neighbour", "flush", "all")
	// The kernel counts these three requests from 4.
	c.Eventually("the last request is sent", func() bool {
		entry := old.MustRun("ip", "-s", "neighbour", "show", survivor.IP)
		return strings.Contains(entry, "probes 6") && strings.Contains(entry, "INCOMPLETE")
	})
	old.Rejoin()
	witness.MustRun("ip", "neighbour", "flush", "all")
	meetsBeforeItStarts(t, c, old)
}
