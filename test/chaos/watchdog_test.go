//go:build chaos

package chaos

import (
	"os"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

// startWatched returns the active and the standby of a cluster in which only a watchdog allows a takeover.
func startWatched(t *testing.T) (c *rig.Cluster, active, standby *rig.Node) {
	t.Helper()
	c = newBusy(t, rig.Options{NodeKeys: rig.WatchdogKeys})
	c.ServeWatchdogs()
	c.Boot()
	c.AwaitHealthy()
	return c, c.Nodes[0], c.Nodes[1]
}

func awaitTakeoverAfterReset(t *testing.T, c *rig.Cluster, from, to *rig.Node) {
	t.Helper()
	to.Await("the standby has taken over", func(rig.Status) bool { return c.RunsOn("busy", to) })
	if from.On() {
		t.Errorf("%s was not reset", from)
	}
}

func TestAWatchdogResetsANodeThatHasNotStopped(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		stop      string
		meanwhile func(*rig.Cluster, *rig.Node)
	}{
		"a stop lies":             {"lies", func(*rig.Cluster, *rig.Node) {}},
		"guard and daemon freeze": {"0", func(_ *rig.Cluster, n *rig.Node) { freezeGuardAndDaemon(n) }},
		"a stop fails, and two guards die": {"fails", func(c *rig.Cluster, n *rig.Node) {
			for range 2 {
				// A busy machine may start the second guard late.
				c.Eventually("a guard is killed", func() bool { return !n.On() || n.TrySignalGuard(syscall.SIGKILL) })
				time.Sleep(rig.WatchdogTimeout / 3)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, first, second := startWatched(t)
			c.WriteFile("stop@"+first.Name, fault.stop)
			first.Isolate()
			fault.meanwhile(c, first)
			awaitTakeoverAfterReset(t, c, first, second)
		})
	}
}

// A guard starts a service without waiting long for its journal, and someone may remove that.
func TestAWatchdogResetsANodeWhoseGuardDiedWithoutAJournal(t *testing.T) {
	t.Parallel()
	c, first, second := startWatched(t)
	if err := os.Remove(first.Socket + ".guard/journal"); err != nil {
		t.Fatal(err)
	}
	c.WriteFile("stop@"+first.Name, "fails")
	first.Isolate()
	first.SignalGuard(syscall.SIGKILL)
	awaitTakeoverAfterReset(t, c, first, second)
}

func TestAWatchdogSparesANodeThatHasStopped(t *testing.T) {
	t.Parallel()
	c, first, second := startWatched(t)
	spared := func(n *rig.Node, after string) {
		t.Helper()
		c.Throughout(rig.WatchdogTimeout+time.Second, n.Name+" stays on after "+after, n.On)
	}
	first.RestartDaemon()
	spared(first, "a restart of its daemon")
	c.AwaitHealthy()

	first.SignalGuard(syscall.SIGKILL)
	spared(first, "the death of its guard")
	c.AwaitHealthy()

	first.Isolate()
	first.SignalGuard(syscall.SIGKILL)
	spared(first, "the death of its guard while it is cut off")
	c.Heal()
	c.AwaitHealthy()

	second.StopDaemon(syscall.SIGINT)
	spared(second, "smd has stopped")
}
