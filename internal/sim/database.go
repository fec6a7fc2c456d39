package sim

import (
	"errors"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/engine"
	"smd/internal/engine/command"
	"smd/internal/replica"
	"smd/internal/state"
)

// A service with a position command is a database. Its primary takes a write at each
// tick, and streams it to the standbys that follow it. If the service is synchronous,
// the primary also plays the handler that marks them.

const (
	writeInterval = 200 * time.Millisecond
	// handlerPatience is how long a synchronous primary waits for a standby before it marks it.
	handlerPatience = 600 * time.Millisecond
	// handlerRepeat is how often it says again that a standby is current.
	handlerRepeat = 3 * time.Second
)

// history is the writes in a copy, each by its serial, in order. Histories share their arrays, so they are clipped.
type history []uint64

// has reports whether the history begins with all of another. A serial is written once, so the last one tells.
func (h history) has(other history) bool {
	n := len(other)
	return n == 0 || len(h) >= n && h[n-1] == other[n-1]
}

// database is one run of a copy.
type database struct {
	// source is the primary that it follows.
	source *program
	// waitsFor holds, for a synchronous primary, each standby without which it acknowledges nothing.
	waitsFor map[string]*syncStandby
}

type syncStandby struct {
	heardAt, saidAt time.Duration
	// marking says that a mark is on its way to the store.
	marking bool
}

func (n *Node) position(name string) driver.Position {
	if n.Habits[name].NoPosition {
		return driver.Position{Trouble: "its position command exited with status 1"}
	}
	return driver.Position{Value: uint64(len(n.data[name])), Known: true}
}

// follow points a standby at the primary, and rewinds it if it has what that lacks.
func (n *Node) follow(spec *config.Service, copies driver.Copies) driver.Result {
	w, p := n.w, n.programs[spec.Name]
	if p == nil || p.promoted || !spec.Positioned() || !copies.Promoted || copies.Primary == n.Name {
		return driver.Result{Presence: driver.Running, Health: driver.Healthy}
	}
	from := w.Node(copies.Primary)
	source := from.programs[spec.Name]
	if source == nil || !source.promoted || !n.streams(from, spec.Name) {
		return driver.Result{Presence: driver.Running, Health: driver.Failed, Reason: "cannot reach the primary"}
	}
	p.source = source
	for !from.data[spec.Name].has(n.data[spec.Name]) {
		n.data[spec.Name] = slices.Clip(n.data[spec.Name][:len(n.data[spec.Name])-1])
	}
	return driver.Result{Presence: driver.Running, Health: driver.Healthy}
}

// streams reports whether data gets from a primary's machine to this one.
func (n *Node) streams(from *Node, service string) bool {
	cut := n.w.net.cut
	return !n.Habits[service].Deaf && !cut[[2]*Node{from, n}] && !cut[[2]*Node{n, from}]
}

// promoted makes a database take writes, for as long as it stays promoted.
func (n *Node) promoted(p *program) {
	w := n.w
	w.judge.promoted(w, n, p)
	p.source = nil
	p.waitsFor = map[string]*syncStandby{}
	for _, name := range w.Config.NodesFor(p.spec) {
		if name != n.Name && p.spec.Synchronous() {
			p.waitsFor[name] = &syncStandby{heardAt: w.Now}
		}
	}
	var tick func()
	tick = func() {
		if n.programs[p.spec.Name] == p && p.promoted {
			n.write(p)
			w.after(writeInterval, tick)
		}
	}
	w.after(writeInterval, tick)
}

func (n *Node) write(p *program) {
	w, name := n.w, p.spec.Name
	if !w.Idle {
		w.serial++
		n.data[name] = append(n.data[name], w.serial)
	}
	acknowledged := n.data[name]
	for _, other := range w.Nodes {
		q := other.programs[name]
		streaming := q != nil && q.source == p && other.streams(n, name)
		if streaming {
			lag := int(other.Habits[name].Lag / writeInterval)
			other.data[name] = slices.Clip(n.data[name][:max(len(other.data[name]), len(n.data[name])-lag)])
		}
		if p.spec.Synchronous() && other != n {
			n.handleStandby(p, other, streaming)
		}
		if p.waitsFor[other.Name] != nil && !other.data[name].has(acknowledged) {
			acknowledged = nil
		}
	}
	w.judge.acknowledged(w, n, p, slices.Clip(acknowledged))
}

// handleStandby marks a standby stale before the primary goes on without it, and current only once it is waited for.
func (n *Node) handleStandby(p *program, other *Node, streaming bool) {
	w, s := n.w, p.waitsFor[other.Name]
	inStep := streaming && other.data[p.spec.Name].has(n.data[p.spec.Name])
	mark := func(current bool, done func(error)) {
		s.marking = true
		s.saidAt = w.Now
		m := replica.Mark{Service: p.spec.Name, Node: other.Name, Current: current, Epoch: p.epoch, By: "the handler"}
		d := n.daemon
		n.Command(func(r command.Runner) error { _, err := r.Mark(m); return err }, func(err error) {
			s.marking = false
			done(err)
		})
		if d != nil {
			// A command whose daemon dies never answers.
			w.after(3*command.Patience, func() { s.marking = s.marking && n.daemon == d })
		}
	}
	switch {
	case s == nil && inStep:
		p.waitsFor[other.Name] = &syncStandby{heardAt: w.Now}
	case s == nil || s.marking:
	case inStep:
		s.heardAt = w.Now
		if s.saidAt == 0 || w.Now >= s.saidAt+handlerRepeat {
			mark(true, func(error) {})
		}
	case w.Now >= s.heardAt+handlerPatience:
		mark(false, func(err error) {
			if err == nil {
				delete(p.waitsFor, other.Name)
			}
		})
	}
}

// forget is a disk that had lied: the node loses power, and its copies lose their newer half.
func (n *Node) forget() {
	n.Crash()
	for name, h := range n.data {
		n.data[name] = slices.Clip(h[:len(h)/2])
		n.w.judge.forgot(n.w, n, name)
	}
}

// scoreVerb is score NODE SERVICE VALUE, as the node's agent would set it. The value "none" unsets it.
func scoreVerb(n *Node, args []string) error {
	spec, known := n.w.Config.Service(args[0])
	if !known {
		return errors.New("there is no service " + args[0])
	}
	score := state.Attribute{By: n.Name, UntilReboot: true, Boot: n.bootID()}
	if args[1] != "none" {
		score.Value = args[1]
	}
	n.Command(func(r command.Runner) error {
		_, err := r.Change(func(s *engine.Snapshot, _ state.Time, c *state.Change) error {
			s.Stored.Attributes.Put(c, state.ScoreKey(n.Name, spec), score)
			return nil
		})
		return err
	}, n.refused)
	return nil
}

// acceptLoss is the operator who finds a domain down for want of a current copy, and gives up the rest.
func (w *World) acceptLoss(from *Node) {
	for _, set := range replica.All(w.Config, w.Truth()) {
		if set.Blocked() == "" {
			continue
		}
		w.judge.lossAccepted = true
		args := []string{"--domain", set.Service.Domain, "--to", set.Nodes()[0], "--accept-data-loss"}
		from.Command(func(r command.Runner) error { return commands["swact"](r, w.caller(args), args) }, from.refused)
	}
}

// shareReadings sends a node's readings to each other node that it can reach.
func (d *daemon) shareReadings(readings engine.Readings) {
	n, w := d.node, d.node.w
	for _, peer := range w.Nodes {
		if peer.Name == n.Name {
			continue
		}
		w.after(w.about(wireDelay), func() {
			if n.daemon != d || d.frozen {
				return
			}
			if w.linked(n, peer) {
				peer.daemon.engine.PeerRead(n.Name, readings)
				peer.daemon.poke()
			}
			d.engine.ReadingsSent(peer.Name, w.linked(n, peer))
			d.poke()
		})
	}
}
