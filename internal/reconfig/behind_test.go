package reconfig

import (
	"slices"
	"strings"
	"testing"

	"smd/internal/state"
)

func TestAWitnessOnFaithShowsNoLaterConfig(t *testing.T) {
	text := strings.Replace(site, `"10.0.0.12:7420"`, `"10.0.0.12:7420", witness: true`, 1)
	for _, tc := range []struct {
		node   string
		report state.Report
		ahead  bool
	}{
		{"c1", state.Report{Config: 1}, false},
		{"c1", state.Report{Config: 2}, true},
		{"added since", state.Report{Config: 2}, true},
		{"c2", state.Report{Config: 2}, false},
		{"c2", state.Report{Config: 2, Strict: true}, true}, // it may be a controller by now
		{"c2", state.Report{Config: 2, Strict: true, Refused: 3}, false},
	} {
		c := running(t, text, "c0")
		c.store(func(v *state.View, change *state.Change) { v.Reports.Put(change, tc.node, tc.report) })
		if got := slices.Contains(c.Ahead("c0", 1), tc.node); got != tc.ahead {
			t.Errorf("%s with %+v: ahead is %t", tc.node, tc.report, got)
		}
	}
}
