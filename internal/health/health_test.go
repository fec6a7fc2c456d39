package health

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/state"
	_ "smd/internal/testenv/seeded"
)

func TestTheBudgetAllowsExactlyItsRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := config.Restart{
			Budget:  rapid.IntRange(0, 80).Draw(t, "budget"),
			Backoff: time.Duration(rapid.Int64Range(0, int64(time.Minute)).Draw(t, "backoff")),
			Retry:   time.Duration(rapid.Int64Range(1, int64(time.Hour)).Draw(t, "retry")),
		}
		var e state.LedgerEntry
		var last time.Duration
		now := state.Time(1)
		for n := 1; n <= r.Budget+80; n++ {
			e, _ = Fail(e, r, state.Failure{At: now}, false)
			pause := e.NextTry.Sub(now)
			switch {
			case e.Marked != (n > r.Budget) || BudgetLeft(e, r) != max(0, r.Budget-n):
				t.Fatalf("failure %d leaves %+v", n, e)
			case n == r.Budget+1 && pause != r.Retry, n == 1 && !e.Marked && pause != 0:
				t.Fatalf("failure %d is followed by a pause of %s", n, pause)
			case n != r.Budget+1 && pause < last, pause > max(retryGrowth*r.Retry, maxBackoff, r.Backoff):
				t.Fatalf("the pause went from %s to %s", last, pause)
			}
			last = pause
			now = e.NextTry.Add(time.Duration(rapid.Int64Range(0, int64(time.Hour)).Draw(t, "life")))
		}
		e = Refill(e)
		if e.Marked || BudgetLeft(e, r) != r.Budget {
			t.Fatalf("a refill leaves %+v", e)
		}
	})
}

func TestEachRelapseDoublesAMarksLife(t *testing.T) {
	var e state.LedgerEntry
	for _, want := range []time.Duration{time.Hour, 2 * time.Hour, 4 * time.Hour} {
		e, _ = Fail(e, config.Restart{Budget: 3, Retry: time.Minute}, state.Failure{At: 1}, true)
		if got := ExpiresAt(e, 100).Sub(100); !e.Marked || got != want {
			t.Fatalf("the mark (%t) lives for %s, want %s", e.Marked, got, want)
		}
		e = Refill(e)
	}
}

func TestOnlyARunOfBadAnswersIsAFailure(t *testing.T) {
	answers := rapid.SampledFrom([]driver.Health{driver.Healthy, driver.Degraded, driver.Failed, driver.Unsure})
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 4).Draw(t, "failures")
		limits := Limits{Failed: n, Unsure: n, Grace: time.Duration(rapid.IntRange(0, 5).Draw(t, "grace"))}
		var tracker Tracker
		run := 0
		for age, answer := range rapid.SliceOf(answers).Draw(t, "answers") {
			r := driver.Result{Health: answer}
			tracker.Observe(r, limits, time.Duration(age))
			if r.OK() {
				run = 0
			} else if time.Duration(age) >= limits.Grace {
				run++
			}
			loneTimeout := run == 1 && answer == driver.Unsure
			if failed := tracker.Verdict == driver.Failed; failed != (run >= n && !loneTimeout) {
				t.Fatalf("after %d bad answers of %d allowed, the verdict is %s", run, n, tracker.Verdict)
			}
		}
	})
}
