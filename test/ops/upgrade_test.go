//go:build chaos

package ops

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
)

// variant makes another smd out of this one, by swapping strings for others of the same length.
func (s *site) variant(name string, swaps ...string) string {
	s.t.Helper()
	program, err := os.ReadFile(rig.Binary(s.t))
	rig.Must(s.t, err)
	for swap := range slices.Chunk(swaps, 2) {
		program = bytes.ReplaceAll(program, []byte(swap[0]), []byte(swap[1]))
	}
	rig.Must(s.t, os.WriteFile(s.Path(name+".bytes"), program, 0o644))
	s.Client.MustRun("install", "-m", "755", s.Path(name+".bytes"), s.Path(name))
	return s.Path(name)
}

func (s *site) nextVersion() (path, name string) {
	s.t.Helper()
	present := s.members[0].Status().Member(s.members[0]).Version
	name = "9" + present[1:]
	return s.variant("smd-next", present, name), name
}

// upgrade restarts a daemon as another program, and waits until its guard has followed in place.
func (s *site) upgrade(n *rig.Node, path, name string) {
	s.t.Helper()
	guard := n.GuardPID()
	n.Binary = path
	n.RestartDaemon()
	s.Eventually("the guard of "+n.Name+" is the new program", func() bool {
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", guard))
		return program == path
	})
	s.members[0].Await(n.Name+" reports "+name, func(st rig.Status) bool { return st.Member(n).Version == name })
	s.settle()
}

func TestARollingUpgradeKeepsProcessesAddressesAndOutput(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{Config: rig.WebConfig + "      - {name: counter, exec: {command: [$DIR/counter]}}\n"})
	s.WriteFile("counter", "#!/bin/sh\ni=0; while :; do i=$((i+1)); echo \"line $i.\"; sleep 0.05; done\n")
	s.Boot()
	s.settle()
	active := s.Nodes[0]
	first := active.Status().Member(active).Version
	path, name := s.nextVersion()
	for i, n := range []*rig.Node{s.Nodes[2], active, s.Nodes[1]} {
		s.upgrade(n, path, name)
		// Old and new take each other's commands, whichever of them leads.
		s.body += service(fmt.Sprint("extra-", i), "")
		s.apply(s.Nodes[1])
	}
	s.upgrade(active, rig.Binary(t), first)

	s.ranOnce("web", "extra-0", "extra-1", "extra-2")
	if spans := s.AddressSpans(); len(spans) != 1 {
		t.Errorf("the address came and went: %v", spans)
	}
	lines := strings.Split(strings.TrimSpace(s.Nodes[1].MustSmd("logs", "counter", "--lines", "1000")), "\n")
	var from int
	_, err := fmt.Sscanf(lines[0][strings.Index(lines[0], "line "):], "line %d.", &from)
	rig.Must(t, err)
	for i, line := range lines {
		if !strings.HasSuffix(line, fmt.Sprintf("line %d.", from+i)) || (from != 1 && len(lines) < 1000) {
			t.Fatalf("the output has a gap at %q", line)
		}
	}
}

func TestWhatAMemberIsTooOldForWaitsUntilItIsUpgraded(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{})
	active, old := s.Nodes[0], s.Nodes[2]
	// It knows neither one kind of record nor one key of the config.
	old.Binary = s.variant("smd-old", "pause/", "pausx/", "max_parallel_starts", "max_parallel_startx")
	s.Boot()
	s.settle()
	s.body += "max_parallel_starts: 4\n"
	s.refused(active, "knows no pause records", "pause")
	s.refused(active, "upgrade every node before you use a new key", "config", "apply", "--force", s.WriteFile("next.yaml", s.text()))

	// A config that it misses while it is off harms no other node, and it raises an alarm.
	old.StopDaemon(syscall.SIGINT)
	active.MustSmd("config", "apply", s.Path("next.yaml"))
	old.Boot()
	contains(t, alarm(active, "config-unusable", old.Name).Reason, "max_parallel_starts")

	old.Binary = ""
	old.RestartDaemon()
	noAlarm(active, "config-unusable")
	s.settle()
	active.MustSmd("pause")
	s.ranOnce("web")
}

// testdata/format-1.tar.gz is the data directory of a lone node, as the first release left it. Never rewrite it.
func TestADataDirectoryOfTheFirstReleaseStillWorks(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{Nodes: []string{"controller-0"}})
	n := s.Nodes[0]
	n.MustRun("sh", "-c", `mkdir "$0" && tar -C "$0" -xzf "$1"`, n.DataDir, rig.RepoFile(t, "test/ops/testdata/format-1.tar.gz"))
	n.Boot()
	status := n.Await("the stored services run", func(s rig.Status) bool {
		return s.Service("first", n).State == "enabled-active" && len(s.AlarmsOf("service-stopped")) == 1
	})
	if len(status.AlarmsOf("record-unreadable")) > 0 || status.Member(n).Admin != "locked" || status.Domains[0].Epoch < 2 {
		t.Errorf("something was lost:\n%s", status)
	}
	contains(t, n.MustSmd("events"), "applied version 2", "crashes")
	contains(t, n.MustSmd("job", "list", "--all"), "nightly")
	n.MustSmd("config", "rollback")
	n.StopDaemon(syscall.SIGINT)
	n.Wipe()
	n.MustSmd(n.WithPaths("restore", "--keep-config", rig.RepoFile(t, "test/ops/testdata/backup-1.json"))...)
	n.Boot()
	alarm(n, "service-stopped", "second")
}
