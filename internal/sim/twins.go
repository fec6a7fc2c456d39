package sim

import (
	"errors"
	"fmt"
	"slices"

	"smd/internal/engine"
)

// A twin is a second machine, or a second daemon, that runs under a node's name.
// It reaches the store as any node does, but has no vote.

// twinVerb is twin NODE clone, spare or guard.
func twinVerb(n *Node, args []string) error {
	w := n.w
	twin := newNode(w, n.Name)
	twin.applied = n.applied
	w.serial++
	switch own := fmt.Sprint(n.Name, "-twin-", w.serial); args[0] {
	case "clone":
		twin.machine = own
		twin.disk = n.disk
	case "spare":
		twin.machine = own
		twin.disk = own
		twin.applied = 0
	case "guard":
		// A second daemon and guard in the same boot, on a copy of the data directory.
		twin.dir = own
		twin.machine = n.machine
		twin.disk = n.disk
		twin.on = true
		twin.boots = n.boots
		twin.bootAt = n.bootAt
		twin.rate = n.rate
	default:
		return errors.New("there is no twin of the kind " + args[0])
	}
	w.twins = append(w.twins, twin)
	twin.Start()
	return nil
}

// machines lists the nodes and their twins.
func (w *World) machines() []*Node {
	if len(w.twins) == 0 {
		return w.Nodes
	}
	return slices.Concat(w.Nodes, w.twins)
}

// bearer is the twin that holds the lease of a name, or else the node itself.
func (w *World) bearer(name string) *Node {
	for _, twin := range w.twins {
		if twin.Name == name && twin.identity() == w.Truth().Sessions.Value(name).Identity {
			return twin
		}
	}
	return w.Node(name)
}

// endTwins powers every twin off for good.
func (w *World) endTwins() {
	for _, twin := range take(&w.twins) {
		twin.Crash()
	}
}

// wipe gives a node an empty data directory, at its next boot.
func (n *Node) wipe() {
	n.Crash()
	n.w.serial++
	n.disk = fmt.Sprint(n.Name, "-disk-", n.w.serial)
	n.applied = 0
	n.clusterID = ""
	n.memory = engine.Memory{}
}

// rollBack gives a node an old copy of its data directory, at its next boot.
func (n *Node) rollBack() {
	n.Crash()
	n.applied = n.w.rand.IntN(n.applied + 1)
}

// confirmGone is the operator who sees that a takeover waits for a machine that is gone for good, and says so.
func (w *World) confirmGone(from *Node) {
	for _, n := range w.Nodes {
		gone := false
		for _, d := range w.Truth().Domains.All() {
			gone = gone || (d.Holder == n.Name && !n.identity().Continues(d.Identity))
		}
		for _, l := range w.Truth().Leftovers.All() {
			gone = gone || (l.Node == n.Name && !n.identity().Continues(l.Identity))
		}
		if gone {
			_ = nodeCommand(from, []string{"confirm-down", n.Name}) // it reports its own refusal
		}
	}
}
