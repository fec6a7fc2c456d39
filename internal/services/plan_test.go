package services

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"smd/internal/config"
	"smd/internal/driver"
	_ "smd/internal/testenv/seeded"
)

// drawGraph draws services whose edges point only at earlier ones, so there is no cycle.
func drawGraph(t *rapid.T) *Graph {
	var specs []*config.Service
	for i := range rapid.IntRange(1, 12).Draw(t, "services") {
		s := &config.Service{Name: fmt.Sprint("s", i), Domain: "d", Exec: &config.Exec{}}
		if rapid.IntRange(0, 4).Draw(t, "kind") == 0 {
			s.Exec = nil
			s.OCF = &config.OCF{Promotable: true}
		}
		for _, earlier := range specs {
			switch rapid.IntRange(0, 7).Draw(t, "edge") {
			case 0:
				s.Needs = append(s.Needs, earlier.Name)
			case 1:
				s.After = append(s.After, earlier.Name)
			}
		}
		specs = append(specs, s)
	}
	return NewGraph(rapid.Permutation(specs).Draw(t, "order"))
}

// node carries plans out, with actions that end in any order.
type node struct {
	*Graph
	instances []Instance
	intents   []Intent
	limit     int
}

func (n *node) plan(t *rapid.T) (busy []int) {
	for i, d := range Plan(n.Graph, n.instances, n.intents, n.limit) {
		n.instances[i].StopReason = d.StopReason
		switch d.Action {
		case driver.Start, driver.Promote:
			n.checkStart(t, i)
			n.instances[i].Phase = Starting
		case driver.Stop, driver.Demote:
			n.checkStop(t, i)
			n.instances[i].Phase = Stopping
		}
	}
	starting := 0
	for i, in := range n.instances {
		if in.Phase == Starting {
			starting++
		}
		if in.Phase == Starting || in.Phase == Stopping {
			busy = append(busy, i)
		}
	}
	if n.limit > 0 && starting > n.limit {
		t.Fatalf("%d starts at once, with a limit of %d", starting, n.limit)
	}
	return busy
}

func (n *node) checkStart(t *rapid.T, i int) {
	for _, need := range n.Vertices[i].Needs {
		if n.instances[need].Phase != Up {
			t.Fatalf("vertex %d starts without its need %d", i, need)
		}
	}
	for _, first := range n.Vertices[i].StartAfter {
		if n.instances[first].Phase != Up && n.runnable(first) {
			t.Fatalf("vertex %d starts before %d, which is coming up", i, first)
		}
	}
}

func (n *node) checkStop(t *rapid.T, i int) {
	for j, v := range n.Vertices {
		if slices.Contains(v.Needs, i) && n.instances[j].Phase != Down {
			t.Fatalf("vertex %d stops under %d, which needs it", i, j)
		}
	}
}

func (n *node) runnable(i int) bool {
	return n.intents[i].Run && !slices.ContainsFunc(n.Vertices[i].Needs, func(need int) bool { return !n.runnable(need) })
}

func (n *node) finish(i int) {
	if n.instances[i].Phase == Starting {
		n.instances[i].Phase = Up
	} else {
		n.instances[i] = Instance{Phase: Down}
	}
}

func TestPlansKeepTheOrderAndReachWhatIsWanted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGraph(t)
		size := len(g.Vertices)
		n := &node{Graph: g, instances: make([]Instance, size), intents: make([]Intent, size), limit: rapid.IntRange(0, 3).Draw(t, "limit")}
		for i := range size {
			n.instances[i].Phase = Down
			n.intents[i] = Intent{Run: true, Why: "unwanted"}
		}
		for range rapid.IntRange(0, 60).Draw(t, "steps") {
			busy := n.plan(t)
			i := rapid.IntRange(0, size-1).Draw(t, "vertex")
			switch event := rapid.IntRange(0, 5).Draw(t, "event"); {
			case event == 0:
				n.intents[i].Run = !n.intents[i].Run
			case event == 1 && n.instances[i].Phase == Up:
				n.instances[i].StopReason = "failed"
			case len(busy) > 0:
				n.finish(busy[i%len(busy)])
			}
		}
		for busy, rounds := n.plan(t), 0; len(busy) > 0; busy = n.plan(t) {
			rounds++
			if rounds > 4*size {
				t.Fatal("the plan does not come to rest")
			}
			n.finish(busy[0])
		}
		for i, in := range n.instances {
			if (in.Phase == Up) != n.runnable(i) || in.StopReason != "" {
				t.Fatalf("vertex %d ends as %+v, but runnable is %t", i, in, n.runnable(i))
			}
		}
	})
}

func TestAStopIsAcceptedFromEveryState(t *testing.T) {
	g := NewGraph([]*config.Service{{Name: "db", Exec: &config.Exec{}}})
	for _, phase := range []Phase{Starting, Checking, Up, Stuck} {
		if d := Plan(g, []Instance{{Phase: phase}}, []Intent{{Why: "stopped"}}, 0)[0]; d.Action != driver.Stop {
			t.Errorf("phase %d gives %+v", phase, d)
		}
	}
}
