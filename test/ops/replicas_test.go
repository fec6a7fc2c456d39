//go:build chaos

package ops

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
)

func TestReplicasThatDivergedAreHealedAndFailOverAgain(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	a, b, witness := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	witness.Freeze()
	s.Client.MustRun("cp", "-a", witness.DataDir, s.Path("copy"))
	witness.Thaw()
	b.Kill()
	a.Await("it sees that b is gone", rig.Offline(b))
	a.MustSmd("lock", b.Name, "--force")
	a.Isolate()
	witness.Kill()
	s.Eventually("nothing runs", func() bool { return len(s.Running("web")) == 0 })
	witness.Wipe()
	rig.Must(t, os.Rename(s.Path("copy"), witness.DataDir))
	s.Boot()
	s.AwaitRunning("web", b)
	s.Heal()

	found := alarm(b, "store-diverged", a.Name)
	rig.Must(t, os.Remove(strings.Fields(found.Next)[1]))
	s.settle()
	b.Kill()
	s.AwaitRunning("web", a)
}

func TestDeletedDataDirectoriesAcknowledgeNothing(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	active, standby, witness := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	standby.Wipe()
	alarm(active, "data-dir-lost", standby.Name)
	standby.StopDaemon(syscall.SIGINT)
	standby.Boot()
	s.settle()

	standby.Wipe()
	witness.Wipe()
	alarm(standby, "data-dir-lost", standby.Name)
	alarm(witness, "data-dir-lost", witness.Name)
	if r := active.Smd("pause"); r.Code == 0 {
		t.Fatalf("a change was acknowledged: %s", r)
	}
	witness.MustSmd("backup", s.Path("backup.json"))
	s.ranOnce("web")
}
