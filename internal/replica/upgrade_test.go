package replica

import (
	"testing"

	"smd/internal/state"
)

// newAgentSite has a service without a replica key, as the older nodes can run.
func newAgentSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, false)
	agent := *s.Service
	agent.Replica = nil
	s.Service = &agent
	return s
}

// An older controller may have promoted a copy without a word to the record.
func TestOnlyAMarkCountsWhileAControllerKeepsNoTrack(t *testing.T) {
	s := newAgentSite(t)
	s.write(func(c *state.Change) {
		s.View.Replicas.Put(c, "db", state.Replica{Used: true, Copies: map[string]state.Copy{"a": {Stale: "it lagged"}, "b": {Stale: "by order", Marked: true}}})
	})
	if s.Stale("a") == "" {
		t.Fatal("a copy that has lagged is current")
	}
	s.write(func(c *state.Change) { s.View.Reports.Put(c, "c", state.Report{Kinds: []string{"domain/"}}) })
	for _, node := range []string{"a", "c"} {
		if why := s.Stale(node); why != "" {
			t.Errorf("the copy on %s is stale: %s", node, why)
		}
	}
	if s.Stale("b") == "" {
		t.Error("a mark is forgotten")
	}
}

func TestARestoredReportLiftsNoDistrustWhenItsNodeJoins(t *testing.T) {
	s := newAgentSite(t)
	s.write(func(c *state.Change) {
		s.View.Reports.Put(c, "c", state.Report{Session: 100, Kinds: []string{"domain/"}})
		s.View.Lineages.Put(c, state.Current, state.Lineage{MinEpoch: 1000})
		Distrust(s.View, "it was restored", c, s.Config)
	})
	s.write(func(c *state.Change) { s.View.Sessions.Put(c, "c", state.Session{ID: 101}) })
	if s.Stale("a") == "" {
		t.Error("a restored copy is current")
	}
}
