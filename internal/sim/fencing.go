package sim

import (
	"cmp"
	"maps"
	"reflect"

	"smd/internal/engine"
	"smd/internal/engine/command"
	"smd/internal/ha"
)

// shrink makes a node the only voter.
func (s *store) shrink(d *daemon) {
	n := d.node
	if s.idle[n] {
		s.w.judge.fail("two clusters: %s goes on alone, although its peer already has", n.Name)
	}
	s.w.note(n.Name, "becomes the only voter")
	for _, other := range s.w.Nodes {
		s.idle[other] = other != n
	}
	n.idle = maps.Clone(s.idle)
	s.generation++
	s.lead(n)
	s.review()
	d.engine.Shrunk(nil)
	d.poke()
}

// tellStatus gives each daemon its own view of the store, if that has changed.
func (s *store) tellStatus() {
	s.tellClusterID()
	for _, n := range s.w.Nodes {
		status := ha.Status{Quorum: s.leader != nil && s.quorate(s.leader) && s.w.linked(s.leader, n)}
		if !status.Quorum {
			status.Reason = "it cannot reach a majority"
		} else {
			status.LeaderChanges = s.term
		}
		for _, m := range s.w.Nodes {
			seenBy := n
			if status.Quorum {
				seenBy = s.leader
			}
			status.Members = append(status.Members, ha.MemberStatus{Name: m.Name, Voter: !n.idle[m], Reachable: s.w.linked(seenBy, m)})
		}
		if d := n.daemon; n.running() && !reflect.DeepEqual(status, d.status) {
			d.status = status
			d.engine.SetStoreStatus(status)
			d.poke()
		}
	}
}

// nodeCommand is smd node fence NODE, and smd node confirm-down NODE [--epoch N].
func nodeCommand(n *Node, args []string) error {
	order := engine.FenceOrder{By: operator, ConfirmDown: args[0] == "confirm-down", Epoch: uint64(share(cmp.Or(option(args, "--epoch"), "0")))}
	n.Command(func(r command.Runner) error {
		_, err := r.Fence(args[1], order)
		return err
	}, n.refused)
	return nil
}

// flicker lets a node that has no quorum believe for a moment that it has, as when it hears a leader that does not hear it.
func (n *Node) flicker() {
	if d := n.daemon; n.running() && !d.status.Quorum {
		d.status.Quorum = true
		d.engine.SetStoreStatus(d.status)
		d.poke()
		n.w.after(2*n.w.Config.Timing.Election, n.w.store.tellStatus)
	}
}

// fenceWithCare is smd node fence from an operator who first makes sure, as the manual asks, that the peer has not gone on alone.
func fenceWithCare(n *Node, args []string) error {
	if n.w.store.idle[n] {
		return nil
	}
	return nodeCommand(n, []string{"fence", args[0]})
}
