//go:build chaos

package chaos

import (
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

func TestAnOrderToFenceAPeerThatMissedAChangeOfDelayPowersOnlyOneOff(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	c.Eventually("the standby leads", func() bool { return second.Status().Leader == second.Name })
	for _, n := range c.Nodes {
		n.SlowFence()
	}
	// The standby's new first turn is the active's second under the old delay.
	longer := strings.ReplaceAll(c.Header(c.Nodes...), "delay: "+rig.FenceDelay.String(), "delay: "+(4*rig.FenceDelay).String())
	second.Delay(150 * time.Millisecond)
	second.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", longer+rig.WebConfig))
	first.Isolate()
	second.BreakFence()
	second.Await("it has lost its quorum", func(s rig.Status) bool { return !s.Quorum })
	second.SpawnSmd("node", "fence", first.Name)
	c.Throughout(2*rig.FenceDelay, "nothing is fenced", func() bool { return len(c.Fences()) == 0 })
	second.MendFence()
	second.SlowFence()
	neverBothOff(t, c)
}
