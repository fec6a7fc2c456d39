package health

import (
	"time"

	"smd/internal/driver"
)

// Limits says how many bad answers of one check make a failure.
type Limits struct {
	// Failed is the limit on bad answers in a row if the last one is a clear failure.
	// Unsure is the limit if the last one is not, as with a timeout.
	Failed, Unsure int
	// Grace is the age of the service below which bad answers do not count.
	Grace time.Duration
}

// Tracker turns the answers of one check into a verdict.
type Tracker struct {
	// Verdict is empty before the first answer. Unsure means bad answers that are still within the limits.
	Verdict driver.Health
	Last    driver.Result
	bad     int
}

// Observe takes an answer that came when the service had been ready for age.
func (t *Tracker) Observe(r driver.Result, l Limits, age time.Duration) {
	t.Last = r
	if r.OK() {
		t.Verdict = r.Health
		t.bad = 0
		return
	}
	if age >= l.Grace {
		t.bad++
	}
	limit := max(l.Failed, 1)
	if r.Health != driver.Failed {
		// One timeout is never a failure, whatever the config says.
		limit = max(l.Unsure, 2)
	}
	if t.bad >= limit {
		t.Verdict = driver.Failed
	} else {
		t.Verdict = driver.Unsure
	}
}

// Bad counts the bad answers in a row.
func (t *Tracker) Bad() int { return t.bad }
