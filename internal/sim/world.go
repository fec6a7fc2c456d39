// Package sim runs the code that ships (the engine, the commands, the status, the
// guard's core and the lease table) in a world whose clocks, network, disks and
// services are made up. The same seed gives the same run. A run fails if that
// code asks for anything that the simulation does not handle.
//
// Raft itself is not simulated. The store is one state machine that answers
// only while its leader can reach a majority, and that elects another if not.
package sim

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"smd/internal/config"
)

// World is one simulated cluster.
type World struct {
	// Idle keeps the databases from taking writes.
	Idle bool
	// DataFaults is the share of a storm's faults that aim at the databases.
	DataFaults float64
	// controllerRetired says that a storm of data has made a controller a witness.
	controllerRetired bool
	Config            *config.Config
	// File is what every node has on its disk, however Config has changed since.
	File  *config.Config
	Nodes []*Node
	// Now is true time, which no node knows.
	Now time.Duration
	// ErraticWall makes every node's wall clock jump all the time.
	ErraticWall bool
	upgrade
	kubernetes kubernetes

	// Maintenance is the share of a storm's faults that are jobs, locks and swacts.
	Maintenance float64
	// Hazards is the share that aim at what the lease alone does not cover.
	Hazards float64
	// Pauses is the share that pause or resume automatic recovery, beyond the usual few.
	Pauses float64
	// RuleChanges is the share of a storm's faults that change a rule of placement.
	RuleChanges float64
	// Doubts is the share after which an "all is well" is put to the test, and Proofs counts the times that it was.
	Doubts float64
	Proofs int

	rand *rand.Rand
	// rough makes every duration vary, and the clocks drift.
	rough   bool
	agenda  agenda
	serial  uint64
	net     network
	store   store
	judge   judge
	trace   []traceLine
	workers []*worker
	twins   []*Node
	// slowestCommit is the longest that a change has taken from its decision to the store.
	slowestCommit time.Duration
}

type traceLine struct {
	at         time.Duration
	node, text string
	// detail is left out of a scenario's golden output.
	detail bool
}

// NewWorld makes a cluster whose nodes are all off. Seed zero gives a smooth world.
func NewWorld(cfg *config.Config, seed uint64) *World {
	w := &World{Config: cfg, File: cfg, rand: rand.New(rand.NewPCG(seed, 0)), rough: seed != 0}
	w.net.cut = map[[2]*Node]bool{}
	w.kubernetes = kubernetes{drained: map[string]bool{}, outOfService: map[string]bool{}}
	w.judge.lostAt = map[string]time.Duration{}
	w.judge.owed = map[string]history{}
	w.judge.recent = map[string][]acknowledgement{}
	w.judge.fencedBy = map[*Node]fenceRecord{}
	w.store.init(w)
	for _, n := range cfg.Nodes {
		w.Nodes = append(w.Nodes, newNode(w, n.Name))
	}
	return w
}

// Node finds a node by name, or returns nil.
func (w *World) Node(name string) *Node {
	for _, n := range w.Nodes {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// Run lets time pass, and judges the world after everything that happens. It stops at the first broken promise.
func (w *World) Run(d time.Duration) error {
	end := w.Now + d
	for len(w.agenda) > 0 && w.agenda[0].at <= end && w.judge.verdict == nil {
		next := heap.Pop(&w.agenda).(*appointment)
		w.Now = next.at
		next.do()
		w.judge.look(w)
		w.judge.lookAtWork(w)
		w.judge.lookAtTruth(w)
		w.judge.lookAtLink(w)
	}
	if w.judge.verdict == nil {
		w.Now = end
	}
	return w.judge.verdict
}

// after makes something happen later. Things due at the same time keep their order.
func (w *World) after(d time.Duration, do func()) {
	w.serial++
	heap.Push(&w.agenda, &appointment{at: w.Now + max(d, 0), serial: w.serial, do: do})
}

// about returns d in a smooth world, and otherwise anything from half to twice that.
func (w *World) about(d time.Duration) time.Duration {
	if !w.rough {
		return d
	}
	return w.between(d/2, 2*d)
}

func (w *World) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.rand.Int64N(int64(most-least)+1))
}

func (w *World) chance(p float64) bool { return p > 0 && w.rand.Float64() < p }

func (w *World) note(node, format string, args ...any) {
	w.trace = append(w.trace, traceLine{at: w.Now, node: node, text: fmt.Sprintf(format, args...)})
}

// detail notes something that a scenario's golden output leaves out.
func (w *World) detail(node, text string) {
	w.trace = append(w.trace, traceLine{at: w.Now, node: node, text: text, detail: true})
}

// Trace tells what has happened since the last call.
func (w *World) Trace(details bool) string {
	var b strings.Builder
	for _, l := range w.trace {
		if details || !l.detail {
			fmt.Fprintf(&b, "%9.3fs %s: %s\n", l.at.Seconds(), l.node, l.text)
		}
	}
	w.trace = nil
	return b.String()
}

type appointment struct {
	at     time.Duration
	serial uint64
	do     func()
}

type agenda []*appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(*appointment)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || (a[i].at == a[j].at && a[i].serial < a[j].serial)
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// Close ends the commands that are still under way.
func (w *World) Close() {
	for _, n := range w.machines() {
		if n.daemon != nil {
			n.daemon.endCommands()
		}
	}
}
