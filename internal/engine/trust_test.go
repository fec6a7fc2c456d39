package engine

import (
	"testing"

	"smd/internal/config"
	"smd/internal/state"
)

func TestWithoutCertificatesANodeTakesOnlyLaterConfigsOfItsOwnEtcd(t *testing.T) {
	for name, c := range map[string]struct {
		lineage state.Lineage
		version uint64
		same    bool
		trusted bool
	}{
		"its own version":                    {state.Lineage{ID: "x"}, 2, true, true},
		"a later version":                    {state.Lineage{ID: "x"}, 3, false, true},
		"a later version after a restore":    {state.Lineage{ID: "y", Ancestors: []string{"x"}}, 3, false, true},
		"an earlier version":                 {state.Lineage{ID: "x"}, 1, false, false},
		"another text of its version":        {state.Lineage{ID: "x"}, 2, false, false},
		"a later version of another cluster": {state.Lineage{ID: "z"}, 3, false, false},
	} {
		a := newAsker(t)
		a.configs.whole.Etcd = &config.Etcd{}
		a.vouching.memory.Config = a.vouching.memory.Config.Then(2, a.configs.whole)
		// The view's lineage is "x", and the relation works both ways.
		a.memory.Lineage = c.lineage
		stored := state.Config{Version: c.version, Source: a.configs.whole.Source}
		if !c.same {
			stored.Source += "# changed\n"
		}
		if trusted := a.trustsConfig(stored); trusted != c.trusted {
			t.Errorf("for %s, trusted is %t", name, trusted)
		}
	}
}
