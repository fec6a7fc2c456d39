package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// Files and bars change at random among crashes and swacts, under the judge of the promises.
func TestGatesHoldThroughFaults(t *testing.T) {
	steps := []string{
		"touch %s /unhealthy", "remove %s /unhealthy", "remove %s /unhealthy", "touch %s /configured", "remove %s /configured",
		"crash %s", "start %s", "start %s", "kill-daemon %s", "sigterm %s", "smd %s swact",
		"smd witness node bar %s", "smd witness node bar %s --allow-failover", "smd witness node unbar %s",
	}
	eachSeed(t, portion{oneIn: 4, atLeast: 28}, []string{"gated"}, func(w *World) error {
		if err := w.playAll("touch all /configured", "start all", "wait 6s"); err != nil {
			return err
		}
		for range 30 {
			step := fmt.Sprintf(pick(w, steps...), pick(w, "c0", "c1"))
			if err := w.playAll(step, "wait "+w.between(100*time.Millisecond, 3100*time.Millisecond).String()); err != nil {
				return err
			}
			for _, n := range w.Nodes {
				closed := slices.Contains(n.files, "/unhealthy") || !slices.Contains(n.files, "/configured")
				if closed && n.running() && len(n.Running()) > 0 {
					return fmt.Errorf("%s is not ready, and runs %v", n.Name, n.Running())
				}
			}
		}
		if err := w.playAll(
			"remove all /unhealthy", "touch all /configured", "start all", "wait 40s",
			"smd witness node unbar c0", "smd witness node unbar c1", "wait 20s",
		); err != nil {
			return err
		}
		if s := w.statuses()[0]; s.Domains[0].Active == "" || len(s.Domains[0].Standbys) == 0 {
			return fmt.Errorf("no recovery: %s", s.Summary)
		}
		return nil
	})
}
