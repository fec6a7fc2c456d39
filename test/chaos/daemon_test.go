//go:build chaos

package chaos

import (
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func TestADaemonFrozenForLessThanItsLeaseMovesNothing(t *testing.T) {
	s := usualSite(t)
	undisturbed := s.undisturbed()
	s.active.SignalDaemon(syscall.SIGSTOP)
	time.Sleep(lease / 3)
	s.active.SignalDaemon(syscall.SIGCONT)
	s.Throughout(longEnough, "nothing moves", undisturbed)
}

func TestTheGuardEndsTheServicesOfAFrozenDaemon(t *testing.T) {
	s := usualSite(t)
	s.active.SignalDaemon(syscall.SIGSTOP)
	s.awaitTakeover(s.standby)
	s.active.SignalDaemon(syscall.SIGCONT)
	st := s.AwaitHealthy()
	if db := st.Service("db", s.active); db.BudgetLeft != db.Budget {
		t.Errorf("the guard's kill counted against the budget: %+v", db)
	}
	s.staysPut(s.standby)
}

func TestTheGuardEndsTheServicesOfAKilledDaemon(t *testing.T) {
	s := usualSite(t)
	s.active.StopDaemon(syscall.SIGKILL)
	s.awaitTakeover(s.standby)
	s.active.Boot()
	s.AwaitHealthy()
	if agents := s.Runs("agent"); len(agents) != 2 {
		t.Errorf("the all-active service was restarted: %v", agents)
	}
}

func TestTheDaemonEndsTheServicesOfAFailedGuard(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			s := usualSite(t)
			old := s.AwaitRunning("db", s.active)
			s.active.SignalGuard(sig)
			s.Eventually("the database runs under a new epoch", func() bool {
				runs := s.Running("db")
				return len(runs) == 1 && runs[0].Epoch > old.Epoch
			})
			s.AwaitHealthy()
			s.awaitTakeover(s.Active())
			if len(s.Running("agent")) != 2 {
				t.Errorf("the all-active service runs as %v", s.Running("agent"))
			}
		})
	}
}

func TestAnIsolatedDaemonEndsTheServicesOfAFrozenGuard(t *testing.T) {
	s := usualSite(t)
	s.active.SignalGuard(syscall.SIGSTOP)
	s.active.Isolate()
	s.awaitTakeover(s.standby)
}

func TestRestartingEveryDaemonDisturbsNoService(t *testing.T) {
	s := usualSite(t)
	undisturbed := s.undisturbed()
	for _, n := range s.Nodes {
		if r := n.StopDaemon(syscall.SIGTERM); r.Code != 0 {
			t.Errorf("the daemon of %s ended with %s", n, r)
		}
		if n == s.active {
			s.Throughout(longEnough, "the services outlast the usual lease", undisturbed)
		}
		n.Boot()
		s.AwaitHealthy()
	}
	s.Throughout(lease, "nothing restarts", undisturbed)

	// The long lease was for the restart alone.
	s.active.Kill()
	if !rig.Poll(20*time.Second, func() bool { return s.RunsOn("db", s.standby) }) {
		t.Error("the next failover waits for the restart's lease")
	}
}

func TestADaemonThatWaitsForItsGuardsUnitSaysSoAndCanBeEnded(t *testing.T) {
	t.Parallel()
	n := rig.New(t, rig.Options{Config: services, Nodes: []string{"controller-0"}}).Nodes[0]
	p := n.Spawn("env", "SMD_GUARD_UNIT=smd-guard.service", rig.Binary(t), "run", "--config", n.ConfigFile, "--data-dir", n.DataDir, "--socket", n.Socket)
	p.AwaitOutput("still waiting for the guard")
	p.Signal(syscall.SIGTERM)
	p.MustSucceed()
}

func TestAnOrderlyStopHandsOverAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*rig.Node){
		"SIGINT to the daemon": func(n *rig.Node) { n.SignalDaemon(syscall.SIGINT) },
		"SIGTERM to the guard": func(n *rig.Node) { n.SignalGuard(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			// With this lease, a takeover within the rig's patience can only be a handover.
			s := newSite(t, rig.Options{Config: services, Timing: "{lease: 2m, renew: 250ms, election: 200ms, prefer_previous: 2s}"})
			stop(s.active)
			s.awaitTakeover(s.standby)
			if r := s.active.Daemon().Wait(); r.Code != 0 {
				t.Errorf("the daemon ended with %s", r)
			}
			s.Eventually("no process is left", func() bool { return len(s.active.PIDs()) == 0 })
		})
	}
}

func TestAStartingStandbyRemovesALeftoverAddress(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: rig.WebConfig})
	c.Nodes[1].MustRun("ip", "address", "add", c.VIP+"/24", "dev", "eth0")
	c.Boot()
	c.AwaitHealthy()
	if held := c.Nodes[1].Floating(); len(held) > 0 {
		t.Errorf("the standby stands by with %v", held)
	}
}

func TestANodeOfAnotherClusterIsRefusedAndChangesNothing(t *testing.T) {
	s := usualSite(t)
	// The same name, members and certificates, but a history of its own.
	other := rig.Start(t, rig.Options{Config: services})
	other.Nodes[2].MustSmd("service", "stop", "db")
	other.PowerCut()
	undisturbed := s.undisturbed()

	s.witness.Kill()
	own := s.witness.DataDir
	s.witness.DataDir = other.Nodes[2].DataDir
	s.witness.Boot()
	s.Throughout(longEnough, "the services are undisturbed", undisturbed)
	if st := s.active.Status(); !st.Quorum || st.Member(s.witness).Online || len(st.AlarmsOf("service-stopped")) > 0 {
		t.Errorf("the stranger got in:\n%s", st)
	}
	if st := s.witness.Status(); st.Quorum {
		t.Errorf("the stranger has quorum:\n%s", st)
	}
	rig.WantText(t, "the stranger's log", s.witness.Log(), "another cluster")

	s.witness.Kill()
	s.witness.DataDir = own
	s.witness.Boot()
	s.AwaitHealthy()
	other.Nodes[0].Boot()
	other.Nodes[2].Boot()
	other.Nodes[2].Await("it is back home with its own history", func(st rig.Status) bool {
		return st.Quorum && len(st.AlarmsOf("service-stopped")) == 1
	})
}
