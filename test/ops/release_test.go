//go:build chaos

package ops

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"smd/test/rig"
)

// upgrade follows docs/howto/upgrade.md on one node, and waits until its guard has followed the daemon.
func (s *releaseSite) upgrade(n *rig.Node) {
	s.t.Helper()
	guard := n.GuardPID()
	s.install(n, rig.Binary(s.t))
	n.RestartDaemon()
	installed, err := os.Stat(n.Binary)
	rig.Must(s.t, err)
	s.Eventually("the guard of "+n.Name+" runs the new program", func() bool {
		running, err := os.Stat(fmt.Sprintf("/proc/%d/exe", guard))
		return err == nil && os.SameFile(running, installed)
	})
	for _, asked := range s.Nodes {
		asked.Await(n.Name+" reports its new version", func(st rig.Status) bool {
			return st.Member(n).Online && st.Member(n).Version != rig.ReleasedCommit
		})
	}
	s.settle()
}

// commandThrough gives a node orders that other nodes must carry out.
func (s *releaseSite) commandThrough(n *rig.Node) {
	s.t.Helper()
	before := s.AwaitRunning("spare", s.active)
	n.MustSmd("service", "restart", "spare")
	if now := s.AwaitRunning("spare", s.active); now.PID == before.PID {
		s.t.Fatalf("a restart through %s did nothing", n)
	}
	added := fmt.Sprint("added-", s.version(n))
	s.body += service(added, "")
	if n.Witness && s.refusesWitness() {
		s.refused(n, "only a controller", "config", "apply", s.WriteFile("next.yaml", s.text()))
		s.apply(s.standby)
	} else {
		s.apply(n)
	}
	s.AwaitRunning(added, s.active)
	n.MustSmd("job", "run", "job-"+added, "--", "true")
	// The active's guard captured this line when it was still the release.
	contains(s.t, n.MustSmd("logs", "volume", "--node", s.active.Name), "volume does start")
}

// refusesWitness reports whether the witness has been upgraded, or else every controller.
func (s *releaseSite) refusesWitness() bool {
	status := s.witness.Status()
	upgraded := func(n *rig.Node) bool { return status.Member(n).Version != rig.ReleasedCommit }
	return upgraded(s.witness) || (upgraded(s.active) && upgraded(s.standby))
}

// upgradeInTurn upgrades the nodes one by one, and checks at each stage that nothing was disturbed or lost.
func (s *releaseSite) upgradeInTurn(nodes ...*rig.Node) {
	s.t.Helper()
	before := s.evidence()
	undisturbed := func(when string) {
		s.t.Helper()
		if diff := cmp.Diff(before, s.evidence()); diff != "" {
			s.t.Fatalf("a service was disturbed %s (-before +now):\n%s", when, diff)
		}
		if s.job.Ended() {
			s.t.Fatalf("the job ended %s: %s", when, s.job.Wait())
		}
	}
	for _, upgraded := range nodes {
		s.upgrade(upgraded)
		undisturbed("by the upgrade of " + upgraded.Name)
		s.historyIsKept("domain/", "swact/", "job/")
		for _, n := range s.Nodes {
			s.commandThrough(n)
		}
		undisturbed("by commands after the upgrade of " + upgraded.Name)
	}
	s.WriteFile("job-ends", "")
	s.job.MustSucceed()
}

func TestTheReleaseUpgradesNodeByNode(t *testing.T) {
	t.Parallel()
	s := startRelease(t, rig.Options{})
	client := s.Probe(rig.Cheap)
	s.upgradeInTurn(s.active, s.witness, s.standby)

	// The new guard must stop, on request, the services that the old one started.
	s.witness.MustSmd("swact")
	client.AwaitAnswerFrom(s.standby)
	s.settle()
	s.standby.Kill()
	client.AwaitAnswerFrom(s.active)
}

func TestOnEtcdTheReleaseUpgradesNodeByNode(t *testing.T) {
	t.Parallel()
	// The release needs this lease on an etcd with default settings, as its manual says. An upgraded node takes a longer one.
	s := startRelease(t, rig.Options{Etcd: true, Timing: "{lease: 5s}"})
	client := s.Probe(rig.Cheap)
	s.upgradeInTurn(s.standby, s.witness, s.active)

	// The new guard must stop, by itself at the deadline, the services that the old one started.
	s.active.SignalDaemon(syscall.SIGSTOP)
	client.AwaitAnswerFrom(s.standby)
	s.Eventually("the frozen node's guard has undone its agents", func() bool {
		calls := s.evidence()
		return slices.Contains(calls, s.active.Name+" volume stop") && slices.Contains(calls, s.active.Name+" replica demote")
	})
	s.active.SignalDaemon(syscall.SIGCONT)
	s.settle()
	s.witness.MustSmd("swact")
	client.AwaitAnswerFrom(s.active)
}

func TestTheDataDirectoriesOfTheReleaseOpen(t *testing.T) {
	t.Parallel()
	s := startRelease(t, rig.Options{})
	before := epoch(s.active)
	s.PowerCut()
	for _, n := range s.Nodes {
		s.install(n, rig.Binary(t))
	}
	s.Boot()
	s.Probe(rig.Cheap).AwaitAnswerFrom(s.Controllers()...)
	s.settle()
	s.historyIsKept("config/")
	if now := epoch(s.active); now <= before {
		t.Errorf("the epoch went from %d to %d", before, now)
	}
}

func TestADataDirectoryThatTheReleaseRecoveredStartsItsDomain(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{})
	for _, n := range s.Nodes {
		n.Binary = rig.ReleasedBinary(t)
	}
	s.Boot()
	s.settle()
	s.PowerCut()
	survivor := s.Nodes[1]
	contains(t, survivor.MustSmd(survivor.WithPaths("recover")...), "in case controller-0 still runs it")
	survivor.Binary = ""
	survivor.Boot()
	s.AwaitRunning("web", survivor)
}

func TestADataDirectoryOfTheReleaseRecovers(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{})
	for _, n := range s.Nodes {
		n.Binary = rig.ReleasedBinary(t)
	}
	s.Boot()
	s.settle()
	active, standby := s.Nodes[0], s.Nodes[1]
	s.AwaitRunning("web", active)
	s.PowerCut()
	active.Binary = ""
	// The directory has no lasting identity yet, so its daemon cannot speak for its name.
	contains(t, active.Smd(active.WithPaths("recover")...).Stderr, "confirm-down "+standby.Name, "confirm-down "+active.Name)
	active.Boot()
	for _, n := range []*rig.Node{standby, active} {
		awaitsWord(t, active, n)
		active.MustSmd("node", "confirm-down", n.Name)
	}
	s.AwaitRunning("web", active)
}

func TestABackupOfTheReleaseRestores(t *testing.T) {
	t.Parallel()
	s := startRelease(t, rig.Options{})
	s.everyFieldIsRead()
	s.PowerCut()
	for _, n := range s.Nodes {
		n.Wipe()
		s.install(n, rig.Binary(t))
	}
	s.active.MustSmd(s.active.WithPaths("restore", s.backup, "--confirm-down")...)
	s.Boot()
	// A backup may have missed a promotion, so the operator names the copy to go on from.
	s.active.Await("only the copies keep the domain down", func(st rig.Status) bool {
		return len(st.AlarmsOf("no-current-copy")) > 0 && strings.Contains(st.Member(s.active).Reason, "stale")
	})
	s.active.MustSmd("swact", "--to", s.active.Name, "--accept-data-loss", "--no-wait")
	s.Probe(rig.Cheap).AwaitAnswerFrom(s.Controllers()...)
	s.settle()
	s.historyIsKept("config/")
}
