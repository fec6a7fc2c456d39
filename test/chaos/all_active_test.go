//go:build chaos

package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func TestAnAllActiveServiceThatFailedToStopIsRememberedAfterAShutdown(t *testing.T) {
	t.Parallel()
	c, first, second := startStuck(t, busyOnSecond)
	first.MustSmd("config", "apply", "--no-wait", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+idleInA))
	first.Await("the stop has failed", rig.Raised("stop-failed"))
	second.StopDaemon(syscall.SIGINT)
	second.Boot()
	first.Await("the node is back", rig.Online(second))
	first.Await("the alarm says what to do", func(s rig.Status) bool { return strings.Contains(s.Summary, "put it back") })
	floating := c.WriteFile("floating.yaml", c.Header(c.Nodes...)+busyInA)
	if acceptedOrRefusedFor(t, stillRuns, first.Smd("config", "apply", floating)) {
		t.Fatal("the change was accepted")
	}
	c.WriteFile("stop@"+second.Name, "0")
	first.MustSmd("config", "rollback")
	first.MustSmd("config", "apply", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+idleInA))
	first.MustSmd("config", "apply", floating)
	c.AwaitRunning("busy", first)
}

const (
	agentless = `
groups:
  - {name: main, services: [{name: idle, exec: {command: [$STANDIN]}}]}
`
	agentOnSecond = agentless + "  - {name: fixed, mode: all-active, nodes: [controller-1], services: [{name: agent, exec: {command: [$STANDIN, -everywhere]}}]}\n"
	agentInDomain = agentless + "  - {name: floating, services: [{name: agent, exec: {command: [$STANDIN, -everywhere]}}]}\n"
)

func agentRunsOnce(c *rig.Cluster) {
	c.Throughout(4*longEnough, "the agent runs once", func() bool { return len(c.Running("agent")) <= 1 })
}

func TestASpareSaysNothingOfTheAllActiveServicesOfTheNodeThatItReplaces(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond})
	first, second := c.Nodes[0], c.Nodes[1]
	second.Unplug(0)
	first.Await("the node is lost", rig.Offline(second))
	spare := second.Twin(false)
	header := strings.ReplaceAll(c.Header(c.Nodes...), second.Address, spare.Address)
	spare.ConfigFile = c.WriteFile("twin.yaml", header+agentless)
	first.MustSmd("config", "apply", "--no-wait", "--force", spare.ConfigFile)
	floating := c.WriteFile("floating.yaml", header+agentInDomain)
	if acceptedOrRefusedFor(t, stillRuns, first.Smd("config", "apply", "--no-wait", floating)) {
		t.Fatal("the change was accepted")
	}
	spare.Boot()
	first.Await("the spare is online", rig.Online(second))
	time.Sleep(lease)
	const word = "smd node confirm-down controller-1@earlier"
	if r := first.Smd("config", "apply", "--no-wait", floating); r.Code == 0 || !strings.Contains(r.String(), word) {
		t.Fatal(r)
	}
	second.Kill()
	first.MustSmd(strings.Fields(word)[1:]...)
	first.MustSmd("config", "apply", floating)
}

const (
	idleInA = `
domains: [{name: a, nodes: [controller-0]}]
groups:
  - {name: ga, domain: a, services: [{name: idle, exec: {command: [$STANDIN]}}]}
`
	busyOnSecond = idleInA + "  - {name: fixed, mode: all-active, nodes: [controller-1], services: [" + busyEntry + "]}\n"
	busyInA      = idleInA + "  - {name: floating, domain: a, services: [" + busyEntry + "]}\n"
)

// startStuck starts a cluster on whose second node the stop of busy will fail.
func startStuck(t *testing.T, text string) (c *rig.Cluster, first, second *rig.Node) {
	t.Helper()
	c = startWithBusyScript(t, rig.Options{Fences: true, Config: text})
	c.WriteFile("stop@"+c.Nodes[1].Name, "fails")
	return c, c.Nodes[0], c.Nodes[1]
}

func TestAnAllActiveServiceThatOutlivedAShutdownIsRememberedOnceRemoved(t *testing.T) {
	t.Parallel()
	c, first, second := startStuck(t, busyOnSecond)
	second.StopDaemon(syscall.SIGINT)
	first.Await("the node is gone", rig.Offline(second))
	first.MustSmd("config", "apply", "--no-wait", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+idleInA))
	time.Sleep(lease)
	second.Boot()
	first.Await("the node is back", rig.Online(second))
	time.Sleep(lease)
	tryApply(t, c, first, busyInA)
	busyRunsOnce(c, longEnough)
}

func TestAControllerThatBecameAWitnessKeepsItsFailedStopWhileOffline(t *testing.T) {
	t.Parallel()
	c, first, second := startStuck(t, busyOnSecond)
	second.Witness = true
	header := c.Header(c.Nodes...)
	first.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", header+idleInA))
	time.Sleep(lease)
	floating := c.WriteFile("floating.yaml", header+busyInA)
	if acceptedOrRefusedFor(t, stillRuns, first.Smd("config", "apply", "--no-wait", floating)) {
		t.Fatal("the change was accepted")
	}
	second.Isolate()
	first.Await("the node is lost", rig.Offline(second))
	time.Sleep(lease)
	acceptedOrRefusedFor(t, stillRuns, first.Smd("config", "apply", "--no-wait", floating))
	busyRunsOnce(c, longEnough)
}

func TestAWipedNodeSaysNothingOfAnAllActiveServiceThatFailedToStop(t *testing.T) {
	t.Parallel()
	c, first, second := startStuck(t, busyOnSecond)
	second.Isolate()
	second.StopDaemon(syscall.SIGINT)
	first.Await("the node is gone", rig.Offline(second))
	first.MustSmd("config", "apply", "--no-wait", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+idleInA))
	if err := os.Rename(second.DataDir, second.DataDir+".old"); err != nil {
		t.Fatal(err)
	}
	c.Heal()
	second.Boot()
	first.Await("the node is back", rig.Online(second))
	time.Sleep(longEnough)
	tryApply(t, c, first, busyInA)
	busyRunsOnce(c, longEnough)
}

// busyChanged gives the name of busy to another program.
var busyChanged = strings.Replace(busyOnSecond, busyEntry, "{name: busy, exec: {command: [$STANDIN, -name, successor]}}", 1)

const busyMoved = "  - {name: floating, domain: a, services: [{name: moved, lsb: {script: $DIR/busy}}]}\n"

func replaceGuard(c *rig.Cluster, n *rig.Node) {
	n.SignalGuard(syscall.SIGKILL)
	c.Eventually("it has a lease again", func() bool {
		_, since, _ := strings.Cut(n.Log(), "the guard is gone")
		return strings.Contains(since, "holding a lease")
	})
}

func TestAnOutgoingAllActiveServiceIsLookedForAfterItsGuardHasDied(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]string{"removed": idleInA, "changed": busyChanged} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, first, second := startStuck(t, busyOnSecond)
			applyBody(c, first, next)
			first.Await("the stop has failed", rig.Raised("stop-failed"))
			replaceGuard(c, second)
			busyRunsOnce(c, lease)
			tryApply(t, c, first, next+busyMoved)
			busyRunsOnce(c, longEnough)
			c.WriteFile("stop@"+second.Name, "0")
			c.Eventually("the next guard has stopped it", func() bool { return !c.RunsOn("busy", second) })
		})
	}
}

func TestAChangedAllActiveServiceThatFailedToStopIsRememberedAfterAShutdown(t *testing.T) {
	t.Parallel()
	c, first, second := startStuck(t, busyOnSecond)
	applyBody(c, first, busyChanged)
	first.Await("the stop has failed", rig.Raised("stop-failed"))
	// Otherwise the next daemon would begin with the earlier config, and find the service by that.
	c.Eventually("the node has saved the change", func() bool {
		return strings.Contains(savedConfig(t, second), "successor")
	})
	second.StopDaemon(syscall.SIGINT)
	second.Boot()
	first.Await("the new program runs", func(s rig.Status) bool { return s.Service("busy", second).State == "enabled-active" })
	tryApply(t, c, first, busyChanged+busyMoved)
	busyRunsOnce(c, longEnough)
	first.Await("the alarm says what to do", func(s rig.Status) bool { return strings.Contains(s.Summary, "reboot the node") })
	second.Reboot()
	first.Await("the reboot has ended it", func(s rig.Status) bool { return rig.Online(second)(s) && s.Settled() && rig.Cleared("stop-failed")(s) })
	c.Eventually("the change is accepted", func() bool { return tryApply(t, c, first, busyChanged+busyMoved) })
	c.AwaitRunning("busy", first)
}

// A failed stop holds back only what is new. What it would hold back is not looked for, and would be forgotten at its removal.
func TestAFailedStopHidesNoOtherServiceFromTheNextGuard(t *testing.T) {
	t.Parallel()
	const other = "  - {name: more, mode: all-active, nodes: [controller-1], services: [{name: other, lsb: {script: $DIR/other}}]}\n"
	c := newWithBusyScript(t, rig.Options{Fences: true, Config: busyOnSecond + other})
	c.WriteFile("other", strings.NewReplacer("busy", "other", "stop@", "other-stop@").Replace(busyScript))
	c.Boot()
	c.AwaitHealthy()
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+second.Name, "fails")
	applyBody(c, first, idleInA+other)
	first.Await("the stop has failed", rig.Raised("stop-failed"))
	replaceGuard(c, second)
	applyBody(c, first, idleInA)
	c.Eventually("the other service has stopped", func() bool { return !c.RunsOn("other", second) })
}

func TestACopyThatAHaltedChangeHasSparedIsRememberedAfterSmdIsKilled(t *testing.T) {
	t.Parallel()
	onTwo := strings.Replace(busyOnSecond, "nodes: [controller-1]", "nodes: [controller-1, controller-2]", 1)
	c := newWithBusyScript(t, rig.Options{Fences: true, Nodes: rig.ThreeControllers, Config: onTwo})
	c.WriteFile("busy", strings.Replace(busyScript, "-name busy", "-name busy -everywhere", 1))
	c.Boot()
	c.AwaitHealthy()
	first := c.Nodes[0]
	broken := strings.Replace(onTwo, busyEntry, "{name: busy, exec: {command: [/bin/false]}}", 1)
	applyBody(c, first, broken)
	var spared *rig.Node
	halted := func(s rig.Status) bool {
		return strings.Contains(s.Service("busy", spared).Reason, "under the earlier config")
	}
	first.Await("the change has halted", func(s rig.Status) bool {
		return slices.ContainsFunc(c.Nodes, func(n *rig.Node) bool { spared = n; return halted(s) })
	})
	c.Eventually("the node has saved the change", func() bool { return strings.Contains(savedConfig(t, spared), "/bin/false") })
	spared.SignalDaemon(syscall.SIGSTOP)
	spared.SignalGuard(syscall.SIGKILL)
	spared.StopDaemon(syscall.SIGKILL)
	spared.Boot()
	first.Await("the next daemon has reported", func(s rig.Status) bool { return s.Service("busy", spared).Status == "failed" })
	tryApply(t, c, first, broken+busyMoved)
	busyRunsOnce(c, longEnough)
}

func savedConfig(t *testing.T, n *rig.Node) string {
	t.Helper()
	return rig.ReadFile(t, filepath.Join(n.DataDir, "cluster.yaml"))
}
