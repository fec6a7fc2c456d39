package raftstore

import (
	"slices"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
)

// standing is one entry of the membership, as the leader sees it.
type standing struct {
	raft.Server
	reachable bool
	caughtUp  bool
}

// situation is all that decides the next change of membership.
type situation struct {
	self    raft.ServerID
	servers []standing
	wished  []ha.Member
	resting []string
	// joinable holds, by name, the IDs of nodes that answered and are in no other cluster.
	joinable map[string]raft.ServerID
	// proven names the nodes that are reachable at a wished address.
	proven []string
	// settled says that the wishes have stood long enough to remove a member on their word.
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
	yield // the leader itself has to go
)

type step struct {
	action action
	server raft.Server
	reason string
}

// next returns one step toward the wished membership. A node is added as a
// non-voter and promoted once it has caught up; removals come last.
func (s situation) next() step {
	for _, m := range s.wished {
		id, answered := s.joinable[m.Name]
		if answered && !slices.ContainsFunc(s.servers, func(o standing) bool { return o.ID == id }) {
			return step{add, raft.Server{ID: id, Address: addressOf(id, s.wished)}, "it is in the config, and answers"}
		}
	}
	for _, o := range s.servers {
		wanted := o.Server
		wanted.Address = addressOf(o.ID, s.wished)
		switch {
		case !s.wants(o):
		case s.rests(o) && o.Suffrage == raft.Voter && s.canSpare(o) && o.ID == s.self:
			return step{yield, o.Server, "it is shutting down"}
		case s.rests(o) && o.Suffrage == raft.Voter && s.canSpare(o):
			return step{demote, o.Server, "it is shutting down"}
		case !s.rests(o) && o.Suffrage != raft.Voter && o.reachable && o.caughtUp:
			return step{promote, o.Server, "it has caught up"}
		case wanted.Address != o.Address && o.reachable && slices.Contains(s.proven, nameOf(o.ID)):
			return step{readdress, wanted, "it answers at its new address"}
		}
	}
	return s.nextRemoval()
}

// wants says that a server is wished for, and that no other data directory has taken its name.
func (s situation) wants(o standing) bool {
	name := nameOf(o.ID)
	replaced := slices.ContainsFunc(s.servers, func(p standing) bool {
		return p.ID != o.ID && nameOf(p.ID) == name && p.reachable && (!o.reachable || s.joinable[name] == p.ID)
	})
	return !replaced && slices.Contains(names(s.wished), name)
}

func (s situation) rests(o standing) bool { return slices.Contains(s.resting, nameOf(o.ID)) }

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
func (s situation) canSpare(o standing) bool {
	voters, alive := s.voters()
	return alive-count(o.reachable) >= majority(voters-1)
}

func (s situation) nextRemoval() step {
	voters, _ := s.voters()
	rank := func(o standing) int { return count(o.reachable) + count(o.ID == s.self) } // the dead go first, the leader last
	servers := slices.SortedStableFunc(slices.Values(s.servers), func(a, b standing) int { return rank(a) - rank(b) })
	for _, o := range servers {
		reason, listed := "it is not in the config", slices.Contains(names(s.wished), nameOf(o.ID))
		if listed {
			reason = "the node has a new data directory"
		}
		switch {
		case s.wants(o), !listed && !s.settled:
		case o.Suffrage != raft.Voter:
			return step{remove, o.Server, reason}
		case voters <= len(s.wished) && !s.succeeded(o), !s.canSpare(o):
		case o.ID == s.self:
			return step{yield, o.Server, reason}
		default:
			return step{remove, o.Server, reason}
		}
	}
	return step{}
}

// succeeded says that another voter has a server's name.
func (s situation) succeeded(o standing) bool {
	return slices.ContainsFunc(s.servers, func(p standing) bool {
		return p.ID != o.ID && nameOf(p.ID) == nameOf(o.ID) && p.Suffrage == raft.Voter
	})
}

// fulfilled says that the membership is as wished, and that every member answers.
func (s situation) fulfilled() bool {
	return len(s.servers) == len(s.wished) && !slices.ContainsFunc(s.servers, func(o standing) bool {
		return !s.wants(o) || !o.reachable || (o.Suffrage == raft.Voter) == s.rests(o) || o.Address != addressOf(o.ID, s.wished)
	})
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
