package state

import (
	"cmp"
	"maps"
	"slices"
)

// Bar keeps domains away from a controller, on the word of someone who knows more than smd.
// Unlike a lock it stops nothing there, and it never says that the node is off.
type Bar struct {
	Node string
	// Owner names the automation that set it. It is empty for an operator's.
	Owner  string `json:",omitempty"`
	By     string
	Reason string `json:",omitempty"`
	// AllowFailover leaves the node a target for a failover, and for a forced swact.
	AllowFailover bool `json:",omitempty"`
}

// Name is the bar's name in View.Bars. Each owner has a bar of its own.
func (b Bar) Name() string { return OnNode(b.Node, "by-"+b.Owner) }

// Who names the bar's owner, or the operator who set it.
func (b Bar) Who() string { return cmp.Or(b.Owner, b.By) }

// BarsOf lists a node's bars, in the order of their owners.
func (v *View) BarsOf(node string) []Bar {
	if v.Bars.Len() == 0 {
		return nil
	}
	all := maps.Collect(v.Bars.All())
	var bars []Bar
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name].Node == node {
			bars = append(bars, all[name])
		}
	}
	return bars
}
