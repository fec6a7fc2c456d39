package status

import (
	"smd/internal/api"
	"smd/internal/state"
)

// Bars describes a node's bars.
func Bars(v *state.View, node string) (bars []api.Bar) {
	for _, bar := range v.BarsOf(node) {
		bars = append(bars, api.Bar{Owner: bar.Owner, By: bar.By, Reason: bar.Reason, AllowFailover: bar.AllowFailover})
	}
	return bars
}
