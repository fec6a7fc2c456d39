//go:build chaos

package ops

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

// staysOn fails unless web runs on one node alone for longer than a claim would take.
func (s *site) staysOn(n *rig.Node) {
	s.t.Helper()
	s.Throughout(5*time.Second, "web runs on "+n.Name+" alone", func() bool { return len(s.Running("web")) == 1 && s.RunsOn("web", n) })
}

// giveUp follows the advice of a second-cluster alarm.
func (s *site) giveUp(nodes ...*rig.Node) {
	s.t.Helper()
	for _, n := range nodes {
		n.StopDaemon(syscall.SIGINT)
		n.Wipe()
		n.ConfigFile = s.ConfigFile
		n.Boot()
	}
	s.settle()
}

// otherEtcd starts an etcd of one member on the client's host, from a snapshot if one is named, and returns a config file for it.
func (s *site) otherEtcd(snapshot string) (file string) {
	s.t.Helper()
	endpoint, peerURL := "http://"+s.Client.IP+":12379", "http://"+s.Client.IP+":12380"
	member := []string{"--name", "other", "--data-dir", s.Path("other-etcd"), "--initial-cluster", "other=" + peerURL, "--initial-advertise-peer-urls", peerURL}
	if snapshot != "" {
		s.Client.MustRun(testenv.Program(s.t, "etcdctl"), append([]string{"snapshot", "restore", snapshot}, member...)...)
	}
	s.Client.Spawn(testenv.Program(s.t, "etcd"), append(member, "--listen-peer-urls", peerURL, "--listen-client-urls", endpoint, "--advertise-client-urls", endpoint)...)
	text := s.text()
	for _, m := range s.Etcd {
		text = strings.Replace(text, fmt.Sprintf("%q, ", m.Endpoint), "", 1)
	}
	return s.WriteFile("other.yaml", strings.Replace(text, s.Etcd[len(s.Etcd)-1].Endpoint, endpoint, 1))
}

func TestANodeFoundsNoSecondClusterInAnEmptyEtcd(t *testing.T) {
	t.Parallel()
	s := startOnEtcd(t, rig.WebConfig)
	active, stray := s.Active(), s.Standby()
	stray.StopDaemon(syscall.SIGINT)
	stray.ConfigFile = s.otherEtcd("")

	// With nobody to ask, it goes by its data directory.
	stray.CutFrom(active)
	stray.Boot()
	s.staysOn(active)
	contains(t, alarm(stray, "second-cluster", stray.Name).Reason, "its etcd holds no cluster")
	s.Heal()

	// With nothing to remember, it asks.
	stray.StopDaemon(syscall.SIGINT)
	stray.Wipe()
	stray.ConfigFile = s.WriteFile("prefix.yaml", strings.Replace(s.text(), "etcd: {", "etcd: {prefix: /typo/, ", 1))
	stray.Boot()
	s.staysOn(active)
	contains(t, alarm(stray, "second-cluster", active.Name).Reason, "founds none")
	s.giveUp(stray)
	s.ranOnce("web")
}

func TestACopyOfEtcdIsASecondCluster(t *testing.T) {
	t.Parallel()
	s := startOnEtcd(t, rig.WebConfig)
	active, stray := s.Active(), s.Standby()
	stray.StopDaemon(syscall.SIGINT)
	stray.Wipe()
	stray.ConfigFile = s.otherEtcd(s.SaveEtcd())
	stray.CutFrom(active)
	stray.Boot()
	s.staysOn(active)
	alarm(stray, "store-went-back", active.Name)
	s.Heal()
	contains(t, alarm(active, "second-cluster", stray.Name).Next, "on "+stray.Name)
	s.giveUp(stray)
	s.ranOnce("web")
}

// The copy has the active's session, so it could renew for ever the lease that the original lets run out.
func TestAnActiveThatIsMovedToACopyOfEtcdGivesUpItsLease(t *testing.T) {
	t.Parallel()
	s := startOnEtcd(t, rig.WebConfig)
	active, standby := s.Active(), s.Standby()
	active.CutFrom(standby)
	active.StopDaemon(syscall.SIGTERM)
	active.ConfigFile = s.otherEtcd(s.SaveEtcd())
	active.Boot()
	alarm(active, "store-went-back", standby.Name)
	s.Eventually("the standby takes over", func() bool { return s.RunsOn("web", standby) })
	s.staysOn(standby)
}

func TestAfterEtcdWentBackNoNodeClaimsUntilEveryControllerIsAccountedFor(t *testing.T) {
	t.Parallel()
	s := startOnEtcd(t, rig.WebConfig)
	first, second := s.Nodes[0], s.Nodes[1]
	snapshot := s.SaveEtcd()
	first.MustSmd("swact")
	s.settle()
	second.Kill()
	s.RestoreEtcd(snapshot)
	alarm(first, "store-went-back", second.Name)
	alarm(first, "node-offline", second.Name)
	s.Throughout(time.Second, "nothing runs", func() bool { return len(s.Running("web")) == 0 })
	first.MustSmd("node", "confirm-down", second.Name)
	s.AwaitRunning("web", first)
	second.Boot()
	s.settle()
}

func TestThePeerOfAStaleNodeThatWentOnAloneClaimsNothingAndKeepsItsData(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{Nodes: rig.TwoControllers, Fences: true})
	current, stale := s.Active(), s.Standby()
	for _, n := range s.Nodes {
		noAlarm(n, "fence-device")
	}
	stale.Kill()
	current.Await("it has gone on alone", func(st rig.Status) bool { return st.Quorum && len(s.Fences()) == 1 })
	current.MustSmd("job", "run", "acknowledged", "--", "true")
	current.Kill()

	stale.Boot()
	stale.Await("its status says that it may be stale", func(st rig.Status) bool {
		found := st.AlarmsOf("no-quorum")
		return len(found) == 1 && strings.Contains(found[0].Reason, "may be stale") && !strings.HasPrefix(found[0].Next, "smd node fence")
	})
	stale.MustSmd("node", "fence", current.Name)
	s.AwaitRunning("web", stale)
	current.Boot()
	s.staysOn(stale)
	contains(t, alarm(stale, "second-cluster", current.Name).Reason, "changes that the other lacks")
	alarm(current, "second-cluster", stale.Name)
	contains(t, current.MustSmd("events"), "acknowledged")
	s.giveUp(current)
}

func TestTheOldMajorityClaimsNothingAfterARecovery(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	old, survivor, witness := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	s.PowerCut()
	survivor.PowerOn()
	survivor.MustSmd(survivor.WithPaths("recover", "--confirm-down")...)
	survivor.Boot()
	s.AwaitRunning("web", survivor)
	s.Boot()
	s.staysOn(survivor)
	contains(t, alarm(old, "second-cluster", survivor.Name).Next, "on "+old.Name)
	alarm(survivor, "second-cluster", old.Name)

	// It does not forget, through a partition and a reboot.
	survivor.Isolate()
	old.Reboot()
	s.staysOn(survivor)
	s.Heal()
	s.giveUp(old, witness)
}

func TestOfTwoActivesThatMeetTheOneThatWasReplacedGivesWay(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	s.ExpectViolations()
	old, restored := s.Active(), s.Standby()
	old.MustSmd("backup", s.Path("backup.json"))
	restored.StopDaemon(syscall.SIGINT)
	restored.Wipe()
	restored.Isolate()
	restored.MustSmd(restored.WithPaths("restore", s.Path("backup.json"), "--confirm-down")...)
	restored.Boot()
	s.Eventually("both run web", func() bool { return len(s.Running("web")) == 2 })
	s.Heal()
	s.AwaitRunning("web", restored)
	s.staysOn(restored)
	s.giveUp(old, s.Nodes[2])
}

func TestAWipedFirstNodeWithItsOldFileFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	first, second := s.Nodes[0], s.Nodes[1]
	first.Kill()
	s.AwaitRunning("web", second)
	first.Wipe()
	first.ConfigFile = s.WriteFile("alone.yaml", s.Header(first)+s.body)
	first.Boot()
	s.staysOn(second)
	first.Await("it names the other cluster", rig.Raised("second-cluster"))
	s.giveUp(first)
}

func TestAClusterThatWasFoundedBesideAnOlderOneGivesWay(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	s.ExpectViolations()
	first, second := s.Nodes[0], s.Nodes[1]
	first.Kill()
	before := s.AwaitRunning("web", second)
	first.Wipe()
	// The file has no address, as that of a node that began alone need not.
	first.ConfigFile = s.WriteFile("alone.yaml", "cluster: test\nnodes: [{name: "+first.Name+"}]\n"+s.body)
	first.Isolate()
	first.Boot()
	s.Eventually("both run web", func() bool { return len(s.Running("web")) == 2 })
	s.Heal()
	if now := s.AwaitRunning("web", second); now.PID != before.PID {
		t.Error("the older cluster restarted web")
	}
	s.staysOn(second)
}
