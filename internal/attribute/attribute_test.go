package attribute

import (
	"fmt"
	"strings"
	"testing"

	"smd/internal/config"
	"smd/internal/state"
)

const testConfig = `
cluster: test
nodes:
  - {name: a, address: 192.0.2.1, vars: {db_ip: 192.0.2.1, odd: "$(id)", n: one}}
  - {name: b, address: 192.0.2.2, vars: {n: two}}
  - {name: w, address: 192.0.2.3, witness: true}
domains: [{name: controller, assume_stopped_after: 1m}]
groups:
  - name: main
    services:
      - {name: db, ocf: {agent: "test:db", promotable: true}}
      - {name: disk, ocf: {agent: "test:disk", promotable: true, instance: "disk-${node.n}"}}
`

type fixture struct {
	Cluster
	t *testing.T
}

// newFixture is node a, with both controllers online.
func newFixture(t *testing.T) *fixture {
	cfg, err := config.Parse("the test's config", []byte(testConfig))
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Cluster{Config: cfg, View: state.NewView(), Node: "a", Boot: "first"}, t}
	f.boot("a", "first")
	f.boot("b", "first")
	return f
}

func (f *fixture) write(fill func(*state.Change)) {
	c := &state.Change{}
	fill(c)
	next := *f.View
	next.Rev++
	f.View = next.With(c)
}

func (f *fixture) boot(node, boot string) {
	f.write(func(c *state.Change) {
		f.View.Sessions.Put(c, node, state.Session{ID: 1, Identity: state.Identity{Boot: boot}})
	})
}

// try makes a call of the service db, unless it names another, and stores its change.
func (f *fixture) try(call Call) (value string, writes int, err error) {
	if call.Service == "" {
		call.Service = "db"
	}
	f.write(func(c *state.Change) {
		value, err = f.Do(call, c)
		writes = c.Len()
	})
	return value, writes, err
}

func (f *fixture) expect(call Call, wantValue string, wantWrites int) {
	f.t.Helper()
	if value, writes, err := f.try(call); value != wantValue || writes != wantWrites || err != nil {
		f.t.Errorf("%+v gave %q with %d writes and the error %v, not %q with %d", call, value, writes, err, wantValue, wantWrites)
	}
}

func TestARepeatWritesNothing(t *testing.T) {
	for _, node := range []string{"a", "b", state.WholeCluster} {
		f := newFixture(t)
		f.expect(Call{Verb: Get, Node: node, Name: "x"}, "", 0)
		f.expect(Call{Verb: Set, Node: node, Name: "x", Value: "STREAMING|SYNC"}, "STREAMING|SYNC", 1)
		f.Node = "b"
		f.expect(Call{Verb: Set, Node: node, Name: "x", Value: "STREAMING|SYNC"}, "STREAMING|SYNC", 0)
		f.expect(Call{Verb: Get, Node: node, Name: "x"}, "STREAMING|SYNC", 0)
		f.expect(Call{Verb: Delete, Node: node, Name: "x"}, "", 1)
		f.expect(Call{Verb: Delete, Node: node, Name: "x"}, "", 0)
		if f.View.Attributes.Len() != 0 {
			t.Error("a record is left")
		}
	}
}

func TestAnyCallThatTouchesAScoreShowsThatTheServiceHasScores(t *testing.T) {
	for _, call := range []Call{{Verb: Get}, {Verb: Delete}, {Verb: Set, Value: "-INFINITY"}} {
		f := newFixture(t)
		call.Node = "b"
		call.Name = "master-db"
		f.expect(call, call.Value, 1)
		f.expect(call, call.Value, 0)
		db, _ := f.Config.Service("db")
		if score, set := f.View.Score("b", db); !f.View.Scored(db, f.Config.Controllers()) || set != (call.Verb == Set) || score > 0 {
			t.Errorf("after %s, the service has no scores, or b has %d", call.Verb, score)
		}
	}
}

func TestAScoreIsFoundUnderAnInstanceNameOfTheNodesOwn(t *testing.T) {
	f := newFixture(t)
	f.expect(Call{Verb: Set, Service: "disk", Node: "b", Name: "master-disk-one", Value: "7"}, "7", 1)
	if disk, _ := f.Config.ForNode("b").Service("disk"); f.View.Attribute(state.ScoreKey("b", disk)) != "7" {
		t.Error("the score is not there")
	}
}

func TestWhatLastsUntilARebootGoesWithIt(t *testing.T) {
	f := newFixture(t)
	passing := Call{Verb: Set, Node: "b", Name: "master-db", Value: "1", UntilReboot: true}
	f.expect(passing, "1", 1)
	f.expect(Call{Verb: Set, Node: "b", Name: "lasting", Value: "2"}, "2", 1)
	f.write(func(c *state.Change) { f.View.Sessions.Delete(c, "b") })
	f.expect(Call{Verb: Get, Node: "b", Name: "master-db"}, "", 0)
	f.boot("b", "first")
	f.expect(Call{Verb: Get, Node: "b", Name: "master-db"}, "1", 0)
	f.boot("b", "second")
	f.expect(Call{Verb: Get, Node: "b", Name: "master-db"}, "", 0)
	f.expect(Call{Verb: Get, Node: "b", Name: "lasting"}, "2", 0)
	f.expect(passing, "1", 1)
}

func TestVarsAreTheDefaultsOfLastingAttributes(t *testing.T) {
	f := newFixture(t)
	f.expect(Call{Verb: Get, Node: "a", Name: "db_ip"}, "192.0.2.1", 0)
	f.expect(Call{Verb: Get, Node: "a", Name: "db_ip", UntilReboot: true}, "", 0)
	f.expect(Call{Verb: Get, Node: "a", Name: "odd"}, "", 0)
}

func TestAValueThatCouldRunACommandIsNeitherWrittenNorRead(t *testing.T) {
	everywhere := []string{"$(id)", "`id`", "a;b", "a&b", "a\nb", "a'b", `a"b`, `a\b`, "a[0]", "a>b", "%s", "*", "(id)", "é", strings.Repeat("a", MaxValue+1)}
	for _, c := range []struct {
		call Call
		bad  []string
	}{
		{Call{Name: "x"}, append([]string{"a b"}, everywhere...)},
		{Call{Name: "x", Private: true}, append([]string{"a|b"}, everywhere...)},
		{Call{Name: "master-db"}, append([]string{"high", "1|2"}, everywhere...)},
	} {
		for _, value := range c.bad {
			f := newFixture(t)
			call := c.call
			call.Verb = Set
			call.Node = "b"
			call.Value = value
			if _, writes, err := f.try(call); err == nil || writes != 0 {
				t.Errorf("%+v was written", call)
			}
			target, _ := f.find(Call{Service: "db", Node: "b", Name: call.Name})
			f.write(func(c *state.Change) { f.View.Attributes.Put(c, target.key, state.Attribute{Value: value, By: "b"}) })
			call.Verb = Get
			if got, _, _ := f.try(call); got != "" {
				t.Errorf("a forged %q reached the agent", got)
			}
		}
	}
}

func TestAttributesAreBoundedAndScoresStillFit(t *testing.T) {
	f := newFixture(t)
	f.expect(Call{Verb: Set, Node: "a", Name: "master-db", Value: "1"}, "1", 1)
	for i := range MaxPerService {
		f.expect(Call{Verb: Set, Node: "a", Name: fmt.Sprint("x", i), Value: "1"}, "1", 1)
	}
	if _, _, err := f.try(Call{Verb: Set, Node: "a", Name: "more", Value: "1"}); err == nil {
		t.Error("a service went past its limit")
	}
	f.expect(Call{Verb: Set, Node: "a", Name: "x0", Value: "2"}, "2", 1)
	f.expect(Call{Verb: Set, Service: "disk", Node: "a", Name: "more", Value: "1"}, "1", 1)
	f.write(func(c *state.Change) {
		for i := range MaxInAll {
			f.View.Attributes.Put(c, state.OnNode("w", fmt.Sprint(i)), state.Attribute{Value: "1"})
		}
	})
	if _, _, err := f.try(Call{Verb: Set, Node: "b", Name: "more", Value: "1"}); err == nil {
		t.Error("the cluster went past its limit")
	}
	f.expect(Call{Verb: Set, Node: "b", Name: "master-db", Value: "1"}, "1", 1)
}

func TestCallsThatNameNothingAreRefused(t *testing.T) {
	f := newFixture(t)
	for _, call := range []Call{
		{Verb: Get, Node: "c", Name: "x"}, {Verb: Get, Service: "gone", Node: "a", Name: "x"}, {Verb: Get, Node: "a"},
		{Verb: Set, Node: "a", Name: "score/db", Value: "1"}, {Verb: "add", Node: "a", Name: "x"},
	} {
		if _, _, err := f.try(call); err == nil {
			t.Errorf("%+v was accepted", call)
		}
	}
}

func TestACopyIsPromotedOnlyInItsOwnEpoch(t *testing.T) {
	f := newFixture(t)
	db, _ := f.Config.Service("db")
	for epoch, want := range map[uint64]Role{3: Promoted, 4: Unpromoted} {
		f.write(func(c *state.Change) {
			f.View.Domains.Put(c, db.Domain, state.Domain{Holder: "b", Session: 1, Epoch: epoch})
			f.View.Replicas.Put(c, "db", state.Replica{Primary: "b", Epoch: 3, Stage: state.Promoted})
			f.View.Services.Put(c, state.OnNode("b", "db"), state.ServiceReport{State: state.EnabledActive})
		})
		if got := f.Members(db); len(got) != 2 || got[0].Role != Stopped || got[1].Role != want {
			t.Errorf("in epoch %d: %+v", epoch, got)
		}
	}
}

func TestStandbysArePointedOnlyAtAController(t *testing.T) {
	f := newFixture(t)
	f.expect(Call{Verb: Get, Node: "b", Name: "db_mysql_master_IP"}, "192.0.2.2", 0)
	for value, want := range map[string]bool{"b": true, "192.0.2.2|binlog.000001|4": true, "two": true, "w": false, "192.0.2.3|binlog.000001|4": false} {
		f.write(func(c *state.Change) {
			f.View.Attributes.Put(c, state.OnNode(state.WholeCluster, "db_REPL_INFO"), state.Attribute{Value: value})
		})
		if got, _, _ := f.try(Call{Verb: Get, Node: state.WholeCluster, Name: "db_REPL_INFO"}); (got == value) != want {
			t.Errorf("%q reads as %q", value, got)
		}
	}
}
