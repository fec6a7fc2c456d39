package proc

import (
	"slices"
	"testing"
)

func TestAUnitGetsNoMarkThatIsTakenOrATrees(t *testing.T) {
	var taken []Mark
	for range 100 {
		m := UnitMark("db.service", taken)
		if slices.Contains(taken, m) || m < firstUnitMark || m >= firstTreeMark || MarkIn(m.Slack(true)) != m {
			t.Fatalf("got %d after %v", m, taken)
		}
		taken = append(taken, m)
	}
}
