package sim

import (
	"testing"
	"time"
)

func TestAGuardThatDiesJustBeforeTheResetStillKeepsItsWord(t *testing.T) {
	for habit, expiry := range map[string]time.Duration{"well": 5 * time.Second, "at-least 8s": 8 * time.Second, "two-stages": 10 * time.Second} {
		w := NewWorld(loadConfig(t, "watchdog"), 0)
		playLines(t, w, "watchdog c1 "+habit, "start all", "wait 6s")
		n := w.Node("c1")
		promised := n.guard.core.Hello().Protection.ResetWithin
		late := expiry - time.Millisecond
		playLines(t, w, "kill-daemon c1", "freeze-guard c1", "wait "+late.String(), "kill-guard c1", "wait "+late.String())
		if !n.on {
			t.Errorf("%s: the close has not fed the device", habit)
		}
		playLines(t, w, "wait 2ms")
		if n.on || promised < 2*expiry {
			t.Errorf("%s: a reset was promised within %s; after %s the node is on: %v", habit, promised, 2*expiry, n.on)
		}
	}
}

func playLines(t *testing.T, w *World, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if err := w.Do(line); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
}

func TestANewGuardWithoutAJournalLeavesTheWatchdogToStarve(t *testing.T) {
	for name, deaths := range map[string][]string{
		"the guard dies":      {"kill-guard c0"},
		"the daemon dies too": {"kill-daemon c0", "kill-guard c0", "start c0"},
	} {
		t.Run(name, func(t *testing.T) {
			w := NewWorld(loadConfig(t, "watchdog"), 0)
			playLines(t, w, "start all", "wait 6s", "smd c0 config needs fs", "wait 2s", "smd c0 config remove drbd", "wait 2s",
				"habit c0 fs fails-to-stop", "isolate c0")
			w.Node("c0").journal = nil
			playLines(t, w, append(deaths, "wait 20s")...)
			if w.Node("c0").on {
				t.Error("c0 was not reset")
			}
		})
	}
}

func TestAWatchdogSettingThatIsTakenBackCountsOnlyOnceItIsConfirmedAgain(t *testing.T) {
	w := NewWorld(loadConfig(t, "watchdog"), 0)
	playLines(t, w, "start all", "wait 6s", "habit c0 fs fails-to-stop", "freeze-guard c0",
		"smd c1 config watchdog c0 60s", "wait 200ms", "smd c1 config rollback", "wait 200ms")
	// The guard gets only as far as the first change.
	for g := w.Node("c0").guard; g.feeder.Armed.Timeout != time.Minute; g.readInbox() {
		if len(g.inbox) == 0 {
			t.Fatal("the guard was never given the longer timeout")
		}
	}
	playLines(t, w, "isolate c0", "wait 20s")
}

func TestANewGuardFeedsTheWatchdogSoonIfAllHasStopped(t *testing.T) {
	for _, node := range []string{"c0", "c1"} {
		for _, link := range []string{"wait 1ms", "isolate " + node} {
			for _, daemon := range []string{"wait 1ms", "kill-daemon " + node} {
				w := NewWorld(loadConfig(t, "watchdog"), 0)
				playLines(t, w, "start all", "wait 6s", "smd c0 config watchdog "+node+" 2s", "wait 1s",
					link, daemon, "kill-guard "+node, "start "+node, "wait 3s")
				if !w.Node(node).on {
					t.Errorf("%s was reset after %q and %q", node, link, daemon)
				}
			}
		}
	}
}
