//go:build chaos

package maintenance

import (
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func TestADeadlineNeedsNeitherNetworkNorDaemon(t *testing.T) {
	s := usualSite(t)
	flags := []string{"--ttl", "2m", "--deadline", "4s", "--grace", "1s"}
	works := []work{s.work(s.standby, "cut-off", flags...), s.work(s.witness, "no-daemon", flags...)}
	s.standby.Isolate()
	s.witness.StopDaemon(syscall.SIGKILL)
	for _, w := range works {
		if !rig.Poll(15*time.Second, func() bool { return w.alive() == 0 }) {
			t.Fatalf("the command of %s runs past its deadline", w.name)
		}
	}
	s.Heal()
	s.witness.Boot()
	for _, w := range works {
		s.says(w.Wait().Stderr, "its deadline passed")
	}
}

func TestAJobThatReachesItsDeadlineIsCancelled(t *testing.T) {
	s, n := alone(t)
	r := n.Smd("job", "run", "slow", "--deadline", "3s", "--", "sleep", "60")
	if job := s.job(n, "slow"); r.Code != 128+int(syscall.SIGTERM) || job.State != "cancelled" || job.Reason != "its deadline passed" {
		t.Errorf("the job is %+v, and the command ended so: %s", job, r)
	}
}

func TestALockWaitsForACancelledJobWhoseOwnerCannotHear(t *testing.T) {
	s := usualSite(t)
	w := s.work(s.standby, "deaf", "--ttl", "8s", "--grace", "100ms")
	s.standby.Isolate()
	s.active.Await("the node is offline", rig.Offline(s.standby))
	s.active.MustSmd("job", "cancel", "deaf", "--no-wait")
	s.active.MustSmd("lock", s.standby.Name)
	if w.alive() > 0 {
		t.Error("the node was locked while the command ran")
	}
}

func TestACancelWaitsForAnOwnerWhoOnlyRenews(t *testing.T) {
	s, n := alone(t)
	script := token(n, "script")
	s.says(n.MustSmd("job", "cancel", "script", "--no-wait"), "cancelling")
	s.fails(n.Smd("lock", n.Name, "--timeout", "300ms"), "job script")
	s.fails(n.Smd("job", "renew", script), "cancel")
	n.MustSmd("lock", n.Name, "--force")
}
