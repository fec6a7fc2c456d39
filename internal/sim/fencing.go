package sim

import (
	"slices"
	"strings"
	"time"

	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/ha/fence"
	"smd/internal/ha/guard/wire"
	"smd/internal/state"
	"smd/internal/swact"
)

const (
	powerOffTime = 500 * time.Millisecond
	catchUpTime  = 50 * time.Millisecond
)

// fenceTask plays a fence agent, and reports whether the request was for one.
func (g *guard) fenceTask(r wire.Request, reply func(wire.Event)) bool {
	if r.Task == nil || !strings.HasPrefix(r.Task.ID, "fence/") {
		return false
	}
	n, w, task := g.node, g.node.w, r.Task
	if delete(g.agents, task.ID); r.Op == wire.Forget {
		return true
	}
	g.agents[task.ID] = task
	request, _ := fence.Decode(strings.TrimPrefix(task.Env[0], fence.RequestVariable+"="))
	target, deadline := w.Node(request.Node), w.Now+task.Timeout
	end := func(status int, said string) {
		reply(wire.Event{Task: &wire.TaskResult{Status: status, Stdout: said}})
	}
	g.later(w.about(powerOffTime), func() {
		a := g.authority
		switch {
		case g.agents[task.ID] != task:
		case w.Now > deadline || (task.Session != 0 && (a.Lapsed || a.Grant.Session != task.Session)):
			reply(wire.Event{Refused: "the agent was killed"})
		case target.fenceBroken:
			end(1, "the device does not answer")
		case request.Action == fence.Test:
			end(0, "the device answers")
		default:
			w.judge.fenced(w, n, target)
			w.note(target.Name, "is powered off by %s", n.Name)
			target.Crash()
			g.later(w.about(powerOffTime), func() {
				if target.on {
					end(1, "the power is still on")
				} else {
					end(0, "the device says that the power is off")
				}
			})
		}
	})
	return true
}

// fenced checks that a node with a witness is fenced only by one that the majority still counts.
func (j *judge) fenced(w *World, by, target *Node) {
	if !w.Config.Pair() && w.Truth().Sessions.Rev(by.Name) == 0 {
		j.fail("%s fenced %s without a lease", by.Name, target.Name)
	}
}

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
	n.alone = true
	s.lead(n)
	s.review()
	d.engine.Shrunk(nil)
	d.poke()
}

// tendVoters lets a node that the leader can reach give up its vote, or earn it back.
func (s *store) tendVoters() {
	for _, n := range s.w.Nodes {
		leader, term, rests := s.leader, s.term, slices.Contains(s.wishes().Resting, n.Name)
		if n == leader || !s.w.linked(leader, n) {
			continue
		}
		if n.idle = s.idle[n]; n.idle == rests {
			continue
		}
		s.w.after(catchUpTime, func() {
			if s.term == term && s.w.linked(leader, n) && s.idle[n] != rests {
				s.idle[n], n.idle, leader.alone = rests, rests, rests
				s.review()
			}
		})
	}
}

// tellStatus gives each daemon its own view of the store, if that has changed.
func (s *store) tellStatus() {
	for _, n := range s.w.Nodes {
		status := ha.Status{Quorum: s.leader != nil && s.quorate(s.leader) && s.w.linked(s.leader, n)}
		for _, m := range s.w.Nodes {
			status.Members = append(status.Members, ha.MemberStatus{Name: m.Name, Voter: (m == n && !n.idle) || (m != n && !n.alone)})
		}
		if d := n.daemon; n.running() && (status.Quorum != d.status.Quorum || !slices.Equal(status.Members, d.status.Members)) {
			d.status = status
			d.engine.SetStoreStatus(status)
			d.poke()
		}
	}
}

// nodeCommand is smd node fence NODE, and smd node confirm-down NODE [--epoch N].
func nodeCommand(n *Node, args []string) error {
	vouch, epoch := args[0] == "confirm-down", uint64(0)
	if text := option(args, "--epoch"); text != "" {
		epoch = uint64(share(text))
	}
	if d := n.daemon; n.w.Config.Pair() && n.running() && !d.status.Quorum {
		d.engine.GoOnAlone(engine.PairOrder{By: operator, Vouch: vouch, Epoch: epoch, Done: n.refused})
		d.poke()
		return nil
	}
	n.Command(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		target, err := swact.FindNode(s.Config, args[1])
		f := swact.Fencing{Config: s.Config, View: s.Stored, Now: now, Target: target}
		if err == nil && vouch {
			_, err = f.ConfirmDown(c, operator, epoch)
		} else if err == nil {
			_, err = f.Request(c, operator)
		}
		return err
	}, n.refused)
	return nil
}
