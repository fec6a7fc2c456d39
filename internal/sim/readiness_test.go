package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Files and bars change at random among crashes and swacts, under the judge of the promises.
func TestGatesHoldThroughFaults(t *testing.T) {
	steps := []string{
		"touch %s /unhealthy", "remove %s /unhealthy", "remove %s /unhealthy", "touch %s /configured", "remove %s /configured",
		"crash %s", "start %s", "start %s", "kill-daemon %s", "sigterm %s", "smd %s swact",
		"smd witness node bar %s", "smd witness node bar %s --allow-failover", "smd witness node unbar %s",
	}
	for seed := range max(*seeds/4, 28) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := NewWorld(loadConfig(t, "gated"), 0)
		var script []string
		do := func(lines ...string) {
			for _, line := range lines {
				script = append(script, line)
				if err := w.Do(line); err != nil {
					t.Fatalf("seed %d: %v, after:\n%s", seed, err, strings.Join(script, "\n"))
				}
			}
		}
		do("touch all /configured", "start all", "wait 6s")
		for range 30 {
			node := w.Nodes[random.IntN(2)]
			do(fmt.Sprintf(steps[random.IntN(len(steps))], node.Name), fmt.Sprintf("wait %dms", 100+random.IntN(3000)))
			for _, n := range w.Nodes {
				closed := slices.Contains(n.files, "/unhealthy") || !slices.Contains(n.files, "/configured")
				if closed && n.running() && len(n.Running()) > 0 {
					t.Fatalf("seed %d: %s is not ready, and runs %v, after:\n%s", seed, n.Name, n.Running(), strings.Join(script, "\n"))
				}
			}
		}
		do("remove all /unhealthy", "touch all /configured", "start all", "wait 40s", "smd witness node unbar c0", "smd witness node unbar c1", "wait 20s")
		if s := w.statuses()[0]; s.Domains[0].Active == "" || len(s.Domains[0].Standbys) == 0 {
			t.Fatalf("seed %d: no recovery: %s, after:\n%s", seed, s.Summary, strings.Join(script, "\n"))
		}
	}
}
