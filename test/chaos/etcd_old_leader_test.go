//go:build chaos

package chaos

import (
	"slices"
	"testing"

	"smd/test/rig"
)

// A full etcd keeps the active on the lease that it had before an election.
func TestALeaseThatEtcdsOldLeaderRevokesIsWaitedOut(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	leader := c.AwaitEtcd()
	c.FillEtcd()
	leader.Kill()
	leader.Start()
	c.Throughout(etcdWait, "web outlasts the election", func() bool { return c.RunsOn("web", first) })
	known := leader.Leases()
	first.Isolate()
	c.Etcdctl("alarm", "disarm")
	c.Eventually("the second has left its old lease", func() bool {
		now := leader.Leases()
		return slices.ContainsFunc(known, func(id string) bool { return !slices.Contains(now, id) })
	})
	// A leader that wakes from a freeze does this, if it wins a race.
	leader.Revoke(known)
	c.AwaitRunning("web", second)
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
