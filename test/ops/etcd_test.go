//go:build chaos

package ops

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

// SMD_TEST_STORE=etcd runs any test on etcd. These are the main ones, for two controllers without a witness.
func startOnEtcd(t *testing.T, config string) *site {
	t.Helper()
	return startSite(t, rig.Options{Etcd: true, Nodes: rig.TwoControllers, Config: config})
}

func TestOnEtcdTheOtherControllerTakesOverFromEveryFault(t *testing.T) {
	t.Parallel()
	s := startOnEtcd(t, rig.WebConfig)
	client := s.Probe(rig.Cheap)
	for _, fault := range []struct{ cause, end func(*rig.Node) }{
		{(*rig.Node).Kill, (*rig.Node).Boot},
		{(*rig.Node).Isolate, func(*rig.Node) { s.Heal() }},
		{func(n *rig.Node) { n.SignalDaemon(syscall.SIGSTOP) }, func(n *rig.Node) { n.SignalDaemon(syscall.SIGCONT) }},
		{func(n *rig.Node) { n.MustSmd("swact") }, func(*rig.Node) {}},
	} {
		active := s.Active()
		standby := s.Standby()
		fault.cause(active)
		client.AwaitAnswerFrom(standby)
		fault.end(active)
		s.settle()
	}
	if runs := s.Runs("web"); len(runs) != 5 {
		t.Errorf("four moves started web %d times", len(runs))
	}
}

func TestOnEtcdOnlyTheLossOfItsQuorumStopsServices(t *testing.T) {
	t.Parallel()
	s := startOnEtcd(t, rig.WebConfig)
	s.Nodes[0].MustSmd("swact")
	active := s.Nodes[1]
	first := s.AwaitRunning("web", active)

	s.body += service("extra", "")
	s.apply(s.Nodes[0])
	active.RestartDaemon()
	s.settle()
	if now := s.AwaitRunning("web", active); now.PID != first.PID {
		t.Fatal("web was restarted")
	}

	s.Etcd[0].Kill()
	s.Etcd[1].Kill()
	s.Eventually("nothing runs", func() bool { return len(s.Running("web")) == 0 })
	alarm(active, "no-quorum", "test")
	s.refused(active, "no quorum", "pause")
	s.Etcd[0].Start()
	s.settle()
	s.AwaitRunning("web", active)
}

func TestOnEtcdAFaultThatFollowsTheServiceCostsOneSwact(t *testing.T) {
	t.Parallel()
	s := startOnEtcd(t, rig.WebConfig+service("vim", "restart: {budget: 1, backoff: 10ms}"))
	s.Break("vim", 100*time.Millisecond)
	contains(t, alarm(s.Nodes[1], "crash-loop", "vim").Reason, "controller-0 and controller-1")
	s.AwaitRunning("web", s.Nodes[1])
	if runs := s.Runs("web"); len(runs) != 2 {
		t.Errorf("web was started %d times", len(runs))
	}
}

func TestABackupMovesAClusterFromRaftToEtcd(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{Etcd: true, Nodes: rig.TwoControllers, Config: rig.WebConfig + service("extra", "")})
	first := s.Nodes[0]
	onEtcd := s.text()
	s.WriteFile("smd.yaml", strings.Replace(onEtcd, "etcd:", "# etcd:", 1))
	s.Boot()
	s.settle()
	first.MustSmd("service", "stop", "extra")
	first.MustSmd("backup", s.Path("backup.json"))
	s.PowerCut()

	s.WriteFile("smd.yaml", onEtcd)
	first.PowerOn()
	s.refused(first, "does not fit the data directory", first.WithPaths("run")...)
	rig.Must(t, os.RemoveAll(first.DataDir+"/cluster.yaml"))
	s.refused(first, "another kind of store", first.WithPaths("run")...)
	restore := first.WithPaths("restore", s.Path("backup.json"), "--confirm-down")
	first.MustSmd(restore...)
	s.refused(first, "holds a cluster under /smd/test/ already", restore...)
	s.refused(first, "bring etcd back", first.WithPaths("recover")...)
	for _, n := range s.Nodes {
		n.Wipe()
	}
	s.Boot()
	s.settle()
	alarm(s.Nodes[1], "service-stopped", "extra")
}

func TestTheEtcdCheckRestartsAMemberThatHangs(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{Nodes: []string{"controller-0"}, Config: `
groups:
  - name: main
    services:
      - name: etcd
        exec: {command: [` + testenv.Program(t, "etcd") + `, --data-dir, $DIR/etcd, --heartbeat-interval, "30", --election-timeout, "300"]}
        stop_timeout: 500ms
        health: [{etcd: {endpoint: "http://127.0.0.1:2379"}, interval: 200ms, timeout: 1s, failures: 2}]
`})
	n := s.Nodes[0]
	hung := n.Status().Service("etcd", n).PID
	n.MustRun(testenv.Program(t, "etcdctl"), "endpoint", "health")
	rig.Must(t, syscall.Kill(hung, syscall.SIGSTOP))
	n.Await("etcd runs again", func(s rig.Status) bool { return s.Settled() && s.Service("etcd", n).PID != hung })
	contains(t, n.MustSmd("events"), "check of etcd")
}
