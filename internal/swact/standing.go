package swact

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/health"
	"smd/internal/state"
)

const (
	// soonAfter is how young an activation must be for the node's death to count against it.
	soonAfter = 2 * time.Minute
	// deathsToHold such deaths in a row hold a node down for holdDown.
	deathsToHold = 3
	holdDown     = 30 * time.Minute
)

// Cluster is what every decision about a domain starts from.
type Cluster struct {
	Config *config.Config
	View   *state.View
	Now    state.Time
	Domain config.Domain
}

// Standing is how fit a controller is to take the domain.
type Standing struct {
	Node string
	// Barred says why the node cannot take the domain at all.
	Barred string
	state.Fitness
	Score    health.Score
	HeldDown bool
}

func (c Cluster) record() state.Domain { return c.View.Domains.Value(c.Domain.Name) }

func (c Cluster) swact() state.Swact { return c.View.Swacts.Value(c.Domain.Name) }

// Standing judges one controller by what is stored, so that every node judges it alike.
func (c Cluster) Standing(node string) Standing {
	report, reported := c.View.Report(node)
	deaths := c.record().Deaths[node]
	s := Standing{
		Node:     node,
		Score:    health.ScoreOf(c.Config, c.View, c.Domain.Name, node),
		HeldDown: deaths.Count >= deathsToHold && c.Now < deaths.At.Add(holdDown),
	}
	if reported {
		s.Fitness = report.Domains[c.Domain.Name]
	}
	admin := c.View.Admin(node)
	if len(c.Config.Controllers()) == 1 {
		admin = state.Unlocked
	} else if admin == state.Locking && !c.View.Locks.Value(node).Evict {
		// A lock that has taken nothing yet must not stand in the way of a failover.
		admin, s.Behind = state.Unlocked, "it is being locked"
	}
	switch {
	case c.View.Sessions.Value(node).Away:
		s.Barred = "its daemon is restarting"
	case !c.View.Online(node):
		s.Barred = "it is offline"
	case admin != state.Unlocked:
		s.Barred = "it is " + string(admin)
	case !reported:
		s.Barred = "it has only just joined"
	case report.Leaving:
		s.Barred = "it is shutting down"
	case s.Probing:
		s.Barred = "it is still looking for leftover services"
	case s.Unclean != "":
		s.Barred = s.Unclean
	}
	return s
}

// Ranking lists the controllers other than except, the best first and the barred last.
func (c Cluster) Ranking(except string) []Standing {
	var all []Standing
	for _, node := range c.Config.Controllers() {
		if node != except {
			all = append(all, c.Standing(node))
		}
	}
	slices.SortStableFunc(all, func(a, b Standing) int {
		return cmp.Or(
			falseFirst(a.Barred != "", b.Barred != ""),
			falseFirst(a.Behind != "", b.Behind != ""),
			falseFirst(a.HeldDown, b.HeldDown),
			a.compare(b),
		)
	})
	return all
}

// Standbys names the controllers that could take over from the active now.
func (c Cluster) Standbys() []string {
	var names []string
	for _, s := range c.Ranking(c.View.Active(c.Domain.Name)) {
		if s.Barred == "" {
			names = append(names, s.Node)
		}
	}
	return names
}

// compare is negative if s would serve clients better than other. A node that
// they cannot reach serves nobody, so its checks count before its score.
func (s Standing) compare(other Standing) int {
	return cmp.Or(cmp.Compare(s.FailingChecks, other.FailingChecks), cmp.Compare(s.Score.Lost, other.Score.Lost))
}

// noBetter says why moving from active to s would not help, or nothing if it would.
func (s Standing) noBetter(active Standing) string {
	switch {
	case s.Barred != "":
		return fmt.Sprintf("%s cannot take over: %s", s.Node, s.Barred)
	case s.Behind != "":
		return fmt.Sprintf("%s is not ready: %s", s.Node, s.Behind)
	case s.HeldDown:
		return s.Node + " is held down: it keeps dying soon after it becomes active"
	case s.compare(active) >= 0:
		return fmt.Sprintf("%s is no better: %s", s.Node, s.flaw())
	}
	return ""
}

func (s Standing) flaw() string {
	switch {
	case s.FailingChecks > 0:
		return s.Unreachable
	case s.Score.Lost > 0:
		return s.Score.Causes[0] + " has spent its restart budget there"
	}
	return "the same critical services would run there"
}

// recoveries returns the recovery swacts that count against the budget now.
func (c Cluster) recoveries() []state.Time {
	return slices.DeleteFunc(slices.Clone(c.record().Recoveries), func(at state.Time) bool {
		return c.Now >= at.Add(c.Domain.Swact.Window)
	})
}

// SwactsLeft is what remains of the budget for recovery swacts.
func (c Cluster) SwactsLeft() int { return max(0, c.Domain.Swact.Budget-len(c.recoveries())) }

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
