package engine

import (
	"time"

	"smd/internal/config"
	"smd/internal/sys/clock"
)

// retimed is the last live change of the election timeout. Raft takes a new one only by a restart on
// every node and an election. On busy nodes that can outlast a short lease, so it is done under the longer of the two.
type retimed struct {
	from config.Timing
	at   clock.Instant
}

// longestRestart bounds the time in which a failover still takes as long as the old lease.
const longestRestart = 4 * time.Second

// electionTimeout is the old one until every node has had the time to move to a longer lease.
func (e *Engine) electionTimeout() time.Duration {
	r, timing := e.configs.retimed, e.configs.whole.Timing
	if r.at != 0 && timing.Lease > r.from.Lease && e.waitsUntil(r.at.Add(2*r.from.Lease)) {
		return r.from.Election
	}
	return timing.Election
}

// keepsLongerLease reports whether the move to a shorter lease waits for Raft's restart.
func (e *Engine) keepsLongerLease(length time.Duration) bool {
	r := e.configs.retimed
	return r.at != 0 && length < r.from.Lease && e.waitsUntil(r.at.Add(min(4*r.from.Election, longestRestart)))
}
