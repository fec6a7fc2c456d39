//go:build chaos

package ops

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func epoch(n *rig.Node) uint64 { return n.Status().Domains[0].Epoch }

func TestRecoverKeepsLocksAndShutsOldMembersOut(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{Nodes: []string{"controller-0", "controller-1", "controller-2"}})
	old, survivor, locked := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	client := s.Probe(rig.Cheap)
	survivor.MustSmd("lock", locked.Name)
	before := epoch(survivor)

	s.refused(survivor, "another smd is using it", offline(survivor, "recover")...)

	// The active lives on, cut off and with the long lease of a restart that the survivor may not know of.
	locked.Kill()
	old.Isolate()
	survivor.StopDaemon(syscall.SIGINT)
	untouched := checksums(survivor, survivor.DataDir)
	contains(t, survivor.MustSmd(offline(survivor, "recover", "--dry-run")...), "controller-2 stays locked", "in case controller-0 or controller-2 still runs it")
	if checksums(survivor, survivor.DataDir) != untouched {
		t.Fatal("the dry run changed the data directory")
	}
	survivor.MustSmd(offline(survivor, "recover")...)
	survivor.Boot()
	if a := client.AwaitAnswerFrom(survivor); a.Epoch < before+1000 {
		t.Errorf("the epoch went from %d to %d", before, a.Epoch)
	}
	s.Heal()
	s.Throughout(3*time.Second, "the old member is shut out", func() bool {
		return !old.Status().Quorum && !survivor.Status().Member(old).Online
	})

	for _, n := range []*rig.Node{old, locked} {
		n.Kill()
		wipe(t, n)
		n.Boot()
	}
	s.settle()
	if admin := old.Status().Member(locked).Admin; admin != "locked" {
		t.Errorf("the lock became %q", admin)
	}
}

func TestARecoveryWaitsForAControllerThatWasHandedEveryVote(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{Nodes: []string{"controller-0", "controller-1", "controller-2"}})
	old, survivor, locked := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	survivor.MustSmd("lock", locked.Name)
	survivor.StopDaemon(syscall.SIGINT)
	s.refused(survivor, "still has quorum", offline(survivor, "recover")...)

	locked.Kill()
	old.Isolate()
	contains(t, survivor.MustSmd(offline(survivor, "recover")...), "stays down until controller-0 is fenced or back")
	survivor.Boot()
	survivor.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	if !old.Status().Quorum {
		t.Error("the old controller should have quorum alone")
	}
	old.Kill()
	survivor.MustSmd("node", "confirm-down", old.Name)
	survivor.MustSmd("node", "confirm-down", locked.Name)
	s.AwaitRunning("web", survivor)
}

func TestRecoverAfterEveryAddressHasChanged(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	s.PowerCut()
	for _, n := range s.Nodes {
		n.Address = net.JoinHostPort(n.IP, "7600")
	}
	s.WriteFile("smd.yaml", s.text())
	first := s.Nodes[0]
	contains(t, first.MustSmd(offline(first, "recover", "--confirm-down")...), "becomes version 2")
	wipe(t, s.Nodes[1])
	wipe(t, s.Nodes[2])
	s.Boot()
	s.settle()
	s.AwaitRunning("web", first)
}

func TestRestoreBringsBackWhatWasSaved(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	first := s.Nodes[0]
	backup := s.Path("backup.json")
	stale := s.text()
	s.body += service("extra", "")
	s.apply(first)
	first.MustSmd("service", "stop", "extra")
	s.Nodes[2].MustSmd("backup", backup)
	if info, err := os.Stat(backup); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %v, %v", info.Mode(), err)
	}
	// The backup does not know this epoch.
	first.MustSmd("swact")
	last := epoch(first)
	s.PowerCut()

	s.WriteFile("smd.yaml", stale)
	s.refused(first, "holds data already", offline(first, "restore", backup)...)
	for _, n := range s.Nodes {
		wipe(t, n)
	}
	saved, _ := os.ReadFile(backup)
	s.refused(first, "checksum", offline(first, "restore", s.WriteFile("damaged.json", strings.Replace(string(saved), "extra", "extrb", 1)))...)
	contains(t, first.MustSmd(offline(first, "restore", backup)...), "the local file is the older version 1")
	s.Boot()
	s.settle()
	if now := epoch(first); now <= last {
		t.Errorf("the epoch went from %d to %d", last, now)
	}
	alarm(s.Nodes[1], "service-stopped", "extra")
	contains(t, s.Nodes[1].MustSmd("events"), "restored the cluster", "applied version 2")
}

func TestANewerOrDamagedDataDirectoryIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{Nodes: []string{"controller-0"}})
	n := s.Nodes[0]
	n.StopDaemon(syscall.SIGINT)
	store := filepath.Join(n.DataDir, "store")
	for _, c := range []struct{ damage, words string }{
		{"echo 99 >format", "run a newer smd"},
		{"echo 1 >format; truncate -s 6000 raft/raft.db", "damaged"},
	} {
		n.MustRun("sh", "-c", `cd "$0" && `+c.damage, store)
		before := checksums(n, n.DataDir)
		s.refused(n, c.words, offline(n, "run")...)
		s.refused(n, c.words, offline(n, "recover")...)
		if checksums(n, n.DataDir) != before {
			t.Errorf("after %q, smd changed the data directory", c.damage)
		}
	}
}
