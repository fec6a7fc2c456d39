package core

import (
	"fmt"
	"slices"
	"testing"

	"smd/internal/config"
	"smd/internal/ha"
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

// Allocations stand for the time before the first kill, which a busy machine cannot measure.
func TestManyDomainsDelayNoKill(t *testing.T) {
	cost := func(domains int) float64 {
		return testing.AllocsPerRun(1, func() {
			g := New(Options{})
			for i := range 1000 {
				u := g.unit(fmt.Sprint(i))
				u.spec.Service = config.Service{Name: fmt.Sprint(i), Domain: fmt.Sprint(i % domains), Needs: []string{fmt.Sprint(i - domains)}, Exec: &config.Exec{}}
				u.spec.Epoch = 1
				g.markStarted(u)
			}
			g.evictClosed(ha.ErrLapsed)
		})
	}
	if one, many := cost(1), cost(config.MaxDomains); many > 2*one {
		t.Errorf("the same services take %v allocations in one domain, and %v in many", one, many)
	}
}
