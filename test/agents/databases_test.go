//go:build chaos

// Package agents runs stock resource agents, unchanged, with the real servers that they manage.
package agents

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/agents/site"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

// turns lets two tests run their servers at a time. The agents fork so much that more would starve each other.
var turns = make(chan struct{}, 2)

func takeTurn(t *testing.T) {
	t.Parallel()
	turns <- struct{}{}
	t.Cleanup(func() { <-turns })
}

// watched is a site under a writer and a judge.
type watched struct {
	*site.Site
	t      *testing.T
	writer *dbrig.Writer
	judge  *dbrig.Judge
}

func watch(t *testing.T, s *site.Site) watched {
	t.Helper()
	showOutputOnFailure(t, s.Cluster, "db")
	s.Start()
	w := watched{Site: s, t: t}
	w.writer = dbrig.StartWriter(t, s.DB, s.Client.Dial, s.VIP)
	w.judge = dbrig.StartJudge(t, s.DB, s.Client.Dial, dbrig.Hosts(s.Controllers()), s.Pauses)
	w.writer.AwaitWrites(20)
	return w
}

func showOutputOnFailure(t *testing.T, c *rig.Cluster, service string) {
	t.Cleanup(func() {
		for _, n := range c.Controllers() {
			if t.Failed() && n.DaemonRuns() {
				t.Logf("%s on %s printed:\n%s", service, n, n.Smd("logs", service, "--node", n.Name, "--lines", "40").Stdout)
			}
		}
	})
}

// swact moves the primary, and returns the old one and the longest gap between writes.
func (w watched) swact(afterwards func(old *rig.Node)) time.Duration {
	w.t.Helper()
	old, next := w.Active(), w.Standby()
	began := clock.Now()
	old.MustSmd("swact", "--to", next.Name)
	if active := w.Active(); active != next {
		w.t.Fatalf("the swact went to %s, not to %s", active, next)
	}
	if afterwards != nil {
		afterwards(old)
	}
	w.writer.AwaitWrites(20)
	gap := w.writer.GapSince(began)
	w.t.Logf("the swact took %s", gap)
	w.awaitRejoin(old)
	return gap
}

// kill cuts the primary's power, and returns it once another copy has been promoted with every row.
func (w watched) kill() *rig.Node {
	w.t.Helper()
	old := w.Active()
	old.Kill()
	w.Eventually("another server accepts writes", func() bool {
		primaries := w.judge.Primaries()
		return len(primaries) == 1 && primaries[0] != old.Name
	})
	w.writer.CheckNoneLost()
	return old
}

// failOver is kill for a database that takes writes without the dead node. It returns the longest gap too.
func (w watched) failOver() (*rig.Node, time.Duration) {
	w.t.Helper()
	began := clock.Now()
	old := w.kill()
	w.writer.AwaitWrites(20)
	gap := w.writer.GapSince(began)
	w.t.Logf("the failover took %s", gap)
	return old, gap
}

// awaitRejoin waits until a node is a ready standby, and sees new rows reach it.
func (w watched) awaitRejoin(n *rig.Node) {
	w.t.Helper()
	w.AwaitHealthy()
	w.writer.AwaitWrites(20)
	w.writer.AwaitCopyAt(n.IP)
	w.writer.CheckNoneLost()
	w.judge.Check()
}

func TestPAFSwactsFailsOverAndRejoins(t *testing.T) {
	takeTurn(t)
	w := watch(t, site.PAF(t, rig.Options{}, site.FastReconnect))
	w.swact(nil)
	if output := w.Active().MustSmd("logs", "db", "--lines", "1000"); !strings.Contains(output, "received the shutdown checkpoint") {
		t.Errorf("the agent did not take the swact for a switchover:\n%s", output)
	}
	old, _ := w.failOver()
	w.Rewind(old)
	old.Boot()
	w.awaitRejoin(old)
}

// The primary waits for any one of two standbys. PAF gives the higher score to the one that lags.
func TestPAFPassesOverAStandbyThatLags(t *testing.T) {
	takeTurn(t)
	w := watch(t, site.PAF(t, rig.Options{}, site.FastReconnect+"wal_receiver_timeout = 60s"))
	primary, lagging := w.Active(), w.Standby()
	lagging.MustRun("nft", "table inet lag { chain in { type filter hook input priority 0; tcp sport 5432 drop; }; }")
	w.writer.AwaitWrites(200)
	w.Eventually("the standby that lags has the higher score", func() bool { return score(primary, lagging) == "1000" })
	if lacks, err := w.writer.MissingAt(lagging.IP, w.writer.Acks()); err != nil || len(lacks) < 100 {
		t.Fatalf("the standby lacks only %d rows: %v", len(lacks), err)
	}
	primary.Kill()
	lagging.MustRun("nft", "delete table inet lag")
	w.writer.AwaitWrites(20)
	w.writer.CheckNoneLost()
	if w.Active() == lagging {
		t.Error("the standby that lagged was promoted")
	}
	w.judge.Check()
}

// PAF can stop a server that has crashed only if the notification before says that it is to be recovered.
func TestPAFRecoversCrashedServers(t *testing.T) {
	takeTurn(t)
	w := watch(t, site.PAF(t, rig.Options{}, site.FastReconnect))
	for _, n := range []*rig.Node{w.Standby(), w.Active()} {
		w.Shell(n, "kill -QUIT $(head -1 "+site.PGData+"/postmaster.pid)")
		n.Await("the crash is noticed", func(s rig.Status) bool { return !s.Settled() })
		w.awaitRejoin(n)
	}
}

func TestPgsqlSwactsFailsOverAndRejoins(t *testing.T) {
	takeTurn(t)
	w := watch(t, site.Pgsql(t, rig.Options{}, site.FastReconnect))
	w.swact(func(old *rig.Node) {
		// The agent never lets a former primary start without an operator's word.
		if err := os.Remove(w.File(old, "/var/lib/postgresql/tmp/PGSQL.lock")); err != nil {
			t.Fatal(err)
		}
		old.MustSmd("service", "reset", "db")
	})
	old, _ := w.failOver()
	if failures := w.Active().MustSmd("events"); strings.Contains(failures, "was found not running") {
		t.Errorf("the demotion, which stops the server, counted as a failure:\n%s", failures)
	}
	w.Rewind(old)
	old.Boot()
	w.awaitRejoin(old)
}

func TestRedisSwactsFailsOverAndRejoins(t *testing.T) {
	takeTurn(t)
	w := watch(t, site.Redis(t, rig.Options{}))
	w.swact(nil)
	old := w.kill()
	old.Boot()
	w.awaitRejoin(old)
}

func TestMySQLSwactsFailsOverAndRejoins(t *testing.T) {
	takeTurn(t)
	w := watch(t, site.MySQL(t, rig.Options{}))
	w.swact(nil)
	old := w.kill()
	old.Boot()
	w.awaitRejoin(old)
}

// pgsql repeats each call of a tool until it succeeds, and pgsqlms reads each write back until it is there.
func TestAPrimaryThatLosesItsLeaseIsDemotedQuickly(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare func(testing.TB, rig.Options, string) *site.Site
		fault   func(*rig.Node)
	}{
		"pgsql without quorum":     {site.Pgsql, func(n *rig.Node) { n.CutFrom(n.Peers()...) }},
		"pgsqlms without a daemon": {site.PAF, func(n *rig.Node) { n.SignalDaemon(syscall.SIGSTOP) }},
	} {
		t.Run(name, func(t *testing.T) {
			takeTurn(t)
			w := watch(t, c.prepare(t, rig.Options{}, site.FastReconnect+"wal_sender_timeout = 3s"))
			primary := w.Active()
			primary.BreakFence()
			c.fault(primary)
			ended := func() bool { return len(w.judge.Primaries()) == 0 && !demoting(primary) }
			if !rig.Poll(20*time.Second, ended) {
				t.Fatal("the demotion has not ended")
			}
		})
	}
}

// demoting looks for that action alone, since the start as a standby that follows it waits for quorum.
func demoting(n *rig.Node) bool {
	return slices.ContainsFunc(n.PIDsWith("/resource.d/"), func(pid int) bool { return slices.Contains(rig.CommandLine(pid), "demote") })
}
