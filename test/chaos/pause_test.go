//go:build chaos

package chaos

import (
	"syscall"
	"testing"

	"smd/test/rig"
)

func TestAPauseLeavesTheServicesAlone(t *testing.T) {
	s := usualSite(t)
	undisturbed := s.undisturbed()
	s.standby.MustSmd("pause", "--reason", "replacing the switch")
	for _, n := range s.Nodes {
		n.Isolate()
	}
	s.Throughout(longEnough, "the services outlast the quorum", undisturbed)
	if st := s.active.Status(); st.Quorum || st.Active() != s.active.Name {
		t.Errorf("the active says: %s", st)
	}

	// The switch comes back port by port, so the others end the active's lease.
	s.Heal()
	s.active.Isolate()
	s.standby.Await("the active's lease has ended", rig.Offline(s.active))
	s.Heal()
	s.standby.Await("the active has a lease again", func(st rig.Status) bool { return st.Active() == s.active.Name })

	s.standby.StopDaemon(syscall.SIGINT)
	s.active.StopDaemon(syscall.SIGKILL)
	s.Throughout(longEnough, "the services outlast the daemons", undisturbed)
	s.Boot()
	s.standby.Await("the active has a lease again", rig.Online(s.active))
	s.standby.MustSmd("resume")
	s.AwaitHealthy()
	s.client.AwaitAnswerFrom(s.active)
	if !undisturbed() {
		t.Error("a service was stopped or started")
	}

	s.active.Isolate()
	s.awaitTakeover(s.standby)
}

func TestNoTakeoverFollowsAResumeThatTheHolderHasMissed(t *testing.T) {
	s := usualSite(t)
	undisturbed := s.undisturbed()
	s.standby.MustSmd("pause")
	s.active.Isolate()
	s.standby.Await("the active's lease has ended", rig.Offline(s.active))
	s.standby.MustSmd("resume")
	s.Throughout(longEnough, "the services stay where they are", undisturbed)
	s.standby.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	s.active.Kill()
	s.standby.MustSmd("node", "confirm-down", s.active.Name)
	s.awaitTakeover(s.standby)
}

func TestStoppingTheGuardHandsOverDuringAPause(t *testing.T) {
	s := usualSite(t)
	s.standby.MustSmd("pause")
	s.active.SignalGuard(syscall.SIGTERM)
	s.awaitTakeover(s.standby)
}

func TestAPromotionThatEndsWithoutALeaseInAPauseLeavesNoOtherCopyCurrent(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: slowPromotion})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	first.MustSmd("pause")
	first.MustSmd("swact", "--no-wait")
	c.AwaitFile("the promotion has begun", "before@"+second.Name)
	second.Isolate()
	c.Eventually("the promotion has ended", func() bool { return len(promotions(c)) == 2 })
	c.WriteFile("position@"+second.Name, "500")
	c.AwaitRunning("web", second)
	c.Throughout(longEnough, "the primary serves for longer than max_lag", func() bool { return c.RunsOn("web", second) })
	second.Kill()
	first.MustSmd("node", "confirm-down", second.Name)
	first.MustSmd("resume")
	c.Throughout(2*longEnough, "the stale copy is not promoted", func() bool { return len(promotions(c)) == 2 })
}
