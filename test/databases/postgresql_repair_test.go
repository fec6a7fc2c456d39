//go:build chaos

package databases

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
	"smd/test/rig/dbrig"
)

func TestPostgreSQLNeverPromotesAnEmptyNode(t *testing.T) {
	s := startPG(t)
	a, b, witness := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	s.PowerCut()
	a.MustRun("rm", "-r", s.Home(a)+"/data")
	if r := a.Run(s.Script, "init"); r.Code == 0 {
		t.Fatalf("init made an empty database on a node that has had a copy: %s", r)
	}
	a.Boot()
	witness.Boot()
	s.awaitLog(a, "there is no database")
	s.staysDown(b)
	b.Boot()
	s.awaitPrimary(b)
	s.awaitWhole()
}

func TestPostgreSQLLeavesAnotherDatabaseAlone(t *testing.T) {
	s := startPG(t)
	standby := s.Standby()
	data := s.Home(standby) + "/data"
	standby.Kill()
	standby.MustRun("rm", "-r", data, s.Home(standby)+"/timeline-offset")
	standby.MustRun(s.Script, "init")
	standby.MustRun("sh", "-c", `echo dynamic_shared_memory_type = mmap >>"$0/postgresql.conf"; touch "$0/precious"`, data)
	s.writer.AwaitWrites(5)
	standby.Boot()
	s.awaitLog(standby, "holds another database than the primary's")
	standby.MustRun("test", "-e", data+"/precious")

	// This is what the how-to tells the operator to do.
	standby.MustSmd("lock", standby.Name)
	if len(standby.PIDsWith("config_file=")) > 0 {
		t.Fatal("the lock has left the server running")
	}
	standby.MustRun("mv", data, data+".other")
	standby.MustSmd("unlock", standby.Name)
	s.awaitWhole()
}

func TestPostgreSQLKeepsItsDataThroughPowerCutsInRepairs(t *testing.T) {
	s := startPG(t)
	old := s.Active()
	cutPowerIn := func(program string) {
		t.Helper()
		// The program does its work but syncs none of it, and never returns.
		done := s.Path("faults/" + program)
		real := s.Program(program)
		undo := s.precede(program, real, `case "$*" in *--dry-run*) ;; *) `+real+` --no-sync "$@"; touch `+done+`; exec sleep 600;; esac`)
		old.Boot()
		s.Eventually(program+" has run", func() bool { return rig.Exists(done) })
		old.Kill()
		undo()
		old.MustRun("test", "-s", s.Home(old)+"/data/PG_VERSION")
	}
	s.survives("the primary dies", func() { s.killWithUnsentWAL(old) })
	cutPowerIn("pg_rewind")
	cutPowerIn("pg_basebackup")
	old.Boot()
	s.awaitLog(old, "a rewind was cut short")
	s.awaitWhole()
	s.checkUnconfirmedIsGone(old)
	s.checkKept(old, 1)
}

func TestPostgreSQLCatchesUpAfterALongAbsence(t *testing.T) {
	s := startPGWith(t, dbrig.PostgreSQLOptions{
		Initdb:   []string{"--wal-segsize=1"},
		Settings: "wal_keep_size = 8MB\nmax_slot_wal_keep_size = 8MB\nmin_wal_size = 2MB\nmax_wal_size = 16MB",
	})
	a, b := s.Nodes[0], s.Nodes[1]
	useUpWAL := func(primary *rig.Node) {
		t.Helper()
		s.writer.AwaitWrites(5)
		for range 4 {
			s.SQL(primary, "SELECT pg_logical_emit_message(true, 'test', repeat('x', 10 << 20))", "CHECKPOINT")
		}
		if size, _ := strconv.Atoi(s.SQL(primary, "SELECT sum(size)::int8 >> 20 FROM pg_ls_waldir()")); size > 32 {
			t.Fatalf("the primary keeps %d MiB of WAL for an absent standby", size)
		}
	}

	// The standby has nothing that the primary lacks, so its old data goes.
	mend := s.cutStream(b)
	useUpWAL(a)
	mend()
	s.awaitLog(b, "no longer has the WAL that it lacks")
	s.awaitWhole()
	s.checkKept(b, 0)

	// The old primary has, and cannot be rewound, so its old data stays.
	s.killWithUnsentWAL(a)
	useUpWAL(b)
	filler := s.Home(a) + "/filler"
	a.MustRun("sh", "-c", `fallocate --length $(($(stat -f -c '%a * %S' "${0%/*}") - (20 << 20))) "$0"`, filler)
	a.Boot()
	s.awaitLog(a, "has no room")
	a.MustRun("rm", filler)
	s.awaitWhole()
	s.checkUnconfirmedIsGone(a)
	s.checkKept(a, 1)
}

// A copy is promoted and dies before the other has heard of its timeline.
func TestPostgreSQLGivesEachTimelineItsOwnNumber(t *testing.T) {
	s := startPG(t)
	a, b := s.Nodes[0], s.Nodes[1]
	timeline := func(n *rig.Node) string {
		return s.SQL(n, "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)")
	}
	allow := s.refuseMarks()
	mend := s.cutStream(a)
	// With no checkpoint on its new timeline, b's control file also misleads pg_rewind.
	s.signal(b, "postgres: checkpointer", syscall.SIGSTOP)
	b.SpawnSmd("swact")
	s.awaitPrimary(b)
	unheardOf := timeline(b)
	s.writeUnconfirmed(b)
	b.Kill()
	mend()
	allow()
	s.awaitPrimary(a)
	if timeline(a) == unheardOf {
		t.Fatalf("two promotions made timeline %s", unheardOf)
	}
	b.Boot()
	s.awaitWhole()
	s.checkUnconfirmedIsGone(b)
	s.checkKept(b, 0)
}

// A standby that is passed over in a failover may have WAL that the new primary never got.
func TestPostgreSQLRewindsAStandbyThatIsAhead(t *testing.T) {
	s := startPG(t, rig.ThreeControllers...)
	a, b, c := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	// These dirty pages make the checkpoint after the promotion take minutes. pg_rewind needs it.
	s.SQL(a, "CREATE TABLE ballast AS SELECT repeat('x', 1000) FROM generate_series(1, 10000)")
	allow := s.refuseMarks()
	mend := s.cutStream(b)
	s.writeUnconfirmed(a)
	s.Eventually("c has the WAL", func() bool { return s.TrySQL(c, "TABLE unconfirmed LIMIT 1").Code == 0 })
	s.signal(c, "config_file=", syscall.SIGSTOP)
	a.Kill()
	mend()
	allow()
	s.awaitPrimary(b)
	s.signal(c, "config_file=", syscall.SIGCONT)
	s.AwaitCurrent(c)
	s.writer.AwaitCopyAt(c.IP)
	s.writer.CheckNoneLost()
	s.checkUnconfirmedIsGone(c)
	if log := s.Log(c); !strings.Contains(log, "pg_rewind: Done!") {
		t.Errorf("%s was not rewound", c)
	}
}
