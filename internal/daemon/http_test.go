package daemon

import (
	"testing"
	"time"

	"smd/internal/engine"
	"smd/internal/sys/clock"
)

func TestANodeHoldsNothingPastItsDeadlineEvenIfItsLoopIsStuck(t *testing.T) {
	d := &daemon{cached: &engine.Snapshot{Serving: map[string]uint64{"controller": 7}}}
	for left, want := range map[time.Duration]uint64{time.Hour: 7, -time.Nanosecond: 0} {
		d.deadline.Store(int64(clock.Now().Add(left)))
		if got := d.holding()["controller"]; got != want {
			t.Errorf("with %s of the lease left it holds epoch %d, want %d", left, got, want)
		}
	}
}
