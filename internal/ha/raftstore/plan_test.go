package raftstore

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"

	"smd/internal/ha"
	_ "smd/internal/testenv/seeded"
)

// From any membership with a quorum, the plan keeps the quorum at each step,
// and reaches the goal if the wanted nodes are up.
func TestThePlanNeverBreaksQuorumAndReachesTheGoal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := situation{self: "n0/old", settled: true, joinable: map[string]raft.ServerID{}}
		allUp := true
		for i := range 6 {
			name := fmt.Sprint("n", i)
			member := i == 0 || rapid.Bool().Draw(t, "member")
			wanted := rapid.Bool().Draw(t, "wanted") || (i == 5 && len(s.wanted) == 0)
			fate := rapid.SampledFrom([]string{"up", "up", "down", "wiped"}).Draw(t, "fate")
			if i == 0 {
				fate = "up"
			}
			id := raft.ServerID(name + "/old")
			if member {
				s.servers = append(s.servers, serverState{raft.Server{ID: id, Address: addressOf(id, nil)}, fate == "up", fate == "up"})
			}
			if wanted {
				s.wanted = append(s.wanted, ha.Member{Name: name, Addresses: []string{name + ":1"}})
				allUp = allUp && fate != "down"
			}
			if fate != "down" {
				s.atWantedAddress = append(s.atWantedAddress, name)
			}
			if fate == "wiped" || (fate == "up" && !member) {
				s.joinable[name] = raft.ServerID(name + "/new")
			}
		}
		if voters, alive := s.voters(); alive < majority(voters) {
			return
		}
		for steps := 0; s.next().action != wait; steps++ {
			next := s.next()
			s.carryOut(t, next)
			if voters, alive := s.voters(); alive < majority(voters) || steps > 40 {
				t.Fatalf("after %d steps, the last %+v: %+v", steps, next, s.servers)
			}
		}
		if allUp && !s.atGoal() {
			t.Fatalf("it ends with %+v, not %v", s.servers, s.wanted)
		}
	})
}

func (s *situation) carryOut(t *rapid.T, next step) {
	i := slices.IndexFunc(s.servers, func(o serverState) bool { return o.ID == next.server.ID })
	switch next.action {
	case add:
		next.server.Suffrage = raft.Nonvoter
		s.servers = append(s.servers, serverState{next.server, true, true})
	case promote:
		s.servers[i].Suffrage = raft.Voter
	case readdress:
		s.servers[i].Address = next.server.Address
	case remove:
		s.servers = slices.Delete(s.servers, i, i+1)
	case transferLead:
		s.self = s.servers[slices.IndexFunc(s.servers, func(o serverState) bool { return o.ID != s.self && o.reachable && o.Suffrage == raft.Voter })].ID
	default:
		t.Fatalf("unexpected step %+v", next)
	}
}

func TestThePlanWaits(t *testing.T) {
	server := func(id raft.ServerID, suffrage raft.ServerSuffrage, caughtUp bool) serverState {
		return serverState{raft.Server{ID: id, Address: addressOf(id, nil), Suffrage: suffrage}, true, caughtUp}
	}
	a, b := server("a/1", raft.Voter, true), server("b/1", raft.Voter, true)
	for name, s := range map[string]situation{
		"to promote a member that lags":        {servers: []serverState{a, server("b/1", raft.Nonvoter, false)}, wanted: []ha.Member{{Name: "a"}, {Name: "b"}}},
		"to remove before the successor votes": {servers: []serverState{a, b}, wanted: []ha.Member{{Name: "a"}, {Name: "c"}}, settled: true},
		"to remove for a goal that is new":     {servers: []serverState{a, b}, wanted: []ha.Member{{Name: "a"}}},
		"to take the last vote":                {servers: []serverState{a}, wanted: []ha.Member{{Name: "a"}}, leaving: []string{"a"}},
	} {
		s.self = "a/1"
		if s.next().action != wait {
			t.Errorf("it does not wait %s: %+v", name, s.next())
		}
	}
}
