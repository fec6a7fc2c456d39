package core

import (
	"slices"
	"testing"

	"smd/internal/config"
)

func TestTheStopOrderIsTheConfigsAndOtherwiseTheLatestFirst(t *testing.T) {
	for name, c := range map[string]struct {
		started []config.Service
		want    []string
	}{
		"no ties":        {[]config.Service{{Name: "a"}, {Name: "b"}}, []string{"b", "a"}},
		"a late need":    {[]config.Service{{Name: "a", Needs: []string{"c"}}, {Name: "b", After: []string{"c"}}, {Name: "c"}}, []string{"b", "a", "c"}},
		"stop_after":     {[]config.Service{{Name: "a"}, {Name: "b", Needs: []string{"unknown"}, StopAfter: []string{"unknown", "a"}}}, []string{"a", "b"}},
		"through a gap":  {[]config.Service{{Name: "a", Needs: []string{"gap"}}, {Name: "gap", Needs: []string{"b"}}, {Name: "b"}}, []string{"a", "b"}},
		"of two configs": {[]config.Service{{Name: "a", Needs: []string{"b"}}, {Name: "b", Needs: []string{"a"}}}, []string{"a", "b"}},
	} {
		g := New(Options{})
		for _, s := range c.started {
			g.unit(s.Name).spec.Service = s
			g.markStarted(g.unit(s.Name))
		}
		var got []string
		for _, u := range g.inStopOrder(func(u *unit) bool { return u.spec.Service.Name != "gap" }) {
			got = append(got, u.spec.Service.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
