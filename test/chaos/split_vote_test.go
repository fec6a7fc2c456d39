//go:build chaos

package chaos

import (
	"fmt"
	"testing"
	"time"

	"smd/test/rig"
)

// The first candidate stands 112 ms after the leader's last word, and the second 12 ms later.
// The disk is back in good time for a lease that has at least 190 ms left.
func TestABriefWaitForTheFirstCandidatesDiskCostsNoLease(t *testing.T) {
	const diskBackAfter = 130 * time.Millisecond
	for _, nodes := range [][]string{
		{"controller-0", "controller-1", "witness"},
		{"controller-0", "controller-1", "controller-2", "witness"},
		{"controller-0", "controller-1", "controller-2", "controller-3", "witness"},
	} {
		t.Run(fmt.Sprint(len(nodes), " voters"), func(t *testing.T) {
			c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: nodes, Timing: "fast", Disks: true, Instant: true})
			first, witness := c.Nodes[0], c.Node("witness")
			const rounds = 10
			stops := 0
			for range rounds {
				c.Eventually("the witness leads", func() bool { return c.Leader() == witness })
				time.Sleep(300 * time.Millisecond)
				runs := len(c.Runs("web"))
				first.HangDisk()
				back := time.Now().Add(diskBackAfter)
				witness.Freeze()
				time.Sleep(time.Until(back))
				first.MendDisk()
				time.Sleep(500 * time.Millisecond)
				if len(c.Runs("web")) != runs || len(c.Running("web")) == 0 {
					stops++
				}
				witness.Reboot()
				c.AwaitHealthy()
			}
			if stops > 0 {
				t.Errorf("web was stopped in %d of %d elections", stops, rounds)
			}
		})
	}
}
