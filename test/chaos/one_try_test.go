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
