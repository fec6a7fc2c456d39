package raftstore

import (
	"slices"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
)

// serverState is one entry of the membership, as the leader sees it.
type serverState struct {
	raft.Server
	reachable bool
	caughtUp  bool
}

// situation is all that decides the next change of membership.
type situation struct {
	self    raft.ServerID
	servers []serverState
	wanted  []ha.Member
	leaving []string
	// joinable holds, by name, the IDs of nodes that answered and are in no other cluster.
	joinable map[string]raft.ServerID
	// atWantedAddress names the nodes that are reachable at an address that the goal gives them.
	atWantedAddress []string
	// settled says that the goal has been unchanged for long enough to remove a member that it lacks.
	settled bool
}

type action int

const (
	wait action = iota
	add
	promote
	readdress
	demote
	remove
	transferLead // the leader itself has to go
)

type step struct {
	action action
	server raft.Server
	reason string
}

// next returns one step toward the wanted membership. A node is added as a
// non-voter and promoted once it has caught up; removals come last.
func (s situation) next() step {
	for _, m := range s.wanted {
		id, answered := s.joinable[m.Name]
		if answered && !slices.ContainsFunc(s.servers, func(o serverState) bool { return o.ID == id }) {
			return step{add, raft.Server{ID: id, Address: addressOf(id, s.wanted)}, "it is in the config, and answers"}
		}
	}
	members := s.members()
	resting := ha.NextToRest(members, s.leaving)
	for i, o := range s.servers {
		wanted := o.Server
		wanted.Address = addressOf(o.ID, s.wanted)
		switch {
		case i == resting && s.canSpare(o) && o.ID == s.self:
			return step{transferLead, o.Server, "it is leaving"}
		case i == resting && s.canSpare(o) && o.reachable:
			return step{demote, o.Server, "it is leaving"}
		case i == resting && s.canSpare(o):
			return step{demote, o.Server, "it is absent, and another member is leaving"}
		case !s.wants(o):
		case o.Suffrage != raft.Voter && o.reachable && o.caughtUp && ha.MayVote(members, s.leaving, i):
			return step{promote, o.Server, "it has caught up"}
		case wanted.Address != o.Address && o.reachable && slices.Contains(s.atWantedAddress, nameOf(o.ID)):
			return step{readdress, wanted, "it answers at its new address"}
		}
	}
	return s.nextRemoval()
}

// wants says that the goal lists a server, and that no other data directory has taken its name.
func (s situation) wants(o serverState) bool {
	name := nameOf(o.ID)
	replaced := slices.ContainsFunc(s.servers, func(p serverState) bool {
		return p.ID != o.ID && nameOf(p.ID) == name && p.reachable && (!o.reachable || s.joinable[name] == p.ID)
	})
	return !replaced && slices.Contains(names(s.wanted), name)
}

func (s situation) members() []ha.MemberStatus {
	var members []ha.MemberStatus
	for _, o := range s.servers {
		members = append(members, ha.MemberStatus{Name: nameOf(o.ID), Voter: o.Suffrage == raft.Voter, Reachable: o.reachable})
	}
	return members
}

func (s situation) voters() (voters, alive int) {
	for _, o := range s.servers {
		if o.Suffrage == raft.Voter {
			voters++
			alive += count(o.reachable)
		}
	}
	return voters, alive
}

// canSpare says that the other voters have a quorum without this one.
func (s situation) canSpare(o serverState) bool {
	voters, alive := s.voters()
	return alive-count(o.reachable) >= majority(voters-1)
}

func (s situation) nextRemoval() step {
	voters, _ := s.voters()
	rank := func(o serverState) int { return count(o.reachable) + count(o.ID == s.self) } // the dead go first, the leader last
	servers := slices.SortedStableFunc(slices.Values(s.servers), func(a, b serverState) int { return rank(a) - rank(b) })
	for _, o := range servers {
		reason := "it is not in the config"
		listed := slices.Contains(names(s.wanted), nameOf(o.ID))
		if listed {
			reason = "the node has a new data directory"
		}
		switch {
		case s.wants(o), !listed && !s.settled:
		case o.Suffrage != raft.Voter:
			return step{remove, o.Server, reason}
		case voters <= len(s.wanted) && !s.hasSuccessor(o), !s.canSpare(o):
		case o.ID == s.self:
			return step{transferLead, o.Server, reason}
		default:
			return step{remove, o.Server, reason}
		}
	}
	return step{}
}

// hasSuccessor says that a new data directory of the same node has become a voter, or has caught up.
// One that is leaving gets its vote only once the old one no longer counts against the quorum.
func (s situation) hasSuccessor(o serverState) bool {
	return slices.ContainsFunc(s.servers, func(p serverState) bool {
		return p.ID != o.ID && nameOf(p.ID) == nameOf(o.ID) && (p.Suffrage == raft.Voter || p.reachable && p.caughtUp)
	})
}

// atGoal says that the membership is as wanted, and that every member answers.
func (s situation) atGoal() bool {
	members := s.members()
	for i, o := range s.servers {
		awaitsVote := o.Suffrage != raft.Voter && ha.MayVote(members, s.leaving, i)
		if !s.wants(o) || !o.reachable || awaitsVote || o.Address != addressOf(o.ID, s.wanted) {
			return false
		}
	}
	return len(s.servers) == len(s.wanted) && ha.NextToRest(members, s.leaving) < 0
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
