package raftstore

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/sys/clock"
)

const (
	// caughtUpLag is how many entries a follower under load may lack and still count as caught up.
	caughtUpLag = 16
	// settleTime lets a new leader's daemon read the latest config before anyone is removed.
	settleTime = time.Second
)

// reconcile works toward the goal that Steer has set, for as long as this node leads.
// Each round passes on the lead if another node should have it, and changes at most one member.
func (lead *leadership) reconcile() {
	n := lead.node
	s := lead.node.store
	began := time.Now()
	var notBefore time.Time
	backoff := 2 * s.electionTimeout()
	for pause := time.Duration(0); clock.SleepOrWake(lead.ctx, pause, lead.reconcileNow); {
		pause = time.Second
		next, pending := lead.plan(began)
		if (next.action == transferLead || n.unfit()) && len(n.servers()) > 1 {
			pending = true
			must := next.action == transferLead || n.timeoutChanged()
			if time.Now().After(notBefore) && lead.handOver(lead.ctx, must) {
				// Each attempt holds up writes, so a leader that fails to pass on the lead tries less and less often.
				notBefore = time.Now().Add(backoff)
				backoff = min(2*backoff, 30*time.Second)
			}
		}
		if pending {
			pause = min(max(time.Since(began)/8, 5*time.Millisecond), 100*time.Millisecond)
		}
		if next.action != wait && next.action != transferLead && lead.carryOut(next) {
			pause = 0
		}
	}
}

// unfit says that this node should leave the lead to another.
func (n *node) unfit() bool {
	s := n.store
	return slices.Contains(s.goal.Load().avoid, s.opts.Self) || n.disk.health.state().fault != "" ||
		s.machine.halted() || n.timeoutChanged()
}

func (n *node) serverStates() []serverState {
	committed := n.raft.CommitIndex()
	var list []serverState
	for _, server := range n.servers() {
		c := n.contacts.get(server.ID)
		self := server.ID == n.id
		list = append(list, serverState{
			Server:    server,
			reachable: self || time.Since(c.heard) <= n.store.peerTimeout(),
			caughtUp:  self || (c.stored > 0 && c.stored+caughtUpLag >= committed && !c.report.BadDisk),
		})
	}
	return list
}

// plan returns the next change of membership, and whether the goal has yet to be reached.
func (lead *leadership) plan(began time.Time) (step, bool) {
	n := lead.node
	s := lead.node.store
	w := s.goal.Load()
	m := s.meshes.Load()
	select {
	case <-lead.ready:
	default:
		return step{}, false
	}
	now := situation{
		self: n.id, servers: n.serverStates(), wanted: w.members, leaving: w.leaving, joinable: map[string]raft.ServerID{},
		settled: time.Since(began) > settleTime && time.Since(w.since) > settleTime,
	}
	if now.wanted == nil && len(w.leaving) > 0 {
		now.wanted = membersOf(n.servers())
	}
	if now.wanted == nil || m == nil || now.atGoal() {
		return step{}, false
	}
	links := m.network.Links()
	var missing []string
	for _, member := range now.wanted {
		up := func(l peer.Link) bool {
			return l.Up && l.Node == member.Name && slices.Contains(member.Addresses, l.Address)
		}
		if slices.ContainsFunc(links, up) || (member.Name == s.opts.Self && lead.reachedAt(member)) {
			now.atWantedAddress = append(now.atWantedAddress, member.Name)
		}
		if !slices.ContainsFunc(now.servers, func(o serverState) bool { return o.reachable && nameOf(o.ID) == member.Name }) {
			missing = append(missing, member.Name)
		}
	}
	for _, g := range s.greetAll(lead.ctx, missing) {
		if id := g.hello.Identity; g.err == nil && (id.ClusterID == "" || id.ClusterID == n.disk.identity().ClusterID) {
			now.joinable[g.name] = id.ID
		}
	}
	next := now.next()
	if next.action == demote && !lead.answerWithout(next.server.ID) {
		return step{}, true
	}
	return next, true
}

// answerWithout asks whether a majority of the other voters is there right now. A leaver may have just
// gone, and a change that cannot be committed would have the cluster wait for that very node.
func (lead *leadership) answerWithout(id raft.ServerID) bool {
	n := lead.node
	var others []string
	for _, o := range n.servers() {
		if o.Suffrage == raft.Voter && o.ID != id && o.ID != n.id {
			others = append(others, nameOf(o.ID))
		}
	}
	answers := 1
	for _, g := range n.store.greetAll(lead.ctx, others) {
		answers += count(g.err == nil)
	}
	return answers >= majority(len(others)+1)
}

// reachedAt says whether the leader is known to be reachable at the address that the goal gives it:
// either that is its address already, or some follower has a link to it.
func (lead *leadership) reachedAt(self ha.Member) bool {
	n := lead.node
	var others []string
	for _, o := range n.serverStates() {
		if o.ID == n.id && o.Address == addressOf(n.id, []ha.Member{self}) {
			return true
		} else if o.ID != n.id && o.reachable {
			others = append(others, nameOf(o.ID))
		}
	}
	for _, g := range n.store.greetAll(lead.ctx, others) {
		if slices.ContainsFunc(g.hello.Links, func(l peer.Link) bool { return l.Up && slices.Contains(self.Addresses, l.Address) }) {
			return true
		}
	}
	return false
}

var actionMessages = map[action]string{
	add: "added a member", promote: "gave a member its vote", demote: "took a member's vote",
	readdress: "changed a member's address", remove: "removed a member",
}

// carryOut makes one change of membership, and says whether it was committed.
func (lead *leadership) carryOut(next step) bool {
	n := lead.node
	change := func() raft.Future { return next.propose(n.raft) }
	err := lead.warnOfLastVote(next)
	if err == nil {
		// A member that was warned must learn the outcome, so see the change through.
		for err = await(lead.ctx, change); transient(err) && clock.Sleep(lead.ctx, 10*time.Millisecond); {
			err = await(lead.ctx, change)
		}
	}
	if err != nil {
		n.store.log.Warn("a change of membership did not go through", "member", next.server.ID, "error", err)
		return false
	}
	n.store.log.Info(actionMessages[next.action], "member", next.server.ID, "reason", next.reason)
	n.store.monitorNow.Raise()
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

// warnOfLastVote makes one of two voters store that it is about to lose its vote.
// From the change on, the leader commits alone. A peer that missed the change would
// otherwise believe that it has every committed entry, and lose some in a Shrink.
func (lead *leadership) warnOfLastVote(next step) error {
	n := lead.node
	if (next.action != demote && next.action != remove) || next.server.Suffrage != raft.Voter || len(votersOf(n.servers())) != 2 {
		return nil
	}
	_, err := ask[none](lead.ctx, n, next.server.ID, callWarn, position{n.raft.LastIndex(), lead.term})
	return err
}
