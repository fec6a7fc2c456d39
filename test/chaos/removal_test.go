//go:build chaos

package chaos

import (
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

func TestARemovedServiceThatCannotStopIsAnAlarm(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("10m")})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+first.Name, "fails")
	second.MustSmd("config", "apply", "--no-wait", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+rig.WebConfig+assuming("10m")))
	awaitFailedStop(c, first)
	second.Await("an alarm tells of the stop", rig.Raised("stop-failed"))
}

func TestARemovedServiceThatCannotStopIsRememberedByTheNextGuard(t *testing.T) {
	t.Parallel()
	for how, fault := range newGuards {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c := startBusy(t, rig.Options{Config: assuming("10m")})
			first, second := c.Nodes[0], c.Nodes[1]
			c.WriteFile("stop@"+first.Name, "fails")
			second.MustSmd("config", "apply", "--no-wait", "--force", c.WriteFile("next.yaml", c.Header(c.Nodes...)+rig.WebConfig+assuming("10m")))
			awaitFailedStop(c, first)
			fault(first)
			rig.Poll(10*time.Second, func() bool { return c.RunsOn("web", second) })
			t.Log(second.Smd("swact", "--to", second.Name))
			acceptedOrRefusedFor(t, stillRuns, second.Smd("config", "apply", "--no-wait", "--force", c.ConfigFile))
			c.Throughout(longEnough, "busy runs once", func() bool { return len(c.Running("busy")) == 1 })
		})
	}
}

func TestAnAllActiveServiceOfARemovedNodeBecomesNoActiveStandbyOne(t *testing.T) {
	t.Parallel()
	const agent = "      - {name: agent, exec: {command: [$STANDIN, -everywhere]}}\n"
	c := rig.Start(t, rig.Options{Nodes: rig.ThreeControllers, Config: rig.WebConfig + "  - name: everywhere\n    mode: all-active\n    services:\n" + agent})
	first, lost := c.Nodes[0], c.Nodes[2]
	lost.Isolate()
	first.Await("the node is offline", rig.Offline(lost))
	rest := c.Header(c.Nodes[:2]...) + rig.WebConfig
	removeOnceConfirmedDown(t, c, first, lost, rest)
	// Without --no-wait this returns once the others have stopped the service.
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", rest+"# again\n"))
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", rest+agent))
	c.Eventually("agent runs once", func() bool { return len(c.Running("agent")) == 1 })
}

// removeOnceConfirmedDown wants a config without a node to be refused until that is off by the operator's word.
func removeOnceConfirmedDown(t *testing.T, c *rig.Cluster, from, lost *rig.Node, text string) {
	t.Helper()
	apply := []string{"config", "apply", "--no-wait", "--force", c.WriteFile("next.yaml", text)}
	if r := from.Smd(apply...); r.Code == 0 || !strings.Contains(r.Stderr, "confirm-down "+lost.Name) {
		t.Fatalf("the removal of %s gave %s", lost.Name, r)
	}
	lost.Kill()
	from.MustSmd("node", "confirm-down", lost.Name)
	from.MustSmd(apply...)
}

const otherDomain = "domains: [{name: other}]\ngroups:\n  - name: other\n    domain: other\n    services:\n      - {name: idle, exec: {command: [$STANDIN]}}\n"

// removeStuckDomain removes the domain of the first node, which cannot stop it.
func removeStuckDomain(t *testing.T) *rig.Cluster {
	t.Helper()
	c := startBusy(t, rig.Options{Nodes: rig.ThreeControllers, Config: assuming("10m")})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+first.Name, "fails")
	second.MustSmd("config", "apply", "--no-wait", "--force", c.WriteFile("next.yaml", c.Header(c.Nodes...)+otherDomain))
	awaitFailedStop(c, first)
	// The first node may have claimed the new domain, and an active cannot be removed.
	if second.Await("the new domain is claimed", func(s rig.Status) bool { return s.Active() != "" }).Active() == first.Name {
		second.MustSmd("swact", "--domain", "other", "--to", second.Name, "--force")
	}
	return c
}

func TestTheRemovedHolderOfARemovedDomainCanBeConfirmedDown(t *testing.T) {
	t.Parallel()
	c := removeStuckDomain(t)
	first, second := c.Nodes[0], c.Nodes[1]
	rest := c.Header(c.Nodes[1:]...)
	// A holder that is online can be removed. It then dies before its stop has worked.
	second.MustSmd("config", "apply", "--no-wait", "--force", c.WriteFile("next.yaml", rest+otherDomain))
	first.Kill()
	second.MustSmd("config", "apply", "--no-wait", "--force", c.WriteFile("next.yaml", rest+rig.WebConfig))
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	second.MustSmd("node", "confirm-down", first.Name)
	c.Eventually("the domain starts", func() bool { return len(c.Running("web")) == 1 })
}

func TestTheLostHolderOfARemovedDomainIsRemovedOnlyOnceItIsDown(t *testing.T) {
	t.Parallel()
	c := removeStuckDomain(t)
	first, second := c.Nodes[0], c.Nodes[1]
	first.Kill()
	second.Await("the node is offline", rig.Offline(first))
	rest := c.Header(c.Nodes[1:]...)
	removeOnceConfirmedDown(t, c, second, first, rest+otherDomain)
	second.MustSmd("config", "apply", "--no-wait", "--force", c.WriteFile("next.yaml", rest+rig.WebConfig))
	c.Eventually("the domain starts", func() bool { return len(c.Running("web")) == 1 })
}

func TestAHolderThatIsConfirmedDownAndRemovedBlocksNothing(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	second.MustSmd("pause")
	first.Kill()
	second.Await("the active is offline", rig.Offline(first))
	second.MustSmd("node", "confirm-down", first.Name)
	second.MustSmd("config", "apply", "--no-wait", "--force", c.WriteFile("next.yaml", c.Header(c.Nodes[1:]...)+busyConfig))
	second.MustSmd("resume")
	if !rig.Poll(8*time.Second, func() bool { return c.RunsOn("web", second) }) {
		t.Fatalf("no takeover:\n%s\n%s", second.Status(), second.Smd("node", "confirm-down", first.Name))
	}
}
