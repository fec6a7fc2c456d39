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
	s := startSite(t, rig.Options{Nodes: rig.ThreeControllers})
	old, survivor, locked := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	client := s.Probe(rig.Cheap)
	survivor.MustSmd("lock", locked.Name)
	before := epoch(survivor)

	s.refused(survivor, "another smd is using it", survivor.WithPaths("recover")...)

	// The active lives on, cut off, and loses its quorum.
	locked.Kill()
	old.Isolate()
	survivor.StopDaemon(syscall.SIGINT)
	untouched := checksums(survivor, survivor.DataDir)
	contains(t, survivor.MustSmd(survivor.WithPaths("recover", "--dry-run")...), "controller-2 stays locked", "controller-0 or controller-2 may still run it")
	if checksums(survivor, survivor.DataDir) != untouched {
		t.Fatal("the dry run changed the data directory")
	}
	survivor.MustSmd(survivor.WithPaths("recover")...)
	survivor.Boot()
	awaitsWord(t, survivor, old)
	s.Eventually("the old active has stopped", func() bool { return !s.RunsOn("web", old) && len(old.Floating()) == 0 })
	survivor.MustSmd("node", "confirm-down", old.Name)
	awaitsWord(t, survivor, locked)
	survivor.MustSmd("node", "confirm-down", locked.Name)
	if a := client.AwaitAnswerFrom(survivor); a.Epoch < before+1000 {
		t.Errorf("the epoch went from %d to %d", before, a.Epoch)
	}
	s.Heal()
	s.Throughout(3*time.Second, "the old member is shut out", func() bool {
		return !old.Status().Quorum && !survivor.Status().Member(old).Online
	})

	for _, n := range []*rig.Node{old, locked} {
		n.Kill()
		n.Wipe()
		n.Boot()
	}
	s.settle()
	if admin := old.Status().Member(locked).Admin; admin != "locked" {
		t.Errorf("the lock became %q", admin)
	}
}

func TestARecoveryWaitsForAControllerThatWasHandedEveryVote(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{Nodes: rig.ThreeControllers})
	old, survivor, locked := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	survivor.MustSmd("lock", locked.Name)
	survivor.StopDaemon(syscall.SIGINT)
	s.refused(survivor, "still has quorum", survivor.WithPaths("recover")...)

	locked.Kill()
	old.Isolate()
	contains(t, survivor.MustSmd(survivor.WithPaths("recover")...), "stays down until each is fenced or confirmed down")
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

// startWithSoleVoter leaves the active as the only voter, and the stopped standby with data that cannot show it.
func startWithSoleVoter(t *testing.T) (s *site, active, standby *rig.Node) {
	t.Helper()
	s = startSite(t, rig.Options{})
	active, standby, witness := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	s.Probe(rig.Cheap).AwaitAnswerFrom(active)
	standby.MustSmd("backup", s.Path("backup.json"))
	standby.Isolate()
	alarm(active, "node-offline", standby.Name)
	witness.StopDaemon(syscall.SIGINT)
	witness.Kill()
	standby.StopDaemon(syscall.SIGINT)
	return s, active, standby
}

// awaitsWord waits until only a fence or the operator's word about a node can free the domain. No time ends that state.
func awaitsWord(t *testing.T, n, about *rig.Node) {
	t.Helper()
	command := "smd node confirm-down " + about.Name
	n.Await("the takeover is blocked by "+about.Name, func(st rig.Status) bool {
		alarms := st.AlarmsOf("takeover-blocked")
		return st.Quorum && st.Member(n).Online && len(alarms) == 1 && strings.HasPrefix(alarms[0].Next, command)
	})
	for _, args := range [][]string{{"status"}, {"why", "controller"}, {"why", "web"}} {
		out := n.Smd(args...).Stdout
		t.Log(out)
		contains(t, out, command)
	}
}

// outlastsLeases has the judge watch while the old active serves on with a quorum of its own.
func (s *site) outlastsLeases(active, rescued *rig.Node) {
	s.t.Helper()
	s.Throughout(4*time.Second, "web runs on the old active alone", func() bool { return s.RunsOn("web", active) && !s.RunsOn("web", rescued) })
	if !active.Status().Quorum {
		s.t.Fatal("the old active should have quorum alone")
	}
}

func TestARecoveryWaitsForASoleVoterThatItsDataDoesNotShow(t *testing.T) {
	t.Parallel()
	s, active, standby := startWithSoleVoter(t)
	said := standby.Smd(standby.WithPaths("recover")...)
	t.Log(said)
	standby.Boot()
	awaitsWord(t, standby, active)
	contains(t, said.Stderr, "smd node confirm-down "+active.Name)
	s.outlastsLeases(active, standby)

	active.Kill()
	standby.MustSmd("node", "confirm-down", active.Name)
	s.AwaitRunning("web", standby)
}

func TestARestoreWaitsForASoleVoterAndForItsOwnName(t *testing.T) {
	t.Parallel()
	s, active, standby := startWithSoleVoter(t)
	standby.Wipe()
	said := standby.Smd(standby.WithPaths("restore", s.Path("backup.json"))...)
	t.Log(said)
	standby.Boot()
	awaitsWord(t, standby, active)
	contains(t, said.Stderr, "smd node confirm-down "+active.Name, "smd node confirm-down "+standby.Name)
	s.outlastsLeases(active, standby)

	active.Kill()
	standby.MustSmd("node", "confirm-down", active.Name)
	awaitsWord(t, standby, standby)
	standby.MustSmd("node", "confirm-down", standby.Name)
	s.AwaitRunning("web", standby)
}

func TestARecoveryOnTheActiveAsksForNoWordAboutItself(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	active, standby := s.Nodes[0], s.Nodes[1]
	s.PowerCut()
	said := active.Smd(active.WithPaths("recover")...)
	if strings.Contains(said.Stderr, "confirm-down "+active.Name) {
		t.Errorf("its own daemon can speak for it:\n%s", said)
	}
	active.Boot()
	awaitsWord(t, active, standby)
	active.MustSmd("node", "confirm-down", standby.Name)
	s.AwaitRunning("web", active)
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
	contains(t, first.MustSmd(first.WithPaths("recover", "--confirm-down")...), "becomes version 2")
	s.Nodes[1].Wipe()
	s.Nodes[2].Wipe()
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
	info, err := os.Stat(backup)
	rig.Must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the backup has the mode %v", info.Mode())
	}
	// The backup does not know this epoch.
	first.MustSmd("swact")
	last := epoch(first)
	s.PowerCut()

	s.WriteFile("smd.yaml", stale)
	s.refused(first, "holds data already", first.WithPaths("restore", backup)...)
	for _, n := range s.Nodes {
		n.Wipe()
	}
	saved, _ := os.ReadFile(backup)
	s.refused(first, "checksum", first.WithPaths("restore", s.WriteFile("damaged.json", strings.Replace(string(saved), "extra", "extrb", 1)))...)
	contains(t, first.MustSmd(first.WithPaths("restore", backup)...), "the local file is the older version 1")
	s.Boot()
	// A wiped node cannot know what the earlier one of its name runs, so its return ends no wait.
	first.Await("the other controller is online", rig.Online(s.Nodes[1]))
	for _, n := range []*rig.Node{s.Nodes[1], first} {
		awaitsWord(t, first, n)
		first.MustSmd("node", "confirm-down", n.Name)
	}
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
		s.refused(n, c.words, n.WithPaths("run")...)
		s.refused(n, c.words, n.WithPaths("recover")...)
		if checksums(n, n.DataDir) != before {
			t.Errorf("after %q, smd changed the data directory", c.damage)
		}
	}
}
