package sim

import (
	"fmt"
	"slices"
	"time"

	"smd/internal/state"
)

// placementJudge checks the rules of placement. A rule binds each epoch that was claimed while it was in the config.
type placementJudge struct {
	// claimedApart holds, for each epoch, the domains that it had to be apart from when it was claimed.
	claimedApart map[epochOf][]string
	// failbacks holds the true times of each domain's optional moves.
	failbacks map[string][]time.Duration
}

type epochOf struct {
	domain string
	epoch  uint64
}

func (j *judge) storedPlacement(w *World, before, after *state.View) {
	if j.claimedApart == nil {
		j.placementJudge = placementJudge{claimedApart: map[epochOf][]string{}, failbacks: map[string][]time.Duration{}}
	}
	for _, d := range w.Config.Domains {
		record := after.Domains.Value(d.Name)
		if record.Holder != "" && record.Epoch != before.Domains.Value(d.Name).Epoch {
			j.claimedApart[epochOf{d.Name, record.Epoch}] = d.ApartFrom
			if !d.Allows(record.Holder) {
				j.fail("%s claims domain %s, and is not among its nodes", record.Holder, d.Name)
			}
		}
		s := after.Swacts.Value(d.Name)
		began := s.ID != before.Swacts.Value(d.Name).ID && s.Cause == state.Planned && s.By == ""
		inTheWay := slices.ContainsFunc(d.ApartFrom, func(name string) bool {
			other, _ := w.Config.Domain(name)
			active := after.Active(name)
			return active == "" || active == s.From || !other.Allows(active)
		})
		evicted := after.Admin(s.From) != state.Unlocked || (began && (w.Node(s.From).toldToLeave || w.Node(s.From).unready(w.Config).Obstacle != ""))
		if began && d.Allows(s.From) && !inTheWay && !evicted {
			times := append(j.failbacks[d.Name], w.Now)
			j.failbacks[d.Name] = times
			if n := len(times) - 1 - d.Swact.Budget; n >= 0 && w.Now-times[n] < d.Swact.Window*9/10 {
				j.fail("domain %s had more than %d failbacks within %s", d.Name, d.Swact.Budget, d.Swact.Window)
			}
		}
	}
}

// startedApart checks a start against what really runs on the same machine.
func (j *judge) startedApart(n *Node, p *program) {
	own := epochOf{p.spec.Domain, p.epoch}
	for _, q := range n.programs {
		other := epochOf{q.spec.Domain, q.epoch}
		if p.exclusive() && q.exclusive() && slices.Contains(j.claimedApart[own], other.domain) && slices.Contains(j.claimedApart[other], own.domain) {
			j.fail("%s runs both %s and %s, whose domains must be apart", n.Name, p.spec.Name, q.spec.Name)
		}
	}
}

// placedByTheRules returns nil if no domain is still where a change of the rules has left it.
func (w *World) placedByTheRules() error {
	truth := w.Truth()
	for _, d := range w.Config.Domains {
		active := truth.Active(d.Name)
		if !d.Allows(active) || slices.ContainsFunc(d.ApartFrom, func(other string) bool { return truth.Active(other) == active }) {
			return fmt.Errorf("domain %s is left on %s, against the rules", d.Name, active)
		}
	}
	return nil
}
