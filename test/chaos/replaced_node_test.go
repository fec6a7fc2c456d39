//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
)

// replaceSecond has a spare take the second node's name, and the agent leave the config. It returns the result of giving that to a domain.
func replaceSecond(t *testing.T, before func(c *rig.Cluster, first, second *rig.Node)) (*rig.Cluster, rig.Result) {
	t.Helper()
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	before(c, first, second)
	first.Await("the node is lost", rig.Offline(second))
	spare := second.Twin(false)
	header := strings.ReplaceAll(c.Header(c.Nodes...), second.Address, spare.Address)
	spare.ConfigFile = c.WriteFile("twin.yaml", header+agentless)
	first.MustSmd("config", "apply", "--force", spare.ConfigFile)
	spare.Boot()
	first.Await("the spare has settled", func(s rig.Status) bool { return rig.Online(second)(s) && s.Settled() })
	// This returns once the spare has dealt with the records under its name.
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+agentless+"# again\n"))
	return c, first.Smd("config", "apply", c.WriteFile("floating.yaml", header+agentInDomain))
}

func TestASpareDoesNotSpeakForANodeThatWasShutDown(t *testing.T) {
	c, r := replaceSecond(t, func(_ *rig.Cluster, _, second *rig.Node) {
		second.StopDaemon(syscall.SIGINT)
		second.Isolate()
		second.Reboot()
	})
	first, second := c.Nodes[0], c.Nodes[1]
	if acceptedOrRefusedFor(t, "confirm-down controller-1@earlier", r) {
		c.Eventually("the old node runs the agent", func() bool { return c.RunsOn("agent", second) })
		staysSingle(c)
	}
	second.Kill()
	first.MustSmd("node", "confirm-down", "controller-1@earlier")
	first.MustSmd("config", "apply", c.Path("floating.yaml"))
}

func TestASpareDoesNotSpeakForANodeThatWasConfirmedDownAndHeardAgain(t *testing.T) {
	c, r := replaceSecond(t, func(c *rig.Cluster, first, second *rig.Node) {
		second.Kill()
		confirmDown(c, first, second)
		second.PowerOn()
		second.CutFromEtcd()
		second.Boot()
		c.Eventually("its return is stored", func() bool { return strings.Contains(c.Etcdctl("get", "", "--prefix", "--keys-only"), "return/") })
		second.Isolate()
	})
	if acceptedOrRefusedFor(t, "confirm-down controller-1@earlier", r) {
		c.Eventually("the old node runs the agent", func() bool { return c.RunsOn("agent", c.Nodes[1]) })
		staysSingle(c)
	}
}
