package sim

import (
	"slices"
	"time"
)

// markTime is how long, beyond a service's max_lag, a primary that is in touch may take to have a copy marked.
const markTime = 6 * time.Second

// dataJudge checks that no copy is promoted that lacks a write which it must have. It looks only at the data.
type dataJudge struct {
	// owed holds, by service, the writes that every later primary must have.
	owed map[string]history
	// recent holds the writes of an asynchronous primary that may still be its last moment.
	recent map[string][]acknowledgement
	// lossAccepted says that an operator has offered to give writes up.
	lossAccepted bool
}

type acknowledgement struct {
	at      time.Duration
	history history
}

func (j *judge) acknowledged(w *World, n *Node, p *program, h history) {
	name := p.spec.Name
	if p.spec.Synchronous() {
		if len(h) > 0 {
			j.owed[name] = h
		}
		return
	}
	// Only a primary that can store a mark makes its older writes safe.
	if !n.running() || n.daemon.ending || !n.daemon.status.Quorum || n.guard == nil || n.guard.frozen || w.roughNetwork() {
		j.recent[name] = nil
		return
	}
	recent := append(j.recent[name], acknowledgement{w.Now, h})
	for w.Now-recent[0].at > p.spec.MaxLag()+markTime {
		j.owed[name] = recent[0].history
		recent = recent[1:]
	}
	j.recent[name] = recent
}

func (w *World) roughNetwork() bool {
	return w.net.loss > 0 || w.net.delay > 0 || slices.ContainsFunc(w.Nodes, func(n *Node) bool { return n.slowDisk > 0 })
}

func (j *judge) promoted(w *World, n *Node, p *program) {
	name := p.spec.Name
	has, owed := n.data[name], j.owed[name]
	j.recent[name] = nil
	switch {
	case has.has(owed):
	case j.lossAccepted:
		j.owed[name] = nil
	default:
		j.fail("a stale copy is promoted: %s on %s has %d writes, and lacks some of the %d that were acknowledged", name, n.Name, len(has), len(owed))
	}
}

// forgot excuses what a lying disk has lost, unless a standby that was in step still has it.
func (j *judge) forgot(w *World, liar *Node, name string) {
	kept := slices.ContainsFunc(w.Nodes, func(n *Node) bool {
		return n != liar && n.programs[name] != nil && n.data[name].has(j.owed[name])
	})
	if !kept {
		j.owed[name] = nil
	}
}
