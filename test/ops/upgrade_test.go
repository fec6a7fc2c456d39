//go:build chaos

package ops

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"smd/internal/version"
	"smd/test/rig"
)

// nextVersion makes another smd: this one, with another version string of the same length.
func (s *site) nextVersion() (path, name string) {
	s.t.Helper()
	program, err := os.ReadFile(rig.Binary(s.t))
	must(s.t, err)
	name = "9" + version.Version[1:]
	must(s.t, os.WriteFile(s.Path("smd-next.bytes"), []byte(strings.ReplaceAll(string(program), version.Version, name)), 0o644))
	s.Client.MustRun("install", "-m", "755", s.Path("smd-next.bytes"), s.Path("smd-next"))
	return s.Path("smd-next"), name
}

// upgrade restarts a daemon as another program, and waits until its guard has followed in place.
func (s *site) upgrade(n *rig.Node, path, name string) {
	s.t.Helper()
	guard := n.GuardPID()
	n.Binary = path
	restart(n)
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
	path, name := s.nextVersion()
	for i, n := range []*rig.Node{s.Nodes[2], active, s.Nodes[1]} {
		s.upgrade(n, path, name)
		// Old and new take each other's commands, whichever of them leads.
		s.body += service(fmt.Sprint("extra-", i), "")
		s.apply(s.Nodes[1])
	}
	s.upgrade(active, rig.Binary(t), version.Version)

	s.ranOnce("web", "extra-0", "extra-1", "extra-2")
	if spans := s.AddressSpans(); len(spans) != 1 {
		t.Errorf("the address came and went: %v", spans)
	}
	lines := strings.Split(strings.TrimSpace(s.Nodes[1].MustSmd("logs", "counter", "--lines", "1000")), "\n")
	var from int
	_, err := fmt.Sscanf(lines[0][strings.Index(lines[0], "line "):], "line %d.", &from)
	must(t, err)
	for i, line := range lines {
		if !strings.HasSuffix(line, fmt.Sprintf("line %d.", from+i)) || (from != 1 && len(lines) < 1000) {
			t.Fatalf("the output has a gap at %q", line)
		}
	}
}

// testdata/format-1 is the data directory of a lone node, as the first release left it. Never rewrite it.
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
	wipe(t, n)
	n.MustSmd(offline(n, "restore", "--keep-config", rig.RepoFile(t, "test/ops/testdata/backup-1.json"))...)
	n.Boot()
	alarm(n, "service-stopped", "second")
}
