package swact

import (
	"cmp"
	"fmt"
	"slices"

	"smd/internal/state"
)

// This file alone says who should be active. Failovers, recovery swacts,
// planned swacts, locks and explanations all go through its two lists.

// A filter says why a node cannot take the domain at all, or nothing if it can.
type filter func(Standing) string

// filters are asked in order, and the first answer is the node's reason.
var filters = []filter{mustBeAllowed, mustBeOnline, mustBeUnlocked, mustBeStaying, mustBeReady, mustHaveNoBar, mustBeApart, mustBeClean, mustHaveTheData}

func mustBeAllowed(s Standing) string {
	if !s.allowed {
		return "it is not among the domain's nodes"
	}
	return ""
}

func mustBeApart(s Standing) string {
	switch {
	case s.holds != "":
		return "it holds " + s.holds + ", which must be apart"
	case s.clearing != "":
		return "it is not yet rid of " + s.clearing + ", which must be apart"
	}
	return ""
}

func mustBeOnline(s Standing) string {
	switch {
	case s.restarting:
		return "its daemon is restarting"
	case !s.online:
		return "it is offline"
	}
	return ""
}

func mustBeUnlocked(s Standing) string {
	if s.admin != state.Unlocked {
		return "it is " + string(s.admin)
	}
	return ""
}

func mustBeStaying(s Standing) string {
	if s.leaving {
		return "it is shutting down"
	}
	return ""
}

func mustBeReady(s Standing) string {
	if s.gate != "" {
		return "it is not ready: " + s.gate
	}
	return ""
}

func mustHaveNoBar(s Standing) string { return s.bar }

func mustBeClean(s Standing) string {
	switch {
	case !s.reported:
		return "it has only just joined"
	case s.Probing:
		return "it is still looking for leftover services"
	}
	return s.Unclean
}

// A copy that has yet to be measured only keeps its node from the claim itself.
func mustHaveTheData(s Standing) string {
	if s.data.Measuring {
		return ""
	}
	return s.data.Bar
}

// A weight says what a comparator means for a swact, which moves a domain that has an active.
// A failover has no such choice, and takes the first node that passes the filters.
type weight int

const (
	// ordersOnly puts nodes in order, and neither calls for a swact nor holds one back.
	ordersOnly weight = iota
	// affectsClients means that a node with a lower cost would serve clients better.
	affectsClients
	// stopsRecovery means that no recovery swact goes to a node with any cost.
	stopsRecovery
	// stopsSwacts means that no swact goes to a node with any cost, unless it is forced.
	stopsSwacts
	// makesRoom means that the domain leaves a node with any cost, for one without.
	makesRoom
	// callsForFailback means that a domain with failback goes to a node with a lower cost.
	callsForFailback
)

// A comparator prefers the node with the lower cost.
type comparator struct {
	weight weight
	// cost also says what is against the node, if the cost is not zero.
	cost func(Standing) (int, string)
}

// comparators are asked in order, and the first that tells two nodes apart decides.
var comparators = []comparator{
	{ordersOnly, func(s Standing) (int, string) {
		return oneIf(s.passedOver), "the swact has another target"
	}},
	{stopsSwacts, func(s Standing) (int, string) {
		return oneIf(s.data.Down != ""), s.data.Down
	}},
	{ordersOnly, func(s Standing) (int, string) {
		return s.data.Better, s.data.Worse
	}},
	// This is no filter, since some of the services are better than none.
	{stopsSwacts, func(s Standing) (int, string) {
		return oneIf(s.Lacks != ""), s.Lacks
	}},
	{stopsSwacts, func(s Standing) (int, string) {
		return oneIf(s.Behind != ""), s.Behind
	}},
	{stopsSwacts, func(s Standing) (int, string) {
		return oneIf(s.locking), "it is being locked"
	}},
	{stopsSwacts, func(s Standing) (int, string) {
		return oneIf(s.swactBar != ""), s.swactBar
	}},
	{stopsSwacts, func(s Standing) (int, string) {
		return oneIf(s.arriving != ""), s.arriving + ", which must be apart, is on its way there"
	}},
	// A node that clients cannot reach serves nobody, so its checks count before its marks.
	{affectsClients, func(s Standing) (int, string) {
		return s.FailingChecks, s.Unreachable
	}},
	{affectsClients, func(s Standing) (int, string) {
		if s.Score.Lost == 0 {
			return 0, ""
		}
		return s.Score.Lost, s.Score.Causes[0] + " has spent its restart budget there"
	}},
	{stopsRecovery, func(s Standing) (int, string) {
		return oneIf(s.HeldDown), "it keeps losing its lease soon after it becomes active"
	}},
	{makesRoom, func(s Standing) (int, string) {
		return oneIf(s.crowds != ""), s.crowds + ", which must be apart, would have no node left"
	}},
	{ordersOnly, func(s Standing) (int, string) {
		return oneIf(!s.previous), "it was not the last active"
	}},
	{callsForFailback, func(s Standing) (int, string) {
		if s.listed {
			return s.preference, "it comes later in the domain's nodes"
		}
		return s.preference, "it comes later in the config"
	}},
	{callsForFailback, func(s Standing) (int, string) {
		return s.load, "it has more domains"
	}},
	{ordersOnly, func(s Standing) (int, string) {
		return s.position, "it comes later in the config"
	}},
}

func oneIf(flawed bool) int {
	if flawed {
		return 1
	}
	return 0
}

func (s Standing) firstBar() string {
	for _, f := range filters {
		if why := f(s); why != "" {
			return why
		}
	}
	return ""
}

// compare is negative if a comes before b, by the comparators of the given
// weights, or by all if none is given. The reason is what is against the loser.
func compare(a, b Standing, weights ...weight) (order int, reason string) {
	for _, c := range comparators {
		if len(weights) > 0 && !slices.Contains(weights, c.weight) {
			continue
		}
		costA, againstA := c.cost(a)
		costB, againstB := c.cost(b)
		switch {
		case costA < costB:
			return -1, againstB
		case costA > costB:
			return 1, againstA
		}
	}
	return 0, ""
}

// flaw is the first thing of one weight that is against the node.
func (s Standing) flaw(w weight) string {
	_, reason := compare(s, Standing{}, w)
	return reason
}

// NotReady says why the node is a target for a failover only.
func (s Standing) NotReady() string { return s.flaw(stopsSwacts) }

// Against says why the node comes after one that is ranked before it.
func (s Standing) Against(better Standing) string {
	_, reason := compare(s, better)
	return cmp.Or(s.Barred, reason)
}

// Ranking lists the domain's nodes other than except, the best first and the barred last.
func (c Cluster) Ranking(except string) []Standing {
	var all []Standing
	for _, node := range c.nodes() {
		if node != except {
			all = append(all, c.Standing(node))
		}
	}
	slices.SortFunc(all, func(a, b Standing) int {
		order, _ := compare(a, b)
		return cmp.Or(oneIf(a.RuledOut())-oneIf(b.RuledOut()), oneIf(a.Barred != "")-oneIf(b.Barred != ""), order)
	})
	return all
}

// Standbys names the controllers that pass the filters, the best first.
func (c Cluster) Standbys() []string {
	var names []string
	for _, s := range c.Ranking(c.View.Active(c.Domain.Name)) {
		if s.Barred == "" {
			names = append(names, s.Node)
		}
	}
	return names
}

// claimants lists the nodes that may claim a domain without an active, the best first.
func (c Cluster) claimants() []Standing {
	_, moving := c.moving()
	return slices.DeleteFunc(c.Ranking(""), func(s Standing) bool {
		// A pause holds back a failover, but no move that an operator began.
		paused := c.View.Paused() && !moving && !s.previous
		return s.Barred != "" || s.data.Measuring || paused
	})
}

// refusesRecovery says why a recovery swact from the active to this node would not help, or nothing if it would.
func (s Standing) refusesRecovery(active Standing) string {
	order, _ := compare(s, active, affectsClients)
	switch {
	case s.Barred != "":
		return fmt.Sprintf("%s cannot take over: %s", s.Node, s.Barred)
	case s.NotReady() != "":
		return fmt.Sprintf("%s is not ready: %s", s.Node, s.NotReady())
	case s.flaw(stopsRecovery) != "":
		return fmt.Sprintf("%s is held down: %s", s.Node, s.flaw(stopsRecovery))
	case order >= 0:
		return fmt.Sprintf("%s is no better: %s", s.Node, cmp.Or(s.flaw(affectsClients), "the same critical services would run there"))
	}
	return ""
}

// refusesSwact says why a planned swact from the active to this node needs force, and what else the operator can do.
func (s Standing) refusesSwact(active Standing) string {
	order, reason := compare(s, active, affectsClients)
	switch {
	case s.NotReady() != "":
		return s.NotReady() + "; wait, or use --force"
	case order <= 0:
		return ""
	case s.FailingChecks > active.FailingChecks:
		return reason + "; use --force"
	}
	return fmt.Sprintf("%s; run 'smd service reset %s' once that is mended, or use --force", reason, s.Score.Causes[0])
}

// PassedOver says of each other controller why a swact goes to the target and not there.
func (c Cluster) PassedOver(target string) (reasons []string) {
	chosen := c.Standing(target)
	for _, node := range c.Config.Controllers() {
		if node == target || node == c.View.Active(c.Domain.Name) {
			continue
		}
		s := c.Standing(node)
		why := s.Against(chosen)
		if order, _ := compare(s, chosen); order < 0 && s.Barred == "" {
			why = "the swact names another target"
		}
		reasons = append(reasons, fmt.Sprintf("not %s, as %s", node, why))
	}
	return reasons
}
