package raftstore

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha/storetest"
)

// Load can only make the election later, so the bound holds on any machine.
func TestAShortTimeoutStartsNoElectionDuringACommonStall(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a", "b", "c")
	c.election = commonStall / 4
	c.start("a", "b", "c")
	c.settled()
	for range 3 {
		old := c.leader()
		next := c.stores[c.others(old)[0]]
		last := next.leader.get()
		c.site.Isolate(old)
		for end := time.Now().Add(time.Minute); next.leader.get().term == last.term; time.Sleep(time.Millisecond) {
			if time.Now().After(end) {
				t.Fatal("no leader was elected")
			}
		}
		// The other follower may have heard the leader last a heartbeat earlier.
		if after := time.Since(last.heard); nameOf(last.id) == old && after < commonStall*3/4 {
			t.Fatalf("a new leader was elected after %s of silence", after)
		}
		c.site.Hold(nil)
		storetest.Put(t, c.stores[old], "key", "value")
	}
}

func TestAVoterThatHasJustBackedACandidateDoesNotStandItself(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a", "b", "c")
	c.election = commonStall / 4
	c.start("a", "b", "c")
	c.settled()
	c.site.Isolate("c")
	voter, candidate := c.stores["c"].node.Load(), c.stores["b"].node.Load()
	request := raft.RequestPreVoteRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(candidate.id), Addr: []byte(candidate.id)},
		Term:      1000, LastLogIndex: 1000, LastLogTerm: 1000,
	}
	storetest.Eventually(t, "c has backed b, and has then had its turn within its patience", func() bool {
		began := time.Now()
		data, err := voter.dispatch(storetest.Context(t), callPreVote, envelope{From: candidate.id, Body: encode(request)})
		if reply, _ := decode[raft.RequestPreVoteResponse](data); err != nil || !reply.Granted {
			return false
		}
		stands := voter.awaitTurn()
		inTime := time.Since(began) < commonStall
		if stands && inTime {
			t.Fatal("it would have split the vote")
		}
		return inTime
	})
}
