package swact

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
	_ "smd/internal/testenv/seeded"
)

const threeControllers = `cluster: edge
nodes: [{name: c0, address: a}, {name: c1, address: b}, {name: c2, address: c}]
groups: [{name: g, services: [{name: db, exec: {command: [db]}}]}]
`

const domain = config.DefaultDomain

// facts are what a test says of each node, in words such as "offline" or "marked".
type facts map[string]string

// site builds the stored state of three controllers from facts.
func site(t rapid.TB, nodes facts) Cluster {
	cfg, err := config.Parse("test", []byte(threeControllers))
	if err != nil {
		t.Fatal(err)
	}
	c := Cluster{Config: cfg, View: state.NewView(), Now: state.Time(time.Hour), Domain: cfg.Domains[0]}
	change := &state.Change{}
	record := state.Domain{Epoch: 1, Previous: "gone", Deaths: map[string]state.Deaths{}}
	for i, node := range cfg.Controllers() {
		session := state.Session{ID: ha.SessionID(i + 1)}
		report := state.Report{Session: session.ID}
		var fitness state.Fitness
		for fact := range strings.FieldsSeq(nodes[node]) {
			switch fact {
			case "active":
				record.Holder = node
				record.Session = session.ID
			case "previous":
				record.Previous = node
			case "target":
				c.View.Swacts.Put(change, domain, state.Swact{To: node, Phase: state.Stopping, Epoch: 1})
			case "restarting":
				session.Away = true
			case "new":
				report.Session = 0
			case "leaving":
				report.Leaving = true
			case "locked":
				c.View.Locks.Put(change, node, state.Lock{Admin: state.Locked, Evict: true})
			case "locking":
				c.View.Locks.Put(change, node, state.Lock{Admin: state.Locking})
			case "probing":
				fitness.Probing = true
			case "unclean":
				fitness.Unclean = "db is left there"
			case "behind":
				fitness.Behind = "db is data-syncing"
			case "unreachable":
				fitness.FailingChecks = 1
				fitness.Unreachable = "its gateway is silent"
			case "marked":
				c.View.Ledger.Put(change, state.OnNode(node, "db"), state.LedgerEntry{Marked: true})
			case "held":
				record.Deaths[node] = state.Deaths{Count: deathsToHold, At: c.Now}
			case "paused":
				c.View.Pauses.Put(change, state.Current, state.Pause{By: "root"})
			case "offline":
			default:
				t.Fatalf("there is no fact %q", fact)
			}
		}
		report.Domains = map[string]state.Fitness{domain: fitness}
		c.View.Reports.Put(change, node, report)
		if !strings.Contains(nodes[node], "offline") {
			c.View.Sessions.Put(change, node, session)
		}
	}
	c.View.Domains.Put(change, domain, record)
	c.View.Rev = 1
	c.View = c.View.With(change)
	return c
}

func names(standings []Standing) string {
	var all []string
	for _, s := range standings {
		all = append(all, s.Node)
	}
	return strings.Join(all, " ")
}

func TestEachFilterBarsEvenTheTarget(t *testing.T) {
	for fact, want := range map[string]string{
		"offline":        "it is offline",
		"restarting":     "its daemon is restarting",
		"locked":         "it is locked",
		"leaving":        "it is shutting down",
		"new":            "it has only just joined",
		"probing":        "it is still looking for leftover services",
		"unclean":        "db is left there",
		"offline locked": "it is offline",
	} {
		c := site(t, facts{"c0": "target previous " + fact, "c1": "behind unreachable marked held"})
		if got := c.Standing("c0").Barred; got != want {
			t.Errorf("%s: barred by %q, want %q", fact, got, want)
		}
		if got := names(c.claimants()); got != "c2 c1" {
			t.Errorf("%s: the claimants are %s", fact, got)
		}
	}
}

// In each row the winner has every flaw that a later comparator looks at.
func TestEachComparatorOutranksTheLaterOnes(t *testing.T) {
	for _, row := range []struct{ loser, winner, reason string }{
		{"previous", "target behind locking unreachable marked held", "the swact has another target"},
		{"previous behind", "locking unreachable marked held", "db is data-syncing"},
		{"previous locking", "unreachable marked held", "it is being locked"},
		{"previous unreachable", "marked held", "its gateway is silent"},
		{"previous marked", "held", "db has spent its restart budget there"},
		{"previous held", "", "it keeps losing its lease soon after it becomes active"},
		{"", "previous", "it was not the last active"},
	} {
		ranked := site(t, facts{"c0": row.loser, "c1": row.winner, "c2": "offline"}).claimants()
		if names(ranked) != "c1 c0" || ranked[1].Against(ranked[0]) != row.reason {
			t.Errorf("%+v: got %s, as %s", row, names(ranked), ranked[1].Against(ranked[0]))
		}
	}
	if got := names(site(t, nil).claimants()); got != "c0 c1 c2" {
		t.Errorf("equal nodes are ranked %s", got)
	}
}

func TestAPauseLeavesTheDomainToItsLastActiveOrToASwact(t *testing.T) {
	for want, nodes := range map[string]facts{
		"c1":       {"c0": "paused", "c1": "previous marked"},
		"":         {"c0": "paused", "c1": "previous offline"},
		"c2 c1 c0": {"c0": "paused", "c1": "previous", "c2": "target"},
	} {
		if got := names(site(t, nodes).claimants()); got != want {
			t.Errorf("%v: the claimants are %q, want %q", nodes, got, want)
		}
	}
}

func TestARecoverySwactGoesOnlyWhereItHelps(t *testing.T) {
	for _, row := range []struct{ c1, c2, want string }{
		{"", "", "to c1"},
		{"marked", "", "to c2"},
		{"held", "", "to c2"},
		{"marked", "marked", "c1 is no better: db has spent its restart budget there"},
		{"unreachable", "offline", "c1 is no better: its gateway is silent"},
		{"behind", "offline", "c1 is not ready: db is data-syncing"},
		{"locking", "offline", "c1 is not ready: it is being locked"},
		{"held", "marked", "c1 is held down: it keeps losing its lease soon after it becomes active"},
		{"locked", "offline", "c1 cannot take over: it is locked"},
		{"paused", "", "automatic recovery is paused"},
	} {
		c := site(t, facts{"c0": "active marked", "c1": row.c1, "c2": row.c2})
		local := Local{Node: "c0", Session: 1, Spent: []string{"db"}}
		if c.View.Paused() {
			c.View = c.View.With(Decide(c, local).Change) // the record of the pause comes first
			local.Kept = 1
		}
		d := Decide(c, local)
		got := d.QuarantineReason
		if d.Change != nil {
			got = "to " + c.View.With(d.Change).Swacts.Value(domain).To
		}
		if got != row.want {
			t.Errorf("%+v: got %q", row, got)
		}
	}
}

func TestAPlannedSwactNeedsForceForAWorseTarget(t *testing.T) {
	for _, row := range []struct {
		c0, c1  string
		request Request
		want    string
	}{
		{"", "", Request{}, "to c1"},
		{"", "marked", Request{}, "to c2"},
		{"", "held", Request{To: "c1"}, "to c1"},
		{"marked", "marked", Request{To: "c1"}, "to c1"},
		{"", "marked", Request{To: "c1"}, "run 'smd service reset db' once that is mended, or use --force"},
		{"unreachable", "unreachable marked", Request{To: "c1"}, "db has spent its restart budget there; run 'smd service reset db' once that is mended, or use --force"},
		{"marked", "unreachable", Request{To: "c1"}, "its gateway is silent; use --force"},
		{"", "behind", Request{To: "c1"}, "db is data-syncing; wait, or use --force"},
		{"", "behind unreachable marked", Request{To: "c1", Force: true}, "to c1"},
		{"", "unclean", Request{To: "c1", Force: true}, "cannot swact to c1: db is left there"},
	} {
		s, err := Plan(site(t, facts{"c0": "active " + row.c0, "c1": row.c1}), row.request, &state.Change{})
		got := "to " + s.To
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, row.want) {
			t.Errorf("%+v: got %q", row, got)
		}
	}
}

func randomFacts(t *rapid.T) facts {
	all := strings.Fields("offline restarting leaving locked locking behind unreachable marked held")
	nodes := facts{}
	for i := range 3 {
		node := fmt.Sprint("c", i)
		nodes[node] = strings.Join(rapid.SliceOfN(rapid.SampledFrom(all), 0, 3).Draw(t, node), " ")
	}
	return nodes
}

func TestAFailoverAndAPlannedSwactPickTheSameNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := randomFacts(t)
		nodes["c0"] = "active"
		planned, err := Plan(site(t, nodes), Request{Force: true}, &state.Change{})
		nodes["c0"] = "active offline"
		failover := site(t, nodes).claimants()
		if (err != nil) != (len(failover) == 0) || (err == nil && planned.To != failover[0].Node) {
			t.Fatalf("a swact gives %q (%v), and a failover %q", planned.To, err, names(failover))
		}
	})
}

func TestNoTwoNodesEachRecoverToTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranked := site(t, randomFacts(t)).Ranking("")
		for i, a := range ranked {
			if slices.ContainsFunc(ranked[i:], func(b Standing) bool { return a.refusesRecovery(b) == "" && b.refusesRecovery(a) == "" }) {
				t.Fatalf("%s can swact back and forth", a.Node)
			}
			if i > 0 && a.Against(ranked[i-1]) == "" {
				t.Fatalf("%s comes after %s for no reason", a.Node, ranked[i-1].Node)
			}
		}
	})
}
