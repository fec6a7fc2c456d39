package replica

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

var nodes = []string{"a", "b", "c", "d"}

// site is a store that a test fills by hand.
type site struct{ Set }

func newSite(t *testing.T, synchronous bool) *site {
	t.Helper()
	cfg, err := config.Parse("test", fmt.Appendf(nil, `
cluster: test
nodes: [{name: a, address: 10.0.0.1}, {name: b, address: 10.0.0.2}, {name: c, address: 10.0.0.3}, {name: d, address: 10.0.0.4}]
groups:
  - name: g
    services:
      - {name: db, exec: {command: [/db]}, replica: {promote: [/up], position: [/at], synchronous: %t}}
`, synchronous))
	if err != nil {
		t.Fatal(err)
	}
	return &site{All(cfg, state.NewView())[0]}
}

func (s *site) store(c *state.Change) {
	u := ha.Update{Rev: s.View.Rev + 1}
	for _, op := range c.Txn(state.Origin{Node: "a"}).Then {
		u.Put = append(u.Put, ha.Entry{Key: op.Key, Value: op.Value, Rev: u.Rev})
	}
	s.View = s.View.Apply(u)
}

func (s *site) write(fill func(c *state.Change)) {
	c := &state.Change{}
	fill(c)
	s.store(c)
}

func session(node string) ha.SessionID { return ha.SessionID(slices.Index(nodes, node) + 1) }

func (s *site) report(node string, r state.Reading) {
	r.Session = session(node)
	s.write(func(c *state.Change) {
		s.View.Sessions.Put(c, node, state.Session{ID: r.Session})
		s.View.Readings.Put(c, state.OnNode(node, "db"), r)
	})
}

func at(position uint64) driver.Position { return driver.Position{Value: position, Known: true} }

// promotedOnA makes a the primary of epoch 1, with the given copies stale.
func (s *site) promotedOnA(stale ...string) {
	rec := state.Replica{Primary: "a", Epoch: 1, Stage: state.Promoted, Promotion: 1, Used: true, Copies: map[string]state.Copy{}}
	for _, node := range nodes {
		rec.Copies[node] = state.Copy{}
		if slices.Contains(stale, node) {
			rec.Copies[node] = state.Copy{Stale: "the test says so"}
		}
	}
	s.write(func(c *state.Change) {
		s.View.Replicas.Put(c, "db", rec)
		s.View.Domains.Put(c, config.DefaultDomain, state.Domain{Epoch: 1, Holder: "a", Session: session("a")})
	})
}

// Whatever the standbys have and say, a copy that may be promoted has all that any current one has, if that can matter.
func TestNoChoiceLosesAWriteThatACurrentCopyHas(t *testing.T) {
	chosen := 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		synchronous := random.IntN(3) == 0
		s := newSite(t, synchronous)
		standbys := nodes[1:]
		stale := slices.DeleteFunc(slices.Clone(standbys), func(string) bool { return random.IntN(4) != 0 })
		s.promotedOnA(stale...)
		has := map[string]uint64{}
		answered := map[string]bool{}
		for _, node := range standbys {
			has[node] = random.Uint64N(3)
			r := state.Reading{Role: state.CopyStandby, Answers: s.Question(), Followed: random.Uint64N(2), Position: at(has[node])}
			switch random.IntN(8) {
			case 0:
				continue
			case 1:
				r.Answers = state.Question{Epoch: 1}
				r.Position = at(0)
			case 2:
				r.Role = state.CopyDown
			default:
				answered[node] = true
			}
			s.report(node, r)
		}
		for _, node := range standbys {
			if !s.Judge(node).Promotable() {
				continue
			}
			chosen++
			for _, other := range standbys {
				current := !slices.Contains(stale, other)
				if current && !synchronous && has[other] > has[node] {
					t.Fatalf("seed %d: %s may be promoted at %d, though %s has %d", seed, node, has[node], other, has[other])
				}
			}
			if !answered[node] || slices.Contains(stale, node) {
				t.Fatalf("seed %d: %s may be promoted, though it is stale or was not measured", seed, node)
			}
		}
	}
	if chosen < 500 {
		t.Errorf("only %d copies could be promoted, so the cases prove little", chosen)
	}
}

// primary plays the holder's node, which probes its copy only when the test says so.
type primary struct {
	*site
	holder Holder
	local  Local
}

func newPrimary(t *testing.T, stale ...string) *primary {
	t.Helper()
	p := &primary{site: newSite(t, false), local: Local{Node: "a", Uptime: clock.Instant(time.Hour)}}
	p.promotedOnA(stale...)
	p.report("a", state.Reading{Role: state.CopyPrimary})
	for _, node := range nodes[1:] {
		p.report(node, state.Reading{Role: state.CopyStandby, Followed: 1, Position: at(100)})
	}
	p.probe(100)
	return p
}

func (p *primary) decide() {
	p.local.Uptime = p.local.Uptime.Add(time.Millisecond)
	if d := p.holder.Decide(p.Set, p.local); d.Change != nil {
		p.store(d.Change)
	}
}

func (p *primary) probe(position uint64) {
	p.local.SeenAt = p.local.Uptime
	p.local.Reading = state.Reading{Role: state.CopyPrimary, Position: at(position)}
	p.decide()
}

func TestACopyGoesStaleOnlyOnceThePrimaryIsSeenWellAfterwards(t *testing.T) {
	p := newPrimary(t)
	p.report("b", state.Reading{Role: state.CopyDown})
	p.decide()
	p.decide()
	if why := p.Stale("b"); why != "" {
		t.Fatalf("b is stale before the primary was probed again: %s", why)
	}
	p.probe(100)
	if p.Stale("b") == "" {
		t.Error("b is still current")
	}
}

func TestACopyIsCurrentAgainOnlyInStepWithThePrimary(t *testing.T) {
	for name, c := range map[string]struct {
		reading state.Reading
		current bool
	}{
		"in step":              {state.Reading{Role: state.CopyStandby, Followed: 1, Position: at(100)}, true},
		"behind":               {state.Reading{Role: state.CopyStandby, Followed: 1, Position: at(99)}, false},
		"ahead":                {state.Reading{Role: state.CopyStandby, Followed: 1, Position: at(101)}, false},
		"not following":        {state.Reading{Role: state.CopyStandby, Position: at(100)}, false},
		"without a position":   {state.Reading{Role: state.CopyStandby, Followed: 1}, false},
		"without a connection": {state.Reading{Role: state.CopyStandby, Followed: 1, Position: at(100), Condition: standalone}, false},
	} {
		p := newPrimary(t, "b")
		p.holder = Holder{}
		p.report("b", c.reading)
		p.decide()
		p.probe(100)
		p.probe(100)
		if current := p.Stale("b") == ""; current != c.current {
			t.Errorf("a copy that is %s counts as current: %t", name, current)
		}
	}
}

func TestARepeatedMarkWritesNothing(t *testing.T) {
	p := newPrimary(t)
	for i, step := range []struct{ current, writes bool }{{true, false}, {false, true}, {false, false}, {true, true}, {true, false}} {
		c := &state.Change{}
		err := Mark{Service: "db", Node: "b", Current: step.current, Epoch: 1, By: "me"}.Store(p.Config, p.View, state.Time(i+1), c)
		if err != nil || (c.Len() > 0) != step.writes {
			t.Fatalf("step %d makes %d writes, with the error %v", i, c.Len(), err)
		}
		p.store(c)
	}
}

// A mark-current whose answer was lost rests on the record's revision, so only a write voids it.
func TestASynchronousServicesMarkIsAlwaysStored(t *testing.T) {
	s := newSite(t, true)
	for i := range 2 {
		c := &state.Change{}
		if err := (Mark{Service: "db", Node: "b", By: "me"}).Store(s.Config, s.View, 1, c); err != nil || c.Len() == 0 {
			t.Fatalf("mark %d makes %d writes, with the error %v", i+1, c.Len(), err)
		}
		s.store(c)
	}
}

func TestACopyThatIsStartingIsNoReadyStandbyWithoutAScore(t *testing.T) {
	cfg, err := config.Parse("test", []byte(`
cluster: test
nodes: [{name: a, address: 10.0.0.1}, {name: b, address: 10.0.0.2}, {name: c, address: 10.0.0.3}]
domains: [{name: controller, assume_stopped_after: 1m}]
groups: [{name: g, services: [{name: db, ocf: {agent: "heartbeat:Stateful", promotable: true}}]}]
`))
	if err != nil {
		t.Fatal(err)
	}
	s := &site{All(cfg, state.NewView())[0]}
	s.report("a", state.Reading{Role: state.CopyPrimary})
	s.report("b", state.Reading{Role: state.CopyStarting})
	s.write(func(c *state.Change) {
		s.View.Domains.Put(c, s.Service.Domain, state.Domain{Epoch: 1, Holder: "a", Session: session("a")})
		s.View.Replicas.Put(c, "db", state.Replica{Primary: "a", Epoch: 1, Stage: state.Promoted})
		s.View.Attributes.Put(c, state.ScoreKey("b", s.Service), state.Attribute{Value: "-INFINITY"})
	})
	if v := s.Judge("b"); v.Promotable() {
		t.Errorf("got %+v", v)
	}
}
