package sim

import (
	"maps"
	"slices"
	"time"

	"smd/internal/ha"
)

const voteChangeTime = 50 * time.Millisecond

// updateVoters tells the nodes that the leader can reach who votes, and begins the next change of that.
func (s *store) updateVoters() {
	for _, n := range s.w.Nodes {
		if s.w.linked(s.leader, n) {
			n.idle = maps.Clone(s.idle)
		}
	}
	if s.changingVotes || s.nextVoteChange() == nil {
		return
	}
	s.changingVotes = true
	s.w.after(voteChangeTime, func() {
		s.changingVotes = false
		if s.leader != nil && s.quorate(s.leader) && s.nextVoteChange() != nil {
			s.changeVote(s.nextVoteChange())
		}
		s.review()
	})
}

func (s *store) changeVote(n *Node) {
	if n != s.leader {
		s.idle[n] = !s.idle[n]
		s.w.detail(n.Name, "its vote changes")
		return
	}
	successor := func(o *Node) bool { return o != n && s.quorate(o) && s.w.linked(n, o) }
	if i := slices.IndexFunc(s.w.Nodes, successor); i >= 0 {
		s.handOver(s.w.Nodes[i])
	}
}

// nextVoteChange returns the node that is to lose its vote or get it back, by the real store's rules.
func (s *store) nextVoteChange() *Node {
	var members []ha.MemberStatus
	for _, n := range s.w.Nodes {
		members = append(members, ha.MemberStatus{Name: n.Name, Voter: !s.idle[n], Reachable: s.w.linked(s.leader, n)})
	}
	leaving := s.storeGoal().Leaving
	if i := ha.NextToRest(members, leaving); i >= 0 {
		return s.w.Nodes[i]
	}
	for i, m := range members {
		if !m.Voter && m.Reachable && ha.MayVote(members, leaving, i) {
			return s.w.Nodes[i]
		}
	}
	return nil
}
