//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
)

var (
	// plainDB is copiesConfig with an ordinary active-standby service in place of the replica, and noDB has neither.
	plainDB, _, _ = strings.Cut(copiesConfig, "        replica:")
	noDB          = rig.WebConfig
)

func dbRunsOnce(c *rig.Cluster) {
	c.Throughout(longEnough+lease/2, "db runs once", func() bool { return len(c.Running("db")) <= 1 })
}

// refusesPlainDB fails the test unless the first node refuses to make db a plain service.
func refusesPlainDB(t *testing.T, c *rig.Cluster, header string) {
	t.Helper()
	if acceptedOrRefusedFor(t, stillRuns, c.Nodes[0].Smd("config", "apply", "--no-wait", c.WriteFile("plain.yaml", header+plainDB))) {
		c.Eventually("the active runs db", func() bool { return c.RunsOn("db", c.Nodes[0]) })
		dbRunsOnce(c)
		t.Fatal("the change was accepted")
	}
}

func TestACopyThatIsCutOffKeepsItsServiceFromBecomingAPlainOne(t *testing.T) {
	c := startCopies(t, nil)
	first, second := c.Nodes[0], c.Nodes[1]
	header := c.Header(c.Nodes...)
	second.Isolate()
	first.Await("the node is lost", rig.Offline(second))
	refusesPlainDB(t, c, header)
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+noDB))
	refusesPlainDB(t, c, header)
	// Copies may run side by side.
	for _, body := range []string{copiesConfig, noDB} {
		first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+body))
	}
	second.Kill()
	confirmDown(c, first, second)
	applyBody(c, first, plainDB)
	c.AwaitRunning("db", first)
}

func TestTheCopyOfARemovedNodeKeepsItsServiceFromBecomingAPlainOne(t *testing.T) {
	c := startCopies(t, rig.ThreeControllers)
	first, removed := c.Nodes[0], c.Nodes[1]
	header := c.Header(first, c.Nodes[2])
	removed.Isolate()
	first.Await("the node is lost", rig.Offline(removed))
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+noDB))
	refusesPlainDB(t, c, header)
	removed.Kill()
	confirmDown(c, first, removed)
	first.MustSmd("config", "apply", c.Path("plain.yaml"))
}

func TestARemovedNodeThatHadStoppedItsCopyKeepsItsServiceFromBecomingAPlainOne(t *testing.T) {
	c := startCopies(t, rig.ThreeControllers)
	first, removed := c.Nodes[0], c.Nodes[1]
	header := c.Header(first, c.Nodes[2])
	removed.StopDaemon(syscall.SIGINT)
	removed.Kill()
	first.Await("the node is lost", rig.Offline(removed))
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", header+noDB))
	if acceptedOrRefusedFor(t, stillRuns, first.Smd("config", "apply", c.WriteFile("plain.yaml", header+plainDB))) {
		removed.PowerOn()
		removed.Isolate()
		removed.Boot()
		c.Eventually("the copy starts again", func() bool { return c.RunsOn("db", removed) })
		dbRunsOnce(c)
	}
	confirmDown(c, first, removed)
	first.MustSmd("config", "apply", c.Path("plain.yaml"))
}

func TestANodeWithoutAStoreStartsNoCopyOfAServiceThatHasBecomeAPlainOne(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: copiesConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	confirmDown(c, first, second)
	for _, body := range []string{noDB, plainDB} {
		first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+body))
	}
	second.PowerOn()
	second.CutFromEtcd()
	second.Boot()
	dbRunsOnce(c)
}
