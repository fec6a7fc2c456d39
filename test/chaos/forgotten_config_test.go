//go:build chaos

package chaos

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

// These tests take the store back to before a change of the config.

// blindCopies is a replica without a position, so only the store tells its copies apart.
const blindCopies = rig.WebConfig + `
        needs: [db]
      - name: db
        exec: {command: [$STANDIN, -everywhere]}
        replica:
          promote: [/bin/sh, -c, "echo $SMD_NODE >>$DIR/promoted"]
          follow: [/bin/true]
`

// withoutCertificates leaves the nodes unable to vouch for a config, or to reach each other.
func withoutCertificates(c *rig.Cluster) {
	for _, n := range c.Nodes {
		n.TLSDir = c.Path("no-certificates")
	}
}

// addCopiesBehind has the second node alone serve a promotable service that the first has never heard of.
func addCopiesBehind(c *rig.Cluster) (file string) {
	first, second := c.Nodes[0], c.Nodes[1]
	first.Kill()
	c.AwaitRunning("web", second)
	file = c.WriteFile("next.yaml", c.Header(c.Nodes...)+blindCopies)
	second.MustSmd("config", "apply", "--no-wait", "--force", file)
	second.Await("the first node's copy is stale", copyIs(first, false))
	c.Eventually("the copy is promoted", func() bool { return len(promotions(c)) == 1 })
	return file
}

// onlyAWordPromotes follows addCopiesBehind, once the service is back in the config.
func onlyAWordPromotes(c *rig.Cluster, n *rig.Node) {
	c.Throughout(8*time.Second, "the stale copy is not promoted", func() bool { return !slices.Contains(promotions(c), c.Nodes[0].Name) })
	before := len(promotions(c))
	n.MustSmd("swact", "--to", n.Name, "--accept-data-loss")
	c.Eventually("the chosen copy is promoted", func() bool { return slices.Equal(promotions(c)[before:], []string{n.Name}) })
}

func TestAfterEtcdWentBackAServiceThatTheSnapshotLacksHasOnlyStaleCopies(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	snapshot := c.SaveEtcd()
	next := addCopiesBehind(c)
	awaitRemembered(c, second)
	second.Kill()
	c.RestoreEtcd(snapshot, "--initial-cluster-token", "restored")
	bootOneThenTheOther(c, first, second)
	second.MustSmd("config", "apply", "--no-wait", next)
	onlyAWordPromotes(c, second)
}

func TestAfterARestoreThatKeepsItsConfigAServiceOfTheFileHasOnlyStaleCopies(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig})
	first := c.Nodes[0]
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	first.ConfigFile = addCopiesBehind(c)
	c.PowerCut()
	wipeAndRestore(t, first, backup, "--keep-config", "--confirm-down")
	c.AwaitRunning("web", first)
	first.MustSmd("config", "apply", "--no-wait", "--force", first.ConfigFile)
	onlyAWordPromotes(c, first)
}

func TestARestoreForgetsNoControllerThatItsFileDrops(t *testing.T) {
	t.Parallel()
	const (
		before = "domains: [{name: controller, quorum: optional}]" + onlyAnAddress
		after  = "domains: [{name: controller, quorum: optional}, {name: app}]" + onlyAnAddress +
			"  - {name: app, domain: app, services: [{name: late, exec: {command: [$STANDIN]}}]}\n"
	)
	c := rig.Start(t, rig.Options{Nodes: rig.TwoControllers, Config: before})
	first, second := c.Nodes[0], c.Nodes[1]
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+after))
	first.MustSmd("lock", second.Name)
	c.AwaitRunning("late", first)
	second.Kill()
	first.Isolate()
	second.PowerOn()
	said := second.Smd("restore", backup, "--config", c.WriteFile("alone.yaml", c.Header(second)+before),
		"--data-dir", c.Path("new"), "--tls-dir", second.TLSDir, "--node", second.Name)
	if said.Code == 0 {
		second.DataDir = c.Path("new")
		second.Boot()
		second.Await("it has a lease", rig.Online(second))
		second.MustSmd("node", "confirm-down", second.Name)
		t.Log(second.Smd("config", "apply", "--no-wait", c.WriteFile("alone.yaml", c.Header(second)+after)))
		c.Throughout(8*time.Second, "late runs once", func() bool { return len(c.Running("late")) == 1 })
	}
	rig.WantText(t, "the refusal", said.String(), first.Name, "--confirm-down")
}

func TestAfterEtcdWentBackANodeWithoutCertificatesAwaitsAControllerThatTheSnapshotLacks(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Etcd: true, Nodes: rig.TwoControllers})
	withoutCertificates(c)
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("smd.yaml", c.Header(first)+rig.WebConfig)
	first.Boot()
	c.AwaitRunning("web", first)
	snapshot := c.SaveEtcd()
	second.ConfigFile = c.WriteFile("next.yaml", c.Header(c.Nodes...)+rig.WebConfig)
	first.MustSmd("config", "apply", "--no-wait", "--force", second.ConfigFile)
	second.Boot()
	c.Eventually("the second takes the domain", func() bool { return first.Smd("swact", "--to", second.Name).Code == 0 })
	second.MustSmd("pause")
	second.Isolate()
	c.RestoreEtcd(snapshot)
	c.Eventually("the restore is noticed", func() bool { return strings.Contains(first.Smd("events").Stdout, "older state") })
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, second)
}

func TestASecondRestoreOfEtcdForgetsNoAwaitedController(t *testing.T) {
	c := forgetAController(t)
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	awaits := func(n *rig.Node) func(rig.Status) bool {
		return func(s rig.Status) bool {
			return slices.ContainsFunc(s.AlarmsOf("store-went-back"), func(a api.Alarm) bool { return a.Subject == n.Name })
		}
	}
	first.Await("it waits for the third", awaits(third))
	second.Kill()
	c.RestoreEtcd(c.Path("etcd.db"))
	first.Await("it waits for the second again", awaits(second))
	confirmDown(c, first, second)
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c, third)
}

// confirmDown waits for the node's lease to end first.
func confirmDown(c *rig.Cluster, asked, down *rig.Node) {
	c.Eventually(down.Name+" is confirmed down", func() bool { return asked.Smd("node", "confirm-down", down.Name).Code == 0 })
}

// moveADomainBehind restores etcd to before web moved to another domain, which only the second node knows of. Both nodes are off.
func moveADomainBehind(t *testing.T) (c *rig.Cluster, next string) {
	t.Helper()
	t.Parallel()
	const web, other = "{name: web, exec: {command: [$STANDIN]}}", "{name: other, exec: {command: [$STANDIN, -listen, ':8081']}}"
	config := func(domain, service string) string {
		return "domains: [{name: " + domain + "}]\ngroups: [{name: main, domain: " + domain + ", services: [" + service + "]}]\n"
	}
	c = rig.Start(t, rig.Options{Config: config("old", web), Etcd: true, Nodes: rig.TwoControllers})
	older, newer := c.Nodes[0], c.Nodes[1]
	snapshot := c.SaveEtcd()
	judgeOverlapsOnly(t, c)
	older.Kill()
	c.AwaitRunning("web", newer)
	for _, service := range []string{other, web} {
		next = c.WriteFile("next.yaml", c.Header(c.Nodes...)+config("new", service))
		c.Eventually("the change is accepted", func() bool { return newer.Smd("config", "apply", "--no-wait", "--force", next).Code == 0 })
	}
	c.Eventually("web has moved", func() bool { return len(c.Runs("web")) == 3 && c.RunsOn("web", newer) })
	newer.Kill()
	c.RestoreEtcd(snapshot, "--initial-cluster-token", "restored")
	return c, next
}

// bootOneThenTheOther lets one node serve alone before the other returns.
func bootOneThenTheOther(c *rig.Cluster, early, late *rig.Node) {
	early.Boot()
	early.Await("it waits for the other", rig.Raised("store-went-back"))
	confirmDown(c, early, late)
	c.AwaitRunning("web", early)
	late.Boot()
	late.Await("both are online", func(s rig.Status) bool { return rig.Online(early)(s) && rig.Online(late)(s) })
}

func TestAfterEtcdWentBackANodeWithTheOlderConfigClaimsNothing(t *testing.T) {
	c, next := moveADomainBehind(t)
	older, newer := c.Nodes[0], c.Nodes[1]
	bootOneThenTheOther(c, newer, older)
	runsAtMostOnce(c, "web")
	newer.MustSmd("config", "apply", "--no-wait", next)
	c.Eventually("the other can take over", func() bool { return newer.Smd("swact", "--to", older.Name).Code == 0 })
}

func TestAfterEtcdWentBackANodeWithTheNewerConfigClaimsNothingBesideAnActive(t *testing.T) {
	c, next := moveADomainBehind(t)
	older, newer := c.Nodes[0], c.Nodes[1]
	bootOneThenTheOther(c, older, newer)
	runsAtMostOnce(c, "web")
	rig.WantText(t, "the refusal", newer.Smd("config", "apply", "--no-wait", next).String(), "on "+older.Name)
	older.StopDaemon(syscall.SIGINT)
	c.AwaitRunning("web", newer)
	newer.MustSmd("config", "apply", "--no-wait", next)
}
