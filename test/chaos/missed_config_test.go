//go:build chaos

package chaos

import (
	"testing"

	"smd/test/rig"
)

// floatAgentBehind gives the second node's agent to the domain while that node is off. The config keeps the given members.
func floatAgentBehind(c *rig.Cluster, members ...*rig.Node) {
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	confirmDown(c, first, second)
	for _, body := range []string{agentless, agentInDomain} {
		first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(members...)+body))
	}
}

// staysSingle outlasts the time that a node waits for its store.
func staysSingle(c *rig.Cluster) {
	c.Throughout(longEnough+lease/2, "the agent runs once", func() bool { return len(c.Running("agent")) <= 1 })
}

func TestANodeThatWasRemovedWhileItWasOffRunsNothingOnceItReachesTheOthers(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond, Nodes: rig.ThreeControllers})
	removed := c.Nodes[1]
	floatAgentBehind(c, c.Nodes[0], c.Nodes[2])
	removed.Boot()
	staysSingle(c)
}

func TestARemovedNodeThatBootedCutOffStopsOnceItReachesTheOthers(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond, Nodes: rig.ThreeControllers})
	first, removed := c.Nodes[0], c.Nodes[1]
	removed.Kill()
	confirmDown(c, first, removed)
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(first, c.Nodes[2])+agentless))
	removed.PowerOn()
	removed.Isolate()
	removed.Boot()
	c.AwaitRunning("agent", removed)
	c.Heal()
	c.Eventually("the agent has stopped", func() bool { return len(c.Running("agent")) == 0 })
}

func TestANodeThatReachesItsPeerAndNoStoreStartsOnlyWhatIsStillAllActive(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"moved", "kept"} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: agentOnSecond, Etcd: true, Nodes: rig.TwoControllers})
			first, second := c.Nodes[0], c.Nodes[1]
			if change == "moved" {
				floatAgentBehind(c, c.Nodes...)
			} else {
				second.Kill()
				first.Await("the node is lost", rig.Offline(second))
				first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentOnSecond+"# later\n"))
			}
			second.PowerOn()
			second.CutFromEtcd()
			second.Boot()
			if change == "moved" {
				staysSingle(c)
			} else {
				c.AwaitRunning("agent", second)
			}
		})
	}
}
