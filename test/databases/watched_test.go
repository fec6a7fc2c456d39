//go:build chaos

package databases

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

// watched is a replicated database under a writer and a judge.
type watched struct {
	t       *testing.T
	cluster *rig.Cluster
	port    int
	writer  *dbrig.Writer
	judge   *dbrig.Judge
}

// watch waits for the first writes. The judge gives its verdict when the test ends.
func watch(t *testing.T, c *rig.Cluster, db dbrig.Database) watched {
	t.Helper()
	w := watched{t: t, cluster: c, port: db.Port()}
	w.writer = dbrig.StartWriter(t, db, c.Client.Dial, c.VIP)
	w.judge = dbrig.StartJudge(t, db, c.Client.Dial, dbrig.Hosts(c.Controllers()), c.Pauses)
	w.writer.AwaitWrites(20)
	t.Cleanup(w.judge.Check)
	return w
}

// survives runs a fault, waits for writes to go on, logs the gap, and checks that no row is lost.
func (w watched) survives(what string, fault func()) {
	w.t.Helper()
	began := clock.Now()
	fault()
	w.writer.AwaitWrites(20)
	w.t.Logf("%s: the longest gap was %s", what, w.writer.GapSince(began).Round(10*time.Millisecond))
	w.writer.CheckNoneLost()
}

func (w watched) awaitPrimary(n *rig.Node) {
	w.t.Helper()
	w.cluster.Eventually(n.Name+" alone accepts writes", func() bool { return slices.Equal(w.judge.Primaries(), []string{n.Name}) })
}

// cutStream keeps a standby from hearing any other server. smd's own traffic still passes.
func (w watched) cutStream(n *rig.Node) (mend func()) {
	w.t.Helper()
	w.cluster.Note("%s hears no other server", n)
	n.MustRun("nft", "add table ip stream; add chain ip stream input { type filter hook input priority 0; }; "+
		fmt.Sprintf("add rule ip stream input tcp sport %d iif eth0 drop", w.port))
	return func() {
		w.cluster.Note("%s hears other servers again", n)
		n.MustRun("nft", "delete table ip stream")
	}
}
