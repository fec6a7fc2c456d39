package strategy

import (
	"cmp"
	"slices"
	"strings"

	"smd/internal/state"
)

// pruneOutput keeps the output of the latest few actions, so that the record stays small.
func (d *decider) pruneOutput() {
	const keep = 8
	var runs []*state.Run
	for _, a := range d.actions() {
		if a.Output != "" && a.Status != state.RunActive {
			runs = append(runs, a.Run)
		}
	}
	slices.SortStableFunc(runs, func(a, b *state.Run) int { return cmp.Compare(b.Ended, a.Ended) })
	for _, r := range runs[min(keep, len(runs)):] {
		r.Output = ""
	}
}

// tail bounds what is kept of a command's output.
func tail(output string) string {
	const limit = 4096
	return strings.ToValidUTF8(output[max(0, len(output)-limit):], "\ufffd")
}
