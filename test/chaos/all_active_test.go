//go:build chaos

package chaos

import (
	"errors"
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
	floating := c.WriteFile("floating.yaml", c.Header(c.Nodes...)+busyInA)
	if acceptedOrRefusedFor(t, stillRuns, first.Smd("config", "apply", floating)) {
		t.Fatal("the change was accepted")
	}
	c.WriteFile("stop@"+second.Name, "0")
	c.Eventually("the change is accepted", func() bool { return tryApply(t, c, first, busyInA) })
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
	awaitSaved(t, c, second, c.Path("next.yaml"))
	second.StopDaemon(syscall.SIGINT)
	busyMovesOnlyOnceStopped(t, c, second, busyChanged)
}

// A failed stop holds back only what is new. What it would hold back is not looked for, and would be forgotten at its removal.
func TestAFailedStopHidesNoOtherServiceFromTheNextGuard(t *testing.T) {
	t.Parallel()
	const other = "  - {name: more, mode: all-active, nodes: [controller-1], services: [{name: other, lsb: {script: $DIR/other}}]}\n"
	replaceBoth := func(c *rig.Cluster, n *rig.Node) {
		killSmd(n)
		bootAndJoin(c, n)
	}
	for name, replace := range map[string]func(*rig.Cluster, *rig.Node){"guard": replaceGuard, "daemon too": replaceBoth} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newWithBusyScript(t, rig.Options{Fences: true, Config: busyOnSecond + other})
			c.WriteFile("other", strings.NewReplacer("busy", "other", "stop@", "other-stop@").Replace(busyScript))
			c.Boot()
			c.AwaitHealthy()
			first, second := c.Nodes[0], c.Nodes[1]
			c.WriteFile("stop@"+second.Name, "fails")
			applyBody(c, first, idleInA+other)
			first.Await("the stop has failed", rig.Raised("stop-failed"))
			awaitSaved(t, c, second, c.Path("next.yaml"))
			replace(c, second)
			second.Await("the other service is watched", func(s rig.Status) bool { return s.Service("other", second).State == "enabled-active" })
			applyBody(c, first, idleInA)
			c.Eventually("the other service has stopped", func() bool { return !c.RunsOn("other", second) })
		})
	}
}

func TestACopyThatAHaltedChangeHasSparedIsRememberedAfterSmdIsKilled(t *testing.T) {
	t.Parallel()
	c, spared, present := haltAndKillSmd(t)
	bootAndJoin(c, spared)
	c.Eventually("the next daemon watches it", func() bool { return strings.Contains(spared.Log(), "it was found running") })
	tryApply(t, c, c.Nodes[0], present+busyMoved)
	busyRunsOnce(c, longEnough)
}

func TestAnOutgoingServiceWhoseProbeFailsDoesNotCountAsStopped(t *testing.T) {
	t.Parallel()
	c, spared, present := haltAndKillSmd(t)
	c.WriteFile("busy", strings.Replace(busyScript, "status) ", "status) [ $SMD_NODE != "+spared.Name+" ] || exit 4; ", 1))
	bootAndJoin(c, spared)
	busyRunsOnce(c, lease)
	tryApply(t, c, c.Nodes[0], present+busyMoved)
	busyRunsOnce(c, longEnough)
	c.Eventually("it has stopped", func() bool { return !c.RunsOn("busy", spared) })
}

// haltAndKillSmd leaves busy running on a node whose saved config has another program under that name.
func haltAndKillSmd(t *testing.T) (c *rig.Cluster, spared *rig.Node, present string) {
	t.Helper()
	onTwo := strings.Replace(busyOnSecond, "nodes: [controller-1]", "nodes: [controller-1, controller-2]", 1)
	c = newWithBusyScript(t, rig.Options{Fences: true, Nodes: rig.ThreeControllers, Config: onTwo})
	c.WriteFile("busy", strings.Replace(busyScript, "-name busy", "-name busy -everywhere", 1))
	c.Boot()
	c.AwaitHealthy()
	present = strings.Replace(onTwo, busyEntry, "{name: busy, exec: {command: [/bin/false]}}", 1)
	applyBody(c, c.Nodes[0], present)
	c.Nodes[0].Await("the change has halted", func(s rig.Status) bool {
		return slices.ContainsFunc(c.Nodes, func(n *rig.Node) bool {
			spared = n
			return strings.Contains(s.Service("busy", n).Reason, "under the earlier config")
		})
	})
	awaitSaved(t, c, spared, c.Path("next.yaml"))
	killSmd(spared)
	return c, spared, present
}

func TestNoAllActiveAgentIsAddedToANodeThatCouldForgetIt(t *testing.T) {
	t.Parallel()
	c := startWithBusyScript(t, rig.Options{Disks: true, Etcd: true, Nodes: rig.TwoControllers, Config: idleInA})
	first, second := c.Nodes[0], c.Nodes[1]
	awaitSaved(t, c, second, c.ConfigFile)
	second.FillDisk()
	if !acceptedOrRefusedFor(t, cannotStore, first.Smd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+busyOnSecond))) {
		return
	}
	killSmd(second)
	first.Await("the node is lost", rig.Offline(second))
	applyEach(c, first, idleInA)
	second.MendDisk()
	bootAndJoin(c, second)
	busyRunsOnce(c, lease)
	tryApply(t, c, first, busyInA)
	busyRunsOnce(c, longEnough)
}

// addBusyToAFullDisk runs busy on a node that was away when it was added, and so could not refuse it.
func addBusyToAFullDisk(t *testing.T) (c *rig.Cluster, first, second *rig.Node) {
	t.Helper()
	c = startWithBusyScript(t, rig.Options{Disks: true, Etcd: true, Nodes: rig.TwoControllers, Config: idleInA})
	first, second = c.Nodes[0], c.Nodes[1]
	awaitSaved(t, c, second, c.ConfigFile)
	second.CutFromEtcd()
	first.Await("the node is lost", rig.Offline(second))
	applyEach(c, first, busyOnSecond)
	returnWithFullDisk(c, second)
	first.Await("busy runs", func(s rig.Status) bool { return s.Service("busy", second).State == "enabled-active" })
	return c, first, second
}

// removeBusyWhileSmdIsAway leaves a daemon that has never had a config with busy.
func removeBusyWhileSmdIsAway(c *rig.Cluster, first, second *rig.Node) {
	first.Await("the node is lost", rig.Offline(second))
	applyEach(c, first, idleInA)
	second.MendDisk()
	bootAndJoin(c, second)
}

func busyMovesOnlyOnceItWasPutBack(t *testing.T, c *rig.Cluster, first, second *rig.Node) {
	t.Helper()
	busyRunsOnce(c, lease)
	tryApply(t, c, first, busyInA)
	busyRunsOnce(c, longEnough)
	first.Await("the alarm says what to do", func(s rig.Status) bool { return strings.Contains(s.Summary, "put it back") })
	c.WriteFile("stop@"+second.Name, "0")
	first.MustSmd("config", "rollback")
	applyEach(c, first, idleInA, busyInA)
	c.AwaitRunning("busy", first)
}

func TestAServiceThatAFullDiskHasMissedIsRememberedByTheStore(t *testing.T) {
	t.Parallel()
	c, first, second := addBusyToAFullDisk(t)
	killSmd(second)
	removeBusyWhileSmdIsAway(c, first, second)
	busyMovesOnlyOnceItWasPutBack(t, c, first, second)
}

func TestAFailedStopThatAFullDiskHasMissedIsRememberedByTheStore(t *testing.T) {
	t.Parallel()
	c, first, second := addBusyToAFullDisk(t)
	c.WriteFile("stop@"+second.Name, "fails")
	first.MustSmd("service", "stop", "busy", "--no-wait")
	first.Await("the stop has failed", rig.Raised("stop-failed"))
	killSmd(second)
	removeBusyWhileSmdIsAway(c, first, second)
	busyMovesOnlyOnceItWasPutBack(t, c, first, second)
}

func TestAServiceThatAFullDiskHasMissedIsForgottenOnceItHasStopped(t *testing.T) {
	t.Parallel()
	c, first, second := addBusyToAFullDisk(t)
	first.MustSmd("service", "stop", "busy")
	killSmd(second)
	removeBusyWhileSmdIsAway(c, first, second)
	applyEach(c, first, busyInA)
}

func TestANodeSavesNoConfigWithoutWhatItHasYetToStop(t *testing.T) {
	t.Parallel()
	c, first, second := startStuck(t, busyOnSecond)
	awaitSaved(t, c, second, c.ConfigFile)
	memory := filepath.Join(second.DataDir, "clusters.json")
	rig.Must(t, errors.Join(os.Remove(memory), os.Mkdir(memory, 0o700)))
	if acceptedOrRefusedFor(t, "disk", first.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(c.Nodes...)+idleInA))) {
		first.Await("the node says that it cannot save it", rig.Raised("disk"))
	}
	rig.WantText(t, "the saved config", savedConfig(t, second), "name: busy")
}

// A daemon that begins in the middle of a change holds back only what its predecessor did.
func TestAFailedStopKeepsNoDomainFromANodeWhoseDaemonHasRestarted(t *testing.T) {
	t.Parallel()
	const fixed = "  - {name: fixed, mode: all-active, nodes: [controller-1], services: [" + busyEntry + "]}\n"
	c, first, second := startStuck(t, agentless+fixed)
	applyBody(c, first, agentless)
	awaitFailedStop(c, second)
	awaitSaved(t, c, second, c.Path("next.yaml"))
	second.RestartDaemon()
	first.Kill()
	confirmDown(c, second, first)
	c.AwaitRunning("idle", second)
}

func killSmd(n *rig.Node) {
	n.SignalDaemon(syscall.SIGSTOP)
	n.SignalGuard(syscall.SIGKILL)
	n.StopDaemon(syscall.SIGKILL)
}

func bootAndJoin(c *rig.Cluster, n *rig.Node) {
	before := len(n.Log())
	n.Boot()
	c.Eventually("the next daemon has a lease", func() bool { return strings.Contains(n.Log()[before:], "holding a lease") })
}

// awaitSaved is for a test whose next daemon must begin with the config in a file.
func awaitSaved(t *testing.T, c *rig.Cluster, n *rig.Node, file string) {
	t.Helper()
	c.Eventually("the node has saved the config", func() bool { return strings.HasSuffix(savedConfig(t, n), rig.ReadFile(t, file)) })
}

// busyMovesOnlyOnceStopped boots a node on which busy has outlived smd, and gives the same script to a domain.
func busyMovesOnlyOnceStopped(t *testing.T, c *rig.Cluster, n *rig.Node, present string) {
	t.Helper()
	first := c.Nodes[0]
	c.WriteFile("stop@"+n.Name, "fails")
	bootAndJoin(c, n)
	busyRunsOnce(c, lease)
	tryApply(t, c, first, present+busyMoved)
	busyRunsOnce(c, longEnough)
	c.WriteFile("stop@"+n.Name, "0")
	c.Eventually("the change is accepted", func() bool { return tryApply(t, c, first, present+busyMoved) })
	c.AwaitRunning("busy", first)
	c.AwaitHealthy()
}

func TestAnOutgoingAllActiveServiceIsStoppedThoughSmdIsKilledMeanwhile(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]string{"removed": idleInA, "changed": busyChanged} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, first, second := startStuck(t, busyOnSecond)
			c.WriteFile("stop@"+second.Name, "600")
			applyBody(c, first, next)
			c.Eventually("it is stopping", func() bool { return strings.Contains(second.Log(), "stop: it") })
			awaitSaved(t, c, second, c.Path("next.yaml"))
			killSmd(second)
			busyMovesOnlyOnceStopped(t, c, second, next)
		})
	}
}

// savedConfig is empty until the node has saved its first.
func savedConfig(t *testing.T, n *rig.Node) string {
	t.Helper()
	path := n.SavedConfigFile()
	if !rig.Exists(path) {
		return ""
	}
	return rig.ReadFile(t, path)
}

// Deleting a script ends no daemon. A guard that has not started the service would take it for one that is not installed.
func TestAnAllActiveServiceThatLosesItsScriptDoesNotCountAsStopped(t *testing.T) {
	t.Parallel()
	for name, removedFirst := range map[string]bool{"outgoing": true, "still in the config": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newWithBusyScript(t, rig.Options{Fences: true, Config: strings.Replace(busyOnSecond, "$DIR/busy", "$DIR/old", 1)})
			script := c.WriteFile("old", busyScript)
			c.Boot()
			c.AwaitHealthy()
			first, second := c.Nodes[0], c.Nodes[1]
			rig.Must(t, os.Remove(script))
			if removedFirst {
				applyBody(c, first, idleInA)
				awaitFailedStop(c, second)
				awaitSaved(t, c, second, c.Path("next.yaml"))
			}
			second.StopDaemon(syscall.SIGINT)
			bootAndJoin(c, second)
			applyBody(c, first, idleInA)
			busyRunsOnce(c, lease)
			tryApply(t, c, first, busyInA)
			busyRunsOnce(c, longEnough)
			c.WriteFile("old", busyScript)
			c.Eventually("the change is accepted", func() bool { return tryApply(t, c, first, busyInA) })
			c.AwaitRunning("busy", first)
		})
	}
}

func TestAServiceThatStoppedWhileTheDiskWasFullDoesNotEndItsSuccessor(t *testing.T) {
	t.Parallel()
	onSecond := strings.Replace(idleInA, "controller-0", "controller-1", 1)
	c := startWithBusyScript(t, rig.Options{
		Disks: true, Fences: true, Etcd: true, Nodes: rig.TwoControllers,
		Config: strings.Replace(busyOnSecond, idleInA, onSecond, 1),
	})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+second.Name, "fails")
	applyBody(c, first, onSecond)
	awaitFailedStop(c, second)
	awaitSaved(t, c, second, c.Path("next.yaml"))
	second.FillDisk()
	c.WriteFile("stop@"+second.Name, "0")
	applyEach(c, first, onSecond+busyMoved)
	first.Await("the successor runs", func(s rig.Status) bool { return s.Service("moved", second).State == "enabled-active" })
	second.RestartDaemon()
	c.Throughout(longEnough, "the successor runs on", func() bool { return len(c.Runs("busy")) == 2 && c.RunsOn("busy", second) })
}

// The disk still says that busy waits for the old service, whose probe outlasts the news of the removal.
func TestAServiceThatStartedWhileTheDiskWasFullIsLookedForAtItsRemoval(t *testing.T) {
	t.Parallel()
	oldOnSecond := strings.ReplaceAll(busyOnSecond, "busy", "old")
	oldScript := strings.ReplaceAll(busyScript, "busy", "old")
	c := newWithBusyScript(t, rig.Options{Disks: true, Etcd: true, Nodes: rig.TwoControllers, Config: oldOnSecond})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("old", oldScript)
	c.Boot()
	c.AwaitHealthy()
	c.WriteFile("stop@"+second.Name, "fails")
	applyBody(c, first, busyOnSecond)
	first.Await("the stop has failed", rig.Raised("stop-failed"))
	awaitSaved(t, c, second, c.Path("next.yaml"))
	second.FillDisk()
	c.WriteFile("stop@"+second.Name, "0")
	first.Await("busy runs", func(s rig.Status) bool { return s.Service("busy", second).State == "enabled-active" })
	killSmd(second)
	c.WriteFile("old", strings.Replace(oldScript, "status) ", "status) sleep 2; ", 1))
	removeBusyWhileSmdIsAway(c, first, second)
	applyEach(c, first, busyInA)
	c.Eventually("the domain runs it", func() bool { return c.RunsOn("busy", first) })
	busyRunsOnce(c, lease)
}

// The second daemon ends when it has found only the instance that stays.
func TestAnOutgoingServiceIsNotTakenForAnotherInstanceOfItsScript(t *testing.T) {
	t.Parallel()
	instance := func(name string) string {
		return "  - {name: of-" + name + ", mode: all-active, nodes: [controller-1], services: [{name: " + name + ", lsb: {script: $DIR/instance, env: {NAME: " + name + "}}}]}\n"
	}
	c := rig.New(t, rig.Options{Fences: true, Config: idleInA + instance("busy") + instance("other")})
	c.WriteFile("instance", strings.NewReplacer(
		"busy.pid", "$NAME.pid", "-name busy", "-name $NAME",
		"status) ", "status) while [ -e $DIR/slow@$NAME ]; do sleep 0.1; done; ",
	).Replace(busyScript))
	c.Boot()
	c.AwaitHealthy()
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+second.Name, "fails")
	applyBody(c, first, idleInA+instance("other"))
	awaitFailedStop(c, second)
	awaitSaved(t, c, second, c.Path("next.yaml"))
	killSmd(second)
	slow := c.WriteFile("slow@busy", "")
	bootAndJoin(c, second)
	c.Eventually("the other instance is found", func() bool { return strings.Contains(second.Log(), "it was found running") })
	second.RestartDaemon()
	c.WriteFile("stop@"+second.Name, "0")
	rig.Must(t, os.Remove(slow))
	applyEach(c, first, idleInA, idleInA+"  - {name: floating, domain: a, services: [{name: busy, lsb: {script: $DIR/instance, env: {NAME: busy}}}]}\n")
	c.Eventually("the domain runs it", func() bool { return c.RunsOn("busy", first) })
	busyRunsOnce(c, lease)
}
