package swact

import (
	"slices"

	"smd/internal/health"
	"smd/internal/replica"
	"smd/internal/state"
)

// Standing is what counts for and against one controller as a domain's active.
// It comes from the store alone, so that every node judges the controller alike.
type Standing struct {
	Node string
	// Barred is the reason of the first filter that rules the node out, if one does.
	Barred string
	state.Fitness
	Score health.Score
	// HeldDown says that the node keeps dying soon after it becomes active.
	HeldDown bool

	// data is the sum of the verdicts on its copies of the domain's promotable services.
	data replica.Verdict

	online, restarting bool
	// reported says that Fitness is from the node's present session.
	reported bool
	leaving  bool
	admin    state.Admin
	// locking says that a lock has been asked for, and has taken nothing yet.
	locking bool
	// passedOver says that the swact under way has another node as its target.
	passedOver bool
	previous   bool
	// position is the node's place among the config's controllers.
	position int
}

// Standing gathers the facts about one controller.
func (c Cluster) Standing(node string) Standing {
	report, reported := c.View.Report(node)
	deaths := c.record().Deaths[node]
	controllers := c.Config.Controllers()
	move, moving := c.moving()
	s := Standing{
		Node:       node,
		Score:      health.ScoreOf(c.Config, c.View, c.Domain.Name, node),
		HeldDown:   deaths.Count >= deathsToHold && c.Now < deaths.At.Add(holdDown),
		data:       c.judgeCopies(node),
		online:     c.View.Online(node),
		restarting: c.View.Sessions.Value(node).Away,
		reported:   reported,
		leaving:    reported && report.Leaving,
		admin:      c.View.Admin(node),
		passedOver: moving && move.To != "" && move.To != node,
		previous:   node == c.previous(),
		position:   slices.Index(controllers, node),
	}
	if reported {
		s.Fitness = report.Domains[c.Domain.Name]
	}
	switch {
	case len(controllers) == 1:
		// The domain has nowhere else to go, so the only controller holds it even while it is locked.
		s.admin = state.Unlocked
	case c.View.LockOnlyWaits(node):
		// A lock that has taken nothing yet must not stand in the way of a failover.
		s.admin = state.Unlocked
		s.locking = true
	}
	s.Barred = s.firstBar()
	return s
}
