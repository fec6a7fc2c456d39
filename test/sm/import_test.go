//go:build chaos

package sm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"smd/internal/starlingx/smdb"
	"smd/internal/testenv"
	"smd/test/rig"
)

// The edges come from the database, and the order from the agents' own journal.
func TestAnImportedClusterSwactsInSMsOrder(t *testing.T) {
	t.Parallel()
	sqlite := testenv.Program(t, "sqlite3")
	c := rig.New(t, rig.Options{})
	first, second := c.Nodes[0], c.Nodes[1]
	query := func(sql string) []string { return strings.Fields(c.Client.MustRun(sqlite, c.Path("sm.db"), sql)) }
	query(".read " + rig.RepoFile(t, "internal/starlingx/smdb/testdata/sm.sql"))

	path := c.WriteFile("ocf/resource.d/site/agent", rig.ReadFile(t, "testdata/agent"))
	query("UPDATE SERVICE_ACTIONS SET PLUGIN_NAME = iif(PLUGIN_TYPE = 'lsb-script', '" + path + "', 'agent')")

	text := first.MustSmd("import", "sm-db", c.Path("sm.db"))
	text = strings.NewReplacer("starlingx: true\n", "", "    watchdog: {device: "+smdb.Blank+"}\n", "",
		"  - name: controller\n", "  - {name: controller, assume_stopped_after: 5m}\n").Replace(text)
	for _, n := range c.Nodes {
		text = strings.Replace(text, smdb.Blank, n.Address, 1)
		n.Env = append(n.Env, "OCF_ROOT="+c.Path("ocf"))
	}
	c.WriteFile("smd.yaml", strings.Replace(text, "cluster: starlingx", "cluster: test", 1))
	c.Boot()
	c.AwaitHealthy()
	first.MustSmd("swact")
	c.AwaitHealthy()

	journal := strings.Split(rig.ReadFile(t, c.Path("ocf/resource.d/site/journal")), "\n")
	at := func(n *rig.Node, service, action, end string) int {
		return slices.Index(journal, fmt.Sprint(n, " ", service, " ", action, " ", end))
	}
	checked := 0
	for _, edge := range query("SELECT SERVICE_NAME, ACTION, DEPENDENT FROM SERVICE_DEPENDENCY WHERE DEPENDENCY_TYPE = 'action'") {
		words := strings.Split(edge, "|")
		service, action, other := words[0], words[1], words[2]
		if service == "watcher" {
			action = "go-active" // the import says that its promotion waits instead
		}
		for _, n := range []*rig.Node{first, second} {
			awaited := max(at(n, other, "disable", "end"), at(n, other, "go-standby", "end"))
			began := at(n, other, "disable", "begin")
			if action == "enable" || action == "go-active" {
				awaited = max(at(n, other, "enable", "end"), at(n, other, "go-active", "end"))
				began = at(n, other, "enable", "begin")
			}
			// An all-active service stays up through a swact, and starts on a standby without waiting.
			if waiter := at(n, service, action, "begin"); waiter >= 0 && began >= 0 && service != "portal" {
				checked++
				if awaited < 0 || waiter < awaited {
					t.Errorf("on %s, %s did not wait to %s until %s was done", n, service, action, other)
				}
			}
		}
	}
	// Six start edges on each controller, and four stop edges on the one that left.
	if checked != 16 || t.Failed() {
		t.Errorf("checked %d edges in:\n%s", checked, strings.Join(journal, "\n"))
	}
}
