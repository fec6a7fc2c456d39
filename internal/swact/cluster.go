package swact

import (
	"cmp"
	"slices"

	"smd/internal/config"
	"smd/internal/state"
)

// Cluster is what every decision about a domain starts from.
type Cluster struct {
	Config *config.Config
	View   *state.View
	Now    state.Time
	Domain config.Domain
}

func (c Cluster) record() state.Domain { return c.View.Domains.Value(c.Domain.Name) }

func (c Cluster) swact() state.Swact { return c.View.Swacts.Value(c.Domain.Name) }

// recoveries returns the recovery swacts that count against the budget now.
func (c Cluster) recoveries() []state.Time { return c.recent(c.record().Recoveries) }

// recent keeps the times that are within the window of the domain's budget.
func (c Cluster) recent(times []state.Time) []state.Time {
	return slices.DeleteFunc(slices.Clone(times), func(at state.Time) bool {
		return c.Now >= at.Add(c.Domain.Swact.Window)
	})
}

// SwactsLeft is what remains of the budget for recovery swacts.
func (c Cluster) SwactsLeft() int { return max(0, c.Domain.Swact.Budget-len(c.recoveries())) }

// of returns the same cluster, for another domain.
func (c Cluster) of(domain string) Cluster {
	c.Domain, _ = c.Config.Domain(domain)
	return c
}

// nodes names the controllers that may run the domain, the preferred first.
func (c Cluster) nodes() []string { return c.Config.NodesOf(c.Domain) }

// lastActive is empty before the first activation.
func (c Cluster) lastActive() string { return cmp.Or(c.record().Holder, c.record().Previous) }

// previous is the last active. Before there was one, it is the first of the domain's nodes.
func (c Cluster) previous() string { return cmp.Or(c.lastActive(), c.nodes()[0]) }

// leaving returns the swact that is taking the domain away from its present epoch, if there is one.
func (c Cluster) leaving() (state.Swact, bool) {
	s := c.swact()
	return s, s.Leaves(c.record().Epoch)
}

// moving returns the swact for which the active is stopping, or has stopped, if there is one.
func (c Cluster) moving() (state.Swact, bool) {
	s, leaving := c.leaving()
	return s, leaving && s.Phase == state.Stopping
}
