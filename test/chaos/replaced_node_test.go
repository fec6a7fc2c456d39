//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"
	"time"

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

// returnAfterASpare boots a machine that was confirmed down, once a spare has its name. The cluster has no record of it by then.
func returnAfterASpare(t *testing.T, opts rig.Options) {
	t.Helper()
	t.Parallel()
	c := rig.Start(t, opts)
	first, second := c.Nodes[0], c.Nodes[1]
	if opts.Fences {
		second.Kill()
		first.Await("it has fenced its peer", func(s rig.Status) bool { return s.Quorum && rig.Offline(second)(s) })
	} else {
		second.StopDaemon(syscall.SIGINT)
		second.Kill()
	}
	confirmDown(c, first, second)
	spare := second.Twin(false)
	header := strings.ReplaceAll(c.Header(c.Nodes...), second.Address, spare.Address)
	first.MustSmd("config", "apply", "--force", spare.ConfigFile)
	spare.Boot()
	first.Await("the spare has settled", func(s rig.Status) bool { return rig.Online(second)(s) && s.Settled() })
	second.PowerOn()
	second.Boot()
	// If it never gives way, the rest shows what that leads to.
	rig.Poll(rig.Patience, func() bool {
		s, err := second.TryStatus()
		return err == nil && strings.Contains(s.String(), "another machine holds") && len(c.Running("agent")) == 1
	})
	second.Isolate()
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+agentless))
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+agentInDomain))
	staysSingle(c)
}

// It reaches no store, and the survivor of the pair has a new cluster ID.
func TestAReplacedMachineThatReturnsRunsNothing(t *testing.T) {
	returnAfterASpare(t, rig.Options{Config: agentOnSecond, Nodes: rig.TwoControllers, Fences: true, FenceDelay: time.Second})
}

func TestAReplacedMachineThatReturnsToEtcdRunsNothing(t *testing.T) {
	returnAfterASpare(t, rig.Options{Config: agentOnSecond, Etcd: true, Nodes: rig.TwoControllers})
}

// The spare's file has the wrong port for etcd, so the old machine is switched on again meanwhile.
func TestASpareThatWasHeardFirstHidesNoReturnOfItsOriginal(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	second.StopDaemon(syscall.SIGINT)
	second.Kill()
	confirmDown(c, first, second)
	spare := second.Twin(false)
	header := strings.ReplaceAll(c.Header(c.Nodes...), second.Address, spare.Address)
	spare.ConfigFile = c.WriteFile("twin.yaml", strings.ReplaceAll(header, ":12379", ":12378")+agentless)
	spare.Boot()
	var heard string
	stored := func() string { return c.Etcdctl("get", "/smd/test/return/", "--prefix") }
	c.Eventually("the spare is heard", func() bool { heard = stored(); return heard != "" })
	second.PowerOn()
	second.CutFromEtcd()
	second.Boot()
	c.AwaitRunning("agent", second)
	rig.Poll(rig.Patience, func() bool { return stored() != heard })
	second.Isolate()
	spare.StopDaemon(syscall.SIGTERM)
	first.MustSmd("config", "apply", "--force", c.WriteFile("twin.yaml", header+agentless))
	spare.Boot()
	first.Await("the spare has settled", func(s rig.Status) bool { return rig.Online(second)(s) && s.Settled() })
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+agentless+"# again\n"))
	if acceptedOrRefusedFor(t, "confirm-down controller-1@earlier", first.Smd("config", "apply", c.WriteFile("floating.yaml", header+agentInDomain))) {
		staysSingle(c)
	}
}
