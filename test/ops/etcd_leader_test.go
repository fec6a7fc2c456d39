//go:build chaos

package ops

import (
	"flag"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

var etcdRounds = flag.Int("etcd-rounds", 1, "how often each test of etcd's leader takes that leader away")

// renewsAgain waits until the cluster has stored something, and fails if any node has lost its lease so far.
func (s *site) renewsAgain() {
	s.t.Helper()
	n := s.Nodes[0]
	s.Eventually("etcd takes a write", func() bool { return n.Smd("job", "run", "write", "--", "true").Code == 0 })
	events, err := n.API.Events(s.t.Context(), api.EventQuery{})
	rig.Must(s.t, err)
	if i := slices.IndexFunc(events, func(e api.Event) bool { return e.Kind == "lease-lapsed" }); i >= 0 {
		s.t.Fatalf("a lease was lost: %s", events[i].Reason)
	}
	s.ranOnce("web")
}

func TestOnEtcdKillingItsLeaderStopsNothing(t *testing.T) {
	t.Parallel()
	s := startOnEtcd(t, rig.WebConfig)
	var gaps []time.Duration
	for range *etcdRounds {
		leader := s.AwaitEtcd()
		killed := time.Now()
		leader.Kill()
		s.Eventually("etcd has a new leader", func() bool {
			return slices.ContainsFunc(s.Etcd, func(m *rig.EtcdMember) bool {
				_, metrics := s.Client.Get(m.Endpoint + "/metrics")
				return strings.Contains(metrics, "\netcd_server_is_leader 1")
			})
		})
		gaps = append(gaps, time.Since(killed).Round(10*time.Millisecond))
		s.renewsAgain()
		leader.Start()
	}
	slices.Sort(gaps)
	t.Logf("the times without a leader: %v", gaps)
}

// A leader that wakes after a whole lease finds every lease that it knows overdue, and etcd 3.4 lets it revoke them.
func TestOnEtcdFreezingItsLeaderStopsNothing(t *testing.T) {
	t.Parallel()
	s := startOnEtcd(t, rig.WebConfig)
	lease := s.parse(s.text()).Timing.Lease
	runs := func() bool { return len(s.Runs("web")) == 1 && len(s.Running("web")) == 1 }
	for range *etcdRounds {
		leader := s.AwaitEtcd()
		known := leader.Leases()
		leader.Process.Signal(syscall.SIGSTOP)
		s.Throughout(lease+time.Second, "web outlasts the election", runs)
		leader.Process.Signal(syscall.SIGCONT)
		// Whether it gets to revoke them is a race, so the test does it too.
		s.AwaitEtcd().Revoke(known)
		s.Throughout(time.Second, "web outlasts the old leader's return", runs)
		s.renewsAgain()
	}
}
