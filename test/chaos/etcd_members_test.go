//go:build chaos

package chaos

import (
	"testing"

	"smd/test/rig"
)

// cutOffASite cuts off the active, and kills the only member of etcd that it reaches. force starts that member as an etcd of its own.
func cutOffASite(t *testing.T) (c *rig.Cluster, force func()) {
	t.Helper()
	t.Parallel()
	c = rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second, alone := c.Nodes[0], c.Nodes[1], c.Etcd[0]
	c.AwaitRunning("web", first)
	second.CutFromMembers(alone)
	first.CutFrom(second)
	first.CutFromMembers(c.Etcd[1:]...)
	alone.Kill()
	return c, func() { forceToGoOnAlone(alone) }
}

// forceToGoOnAlone gives the member another port for peers, so that it stays out of reach of the other members.
func forceToGoOnAlone(m *rig.EtcdMember) {
	m.Start("--force-new-cluster", "--listen-peer-urls", "http://"+m.IP+":12381")
}

func TestAMemberOfEtcdThatIsForcedToGoOnAloneIsACopy(t *testing.T) {
	c, force := cutOffASite(t)
	first, second := c.Nodes[0], c.Nodes[1]
	c.AwaitRunning("web", second)
	force()
	first.Await("it is alone in its etcd", rig.Offline(second))
	runsAtMostOnce(c, "web")
	first.Await("it waits for the second", rig.Raised("store-went-back"))
	confirmDownEndsTheWait(c, second)
}

// The member is back before the active's lease has ended, as after a restart with the flag left in place.
func TestAMemberOfEtcdThatIsForcedToGoOnAloneKeepsNoActiveRunning(t *testing.T) {
	c, force := cutOffASite(t)
	force()
	c.Eventually("the second takes over", func() bool { return c.RunsOn("web", c.Nodes[1]) })
	runsAtMostOnce(c, "web")
}

// Neither of two members serves without the other, so each site may force its own.
func TestBothMembersOfATwoMemberEtcdAreCopiesOnceForced(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	removeMembers(c, c.Etcd[2])
	for _, n := range c.Nodes {
		n.Await("all is well", rig.AllIsWell)
	}
	first.CutFrom(second)
	first.CutFromMembers(c.Etcd[1])
	second.CutFromMembers(c.Etcd[0])
	for _, m := range c.Etcd[:2] {
		m.Kill()
	}
	for _, m := range c.Etcd[:2] {
		forceToGoOnAlone(m)
	}
	first.Await("it is alone in its etcd", rig.Offline(second))
	second.Await("it is alone in its etcd", rig.Offline(first))
	runsAtMostOnce(c, "web")
	first.Await("it waits for the second", rig.Raised("store-went-back"))
	confirmDownEndsTheWait(c, second)
}
