package sim

import (
	"testing"
	"time"
)

func TestAGuardThatDiesJustBeforeTheResetStillKeepsItsWord(t *testing.T) {
	for habit, expiry := range map[string]time.Duration{"well": 5 * time.Second, "at-least 8s": 8 * time.Second, "two-stages": 10 * time.Second} {
		w := NewWorld(loadConfig(t, "watchdog"), 0)
		play := func(lines ...string) {
			for _, line := range lines {
				if err := w.Do(line); err != nil {
					t.Fatalf("%s: %s: %v", habit, line, err)
				}
			}
		}
		play("watchdog c1 "+habit, "start all", "wait 6s")
		n := w.Node("c1")
		promised := n.guard.core.Hello().Protection.ResetWithin
		late := expiry - time.Millisecond
		play("kill-daemon c1", "freeze-guard c1", "wait "+late.String(), "kill-guard c1", "wait "+late.String())
		if !n.on {
			t.Errorf("%s: the close has not fed the device", habit)
		}
		play("wait 2ms")
		if n.on || promised < 2*expiry {
			t.Errorf("%s: a reset was promised within %s; after %s the node is on: %v", habit, promised, 2*expiry, n.on)
		}
	}
}
