package swact

import (
	"testing"
	"time"

	"smd/internal/config"
)

func TestNodesThatHaveBootedNeverSendWithinALandingOfEachOther(t *testing.T) {
	const delay = 15 * time.Second
	fence := &config.Fence{Delay: delay}
	cfg := &config.Config{Nodes: []config.Node{{Name: "a", Fence: fence}, {Name: "b", Fence: fence}}}
	turns := Turns{Round: 4 * delay, Window: delay / 3}
	// sends is the true time of a power-off that was ordered at that time, on a node whose wall clock is off by skew.
	sends := func(node string, ordered, skew time.Duration) time.Duration {
		return Pair{Config: cfg, Node: node}.AfterBoot(turns, ordered, ordered, true, time.Unix(1e9, 0).Add(ordered+skew))
	}
	for _, skew := range []time.Duration{-delay, 0, delay} {
		for a := time.Duration(0); a < 2*turns.Round; a += time.Second {
			for b := time.Duration(0); b < 2*turns.Round; b += time.Second {
				first, second := sends("a", a, 0), sends("b", b, skew)
				if (first-second).Abs() <= delay/2 || first < a+turns.Round+delay || first > a+2*turns.Round+delay {
					t.Fatalf("orders at %s and %s, with a skew of %s, are sent at %s and %s", a, b, skew, first, second)
				}
			}
		}
	}
}
