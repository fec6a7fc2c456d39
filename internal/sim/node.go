package sim

import (
	"fmt"
	"slices"
	"time"

	"smd/internal/driver"
	"smd/internal/engine"
	"smd/internal/guard/wire"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// maxDrift is how far a rough world's clocks run fast or slow: a hundred times worse than a real one.
const maxDrift = 0.01

// Node is one machine.
type Node struct {
	// toldToLeave says that it may hand its domains over unasked. Its guard can remember that, so it holds until the next boot.
	toldToLeave bool
	Name        string
	// Habits says how each service behaves on this node, if not well.
	Habits map[string]Habit
	// CutOff makes the node checks fail.
	CutOff bool
	// WatchdogHabit is changed by SetWatchdogHabit.
	WatchdogHabit WatchdogHabit

	w      *World
	on     bool
	boots  int
	bootAt time.Duration
	rate   float64
	// applied is how much of the store's log the node has. It survives a reboot.
	applied  int
	slowDisk time.Duration
	// idle holds the nodes that have no vote, as far as this one has heard.
	idle map[*Node]bool
	bmc  bmc
	// clusterID is the store's ID as the node last heard it. It and memory survive a reboot.
	clusterID string
	memory    engine.Memory
	// machine, disk and dir tell its hardware, its data and that data's place from others of its name.
	machine, disk, dir string
	daemon             *daemon
	guard              *guard
	// journal and stopOrder are the guard's file, and watchdogs its devices. All outlast the guard, but not a reboot.
	journal   []driver.Unit
	stopOrder wire.StopOrder
	watchdogs []*watchdogDevice
	// programs is what really runs here, whatever any process believes.
	programs map[string]*program
	// lacking holds the services whose programs are not installed.
	lacking map[string]bool
	// files are the readiness files that exist. While filesHang, no look at them ends.
	files     []string
	filesHang bool
	// data holds the databases' copies, by service. It outlasts everything but a lying disk.
	data map[string]history
}

func newNode(w *World, name string) *Node {
	n := &Node{Name: name, machine: name, disk: name, dir: name, w: w, rate: 1, Habits: map[string]Habit{}, programs: map[string]*program{}, data: map[string]history{}, lacking: map[string]bool{}}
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
		n.on = true
		n.bootAt = n.w.Now
		n.boots++
		n.toldToLeave = false
	}
	if n.daemon == nil {
		n.startDaemon()
	}
}

// Crash cuts the node's power.
func (n *Node) Crash() {
	n.on = false
	n.guard = nil
	clear(n.programs)
	n.journal = nil
	n.stopOrder = nil
	n.watchdogs = nil
	n.KillDaemon()
	if !slices.ContainsFunc(n.w.Nodes, n.w.store.quorate) {
		// The time that could not be stored may be gone with the node's clock.
		clear(n.w.judge.due)
	}
}

func (n *Node) bootID() string { return fmt.Sprintf("%s-%d", n.machine, n.boots) }

func (n *Node) identity() state.Identity {
	return state.Identity{NodeID: n.disk, Machine: n.machine, Boot: n.bootID(), Dir: n.dir}
}

// shutDown has the node hand everything over and end.
func (n *Node) shutDown() {
	n.toldToLeave = true
	n.Signal((*engine.Engine).Stop)
}
