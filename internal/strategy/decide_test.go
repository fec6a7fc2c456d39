package strategy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"smd/internal/ha"
	"smd/internal/maintenance"
	"smd/internal/state"
	_ "smd/internal/testenv/seeded"
)

// model is a store with one decider at it, and nodes that do as the test says.
type model struct {
	Cluster
	t rapid.TB
}

func (m *model) commit(c *state.Change) {
	if c.Len() > state.MaxWrites {
		m.t.Fatalf("a change has %d writes, more than a transaction takes", c.Len())
	}
	c.Events = nil
	next := *m.View
	next.Rev++
	m.View = next.With(c)
}

func (m *model) power(node string, on bool) {
	c := &state.Change{}
	id := ha.SessionID(m.View.Rev + 1)
	m.View.Sessions.Delete(c, node)
	if on {
		m.View.Sessions.Put(c, node, state.Session{ID: id})
		m.View.Reports.Put(c, node, state.Report{Session: id})
	}
	m.commit(c)
}

func (m *model) strategy() state.Strategy { return m.View.Strategies.Value(state.Current) }

// settle decides until nothing changes, with every task ending as told, and returns the time to wake at.
func (m *model) settle(outcome func() Outcome) (wake state.Time) {
	for range 5000 {
		before := m.View.Rev
		for i, node := range m.Config.Nodes {
			l := Local{Node: node.Name, Coordinating: i == 0, Work: map[string]WorkStatus{}}
			for _, w := range WorkFor(m.Config, m.View, node.Name) {
				if m.hasLease(node.Name) {
					l.Work[w.ID] = WorkStatus{Outcome: outcome()}
				}
			}
			d := Decide(m.Cluster, l)
			if i == 0 {
				wake = d.Wake
			}
			if d.Change != nil {
				m.commit(d.Change)
			}
		}
		if m.View.Rev == before {
			return wake
		}
	}
	m.t.Fatalf("the decider never stops writing")
	return 0
}

func (m *model) order(verb Verb) error {
	c := &state.Change{}
	err := Execute(m.Cluster, Order{Verb: verb, By: "test"}, c)
	if err == nil {
		m.commit(c)
	}
	return err
}

func newModel(t rapid.TB, c Cluster, text string) *model {
	m := &model{c, t}
	change := &state.Change{}
	for _, n := range c.Config.Nodes {
		m.power(n.Name, true)
	}
	plan, err := Parse("plan", []byte(text), c.Config)
	if err == nil {
		err = Create(m.Cluster, plan, "test", change)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	m.commit(change)
	return m
}

func always(o Outcome) func() Outcome { return func() Outcome { return o } }

// comeToRest lets time alone pass. Whatever is under way must have a time to wake at.
func (m *model) comeToRest(outcome Outcome) {
	for {
		wake := m.settle(always(outcome))
		if s := m.strategy(); s.State != state.Applying && s.State != state.Aborting && s.State != state.ApplyPaused {
			return
		} else if wake <= m.Now {
			m.t.Fatalf("the strategy is %s, and waits without a deadline: %+v", s.State, s.Steps)
		}
		m.Now = wake
	}
}

func randomPlan(t *rapid.T) string {
	var steps []string
	for i := range rapid.IntRange(1, 3).Draw(t, "steps") {
		step := fmt.Sprintf("{name: s%d, run: [x], timeout: 1m", i)
		for _, keys := range [][]string{
			{"", ", undo: [y]", ", undo: {reboot: true}"}, {"", ", retries: 1"}, {"", ", on_failure: pause"},
			{"", ", on_interrupt: retry", ", on_interrupt: pause"}, {"", ", poll: {command: [z], success: ok}"},
		} {
			step += rapid.SampledFrom(keys).Draw(t, "key")
		}
		steps = append(steps, step+"}")
	}
	return fmt.Sprintf("{name: p, stages: [{name: a, nodes: all, parallel: %d, steps: [%s]}]}", rapid.IntRange(1, 3).Draw(t, "parallel"), strings.Join(steps, ", "))
}

// After any history, time alone ends a strategy even if no task ever answers, and it can then be deleted.
func TestNoHistoryIsADeadEnd(t *testing.T) {
	start := Cluster{Config: cluster(t), View: state.NewView(), Now: 1}
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t, start, randomPlan(t))
		for range rapid.IntRange(0, 15).Draw(t, "events") {
			switch verb := rapid.SampledFrom([]Verb{Apply, Apply, Abort, Retry, Skip, "power", "wait"}).Draw(t, "event"); verb {
			case "power":
				m.power(rapid.SampledFrom([]string{"controller-1", "witness"}).Draw(t, "node"), rapid.Bool().Draw(t, "on"))
			case "wait":
				m.Now = m.Now.Add(rapid.SampledFrom([]time.Duration{time.Second, 20 * time.Second, 2 * time.Minute}).Draw(t, "time"))
			default:
				offered := slices.Contains(Verbs(m.strategy()), verb) || verb == Abort
				if err := m.order(verb); offered && err != nil {
					t.Fatalf("%s was refused: %v", verb, err)
				}
			}
			m.settle(func() Outcome {
				return rapid.SampledFrom([]Outcome{Ongoing, Ongoing, Succeeded, Succeeded, Failed, Interrupted}).Draw(t, "outcome")
			})
		}
		m.comeToRest(Ongoing)
		if err := m.order(Delete); err != nil {
			t.Fatal(err)
		}
	})
}

func TestManyOwedUndosFitInTransactions(t *testing.T) {
	items := strings.Repeat("v, ", state.MaxWrites) + "v"
	m := newModel(t, Cluster{Config: cluster(t), View: state.NewView(), Now: 1},
		"{name: p, stages: [{name: a, nodes: [witness], for_each: ["+items+"], steps: [{name: s, run: [x], undo: [y]}]}]}")
	for _, verb := range []Verb{Apply, Abort, Skip} {
		if err := m.order(verb); err != nil {
			t.Fatal(err)
		}
		m.comeToRest(Succeeded)
		m.power("witness", false)
		if owes := UndoOwed(m.strategy()); owes != (verb == Abort) {
			t.Fatalf("after %s, owing is %t", verb, owes)
		}
	}
}

func TestAnAbortAsksOnlyOnceToLockANodeThatOwesAnUndo(t *testing.T) {
	m := newModel(t, Cluster{Config: cluster(t), View: state.NewView(), Now: 1},
		"{name: p, stages: [{name: a, nodes: [witness], steps: [{name: s, run: [x], undo: [y]}]}]}")
	if err := m.order(Apply); err != nil {
		t.Fatal(err)
	}
	m.comeToRest(Succeeded)
	m.power("witness", false)
	if err := m.order(Abort); err != nil {
		t.Fatal(err)
	}
	m.Now = m.Now.Add(returnTime)
	m.commit(Decide(m.Cluster, Local{Coordinating: true}).Change)

	// The lock fails before the strategy's next round.
	first := m.View.Locks.Value("witness")
	change := &state.Change{}
	if _, err := m.maintenance().Withdraw("witness", first.ID, maintenance.Caller{Name: "test"}, change); err != nil {
		t.Fatal(err)
	}
	m.commit(change)
	m.comeToRest(Succeeded)
	if last := m.View.Locks.Value("witness"); last.ID != first.ID || m.strategy().State != state.Aborted {
		t.Errorf("the strategy is %s, and the lock is %+v", m.strategy().State, last)
	}
}
