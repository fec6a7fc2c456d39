// Package health judges services: what a run of check answers means, whether a
// failed service may restart, and which failures call for an alarm. It is pure.
package health

import (
	"fmt"
	"time"

	"smd/internal/config"
	"smd/internal/state"
)

const (
	// maxBackoff caps the pause between restarts within the budget.
	maxBackoff = 30 * time.Second
	// retryGrowth caps the pause between tries in quarantine, as a multiple of the first.
	retryGrowth = 16
	// markLife is how long a service must be stable elsewhere to clear a standby's first mark.
	markLife    = time.Hour
	maxMarkLife = 32 * markLife
)

// Fail enters a failure, and says what follows from it. A hopeless failure
// spends the whole budget, since a restart cannot help.
func Fail(e state.LedgerEntry, r config.Restart, f state.Failure, hopeless bool) (state.LedgerEntry, string) {
	e.Failures++
	e.Total++
	e.Last = f
	switch {
	case e.Marked:
		e.Retries++
	case e.Failures > r.Budget || hopeless:
		if e.MarkedAt != 0 {
			e.Relapses++
		}
		e.Marked, e.MarkedAt, e.Retries = true, f.At, 0
	case e.Failures == 1:
		e.NextTry = f.At
		return e, fmt.Sprintf("restart 1 of %d follows at once", r.Budget)
	default:
		pause := doubled(r.Backoff, e.Failures-2, max(maxBackoff, r.Backoff))
		e.NextTry = f.At.Add(pause)
		return e, fmt.Sprintf("restart %d of %d follows in %s", e.Failures, r.Budget, pause)
	}
	pause := doubled(r.Retry, e.Retries, retryGrowth*r.Retry)
	e.NextTry = f.At.Add(pause)
	return e, fmt.Sprintf("its restart budget of %d is spent, and the next try here is in %s", r.Budget, pause)
}

// Refill clears an entry's failures and its mark. It keeps what tells a relapse.
func Refill(e state.LedgerEntry) state.LedgerEntry {
	e.Failures, e.Retries, e.NextTry = 0, 0, 0
	e.Marked, e.Quarantine = false, ""
	return e
}

// ExpiresAt is when a standby's entry is refilled, given the time since which
// the service has run on the active without a failure.
func ExpiresAt(e state.LedgerEntry, stableSince state.Time) state.Time {
	return max(stableSince, e.Last.At).Add(doubled(markLife, e.Relapses, maxMarkLife))
}

// BudgetLeft is the number of restarts that remain.
func BudgetLeft(e state.LedgerEntry, r config.Restart) int {
	if e.Marked {
		return 0
	}
	return max(0, r.Budget-e.Failures)
}

func doubled(d time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && d > 0 && d < limit; times-- {
		d *= 2
	}
	return min(d, limit)
}
