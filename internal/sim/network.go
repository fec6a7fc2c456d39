package sim

import "time"

const wireDelay = 250 * time.Microsecond

type network struct {
	// cut holds the directions in which nothing passes.
	cut map[[2]*Node]bool
	// split holds the machines that are alone on the clients' link, which the daemons do not use.
	split map[*Node]bool
	// Each message is lost or doubled by these chances, and late by up to delay.
	loss, doubling float64
	delay          time.Duration
}

// Cut drops everything that one node sends to another.
func (w *World) Cut(from, to *Node) {
	if from == to {
		return // a node that is cut off from itself tests safety, but no status could know of it
	}
	w.net.cut[[2]*Node{from, to}] = true
	w.store.review()
}

// Isolate cuts a node off in both directions.
func (w *World) Isolate(n *Node) {
	for _, other := range w.machines() {
		if other != n {
			w.Cut(n, other)
			w.Cut(other, n)
		}
	}
}

// Heal makes the network whole and quick again.
func (w *World) Heal() {
	w.net = network{cut: map[[2]*Node]bool{}}
	w.store.review()
}

// linked reports whether two daemons can hold a conversation.
func (w *World) linked(a, b *Node) bool {
	return a.running() && b.running() && !w.net.cut[[2]*Node{a, b}] && !w.net.cut[[2]*Node{b, a}]
}

// send delivers a message once, twice or never, and in no particular order.
func (w *World) send(from, to *Node, deliver func()) {
	if from == to {
		w.after(0, deliver)
		return
	}
	if w.net.cut[[2]*Node{from, to}] || w.chance(w.net.loss) {
		return
	}
	w.after(w.about(wireDelay)+w.between(0, w.net.delay), deliver)
	if w.chance(w.net.doubling) {
		w.after(w.between(0, time.Second), deliver)
	}
}
