package ha_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"smd/internal/ha"
	_ "smd/internal/testenv/seeded"
)

// Wherever there is a quorum and a voter that stays, votes move until the quorum outlasts
// the leavers, each step can be committed, and then nothing moves back.
func TestVotesAreHandedOverInStepsThatCanBeCommitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := []ha.MemberStatus{{Name: "stays", Voter: true, Reachable: true}}
		var leaving []string
		for i := range rapid.IntRange(1, 6).Draw(t, "others") {
			m := ha.MemberStatus{Name: fmt.Sprint(i), Voter: rapid.Bool().Draw(t, "voter"), Reachable: rapid.Bool().Draw(t, "reachable")}
			members = append(members, m)
			if rapid.Bool().Draw(t, "leaving") {
				leaving = append(leaving, m.Name)
			}
		}
		if !ha.OutlastsLeavers(members, nil) {
			return
		}
		for i := ha.NextToRest(members, leaving); i >= 0; i = ha.NextToRest(members, leaving) {
			if members[i].Reachable && !slices.Contains(leaving, members[i].Name) {
				t.Fatalf("%s loses its vote, though it stays", members[i].Name)
			}
			members[i].Voter = false
			if !ha.OutlastsLeavers(members, nil) {
				t.Fatalf("no majority could commit the change to %v", members)
			}
		}
		for i := range members {
			members[i].Voter = members[i].Voter || (members[i].Reachable && ha.MayVote(members, leaving, i))
			if !ha.OutlastsLeavers(members, leaving) {
				t.Fatalf("the quorum of %v ends with %v", members, leaving)
			}
		}
	})
}

func TestALeaverThatMayNotHaveWaitedLosesItsVoteFirst(t *testing.T) {
	members := []ha.MemberStatus{{Name: "a", Voter: true, Reachable: true}, {Name: "b", Voter: true, Reachable: true}, {Name: "c", Voter: true, Reachable: true}}
	if i := ha.NextToRest(members, []string{"c"}); i != -1 {
		t.Errorf("%s loses its vote, though the others are a majority", members[i].Name)
	}
	if i := ha.NextToRest(members, []string{"c", "b"}); i != 2 {
		t.Errorf("got member %d, and not the first to leave", i)
	}
}
