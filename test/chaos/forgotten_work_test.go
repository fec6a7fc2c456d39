//go:build chaos

package chaos

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"smd/internal/datadir"
	"smd/test/rig"
)

// These tests restore etcd while a node still has work of a config that the snapshot lacks.

const idleEntry = "{name: idle, exec: {command: [$STANDIN, -listen, ':8081']}}"

// judgeOverlapsOnly is for a service that changes its domain, since the whole verdict would compare the epochs of both.
func judgeOverlapsOnly(t *testing.T, c *rig.Cluster) {
	c.ExpectViolations()
	t.Cleanup(func() {
		if found := c.Overlaps(); len(found) > 0 {
			t.Errorf("the judge found %v", found)
		}
	})
}

func applyEach(c *rig.Cluster, n *rig.Node, configs ...string) (file string) {
	for _, config := range configs {
		file = c.WriteFile("next.yaml", c.Header(c.Nodes...)+config)
		c.Eventually("the change is accepted", func() bool { return n.Smd("config", "apply", "--no-wait", "--force", file).Code == 0 })
	}
	return file
}

func TestAfterEtcdWentBackALeftoverOfAnUnrecordedDomainIsAwaited(t *testing.T) {
	t.Parallel()
	config := func(domain, service string) string {
		return "domains: [{name: " + domain + ", assume_stopped_after: 10m}]\ngroups: [{name: main, domain: " + domain + ", services: [" + service + "]}]\n"
	}
	c := startWithBusyScript(t, rig.Options{Config: config("old", busyEntry), Etcd: true, Nodes: rig.TwoControllers})
	older, newer := c.Nodes[0], c.Nodes[1]
	judgeOverlapsOnly(t, c)
	snapshot := c.SaveEtcd()
	older.StopDaemon(syscall.SIGINT)
	c.AwaitRunning("busy", newer)
	applyEach(c, newer, config("new", idleEntry), config("new", busyEntry))
	c.Eventually("busy has moved", func() bool { return len(c.Runs("busy")) == 3 && c.RunsOn("busy", newer) })
	c.WriteFile("stop@"+newer.Name, "fails")
	c.RestoreEtcd(snapshot)
	awaitFailedStop(c, newer)
	older.Boot()
	older.Await("both have reported", func(s rig.Status) bool {
		return rig.Online(older)(s) && rig.Online(newer)(s) && rig.Raised("config-unvouched")(s) && !rig.Raised("store-went-back")(s)
	})
	newer.Isolate()
	runsAtMostOnce(c, "busy")
	newer.Kill()
	confirmDown(c, older, newer)
	c.AwaitRunning("busy", older)
}

func TestAfterEtcdWentBackNodesWithoutCertificatesMoveNoServiceBack(t *testing.T) {
	t.Parallel()
	config := func(left, right string) string {
		return "domains: [{name: left, nodes: [controller-0]}, {name: right, nodes: [controller-1]}]\ngroups:\n" +
			"  - {name: left, domain: left, services: [{name: web, exec: {command: [$STANDIN]}}" + left + "]}\n" +
			"  - {name: right, domain: right, services: [" + idleEntry + right + "]}\n"
	}
	c := newWithBusyScript(t, rig.Options{Config: config(", "+busyEntry, ""), Etcd: true, Nodes: rig.TwoControllers})
	withoutCertificates(c)
	judgeOverlapsOnly(t, c)
	first, second := c.Nodes[0], c.Nodes[1]
	c.Boot()
	c.AwaitRunning("busy", first)
	c.AwaitRunning("idle", second)
	snapshot := c.SaveEtcd()
	applyEach(c, first, config("", ""), config("", ", "+busyEntry))
	c.AwaitRunning("busy", second)
	c.WriteFile("stop@"+second.Name, "15")
	c.RestoreEtcd(snapshot)
	c.Eventually("the restore is noticed", func() bool { return strings.Contains(first.Smd("events").Stdout, "older state") })
	runsAtMostOnce(c, "busy")
}

func TestAfterEtcdWentBackALeftoverOfAControllerThatTheSnapshotLacksIsAwaited(t *testing.T) {
	t.Parallel()
	config := busyConfig + assuming("10m")
	c := newWithBusyScript(t, rig.Options{Config: config, Etcd: true, Nodes: rig.ThreeControllers})
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.MakeCerts()
	c.WriteFile("smd.yaml", c.Header(first, second)+config)
	first.Boot()
	second.Boot()
	first.Await("all is well", rig.AllIsWell)
	snapshot := c.SaveEtcd()
	first.StopDaemon(syscall.SIGINT)
	c.AwaitRunning("busy", second)
	third.ConfigFile = applyEach(c, second, config)
	third.Boot()
	c.Eventually("the third takes the domain", func() bool { return second.Smd("swact", "--to", third.Name).Code == 0 })
	c.AwaitRunning("busy", third)
	c.WriteFile("stop@"+third.Name, "fails")
	c.RestoreEtcd(snapshot)
	awaitFailedStop(c, third)
	first.Boot()
	second.Await("all have reported", func(s rig.Status) bool {
		return rig.Online(first)(s) && rig.Online(third)(s) && rig.Raised("config-unvouched")(s) && !rig.Raised("store-went-back")(s)
	})
	third.Isolate()
	runsAtMostOnce(c, "busy")
	third.Kill()
	confirmDown(c, first, third)
	c.AwaitRunning("busy", second)
}

func awaitRemembered(c *rig.Cluster, n *rig.Node) {
	c.Eventually("the service is on the disk of "+n.Name, func() bool {
		memory, _ := datadir.ReadMemory(n.DataDir)
		return slices.Contains(memory.Promotables, "db")
	})
}

func TestAfterEtcdWentBackAServiceThatCameAndWentHasOnlyStaleCopies(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	snapshot := c.SaveEtcd()
	addCopiesBehind(c)
	applyEach(c, second, rig.WebConfig)
	c.Eventually("the service has gone", func() bool { return len(c.Running("db")) == 0 })
	second.StopDaemon(syscall.SIGINT)
	c.RestoreEtcd(snapshot, "--initial-cluster-token", "restored")
	bootOneThenTheOther(c, first, second)
	applyEach(c, second, blindCopies)
	onlyAWordPromotes(c, second)
}

func TestASecondRestoreOfEtcdShutsOutNoNodeThatSawTheFirst(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	snapshot := c.SaveEtcd()
	addCopiesBehind(c)
	awaitRemembered(c, second)
	c.RestoreEtcd(snapshot, "--initial-cluster-token", "restored")
	second.Await("it waits for the first", rig.Raised("store-went-back"))
	second.StopDaemon(syscall.SIGINT)
	c.RestoreEtcd(snapshot, "--initial-cluster-token", "restored-again")
	bootOneThenTheOther(c, first, second)
	applyEach(c, second, blindCopies)
	onlyAWordPromotes(c, second)
}

// forgetAChangeOfMode takes a snapshot, makes the all-active worker active-standby, and leaves the second node off and wiped.
func forgetAChangeOfMode(t *testing.T) *rig.Cluster {
	t.Helper()
	t.Parallel()
	const worker = "{name: worker, exec: {command: [$STANDIN, -everywhere, -listen, ':8081']}}"
	c := rig.Start(t, rig.Options{Config: rig.WebConfig + "  - {name: work, mode: all-active, services: [" + worker + "]}\n", Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	c.SaveEtcd()
	second.ConfigFile = applyEach(c, first, rig.WebConfig, rig.WebConfig+"  - {name: work, services: ["+worker+"]}\n")
	c.Eventually("the active alone runs it", func() bool { return len(c.Runs("worker")) == 3 && len(c.Running("worker")) == 1 })
	awaitSaved(t, c, first, second.ConfigFile)
	second.Kill()
	second.Wipe()
	return c
}

func TestAfterEtcdWentBackANewMachineStartsNothingThatIsNoLongerAllActive(t *testing.T) {
	c := forgetAChangeOfMode(t)
	first, second := c.Nodes[0], c.Nodes[1]
	c.RestoreEtcd(c.Path("etcd.db"))
	first.Await("it waits for the second", rig.Raised("store-went-back"))
	confirmDown(c, first, second)
	c.AwaitRunning("worker", first)
	second.Boot()
	runsAtMostOnce(c, "worker")
	first.MustSmd("config", "apply", "--no-wait", second.ConfigFile)
	c.Eventually("the other can take over", func() bool { return first.Smd("swact", "--to", second.Name).Code == 0 })
}

func TestAfterEtcdWentBackNoDomainStartsWhatAnOlderConfigRunsAsAllActive(t *testing.T) {
	c := forgetAChangeOfMode(t)
	first, second := c.Nodes[0], c.Nodes[1]
	first.Kill()
	c.RestoreEtcd(c.Path("etcd.db"), "--initial-cluster-token", "restored")
	second.Boot()
	second.Await("it waits for the first", rig.Raised("store-went-back"))
	c.Eventually("its earlier self is confirmed down", func() bool { return second.Smd("node", "confirm-down", second.Name).Code == 0 })
	second.Await("it runs the service", func(s rig.Status) bool { return s.Service("worker", second).State == "enabled-active" })
	second.Isolate()
	first.Boot()
	first.Await("it alone is online", func(s rig.Status) bool { return rig.Online(first)(s) && rig.Offline(second)(s) })
	runsAtMostOnce(c, "worker")
	rig.WantText(t, "the refusal", first.Smd("config", "apply", "--no-wait", second.ConfigFile).String(), "confirm-down "+second.Name)
	second.Kill()
	confirmDown(c, first, second)
	c.AwaitRunning("worker", first)
}
