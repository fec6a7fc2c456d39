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

	allowed bool
	// The next four name a domain that this one must be apart from: one that the node holds, one that it has
	// yet to be rid of, one that is on its way there, and one that would have no node left.
	holds, clearing, arriving, crowds string

	online, restarting bool
	// reported says that Fitness is from the node's present session.
	reported bool
	leaving  bool
	admin    state.Admin
	// gate names the readiness file that is in the way.
	gate string
	// bar keeps the node from every claim, and swactBar only from swacts.
	bar, swactBar string
	// locking says that a lock has been asked for, and has taken nothing yet.
	locking bool
	// passedOver says that the swact under way has another node as its target.
	passedOver bool
	previous   bool
	// preference is the node's place among the domain's nodes, unless the domain spreads. Only then does load count the node's other domains.
	preference, load int
	// listed says that the domain names its nodes.
	listed bool
	// position is the node's place among the config's controllers.
	position int
}

// Standing gathers the facts about one controller.
func (c Cluster) Standing(node string) Standing {
	s := c.standingApartFrom(c.Domain.ApartFrom, node)
	s.crowds = c.crowdedOut(node)
	return s
}

// standingApartFrom gathers the facts that the filters need, as if the domain had to be apart only from the given ones.
func (c Cluster) standingApartFrom(apart []string, node string) Standing {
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
		gate:       c.View.NotReady(node),
		bar:        barAgainst(c.Config, c.View, node, false),
		swactBar:   barAgainst(c.Config, c.View, node, true),
		passedOver: moving && move.To != "" && move.To != node,
		previous:   node == c.previous(),
		position:   slices.Index(controllers, node),
		allowed:    c.Domain.Allows(node),
		listed:     c.Domain.Nodes != nil,
	}
	if c.Config.Spreads(c.Domain) {
		s.previous = node == c.lastActive()
		s.load = c.View.Load(node) - oneIf(c.View.BoundFor(c.Domain.Name) == node)
	} else {
		s.preference = slices.Index(c.nodes(), node)
	}
	for _, other := range apart {
		switch {
		case c.View.Domains.Value(other).Holder == node:
			s.holds = other
		case reported && report.Domains[other].Leftover:
			s.clearing = other
		case c.View.BoundFor(other) == node:
			s.arriving = other
		}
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

// RuledOut reports whether the config's rules keep the domain off the node, however well that is.
func (s Standing) RuledOut() bool { return !s.allowed || s.holds != "" }
