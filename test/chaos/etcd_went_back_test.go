//go:build chaos

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

// etcdWait outlasts a lease on etcd, and the start of a successor.
const etcdWait = 14 * time.Second

func runsAtMostOnce(c *rig.Cluster, service string) {
	c.Throughout(etcdWait, service+" runs on one node at most", func() bool { return len(c.Running(service)) <= 1 })
}

// forgetAnActive leaves the second node cut off and running web under a pause, neither of which etcd remembers.
func forgetAnActive(t *testing.T) *rig.Cluster {
	t.Helper()
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	snapshot := c.SaveEtcd()
	first.MustSmd("swact")
	c.AwaitRunning("web", second)
	first.MustSmd("pause")
	second.Isolate()
	c.RestoreEtcd(snapshot)
	first.Await("it waits for the second", rig.Raised("store-went-back"))
	first.Await("the second is offline", func(s rig.Status) bool { return s.Quorum && s.Member(first).Online && !s.Member(second).Online })
	c.AwaitRunning("web", second)
	return c
}

func TestAfterEtcdWentBackRemovingAControllerEndsNoWaitForIt(t *testing.T) {
	c := forgetAnActive(t)
	first := c.Nodes[0]
	t.Log(first.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(first)+rig.WebConfig)))
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, c.Nodes[1])
}

func TestAfterEtcdWentBackASpareEndsNoWaitForItsOriginal(t *testing.T) {
	c := forgetAnActive(t)
	first, second := c.Nodes[0], c.Nodes[1]
	second.Twin(false).Boot()
	first.Await("the spare is online", rig.Online(second))
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, c.Nodes[1])
}

func confirmDownEndsTheWait(c *rig.Cluster, awaited *rig.Node) {
	awaited.Kill()
	c.Nodes[0].MustSmd("node", "confirm-down", awaited.Name)
	c.Eventually("web runs again", func() bool { return len(c.Running("web")) == 1 })
}

// missASnapshot has the first node off from before a snapshot until after its restore, so it cannot tell by itself.
// The second takes over meanwhile, and then loses etcd but still reaches its peer.
func missASnapshot(t *testing.T, c *rig.Cluster, meanwhile func()) {
	t.Helper()
	first, second := c.Nodes[0], c.Nodes[1]
	first.Kill()
	snapshot := c.SaveEtcd()
	c.AwaitRunning("web", second)
	meanwhile()
	for _, m := range c.Etcd {
		second.MustRun("ip", "route", "add", "blackhole", m.IP+"/32")
	}
	c.RestoreEtcd(snapshot)
	first.Boot()
	first.Await("it has a lease", rig.Online(first))
}

func TestANodeThatWasOffSinceTheSnapshotBelievesAPeerThatIsActive(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	second := c.Nodes[1]
	missASnapshot(t, c, func() { second.MustSmd("pause") })
	c.Throughout(longEnough, "web runs on one node at most", func() bool { return len(c.Running("web")) <= 1 })
	// The pause keeps the services, and nobody is left to say so.
	second.StopDaemon(syscall.SIGTERM)
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, c.Nodes[1])
}

func TestANodeThatWasOffSinceTheSnapshotWaitsForThePeersAgent(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true, Etcd: true, Nodes: rig.TwoControllers})
	second := c.Nodes[1]
	missASnapshot(t, c, func() {
		c.AwaitRunning("busy", second)
		c.WriteFile("stop@"+second.Name, "fails")
	})
	runsAtMostOnce(c, "busy")
}

func TestANodeThatWasOffSinceTheSnapshotPromotesNothingBesideAPeerThatKnowsMore(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: copiesConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	missASnapshot(t, c, func() { c.WriteFile("position@"+second.Name, "500") })
	neverPromotedAgain(c)
}

// neverPromotedAgain follows one failover, which left the first node's copy stale.
func neverPromotedAgain(c *rig.Cluster) {
	c.Throughout(etcdWait, "the stale copy is not promoted", func() bool { return !slices.Contains(promotions(c)[1:], c.Nodes[0].Name) })
}

func TestARestoredEtcdIsNoMereCopyThoughTheFirstNodeToSeeItCannotTell(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: copiesConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	first.Kill()
	snapshot := c.SaveEtcd()
	c.AwaitRunning("web", second)
	// The old primary is ahead, with writes that it never sent.
	c.WriteFile("position@"+first.Name, "900")
	c.WriteFile("position@"+second.Name, "500")
	second.Await("the old primary is stale", copyIs(first, false))
	second.Kill()
	c.RestoreEtcd(snapshot, "--initial-cluster-token", "restored")
	first.Boot()
	first.Await("it waits for the second", rig.Raised("store-went-back"))
	second.Boot()
	first.Await("the second is online", rig.Online(second))
	neverPromotedAgain(c)
	second.MustSmd("swact", "--to", second.Name, "--accept-data-loss")
	c.AwaitRunning("web", second)
}

// forgetAController is forgetAnActive for a third node, which joined after the snapshot. Only the second knows of it.
// The first, which has the older config, applies the given versions before the second is back.
func forgetAController(t *testing.T, versions ...string) *rig.Cluster {
	t.Helper()
	t.Parallel()
	c := rig.New(t, rig.Options{Etcd: true, Nodes: rig.ThreeControllers})
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("smd.yaml", c.Header(first, second)+rig.WebConfig)
	first.Boot()
	second.Boot()
	first.Await("all is well", rig.AllIsWell)
	snapshot := c.SaveEtcd()
	first.MustSmd("swact")
	first.StopDaemon(syscall.SIGINT)
	third.ConfigFile = c.WriteFile("next.yaml", c.Header(c.Nodes...)+rig.WebConfig)
	second.MustSmd("config", "apply", "--no-wait", "--force", third.ConfigFile)
	third.Boot()
	c.Eventually("the third takes the domain", func() bool { return second.Smd("swact", "--to", third.Name).Code == 0 })
	third.MustSmd("pause")
	third.Isolate()
	second.Kill()
	c.RestoreEtcd(snapshot)
	first.Boot()
	first.Await("it waits for the second", rig.Raised("store-went-back"))
	for _, config := range versions {
		first.MustSmd("config", "apply", "--no-wait", c.WriteFile("other.yaml", c.Header(first, second)+config))
	}
	second.Boot()
	first.Await("the second is online", rig.Online(second))
	return c
}

func TestAfterEtcdWentBackAControllerThatOnlyOneNodeKnowsOfIsAwaited(t *testing.T) {
	c := forgetAController(t)
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, c.Nodes[2])
}

func TestAfterEtcdWentBackANodeAwaitsAControllerThoughItsConfigWasReplaced(t *testing.T) {
	c := forgetAController(t, rig.WebConfig+"# version 2\n", rig.WebConfig+"# version 3\n")
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, c.Nodes[2])
}

func TestAfterEtcdWentBackASpareEndsNoWaitForAControllerThatTheSnapshotLacks(t *testing.T) {
	c := forgetAController(t)
	first, third := c.Nodes[0], c.Nodes[2]
	first.MustSmd("config", "apply", "--no-wait", "--force", third.ConfigFile)
	third.Twin(false).Boot()
	first.Await("the spare is online", rig.Online(third))
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, third)
}

func TestAfterEtcdWentBackTheWordOfEachRemovedControllerLasts(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.ThreeControllers})
	first := c.Nodes[0]
	snapshot := c.SaveEtcd()
	first.MustSmd("swact")
	c.Nodes[1].Kill()
	c.Nodes[2].Kill()
	c.AwaitRunning("web", first)
	c.RestoreEtcd(snapshot)
	first.Await("it waits for the others", rig.Raised("store-went-back"))
	first.Await("they are offline", func(s rig.Status) bool {
		return s.Member(first).Online && !s.Member(c.Nodes[1]).Online && !s.Member(c.Nodes[2]).Online
	})
	first.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(first)+rig.WebConfig))
	for _, n := range c.Nodes[1:] {
		c.Throughout(time.Second, "the domain waits", func() bool { return !c.RunsOn("web", first) })
		first.MustSmd("node", "confirm-down", n.Name)
	}
	c.AwaitRunning("web", first)
}

func TestAfterEtcdWentBackANodeThatWasWipedSinceSaysThatItAwaitsItsOwnName(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	snapshot := c.SaveEtcd()
	first.Kill()
	c.AwaitRunning("web", second)
	first.Wipe()
	first.Boot()
	c.AwaitHealthy()
	second.Kill()
	c.AwaitRunning("web", first)
	c.RestoreEtcd(snapshot)
	for _, n := range c.Nodes {
		first.Await("the alarm gives the command for "+n.Name, func(s rig.Status) bool {
			alarms := s.AlarmsOf("store-went-back")
			return len(alarms) == 1 && strings.Contains(alarms[0].Next, "confirm-down "+n.Name) && s.Member(first).Online && !s.Member(second).Online
		})
		first.MustSmd("node", "confirm-down", n.Name)
	}
	c.AwaitRunning("web", first)
}

func TestAfterEtcdWentBackATakeoverWaitsForAnAgentThatTheSnapshotLacks(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	snapshot := c.SaveEtcd()
	c.WriteFile("busy", busyScript)
	next := c.WriteFile("next.yaml", c.Header(c.Nodes...)+strings.Replace(busyConfig, "30s", "5m", 1)+assuming("10m"))
	first.MustSmd("config", "apply", next)
	c.AwaitRunning("busy", first)
	c.WriteFile("stop@"+first.Name, "240")
	for _, m := range c.Etcd {
		m.Process.Signal(syscall.SIGSTOP)
	}
	c.Eventually("the lease has lapsed", func() bool { return !c.RunsOn("web", first) })
	c.RestoreEtcd(snapshot)
	c.Eventually("the restore is noticed", func() bool { return strings.Contains(second.Smd("events").Stdout, "older state") })
	c.Eventually("the first has a new lease", func() bool { return strings.Count(first.Log(), "holding a lease of") > 1 })
	c.Eventually("the newer config is applied again", func() bool {
		r := second.Smd("config", "apply", "--no-wait", next)
		t.Log(r)
		return r.Code == 0
	})
	second.Await("both have reported", func(s rig.Status) bool {
		return s.Member(first).Online && s.Member(second).Online && !rig.Raised("store-went-back")(s)
	})
	first.Isolate()
	runsAtMostOnce(c, "busy")
}

// The spare's name is free at once, but it can record the copy only when it has learned the cluster's time.
func TestASpareThatIsTheFirstToReachACopyOfEtcdAwaitsItsOriginal(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	second.StopDaemon(syscall.SIGINT)
	first.Await("the second is offline", rig.Offline(second))
	snapshot := c.SaveEtcd()
	first.Kill()
	second.Kill()
	second.Wipe()
	c.RestoreEtcd(snapshot, "--initial-cluster-token", "restored")
	second.Boot()
	second.Await("it waits for the first", rig.Raised("store-went-back"))
	confirmDown(c, second, first)
	s := second.Await("it waits for its original, or runs the domain", func(s rig.Status) bool {
		return strings.Contains(s.String(), "the earlier "+second.Name) || s.Active() == second.Name
	})
	if s.Active() == second.Name {
		t.Fatal("it has not waited for its original")
	}
	confirmDown(c, second, second)
	c.AwaitRunning("web", second)
}

// The spare cannot tell that etcd went back, so its session replaces the last trace of its original there.
func TestASpareThatJoinsARestoredEtcdFirstEndsNoWaitForItsOriginal(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	first.MustSmd("lock", second.Name)
	snapshot := c.SaveEtcd()
	first.MustSmd("unlock", second.Name)
	c.Eventually("the second takes the domain", func() bool { return first.Smd("swact").Code == 0 })
	second.MustSmd("pause")
	second.Isolate()
	first.StopDaemon(syscall.SIGINT)
	c.RestoreEtcd(snapshot)
	spare := second.Twin(false)
	spare.Boot()
	c.Eventually("the spare has a lease", func() bool { return strings.Contains(spare.Log(), "holding a lease of") })
	first.Boot()
	c.Eventually("the restore is noticed", func() bool { return strings.Contains(first.Smd("events").Stdout, "older state") })
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, second)
}

// lastWrite is the revision of a node's last change in etcd.
func lastWrite(c *rig.Cluster, n *rig.Node) (rev int) {
	_, rest, _ := strings.Cut(c.Etcdctl("get", "/smd/test/clock/"+n.Name, "-w", "fields"), `"ModRevision" : `)
	_, _ = fmt.Sscan(rest, &rev)
	return rev
}

// Where others use etcd too, a node's first write takes its revision past all that it remembers.
func TestARestartForgetsNoRestoreOfEtcdThatIsYetToBeRecorded(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	snapshot := c.SaveEtcd()
	first.MustSmd("swact")
	second.MustSmd("pause")
	second.Isolate()
	first.StopDaemon(syscall.SIGINT)
	first.Kill()
	remembered := max(lastWrite(c, first), lastWrite(c, second))
	c.RestoreEtcd(snapshot)
	for range remembered {
		c.Etcdctl("put", "/other", "")
	}
	first.Boot()
	c.Eventually("it has written to etcd", func() bool { return lastWrite(c, first) > remembered })
	first.RestartDaemon()
	first.Await("the second is offline", func(s rig.Status) bool { return rig.Online(first)(s) && rig.Offline(second)(s) })
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, second)
}

// The first node cannot tell, and its writes hide the gap. The third has no earlier write of its own to miss.
func TestAControllerThatJoinedAfterTheSnapshotNoticesARestoreOfASharedEtcd(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Etcd: true, Nodes: rig.ThreeControllers})
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("smd.yaml", c.Header(first, second)+copiesConfig)
	first.Boot()
	second.Boot()
	first.Await("all is well", rig.AllIsWell)
	first.MustSmd("lock", first.Name)
	second.Await("the first node's copy is stale", copyIs(first, false))
	first.StopDaemon(syscall.SIGINT)
	snapshot := c.SaveEtcd()
	third.ConfigFile = c.WriteFile("next.yaml", c.Header(c.Nodes...)+copiesConfig)
	second.MustSmd("config", "apply", "--no-wait", "--force", third.ConfigFile)
	third.Boot()
	c.Eventually("the third takes the domain", func() bool { return second.Smd("swact", "--to", third.Name).Code == 0 })
	third.StopDaemon(syscall.SIGINT)
	second.Kill()
	remembered := max(lastWrite(c, second), lastWrite(c, third))
	c.RestoreEtcd(snapshot)
	for range remembered {
		c.Etcdctl("put", "/other", "")
	}
	first.Boot()
	c.Eventually("it has written to etcd", func() bool { return lastWrite(c, first) > remembered })
	third.Boot()
	c.Eventually("the restore is noticed", func() bool { return strings.Contains(first.Smd("events").Stdout, "older state") })
}

// The first node's own write to a shared etcd hides the gap, and the snapshot has no earlier write of the second to compare with.
func TestANodeBelievesAPeerThatFirstStartedAfterTheSnapshot(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Boot()
	c.AwaitRunning("web", first)
	first.StopDaemon(syscall.SIGINT)
	snapshot := c.SaveEtcd()
	second.Boot()
	c.AwaitRunning("web", second)
	second.MustSmd("pause")
	for _, m := range c.Etcd {
		second.MustRun("ip", "route", "add", "blackhole", m.IP+"/32")
	}
	second.Await("it has lost etcd", func(s rig.Status) bool { return !s.Quorum })
	remembered := lastWrite(c, second)
	c.RestoreEtcd(snapshot)
	for range remembered {
		c.Etcdctl("put", "/other", "")
	}
	second.DelayTo(first, 50*time.Millisecond) // so that etcd answers first
	first.Boot()
	first.Await("it waits or starts", func(s rig.Status) bool { return rig.Raised("store-went-back")(s) || c.RunsOn("web", first) })
	c.Throughout(time.Second, "web runs on one node at most", func() bool { return len(c.Running("web")) == 1 })
}
