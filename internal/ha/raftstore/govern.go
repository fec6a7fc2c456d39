package raftstore

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
	"smd/internal/ha/peer"
)

const (
	// caughtUpLag is how many entries a follower under load may lack and still count as caught up.
	caughtUpLag = 16
	// settleTime lets a new leader's daemon read the latest config before anyone is removed.
	settleTime = time.Second
)

// govern works toward the wishes: first who leads, then who is a member.
func (r *reign) govern() {
	n, s := r.node, r.node.store
	began := time.Now()
	var notBefore time.Time
	backoff := 2 * s.electionTimeout()
	for rest := time.Duration(0); pause(r.ctx, rest, r.governNow); {
		rest = time.Second
		next, pending := r.plan(began)
		if (next.action == yield || n.unfit()) && len(n.servers()) > 1 {
			pending = true
			must := next.action == yield || n.outdated()
			if time.Now().After(notBefore) && r.handOver(r.ctx, must) {
				// Still here after a try: each one holds up writes, so try less and less often.
				notBefore, backoff = time.Now().Add(backoff), min(2*backoff, 30*time.Second)
			}
		}
		if pending {
			rest = min(max(time.Since(began)/8, 5*time.Millisecond), 100*time.Millisecond)
		}
		if next.action != wait && next.action != yield && r.take(next) {
			rest = 0
		}
	}
}

// unfit says that this node should leave the lead to another.
func (n *node) unfit() bool {
	s := n.store
	return slices.Contains(s.wishes.Load().avoid, s.opts.Self) || n.disk.health.state().fault != "" ||
		s.machine.halted() || n.outdated()
}

func (n *node) standings() []standing {
	committed := n.raft.CommitIndex()
	var list []standing
	for _, server := range n.servers() {
		c := n.contacts.get(server.ID)
		self := server.ID == n.id
		list = append(list, standing{
			Server:    server,
			reachable: self || time.Since(c.heard) <= n.store.patience(),
			caughtUp:  self || (c.stored > 0 && c.stored+caughtUpLag >= committed && !c.report.BadDisk),
		})
	}
	return list
}

// plan also says whether there is more to wait for.
func (r *reign) plan(began time.Time) (step, bool) {
	n, s := r.node, r.node.store
	w, m := s.wishes.Load(), s.meshes.Load()
	select {
	case <-r.ready:
	default:
		return step{}, false
	}
	now := situation{
		self: n.id, servers: n.standings(), wished: w.members, resting: w.resting, joinable: map[string]raft.ServerID{},
		settled: time.Since(began) > settleTime && time.Since(w.since) > settleTime,
	}
	if now.wished == nil && len(w.resting) > 0 {
		now.wished = membersOf(n.servers())
	}
	if now.wished == nil || m == nil || now.fulfilled() {
		return step{}, false
	}
	links := m.network.Links()
	var missing []string
	for _, member := range now.wished {
		up := func(l peer.Link) bool {
			return l.Up && l.Node == member.Name && slices.Contains(member.Addresses, l.Address)
		}
		if slices.ContainsFunc(links, up) || (member.Name == s.opts.Self && r.reachedAt(member)) {
			now.proven = append(now.proven, member.Name)
		}
		if !slices.ContainsFunc(now.servers, func(o standing) bool { return o.reachable && nameOf(o.ID) == member.Name }) {
			missing = append(missing, member.Name)
		}
	}
	for _, g := range s.greetAll(r.ctx, missing) {
		if id := g.hello.Identity; g.err == nil && (id.ClusterID == "" || id.ClusterID == n.disk.identity().ClusterID) {
			now.joinable[g.name] = id.ID
		}
	}
	return now.next(), true
}

// reachedAt says whether some follower has a link to one of the leader's wished addresses.
func (r *reign) reachedAt(self ha.Member) bool {
	n := r.node
	var others []string
	for _, o := range n.standings() {
		if o.ID == n.id && o.Address == addressOf(n.id, []ha.Member{self}) {
			return true
		} else if o.ID != n.id && o.reachable {
			others = append(others, nameOf(o.ID))
		}
	}
	for _, g := range n.store.greetAll(r.ctx, others) {
		if slices.ContainsFunc(g.hello.Links, func(l peer.Link) bool { return l.Up && slices.Contains(self.Addresses, l.Address) }) {
			return true
		}
	}
	return false
}

var deeds = map[action]string{
	add: "added a member", promote: "gave a member its vote", demote: "took a member's vote",
	readdress: "changed a member's address", remove: "removed a member",
}

func (r *reign) take(next step) bool {
	n := r.node
	change := func() raft.Future { return next.propose(n.raft) }
	err := r.warnOfLastVote(next)
	if err == nil {
		// A member that was warned must learn the outcome, so see the change through.
		for err = await(r.ctx, change); transient(err) && pause(r.ctx, 10*time.Millisecond, nil); {
			err = await(r.ctx, change)
		}
	}
	if err != nil {
		n.store.log.Warn("a change of membership did not go through", "member", next.server.ID, "error", err)
		return false
	}
	n.store.log.Info(deeds[next.action], "member", next.server.ID, "reason", next.reason)
	n.store.tendNow.raise()
	return true
}

func transient(err error) bool { return errors.Is(err, raft.ErrLeadershipTransferInProgress) }

func (s step) propose(r *raft.Raft) raft.Future {
	switch id, address := s.server.ID, s.server.Address; {
	case s.action == remove:
		return r.RemoveServer(id, 0, 0)
	case s.action == demote:
		return r.DemoteVoter(id, 0, 0)
	case s.action == promote || (s.action == readdress && s.server.Suffrage == raft.Voter):
		return r.AddVoter(id, address, 0, 0)
	default:
		return r.AddNonvoter(id, address, 0, 0)
	}
}

// warnOfLastVote has one of two voters store that its vote is about to go.
// The leader then commits alone at once, and a peer that missed the change
// would think that it has every committed entry, and Shrink.
func (r *reign) warnOfLastVote(next step) error {
	n := r.node
	if (next.action != demote && next.action != remove) || next.server.Suffrage != raft.Voter || len(votersOf(n.servers())) != 2 {
		return nil
	}
	_, err := ask[none](r.ctx, n, next.server.ID, callWarn, position{n.raft.LastIndex(), r.term})
	return err
}

// handOver tries to pass the lead to a voter that can do better, or to any
// voter if this one must go. It says whether there was one to try.
func (r *reign) handOver(ctx context.Context, must bool) bool {
	n, s := r.node, r.node.store
	successor, found := r.successor(ctx, must)
	if !found {
		return false
	}
	// Success means only that this node stopped leading. Whoever wins applies the same rule.
	err := await(ctx, func() raft.Future { return n.raft.LeadershipTransferToServer(successor.ID, successor.Address) })
	if err != nil && n.leads(r.term) {
		s.log.Warn("could not pass on the lead", "to", nameOf(successor.ID), "error", err)
	}
	return true
}

func (r *reign) successor(ctx context.Context, must bool) (best raft.Server, found bool) {
	n, s := r.node, r.node.store
	standings := n.standings()
	for _, o := range standings {
		name := nameOf(o.ID)
		avoided := slices.Contains(s.wishes.Load().avoid, name)
		if o.ID == n.id || o.Suffrage != raft.Voter || !o.reachable || !o.caughtUp || (avoided && !must) {
			continue
		}
		// Its own word counts too: two nodes with different wishes must not pass the lead back and forth.
		h, err := s.greet(ctx, name)
		if err != nil {
			continue
		}
		cutOff := slices.ContainsFunc(standings, func(p standing) bool {
			return p.reachable && p.ID != o.ID && !slices.ContainsFunc(h.Links, func(l peer.Link) bool { return l.Up && l.Node == nameOf(p.ID) })
		})
		if !avoided && !h.Unfit && !cutOff {
			return o.Server, true
		}
		if must {
			best, found = o.Server, true
		}
	}
	return best, found
}

// abdicate spares the cluster an election when this node is about to stop.
func (r *reign) abdicate() {
	ctx, cancel := context.WithTimeout(r.ctx, r.node.store.patience())
	defer cancel()
	if r.handOver(ctx, true) {
		// The successor may need this node's vote, and it is stored by now or soon.
		view := r.node.store.leader.get()
		if view.term == r.term {
			pause(view.ctx, r.node.store.electionTimeout(), nil)
		}
	}
}
