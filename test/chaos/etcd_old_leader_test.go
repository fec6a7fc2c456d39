//go:build chaos

package chaos

import (
	"slices"
	"testing"
	"time"

	"smd/test/rig"
)

func TestALeaseThatEtcdsOldLeaderRevokesIsWaitedOut(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	revokeEarly(c)
	c.AwaitRunning("web", c.Nodes[1])
}

func TestASpareEndsNoWaitForALeaseThatEtcdsOldLeaderRevokes(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	spare := c.Nodes[0].Twin(false)
	revokeEarly(c)
	spare.Boot()
	c.Eventually("another machine takes over", func() bool { return len(c.Runs("web")) > 1 })
	c.Throughout(lease/2, "web runs on one node at most", func() bool { return len(c.Running("web")) <= 1 })
}

// The second change is tried until it is accepted, as a script would do.
func TestAMoveToAnotherDomainWaitsOutALeaseThatEtcdsOldLeaderRevokes(t *testing.T) {
	t.Parallel()
	config := func(domain, service string) string {
		return "domains: [{name: " + domain + "}]\ngroups: [{name: main, domain: " + domain + ", services: [" + service + "]}]\n"
	}
	const web = "{name: web, exec: {command: [$STANDIN]}}"
	c := rig.Start(t, rig.Options{Config: config("old", web), Etcd: true, Nodes: rig.TwoControllers})
	second := c.Nodes[1]
	judgeOverlapsOnly(t, c)
	revokeEarly(c)
	applyEach(c, second, config("new", idleEntry), config("new", web))
	c.AwaitRunning("web", second)
}

// revokeEarly cuts the first node off, and ends its lease after an election. A full etcd keeps it on the lease that it had before.
func revokeEarly(c *rig.Cluster) {
	first := c.Nodes[0]
	leader := c.AwaitEtcd()
	c.FillEtcd()
	leader.Kill()
	leader.Start()
	c.Throughout(etcdWait, "web outlasts the election", func() bool { return c.RunsOn("web", first) })
	known := leader.Leases()
	first.Isolate()
	c.Etcdctl("alarm", "disarm")
	awaitMove(c, leader, known)
	// A leader that wakes from a freeze does this, if it wins a race.
	leader.Revoke(known)
}

// The standby's own move says nothing of an active that alone may not write.
func TestALeaseThatItsHolderMayNotMoveIsWaitedOut(t *testing.T) {
	c, allow := startConfigWithAUserEach(t, rig.WebConfig)
	first, second := c.Nodes[0], c.Nodes[1]
	first.MustSmd("swact")
	c.AwaitRunning("web", second)
	first.Await("all is well", rig.AllIsWell)
	allow("read")
	second.Await("it may not write", rig.Raised("store-read-only"))
	leader := c.AwaitEtcd()
	leader.Env = append(leader.Env, "ETCDCTL_USER=root:secret")
	known := leader.Leases()
	leader.Kill()
	leader.Start()
	c.Throughout(etcdWait, "web outlasts the election", func() bool { return c.RunsOn("web", second) })
	second.Isolate()
	leader.Revoke(known)
	c.AwaitRunning("web", first)
}

// A daemon cannot know of an election from before its start.
func TestALeaseIsWaitedOutByAStandbyThatMissedTheElection(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	leader := c.AwaitEtcd()
	known := leader.Leases()
	c.FillEtcd()
	second.Kill()
	depose(c, leader)
	c.Throughout(etcdWait, "web outlasts the election", func() bool { return c.RunsOn("web", first) })
	first.Isolate()
	c.Etcdctl("alarm", "disarm")
	leader.Revoke(known)
	second.Boot()
	c.AwaitRunning("web", second)
}

// awaitMove waits until one of the known leases is gone, which shows that the standby has a new one.
func awaitMove(c *rig.Cluster, member *rig.EtcdMember, known []string) {
	c.Eventually("the second has left its old lease", func() bool {
		now := member.Leases()
		return slices.ContainsFunc(known, func(id string) bool { return !slices.Contains(now, id) })
	})
}

// depose has etcd elect another leader.
func depose(c *rig.Cluster, leader *rig.EtcdMember) {
	next := c.Etcd[(slices.Index(c.Etcd, leader)+1)%len(c.Etcd)]
	c.Etcdctl("--endpoints", leader.Endpoint, "move-leader", memberID(c, next))
}

// loseTheActiveAtAnElection kills the active, and ends its lease as an old leader would once the standby has moved.
func loseTheActiveAtAnElection(t *testing.T, timing string) *rig.Cluster {
	t.Helper()
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Timing: timing, Etcd: true, Nodes: rig.TwoControllers})
	known := c.Etcd[0].Leases()
	c.Nodes[0].Kill()
	depose(c, c.AwaitEtcd())
	awaitMove(c, c.Etcd[0], known)
	c.Etcd[0].Revoke(known)
	c.Nodes[1].Await("the first is offline", rig.Offline(c.Nodes[0]))
	return c
}

func TestElectionsInEtcdPutNoTakeoverOffForEver(t *testing.T) {
	c := loseTheActiveAtAnElection(t, "default")
	var last time.Time
	c.Eventually("the second takes over", func() bool {
		if time.Since(last) > 3*time.Second {
			depose(c, c.AwaitEtcd())
			last = time.Now()
		}
		return c.RunsOn("web", c.Nodes[1])
	})
}

// The lease is longer than the rig's patience.
func TestNoLeaseIsWaitedOutOnceItsHolderIsKnownToBeOff(t *testing.T) {
	c := loseTheActiveAtAnElection(t, "{lease: 2m, renew: 1s, prefer_previous: 5s}")
	c.Nodes[1].MustSmd("node", "confirm-down", c.Nodes[0].Name)
	c.AwaitRunning("web", c.Nodes[1])
}
