//go:build chaos

package chaos

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func TestAnIsolatedActiveStopsBeforeItsSuccessorStarts(t *testing.T) {
	t.Parallel()
	// The database would take a minute to stop, so only the guard's kill is in time.
	slowToStop := strings.Replace(services, "-helper", "-helper, -stop-delay, 1m", 1)
	for _, timing := range []string{"default", "fast"} {
		t.Run(timing, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: slowToStop, Timing: timing})
			s := site{Cluster: c, t: t, active: c.Active(), standby: c.Standby(), client: c.Probe(rig.Cheap)}
			s.active.Isolate()
			s.awaitTakeover(s.standby)
			if code, _ := s.Client.Get("http://" + s.active.HTTP + "/active"); code != http.StatusServiceUnavailable {
				t.Errorf("/active on the isolated node answers %d", code)
			}
			s.active.Await("it knows that it has no quorum", func(st rig.Status) bool { return !st.Quorum && st.AgeSeconds > 0 })
			if !s.RunsOn("agent", s.active) {
				t.Error("the all-active service stopped for want of quorum")
			}
			s.Heal()
			s.AwaitHealthy()
			if timing == "default" {
				s.staysPut(s.standby)
			}
		})
	}
}

func TestUnevenPartitionsSettleWhileTheyLast(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(site){
		"the active hears nobody":                  func(s site) { s.active.DropFrom(s.standby, s.witness) },
		"nobody hears the active":                  func(s site) { s.standby.DropFrom(s.active); s.witness.DropFrom(s.active) },
		"the controllers see only the witness":     func(s site) { s.active.CutFrom(s.standby) },
		"the active and the witness see the third": func(s site) { s.active.CutFrom(s.witness) },
		"the active does not hear the leader":      func(s site) { s.active.DropFrom(s.Leader()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, rig.Options{Config: rig.WebConfig})
			cut(s)
			time.Sleep(longEnough)
			s.staysPut(s.Node(s.client.AwaitAnswerFrom(s.active, s.standby).Node))
			s.Heal()
			s.AwaitHealthy()
			if starts := len(s.Runs("web")); starts > 2 {
				t.Errorf("the server started %d times", starts)
			}
		})
	}
}

func TestWithoutQuorumTheActiveStopsAndIsPreferredAfterwards(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*rig.Node){
		"peers are silent":      (*rig.Node).Kill,
		"peers refuse":          func(n *rig.Node) { n.StopDaemon(syscall.SIGKILL) },
		"peers accept and hang": func(n *rig.Node) { n.SignalDaemon(syscall.SIGSTOP) },
	} {
		t.Run(name, func(t *testing.T) {
			s := usualSite(t)
			// The second controller is not the one that the config's order would pick.
			s.active.MustSmd("swact")
			owner := s.standby
			others := s.standby.Peers()
			for _, n := range others {
				outage(n)
			}
			s.Eventually("the owner has let go", func() bool { return len(s.Running("db"))+len(s.Running("web"))+len(owner.Floating()) == 0 })
			if r := owner.Smd("pause", "--timeout", "2s"); r.Code == 0 {
				t.Errorf("a change was acknowledged without quorum: %s", r)
			}
			if !s.RunsOn("agent", owner) {
				t.Error("the all-active service stopped for want of quorum")
			}

			for _, n := range others {
				n.SignalDaemon(syscall.SIGCONT)
			}
			s.Boot()
			s.awaitTakeover(owner)
			s.AwaitHealthy()
			if n := moves(s.Cluster, "db"); n != 1 {
				t.Errorf("the database moved %d times, and only the first was asked for", n)
			}
		})
	}
}

func TestASlowAndLossyNetworkMovesNothing(t *testing.T) {
	s := usualSite(t)
	undisturbed := s.undisturbed()
	for _, n := range s.Nodes {
		n.Delay(20 * time.Millisecond)
		n.Lose(1)
	}
	s.Throughout(longEnough, "nothing moves", undisturbed)
	s.active.MustSmd("swact")
	s.awaitTakeover(s.standby)
}

func TestLateRepliesDoNotStretchTheLease(t *testing.T) {
	// The long election timeout keeps the leader, whose lease table the test is about.
	s := newSite(t, rig.Options{Config: services, Timing: "{lease: 6s, renew: 100ms, margin: 200ms, election: 900ms}"})
	s.Eventually("another node leads", func() bool { return s.Leader() != s.active })
	s.Leader().DelayTo(s.active, 600*time.Millisecond)
	s.staysPut(s.active)
	// Nothing more gets out, while the last replies are still on their way in.
	s.standby.DropFrom(s.active)
	s.witness.DropFrom(s.active)
	s.awaitTakeover(s.standby)
}

const nodeChecks = rig.WebConfig + `
domains:
  - name: controller
    checks:
      - {link: eth1, interval: 200ms, failures: 2}
      - {gateway: $CLIENT, interval: 200ms, timeout: 1s, failures: 2}
`

func TestADomainLeavesANodeThatClientsCannotReachAndDoesNotFailBack(t *testing.T) {
	s := newSite(t, rig.Options{Config: nodeChecks, TwoLinks: true})
	s.active.Unplug(1)
	s.client.AwaitAnswerFrom(s.standby)
	s.standby.Await("the check is an alarm", func(st rig.Status) bool { return len(st.AlarmsOf("node-check-failing")) == 1 })
	s.active.Plug(1)
	s.standby.Await("the alarm has cleared", rig.Cleared("node-check-failing"))
	s.staysPut(s.standby)
}

func TestADomainStaysWhenTheGatewayIsDownForEveryController(t *testing.T) {
	s := newSite(t, rig.Options{Config: nodeChecks, TwoLinks: true})
	undisturbed := s.undisturbed()
	s.Client.Unplug(0)
	s.witness.Await("both controllers complain", func(st rig.Status) bool { return len(st.AlarmsOf("node-check-failing")) == 2 })
	s.Throughout(longEnough, "nothing moves while it is down", undisturbed)
	s.Client.Plug(0)
	s.Throughout(longEnough, "nothing moves when it returns", undisturbed)
	s.client.AwaitAnswerFrom(s.active)
}
