//go:build chaos

package chaos

import (
	"context"
	"slices"
	"sync"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

// keepDoubting holds what each node says against the judge's record of what runs.
func (s *storm) keepDoubting() {
	var doubters sync.WaitGroup
	s.t.Cleanup(doubters.Wait)
	for _, n := range s.Nodes {
		doubters.Go(func() { s.doubt(n) })
	}
}

func (s *storm) doubt(n *rig.Node) {
	// These are the last times at which the node did not claim too much: it was silent, or told of trouble, or the service ran.
	well, calm := time.Now(), time.Now()
	for ; s.t.Context().Err() == nil; time.Sleep(250 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		said, err := n.API.Status(ctx, api.StatusQuery{Brief: true})
		cancel()
		excused := err != nil || len(s.Running("web")) > 0
		if excused || !said.Healthy {
			well = time.Now()
		}
		if excused || slices.ContainsFunc(said.Alarms, func(a api.Alarm) bool { return a.Severity == "critical" }) {
			calm = time.Now()
		}
		if time.Since(well) > s.lease+3*time.Second || time.Since(calm) > 10*time.Second {
			s.t.Errorf("web has not run for %s, and %s says: %s", max(time.Since(well), time.Since(calm)), n, said.Summary)
			return
		}
	}
}

// killIfWell takes an "all is well" at its word: the active loses power, and another node must answer the client.
func (s *storm) killIfWell() {
	status, err := pick(s.random, s.Nodes).TryStatus()
	if err != nil || !status.Healthy {
		return
	}
	active := s.Node(status.Active())
	active.Kill()
	s.client.AwaitAnswerFrom(active.Peers()...)
}
