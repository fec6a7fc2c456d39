//go:build chaos

package chaos

import (
	"slices"
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

// returnRefusing keeps the second node off while the first is replaced, the CA too, and the config goes through
// its later versions. It is back at the end, and can trace the present config to nobody that it knows.
func returnRefusing(t *testing.T, versions ...string) (c *rig.Cluster, returned, successor *rig.Node) {
	t.Helper()
	t.Parallel()
	c = rig.New(t, rig.Options{Config: versions[0], Nodes: append(slices.Clone(rig.ThreeControllers), "witness")})
	retired, returned, successor, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Nodes[3]
	c.MakeCerts()
	c.WriteFile("smd.yaml", c.Header(retired, returned, witness)+versions[0])
	for _, n := range []*rig.Node{retired, returned, witness} {
		n.Boot()
	}
	retired.Await("all is well", rig.AllIsWell)
	returned.Kill()
	confirmDown(c, retired, returned)
	apply := func(from *rig.Node, text string) {
		file := c.WriteFile("next.yaml", text)
		c.Eventually("the change is accepted", func() bool { return from.Smd("config", "apply", "--no-wait", file).Code == 0 })
	}
	successor.ConfigFile = c.WriteFile("all.yaml", c.Header(c.Nodes...)+versions[0])
	apply(retired, c.Header(c.Nodes...)+versions[0])
	successor.Boot()
	c.Eventually("the successor is active", func() bool { return retired.Smd("swact", "--to", successor.Name).Code == 0 })
	for _, body := range versions {
		apply(successor, c.Header(c.Nodes[1:]...)+body)
	}
	retired.Kill()
	for _, step := range []string{"trust", "issue", "retire"} {
		successor.MustSmd("certs", "rotate", step, "--config", successor.ConfigFile, "--out", c.Path("tls"))
	}
	returned.Boot()
	successor.Await("the node refuses the config", rig.Raised("config-unvouched"))
	return c, returned, successor
}

func TestAReturningNodeThatRefusesTheConfigRunsNothingThatADomainHasSince(t *testing.T) {
	c, returned, successor := returnRefusing(t, agentOnSecond, agentless, strings.ReplaceAll(agentInDomain, "agent", "renamed"))
	c.Throughout(longEnough, "the agent runs once", func() bool { return len(c.Running("agent"))+len(c.Running("renamed")) <= 1 })
	// The way out is to have the node sign what the others run.
	returned.MustSmd("config", "apply", c.Path("next.yaml"))
	returned.MustSmd("swact", "--from", successor.Name)
}

func TestAReturningNodeThatRefusesTheConfigOfNewControllersTakesNoDomain(t *testing.T) {
	const web, other = "{name: web, exec: {command: [$STANDIN, -stop-delay=1s]}}", "{name: other, exec: {command: [$STANDIN, -listen, ':8081']}}"
	config := func(domain, service string) string {
		return "domains: [{name: " + domain + "}]\ngroups: [{name: main, domain: " + domain + ", services: [" + service + "]}]\n"
	}
	// The last stop must outlast the claim of a domain that the config brings back.
	c, returned, _ := returnRefusing(t, config("old", web), config("new", other), config("new", strings.Replace(web, "=1s", "=8s", 1)))
	judgeOverlapsOnly(t, c)
	once := func() bool { return len(c.Running("web")) <= 1 }
	c.Eventually("the node has decided", func() bool { return !once() || strings.Contains(returned.Log(), "cannot use the cluster's config") })
	c.Throughout(lease, "web runs once", once)
	// The alarm asks for a config, and the node's own file is at hand.
	if acceptedOrRefusedFor(t, "remove it in one change", returned.Smd("config", "apply", "--no-wait", returned.ConfigFile)) {
		c.Throughout(longEnough, "web runs once after the change", once)
	}
}

// Without certificates no node can ask another.
func TestNoForcedChangeForgetsASilentNodeWhoseDiskIsBehind(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: agentOnSecond, Etcd: true, Nodes: rig.TwoControllers, Disks: true})
	withoutCertificates(c)
	c.Boot()
	c.AwaitHealthy()
	first, second := c.Nodes[0], c.Nodes[1]
	force := func(body string) rig.Result {
		return first.Smd("config", "apply", "--force", c.WriteFile("next.yaml", c.Header(c.Nodes...)+body+bulk))
	}
	awaitSaved(t, c, second, c.ConfigFile)
	second.FillDisk()
	if r := force(agentless); r.Code != 0 {
		t.Fatal(r)
	}
	asked := time.Now()
	if acceptedOrRefusedFor(t, "could not be asked whether it can store", force(agentInDomain)) {
		bootCutOff(second)
		agentRunsOnce(c)
		return
	}
	if took := time.Since(asked); took < 3*time.Second {
		t.Errorf("the refusal came after %s, which leaves a slow disk no time", took)
	}
	second.MendDisk()
	c.Eventually("the change is accepted", func() bool { return force(agentInDomain).Code == 0 })
}
