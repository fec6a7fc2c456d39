package swact

import (
	"testing"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/state"
)

// The node that joins may have leftovers, or the same services in another domain, and the claim has not weighed that.
func TestAClaimFailsIfANodeJoinsWhileItIsOnItsWay(t *testing.T) {
	c := site(t, facts{"c1": "offline", "c2": "offline"})
	decision := Decide(c, Local{Node: "c0", Session: 1, Stopped: true})
	if decision.Change == nil {
		t.Fatalf("c0 does not claim: %s", decision.Why)
	}
	claim := decision.Change.Txn(state.Origin{Node: "c0"})
	var seen ha.Txn
	for _, cond := range claim.If {
		if cond.Rev != 0 && !cond.Prefix {
			seen.Then = append(seen.Then, ha.Op{Key: cond.Key})
		}
	}
	for meanwhile, stands := range map[string]bool{c.View.Clocks.Key("c1"): true, c.View.Sessions.Key("c1"): false} {
		store := kv.New()
		store.Do(kv.Command{Kind: kv.Commit, Txn: seen})
		store.Do(kv.Command{Kind: kv.Commit, Txn: ha.Txn{Then: []ha.Op{{Key: meanwhile}}}})
		if err := store.Do(kv.Command{Kind: kv.Commit, Txn: claim}).Err; (err == nil) != stands {
			t.Errorf("after a write of %s, the claim got %v", meanwhile, err)
		}
	}
}
