// Package health judges services: what a run of check answers means, whether a
// failed service may restart, and which failures call for an alarm. It is pure.
//
// A service is "marked" on a node once it has spent its restart budget there.
package health

import (
	"fmt"
	"time"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/text/say"
)

const (
	// maxBackoff caps the pause between restarts within the budget.
	maxBackoff = 30 * time.Second
	// retryGrowth caps the pause between tries in quarantine, as a multiple of the first.
	retryGrowth = 16
	// markLife is how long a service must be stable on the active before a standby's
	// mark is cleared. It doubles with each relapse, up to maxMarkLife.
	markLife    = time.Hour
	maxMarkLife = 32 * markLife
)

// Fail adds a failure to a ledger entry, and says what follows from it. A hopeless failure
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
		e.Marked = true
		e.MarkedAt = f.At
		e.Retries = 0
	case e.Failures == 1:
		e.NextTry = f.At
		return e, fmt.Sprintf("restart 1 of %d follows at once", r.Budget)
	default:
		pause := doubled(r.Backoff, e.Failures-2, max(maxBackoff, r.Backoff))
		e.NextTry = f.At.Add(pause)
		return e, fmt.Sprintf("restart %d of %d follows in %s", e.Failures, r.Budget, say.Duration(pause))
	}
	pause := doubled(r.Retry, e.Retries, retryGrowth*r.Retry)
	e.NextTry = f.At.Add(pause)
	return e, fmt.Sprintf("its restart budget of %d is spent, and the next try here is in %s", r.Budget, say.Duration(pause))
}

// Refill clears an entry's failures and its mark. It keeps MarkedAt, so that the next mark counts as a relapse.
func Refill(e state.LedgerEntry) state.LedgerEntry {
	e.Failures = 0
	e.Retries = 0
	e.NextTry = 0
	e.Marked = false
	e.Quarantine = ""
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

// doubled doubles d so many times, but not past limit.
func doubled(d time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && d > 0 && d < limit; times-- {
		d *= 2
	}
	return min(d, limit)
}
