//go:build chaos

package databases

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

// pgSite is the shipped PostgreSQL example under a writer and a judge.
type pgSite struct {
	*dbrig.PostgreSQLSite
	watched
}

// pgTurns bounds how many sites run at once, since each is a few dozen processes.
var pgTurns = make(chan struct{}, 4)

// startPG starts a site whose nodes lose unsynced data when they are killed. Without nodes, it has a witness.
func startPG(t *testing.T, nodes ...string) *pgSite {
	t.Helper()
	return startPGWith(t, dbrig.PostgreSQLOptions{Options: rig.Options{Nodes: nodes}})
}

func startPGWith(t *testing.T, opts dbrig.PostgreSQLOptions) *pgSite {
	t.Helper()
	t.Parallel()
	pgTurns <- struct{}{}
	t.Cleanup(func() { <-pgTurns })
	opts.Disks = true
	site := dbrig.StartPostgreSQL(t, opts)
	return &pgSite{site, watch(t, site.Cluster, site.DB)}
}

// awaitWhole waits until every copy is current and has every row.
func (s *pgSite) awaitWhole() {
	s.t.Helper()
	s.writer.AwaitWrites(5)
	s.AwaitCurrent(s.Controllers()...)
	for _, n := range s.Controllers() {
		s.writer.AwaitCopyAt(n.IP)
	}
	s.writer.CheckNoneLost()
}

// staysDown checks that no server accepts writes, for longer than a failover takes.
func (s *pgSite) staysDown(dead *rig.Node) {
	s.t.Helper()
	s.Throughout(5*time.Second, "no copy is promoted", func() bool {
		return !slices.ContainsFunc(s.judge.Primaries(), func(name string) bool { return name != dead.Name })
	})
}

// awaitWritesWithout waits for writes to go on, though the standby can get none of them.
// So smd must not hold it current by the time that one is acknowledged.
func (s *pgSite) awaitWritesWithout(standby *rig.Node) {
	s.t.Helper()
	since := clock.Now()
	s.Eventually("writes go on without "+standby.Name, func() bool { return s.writer.AcksSince(since) > 0 })
	if s.Current(s.Active(), standby) {
		s.t.Fatalf("a write was acknowledged without %s, which smd holds current", standby)
	}
}

// precede has a line of shell run before each call of a program, until undo is called.
func (s *pgSite) precede(name, real, line string) (undo func()) {
	s.t.Helper()
	s.WriteFile("bin/"+name, fmt.Sprintf("#!/bin/sh\n%s\nexec %s \"$@\"\n", line, real))
	return func() { s.WriteFile("bin/"+name, fmt.Sprintf("#!/bin/sh\nexec %s \"$@\"\n", real)) }
}

// slowMarks widens the time in which a script that does not wait for its mark is caught.
func (s *pgSite) slowMarks() (undo func()) {
	return s.precede("smd", rig.Binary(s.t), `[ "$2" != mark-stale ] || sleep 1`)
}

// refuseMarks keeps every standby current and in the primary's list, as a store that does not answer would.
func (s *pgSite) refuseMarks() (undo func()) {
	return s.precede("smd", rig.Binary(s.t), `[ "$2" != mark-stale ] || { touch `+s.Path("mark-refused")+`; exit 1; }`)
}

// writeUnconfirmed gives the primary WAL that it does not wait for any standby to confirm.
func (s *pgSite) writeUnconfirmed(primary *rig.Node) {
	s.t.Helper()
	s.SQL(primary, "SET synchronous_commit = local", "CREATE TABLE unconfirmed AS SELECT generate_series(1, 10000)")
}

func (s *pgSite) checkUnconfirmedIsGone(n *rig.Node) {
	s.t.Helper()
	if s.SQL(n, "SELECT count(*) FROM pg_class WHERE relname = 'unconfirmed'") != "0" {
		s.t.Errorf("%s still has a table that the primary never had", n)
	}
}

// killWithUnsentWAL cuts the power of a primary that has WAL which the standbys lack, so that it needs a rewind.
func (s *pgSite) killWithUnsentWAL(primary *rig.Node) {
	s.t.Helper()
	for _, pid := range primary.PIDsWith("walsender smd_replication") {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended
	}
	s.writeUnconfirmed(primary)
	primary.Kill()
}

func (s *pgSite) signal(n *rig.Node, text string, sig syscall.Signal) {
	s.t.Helper()
	s.Note("%q on %s gets signal %d", text, n, sig)
	pids := n.PIDsWith(text)
	if len(pids) == 0 {
		s.t.Fatalf("%s has no process %q", n, text)
	}
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // it may have ended
	}
}

// kept lists the old data directories that the script has put aside on a node.
func (s *pgSite) kept(n *rig.Node) []string {
	found, _ := filepath.Glob(filepath.Join(s.Home(n), "kept-*", "global", "pg_control"))
	return found
}

func (s *pgSite) checkKept(n *rig.Node, want int) {
	s.t.Helper()
	if kept := s.kept(n); len(kept) != want {
		s.t.Fatalf("%s has put %d old copies aside, want %d", n, len(kept), want)
	}
}

func (s *pgSite) awaitLog(n *rig.Node, text string) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("%s logs %q", n, text), func() bool { return strings.Contains(s.Log(n), text) })
}
