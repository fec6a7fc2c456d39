//go:build chaos

package chaos

import (
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

// freezeGuardAndDaemon leaves the services running with nothing on the node to end them.
func freezeGuardAndDaemon(n *rig.Node) {
	n.SignalGuard(syscall.SIGSTOP)
	n.SignalDaemon(syscall.SIGSTOP)
}

func wantFenceBeforeTakeover(t *testing.T, c *rig.Cluster) {
	t.Helper()
	c.Eventually("the standby has taken over", func() bool { return len(c.Nodes[1].Floating()) > 0 && len(c.Runs("web")) > 1 })
	if c.Nodes[0].On() {
		t.Errorf("the standby took over from a node that is on; web runs %d times, and the fences were %q", len(c.Running("web")), c.Fences())
	}
}

func TestAFrozenGuardAndDaemonAreFencedBeforeATakeover(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Fences: true})
	freezeGuardAndDaemon(c.Nodes[0])
	wantFenceBeforeTakeover(t, c)
}

func TestAnEarlierFailedFenceIsNotTheOneTryOfATakeover(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	first.BreakFence()
	if r := second.Smd("node", "fence", first.Name); r.Code == 0 {
		t.Fatalf("a fence through a broken device gave %s", r)
	}
	first.MendFence()
	second.MustSmd("node", "fence", "--test", first.Name)
	c.AwaitHealthy()
	freezeGuardAndDaemon(first)
	wantFenceBeforeTakeover(t, c)
}

func TestAPauseDoesNotUseUpTheOneTryOfATakeover(t *testing.T) {
	t.Parallel()
	// The assumption only shortens the wait that the pause must outlast.
	c := rig.Start(t, rig.Options{Config: rig.WebConfig + assuming("3s"), Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	second.MustSmd("pause")
	freezeGuardAndDaemon(first)
	staysDown(c, second, lease+5*time.Second)
	second.MustSmd("resume")
	wantFenceBeforeTakeover(t, c)
}

// A pause lets an epoch go on under a new session, so a failed fence of that epoch may be from before the session.
func TestAFenceThatFailedBeforeAKeptEpochGotItsLeaseIsNotTheOneTry(t *testing.T) {
	t.Parallel()
	outlastLease := func(first, second *rig.Node) {
		second.MustSmd("pause")
		first.Isolate()
		second.Await("the active's lease has ended", rig.Offline(first))
		second.MustSmd("resume")
	}
	for name, failFence := range map[string]func(t *testing.T, first, second *rig.Node){
		"automatic": func(_ *testing.T, first, second *rig.Node) {
			outlastLease(first, second)
			second.Await("the fence has failed", rig.Raised("fence-failed"))
		},
		"by an operator": func(t *testing.T, first, second *rig.Node) {
			if r := second.Smd("node", "fence", first.Name); r.Code == 0 {
				t.Fatalf("a fence through a broken device gave %s", r)
			}
			second.MustSmd("pause")
			first.Isolate()
			second.Await("the active's lease has ended", rig.Offline(first))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: rig.WebConfig, Fences: true})
			first, second := c.Nodes[0], c.Nodes[1]
			first.BreakFence()
			failFence(t, first, second)
			c.Heal()
			second.Await("the active has a lease again", func(s rig.Status) bool { return s.Active() == first.Name })
			second.MustSmd("resume")
			first.MendFence()
			second.MustSmd("node", "fence", "--test", first.Name)
			second.Await("all is well", rig.AllIsWell)
			freezeGuardAndDaemon(first)
			wantFenceBeforeTakeover(t, c)
		})
	}
}
