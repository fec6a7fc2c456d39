//go:build chaos

package chaos

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/test/rig"
)

// editStored applies the cluster's config with texts replaced, each followed by its replacement.
func editStored(c *rig.Cluster, from *rig.Node, edits ...string) rig.Result {
	next := strings.NewReplacer(edits...).Replace(from.MustSmd("config", "show"))
	return from.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", next))
}

func mustEditStored(t *testing.T, c *rig.Cluster, from *rig.Node, edits ...string) {
	t.Helper()
	if r := editStored(c, from, edits...); r.Code != 0 {
		t.Fatal(r)
	}
}

// recoverOn makes a new cluster of one node, and starts it unless that is refused.
func recoverOn(t *testing.T, n *rig.Node, file string) {
	t.Helper()
	if n.DaemonRuns() {
		n.StopDaemon(syscall.SIGINT)
	}
	r := n.Smd("recover", "--config", file, "--data-dir", n.DataDir, "--node", n.Name, "--yes")
	t.Log(r)
	if r.Code == 0 {
		n.Boot()
	}
}

func busyRunsOnce(c *rig.Cluster, d time.Duration) {
	c.Throughout(d, "busy runs once", func() bool { return len(c.Running("busy")) <= 1 })
}

func TestAMisplacedDomainKeepsItsPerNodeAddressFromOtherDomains(t *testing.T) {
	t.Parallel()
	const text = `
domains: [{name: a, nodes: [controller-0, controller-1]}, {name: b, nodes: [controller-2]}]
groups:
  - name: ga
    domain: a
    services:
      - {name: vip, ip: {address: "${node.vip}/24", interface: eth0}}
  - name: gb
    domain: b
    services:
      - {name: vip-b, ip: {address: [192.0.2.103/24], interface: eth0}}
`
	c := rig.Start(t, rig.Options{Nodes: threeControllers, Config: text, NodeKeys: func(n *rig.Node) string {
		return "vars: {vip: 192.0.2.10" + strings.TrimPrefix(n.Name, "controller-") + "}"
	}})
	third := c.Nodes[2]
	third.MustSmd("lock", "--force", "controller-1")
	mustEditStored(t, c, third, "nodes: [controller-0, controller-1]", "nodes: [controller-1]")
	third.Await("the domain is misplaced", rig.Raised("misplaced"))
	t.Log(editStored(c, third, "192.0.2.103/24]", "192.0.2.103/24, 192.0.2.100/24]"))
	c.Throughout(longEnough, "nothing is in two places", func() bool { return len(c.Overlaps()) == 0 })
}

func TestARecoveryWaitsForANodeThatJoinedTheDomainsNodesLater(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true, Config: "domains: [{name: controller, nodes: [controller-0]}]\n"})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	first.StopDaemon(syscall.SIGINT)
	mustEditStored(t, c, second, "nodes: [controller-0]", "nodes: [controller-1]")
	c.AwaitRunning("busy", second)
	c.WriteFile("stop@"+second.Name, "fails")
	witness.Kill()
	second.Isolate()
	second.Await("it has lost its quorum", rig.Raised("no-quorum"))
	recoverOn(t, first, first.ConfigFile)
	busyRunsOnce(c, 10*time.Second)
}

func TestARecoveryThatMovesAServiceToAnotherDomainWaitsForItsOldNode(t *testing.T) {
	t.Parallel()
	const text = `
  - name: other
    domain: b
    services:
      - {name: idle, exec: {command: [$STANDIN]}}
domains: [{name: a, nodes: [controller-0]}, {name: b, nodes: [controller-1]}]
`
	c := rig.New(t, rig.Options{Fences: true, Config: strings.Replace(busyConfig, "- name: main\n", "- name: main\n    domain: a\n", 1) + text[1:]})
	c.WriteFile("busy", busyScript)
	c.Boot()
	c.AwaitHealthy()
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("stop@"+first.Name, "fails")
	first.BreakFence()
	witness.Kill()
	first.Isolate()
	time.Sleep(longEnough)
	file, err := os.ReadFile(c.ConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	recoverOn(t, second, c.WriteFile("next.yaml", strings.Replace(string(file), "domain: a", "domain: b", 1)))
	busyRunsOnce(c, 10*time.Second)
}

func TestARecoveryWaitsForEveryControllerThatMayHaveBeenActive(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Nodes: threeControllers, Fences: true})
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	third.Isolate()
	first.MustSmd("swact", "--to", second.Name)
	c.AwaitRunning("busy", second)
	c.WriteFile("stop@"+second.Name, "fails")
	first.Kill()
	time.Sleep(longEnough)
	recoverOn(t, third, third.ConfigFile)
	busyRunsOnce(c, 12*time.Second)
}

func TestAPairChangesItsFirstDomainOnlyWhileOneNodeHoldsBoth(t *testing.T) {
	t.Parallel()
	const a, b = "{name: a, nodes: [controller-0, controller-1]}", "{name: b, nodes: [controller-1, controller-0]}"
	c := rig.Start(t, rig.Options{Nodes: []string{"controller-0", "controller-1"}, Fences: true, Config: `
domains: [` + a + ", " + b + `]
groups:
  - {name: ga, domain: a, services: [{name: one, exec: {command: [$STANDIN]}}]}
  - {name: gb, domain: b, services: [{name: two, exec: {command: [$STANDIN]}}]}
`})
	// If the link failed before one of the two heard of it, both would take the first turn.
	first := c.Nodes[0]
	if r := editStored(c, first, a+", "+b, b+", "+a); r.Code == 0 || !strings.Contains(r.String(), "smd swact --domain b") {
		t.Fatal(r)
	}
	first.MustSmd("swact", "--domain", "b")
	mustEditStored(t, c, first, a+", "+b, b+", "+a)
}

func TestARestoreOnASpareWaitsForTheNodeThatItReplaces(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true, Config: "domains: [{name: controller, nodes: [controller-0]}]\n"})
	first := c.Nodes[0]
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	c.WriteFile("stop@"+first.Name, "fails")
	c.Nodes[1].Kill()
	c.Nodes[2].Kill()
	first.Unplug(0)
	time.Sleep(longEnough)
	spare := first.Twin(false)
	t.Log(spare.MustSmd("restore", backup, "--config", spare.ConfigFile, "--data-dir", spare.DataDir, "--tls-dir", spare.TLSDir, "--node", first.Name))
	spare.Boot()
	busyRunsOnce(c, 10*time.Second)
}

func TestALongListOfAddressesEndsBeforeTheTakeover(t *testing.T) {
	t.Parallel()
	var addresses []string
	for i := range config.MaxAddresses {
		addresses = append(addresses, fmt.Sprintf("198.18.0.%d/24", 100+i)) // the judge watches those from .100
	}
	c := rig.Start(t, rig.Options{Config: strings.Replace(rig.WebConfig, "$VIP/24", "["+strings.Join(addresses, ", ")+"]", 1)})
	first, second := c.Active(), c.Standby()
	first.Isolate()
	c.Eventually("the standby alone has the addresses", func() bool { return len(second.Floating()) == len(addresses) && len(first.Floating()) == 0 })
}

func TestAnAllActiveServiceThatFailedToStopIsRememberedAfterAShutdown(t *testing.T) {
	t.Parallel()
	const (
		busy = "{name: busy, lsb: {script: $DIR/busy}}"
		base = `
domains: [{name: a, nodes: [controller-0]}]
groups:
  - {name: ga, domain: a, services: [{name: idle, exec: {command: [$STANDIN]}}]}
`
	)
	c := rig.New(t, rig.Options{Fences: true, Config: base + "  - {name: fixed, mode: all-active, nodes: [controller-1], services: [" + busy + "]}\n"})
	c.WriteFile("busy", busyScript)
	c.Boot()
	c.AwaitHealthy()
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+second.Name, "fails")
	first.MustSmd("config", "apply", "--no-wait", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+base))
	first.Await("the stop has failed", rig.Raised("stop-failed"))
	second.StopDaemon(syscall.SIGINT)
	second.Boot()
	first.Await("the node is back", func(s rig.Status) bool { return s.Member(second).Online })
	first.Await("the alarm says what to do", func(s rig.Status) bool { return strings.Contains(s.Summary, "put it back") })
	floating := c.WriteFile("floating.yaml", c.Header(c.Nodes...)+base+"  - {name: floating, domain: a, services: ["+busy+"]}\n")
	if r := first.Smd("config", "apply", floating); r.Code == 0 {
		t.Fatal(r)
	}
	c.WriteFile("stop@"+second.Name, "0")
	first.MustSmd("config", "rollback")
	first.MustSmd("config", "apply", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+base))
	first.MustSmd("config", "apply", floating)
	c.AwaitRunning("busy", first)
}
