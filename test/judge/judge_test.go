package judge

import (
	"testing"
	"time"

	"smd/internal/sys/clock"
)

func db(node string, epoch uint64, from, to clock.Instant) Span {
	return Span{What: "db", Node: node, Epoch: epoch, From: from, To: to}
}

func everywhere(s Span) Span { s.Everywhere = true; return s }

func TestOverlaps(t *testing.T) {
	for name, tc := range map[string]struct {
		spans  []Span
		pauses []Pause
		want   time.Duration
	}{
		"a handover":                  {spans: []Span{db("a", 1, 10, 20), db("b", 2, 20, 30)}},
		"one nanosecond too early":    {spans: []Span{db("b", 2, 19, 30), db("a", 1, 10, 20)}, want: 1},
		"one inside the other":        {spans: []Span{db("a", 1, 10, 90), db("b", 2, 20, 30)}, want: 10},
		"twice on one node":           {spans: []Span{db("a", 1, 10, 25), db("a", 1, 20, 30)}, want: 5},
		"different services":          {spans: []Span{db("a", 1, 10, 30), {What: "web", Node: "b", From: 10, To: 30}}},
		"all-active on two nodes":     {spans: []Span{everywhere(db("a", 0, 10, 30)), everywhere(db("b", 0, 10, 30))}},
		"all-active twice on a node":  {spans: []Span{everywhere(db("a", 0, 10, 30)), everywhere(db("a", 0, 28, 40))}, want: 2},
		"the old node is paused":      {spans: []Span{db("a", 1, 10, 40), db("b", 2, 20, 50)}, pauses: []Pause{{"a", 15, 45}}},
		"it runs on after the pause":  {spans: []Span{db("a", 1, 10, 48), db("b", 2, 20, 50)}, pauses: []Pause{{"a", 15, 45}}, want: 3},
		"another node's pause counts": {spans: []Span{db("a", 1, 10, 40), db("b", 2, 20, 50)}, pauses: []Pause{{"c", 0, 99}}, want: 20},
	} {
		var got time.Duration
		for _, o := range Overlaps(tc.spans, tc.pauses) {
			got += o.Length
		}
		if got != tc.want {
			t.Errorf("%s: overlap of %d, want %d", name, got, tc.want)
		}
	}
}

func TestEpochsMustGrowFromNodeToNode(t *testing.T) {
	for name, tc := range map[string]struct {
		second Span
		want   int
	}{
		"a restart":      {db("a", 2, 30, 40), 0},
		"a move":         {db("b", 3, 30, 40), 0},
		"a shared epoch": {db("b", 2, 30, 40), 1},
		"a lower epoch":  {db("a", 1, 30, 40), 1},
	} {
		if got := BadEpochs([]Span{tc.second, db("a", 2, 10, 20)}, nil); len(got) != tc.want {
			t.Errorf("%s: %q, want %d findings", name, got, tc.want)
		}
	}
}

func TestAnAnswerIsStaleOnlyIfAskedForAfterANewerOne(t *testing.T) {
	answers := []Answer{{"a", 1, 1, 2}, {"b", 2, 10, 11}, {"a", 1, 3, 12}, {"a", 1, 13, 14}}
	if got := StaleAnswers(answers, nil); len(got) != 1 || got[0].Sent != 13 {
		t.Errorf("stale answers: %v, want the last alone", got)
	}
}

func TestOutage(t *testing.T) {
	answers := []Answer{{Received: 1}, {Received: 50}, {Received: 70}, {Received: 72}}
	for _, tc := range [][3]clock.Instant{{55, 75, 20}, {71, 75, 3}, {55, 200, 128}, {0, 75, 49}} {
		if got := Outage(answers, tc[0], tc[1]); got != time.Duration(tc[2]) {
			t.Errorf("outage from %d to %d: %d, want %d", tc[0], tc[1], got, tc[2])
		}
	}
}
