//go:build chaos

package databases

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/rig"
)

func TestPostgreSQLScriptIsClean(t *testing.T) {
	rig.Shellcheck(t, "configs/postgresql/smd-postgresql")
}

func TestPostgreSQLWithTwoControllers(t *testing.T) { pgEverydayFaults(startPG(t)) }

func TestPostgreSQLWithThreeControllers(t *testing.T) {
	pgEverydayFaults(startPG(t, rig.ThreeControllers...))
}

func pgEverydayFaults(s *pgSite) {
	for range 2 {
		target := s.Standby()
		s.survives("a swact", func() { target.MustSmd("swact", "--to", target.Name) })
		s.awaitPrimary(target)
		s.awaitWhole()
	}

	dead := s.Active()
	s.survives("the primary dies", func() { s.killWithUnsentWAL(dead) })
	booted := clock.Now()
	s.survives("it rejoins", func() {
		dead.Boot()
		s.AwaitCurrent(dead)
		s.t.Logf("it was current %s after its boot", clock.Now().Sub(booted).Round(10*time.Millisecond))
	})
	s.awaitWhole()
	s.awaitLog(dead, "pg_rewind: Done!")
	s.checkUnconfirmedIsGone(dead)
	s.checkKept(dead, 0)

	silent := s.Standby()
	var mend func()
	s.survives("a standby's stream goes silent", func() {
		mend = s.cutStream(silent)
		s.awaitWritesWithout(silent)
	})
	mend()
	s.awaitWhole()
	s.survives("a standby dies", silent.Kill)
}

// The first standby in the config lags when the primary dies.
func TestPostgreSQLPassesOverALaggingStandby(t *testing.T) {
	s := startPG(t, rig.ThreeControllers...)
	primary, lagging, other := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	s.slowMarks()
	mend := s.cutStream(lagging)
	s.awaitWritesWithout(lagging)
	s.writer.AwaitWrites(50)
	s.survives("the primary dies", primary.Kill)
	s.awaitPrimary(other)
	mend()
	primary.Boot()
	s.awaitWhole()
}

// A node that is no longer in the config cannot be marked.
func TestPostgreSQLGoesOnWithoutARemovedController(t *testing.T) {
	s := startPG(t, "controller-0", "controller-1", "witness-0", "witness-1")
	primary, removed := s.Active(), s.Standby()
	smaller := primary.MustRun("grep", "-v", "name: "+removed.Name, s.ConfigFile)
	allow := s.refuseMarks()
	primary.MustSmd("config", "apply", s.WriteFile("smaller.yaml", smaller))
	s.Eventually("its server has stopped", func() bool { return len(removed.PIDsWith("config_file=")) == 0 })
	s.survives("a controller is removed", allow)
}

// B is off, A writes and dies, and B boots first.
func TestPostgreSQLWaitsForTheCopyThatHasTheWrites(t *testing.T) {
	s := startPG(t)
	a, b := s.Nodes[0], s.Nodes[1]
	leaveOnlyAStaleCopy := func() {
		b.Kill()
		s.writer.AwaitWrites(50)
		a.Kill()
		b.Boot()
		b.Await("the alarm says that no copy is current", rig.Raised("no-current-copy"))
	}
	leaveOnlyAStaleCopy()
	s.staysDown(a)
	if r := b.Smd("swact", "--to", b.Name, "--force", "--timeout", "5s"); r.Code == 0 {
		t.Fatalf("--force promoted a stale copy: %s", r)
	}
	a.Boot()
	s.awaitPrimary(a)
	s.awaitWhole()

	kept := s.writer.Acks()
	leaveOnlyAStaleCopy()
	b.MustSmd("swact", "--to", b.Name, "--accept-data-loss")
	s.awaitPrimary(b)
	s.writer.AwaitWrites(20)
	lost := s.writer.Lost()
	if len(lost) < 50 || lost[0] <= kept[len(kept)-1].Row {
		t.Fatalf("the rows that are lost should be those that a wrote alone, but are %v", lost)
	}
	a.Boot()
	s.AwaitCurrent(a)
	if lacks, err := s.writer.MissingAt(a.IP, s.writer.Acks()[:len(kept)+50]); err != nil || len(lacks) == 0 {
		t.Fatalf("%s should have been rewound to what %s has: it lacks %d rows; error: %v", a, b, len(lacks), err)
	}
}

func TestPostgreSQLWaitsForAStandbyUntilItIsMarked(t *testing.T) {
	s := startPG(t)
	standby := s.Standby()
	allow := s.refuseMarks()
	s.cutStream(standby)
	s.AwaitFile("a mark is refused", "mark-refused")
	since := clock.Now()
	s.Throughout(4*time.Second, "no write is acknowledged without the mark", func() bool { return s.writer.AcksSince(since) == 0 })
	allow()
	s.awaitWritesWithout(standby)
}

// The old primary is still current after a swact, though it cannot follow.
func TestPostgreSQLNewPrimaryWaitsForEveryCurrentCopy(t *testing.T) {
	s := startPG(t)
	old, target := s.Active(), s.Standby()
	s.slowMarks()
	mend := s.cutStream(old)
	target.SpawnSmd("swact")
	s.awaitPrimary(target)
	s.awaitWritesWithout(old)
	mend()
	s.awaitWhole()
}

// Sessions learn from the checkpointer that they must wait for a standby, and a busy one tells them late.
func TestPostgreSQLStandbyIsCurrentOnlyOnceCommitsWaitForIt(t *testing.T) {
	s := startPG(t)
	primary, standby := s.Active(), s.Standby()
	mend := s.cutStream(standby)
	s.awaitWritesWithout(standby)
	s.signal(primary, "postgres: checkpointer", syscall.SIGSTOP)
	mend()
	s.Eventually("the standby is in the list", func() bool { return s.SQL(primary, "SELECT sync_state FROM pg_stat_replication") == "sync" })
	s.Throughout(2*time.Second, "the standby is stale while no commit waits for it", func() bool { return !s.Current(primary, standby) })
	s.signal(primary, "postgres: checkpointer", syscall.SIGCONT)
	s.awaitWhole()

	// This time it streams, and falls behind just before it enters the list.
	mend = s.cutStream(standby)
	s.awaitWritesWithout(standby)
	s.signal(primary, "smd-postgresql run", syscall.SIGSTOP)
	mend()
	s.Eventually("the standby streams", func() bool { return s.SQL(primary, "SELECT state FROM pg_stat_replication") == "streaming" })
	s.writer.AwaitCopyAt(standby.IP)
	mend = s.cutStream(standby)
	s.writer.AwaitWrites(5)
	s.signal(primary, "smd-postgresql run", syscall.SIGCONT)
	s.Throughout(3*time.Second, "the standby is stale until it has caught up", func() bool { return !s.Current(primary, standby) })
	mend()
	s.awaitWhole()
}

func TestPostgreSQLSurvivesTheDeathOfEachProcess(t *testing.T) {
	s := startPG(t)
	for _, process := range []string{"smd-postgresql run", "smd-postgresql serve", "postgres: checkpointer"} {
		s.survives(process+" is killed", func() {
			primary := s.Active()
			server := primary.PIDsWith("config_file=")[0]
			s.signal(primary, process, syscall.SIGKILL)
			s.Eventually("the server has ended too", func() bool { return !slices.Contains(primary.PIDs(), server) })
		})
		s.awaitWhole()
	}

	// After a crash amid this many subtransactions, no standby takes a connection until one is promoted.
	primary := s.Active()
	s.SQL(primary, "CREATE TABLE nested (n int)")
	s.SpawnSQL(primary, "BEGIN"+strings.Repeat("; SAVEPOINT s; INSERT INTO nested VALUES (1)", 70), "SELECT pg_sleep(600)")
	s.Eventually("the transaction is open", func() bool {
		return s.SQL(primary, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1"
	})
	s.SQL(primary, "CHECKPOINT")
	s.writer.AwaitWrites(1)
	s.writer.AwaitCopyAt(s.Standby().IP)
	s.SQL(s.Standby(), "CHECKPOINT")
	s.survives("every node loses power", func() {
		s.PowerCut()
		for _, n := range s.Controllers() {
			// A power cut can leave the file empty, which PostgreSQL takes for another server's start.
			n.MustRun("install", "-o", "postgres", "/dev/null", s.Home(n)+"/data/postmaster.pid")
		}
		s.Boot()
	})
	s.awaitWhole()
}
