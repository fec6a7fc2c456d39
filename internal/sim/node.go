package sim

import (
	"fmt"
	"slices"
	"time"

	"smd/internal/clock"
)

// maxDrift is how far a rough world's clocks run fast or slow: a hundred times worse than a real one.
const maxDrift = 0.01

// Node is one machine.
type Node struct {
	Name string
	// Habits says how each service behaves on this node, if not well.
	Habits map[string]Habit
	// CutOff makes the node checks fail.
	CutOff bool

	w      *World
	on     bool
	boots  int
	bootAt time.Duration
	rate   float64
	// applied is how much of the store's log the node has. It survives a reboot.
	applied  int
	slowDisk time.Duration
	// idle says that the node believes it has no vote, and alone that its peer has none.
	idle, alone bool
	fenceBroken bool
	daemon      *daemon
	guard       *guard
	// programs is what really runs here, whatever any process believes.
	programs map[string]*program
}

func newNode(w *World, name string) *Node {
	n := &Node{Name: name, w: w, rate: 1, Habits: map[string]Habit{}, programs: map[string]*program{}}
	if w.rough {
		n.rate += maxDrift * (2*w.rand.Float64() - 1)
	}
	return n
}

func (n *Node) clock() clock.Instant { return n.clockAt(n.w.Now) }

func (n *Node) clockAt(t time.Duration) clock.Instant {
	return clock.Instant(time.Minute) + clock.Instant(float64(t-n.bootAt)*n.rate)
}

// until is the true time until the node's clock shows an instant.
func (n *Node) until(at clock.Instant) time.Duration {
	if left := at.Sub(n.clock()); left > 0 {
		return time.Duration(float64(left)/n.rate) + 2
	}
	return 0
}

func (n *Node) running() bool { return n.daemon != nil && !n.daemon.frozen }

// Start powers the node on if it is off, and starts its daemon if it has none.
func (n *Node) Start() {
	if !n.on {
		n.on, n.bootAt = true, n.w.Now
		n.boots++
	}
	if n.daemon == nil {
		n.startDaemon()
	}
}

// Crash cuts the node's power.
func (n *Node) Crash() {
	n.on, n.guard = false, nil
	clear(n.programs)
	n.KillDaemon()
	if !slices.ContainsFunc(n.w.Nodes, n.w.store.quorate) {
		// The time that could not be stored may be gone with the node's clock.
		clear(n.w.judge.due)
	}
}

func (n *Node) bootID() string { return fmt.Sprintf("%s-%d", n.Name, n.boots) }
