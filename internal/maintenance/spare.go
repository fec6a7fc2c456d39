package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/swact"
)

// spareCheck asks whether the cluster can do without a node.
type spareCheck struct {
	Cluster
	node   string
	silent []string
}

// whyNeeded says why the cluster cannot do without a node now, if it cannot.
func (c Cluster) whyNeeded(node string, force bool, silent []string) string {
	s := spareCheck{c, node, silent}
	// A node that is down already takes nothing more away.
	if why := s.lastController(force); why != "" || s.down(node) {
		return why
	}
	return s.neededVoter()
}

func (s spareCheck) down(node string) bool {
	return !s.hasLease(node) || slices.Contains(s.silent, node)
}

// lastController says why no other controller could run something that the node has, if none could.
func (s spareCheck) lastController(force bool) string {
	if !s.evicts(s.node) {
		return ""
	}
	if why := s.noneAmong(s.Config.Controllers(), nil); why != "" {
		return "it is the last controller that can run services: " + why
	}
	for _, d := range s.Config.Domains {
		if why := s.lastNodeOf(s.domain(d), force); why != "" {
			return why
		}
	}
	for _, g := range s.Config.Groups {
		if g.Mode != config.AllActive || len(g.Services) == 0 {
			continue
		}
		nodes := g.Services[0].Nodes
		if slices.Equal(nodes, []string{s.node}) && !force && !s.down(s.node) {
			return fmt.Sprintf("it is the only node of group %s; --force stops that until the unlock", g.Name)
		}
		if why := s.noneAmong(nodes, nil); why != "" && slices.Contains(nodes, s.node) {
			return fmt.Sprintf("it is the last node that can run group %s: %s", g.Name, why)
		}
	}
	return ""
}

func (s spareCheck) lastNodeOf(c swact.Cluster, force bool) string {
	d := c.Domain
	active := s.View.Active(d.Name)
	switch {
	case active == s.node && c.Confined() && force:
		return ""
	case active == s.node && c.Confined():
		return fmt.Sprintf("domain %s has no other node now (%s); make room for it first, or --force stops it until there is some", d.Name, c.WhyConfined())
	case active != s.node && (!d.Allows(s.node) || c.Standing(s.node).RuledOut()):
		return ""
	}
	why := s.noneAmong(s.Config.NodesOf(d), &c)
	switch {
	case why == "":
		return ""
	case len(s.Config.Domains) == 1 && d.Nodes == nil:
		return "it is the last controller that can run services: " + why
	}
	return fmt.Sprintf("it is the last controller that can run domain %s: %s", d.Name, why)
}

// noneAmong says why none of some other nodes can be counted on, for a domain if one is given. It is empty if one can, or if there is no other.
func (s spareCheck) noneAmong(nodes []string, domain *swact.Cluster) string {
	var reasons []string
	for _, other := range nodes {
		if other == s.node {
			continue
		}
		why := s.whyUnavailable(other)
		if gate := s.View.NotReady(other); why == "" && gate != "" {
			why = fmt.Sprintf("%s is not ready, as %s", other, gate)
		}
		if domain != nil && why == "" && domain.Standing(other).Barred != "" {
			why = fmt.Sprintf("%s cannot take over, as %s", other, domain.Standing(other).Barred)
		}
		if why == "" || (s.down(s.node) && s.View.Admin(other) == state.Unlocked) {
			return ""
		}
		reasons = append(reasons, why)
	}
	return strings.Join(reasons, ", ")
}

// neededVoter says why quorum needs the node, if it does. Another locked node
// counts as gone: it still votes, but is about to be rebooted.
//
// One of two nodes hands its vote to the other, also where a witness that is down would make a third.
func (s spareCheck) neededVoter() string {
	if s.Config.Etcd != nil {
		return ""
	}
	voters, others := len(s.Config.Nodes), 0
	var gone []string
	for _, other := range s.Config.Nodes {
		if other.Name == s.node {
			continue
		}
		if why := s.whyUnavailable(other.Name); why != "" {
			gone = append(gone, why)
		}
		if !other.Witness || !s.down(other.Name) || s.View.Admin(other.Name) != state.Unlocked {
			others++
		}
	}
	if left := voters - 1 - len(gone); left > voters/2 || (left == others && others <= 1 && (left > 0 || voters == 1)) {
		return ""
	}
	return fmt.Sprintf("quorum needs it: %d of %d nodes must vote, and %s", voters/2+1, voters, strings.Join(gone, ", "))
}

// whyUnavailable says why another node cannot be counted on, if it cannot.
func (s spareCheck) whyUnavailable(other string) string {
	report, _ := s.View.Report(other)
	switch admin := s.View.Admin(other); {
	case admin != state.Unlocked && !s.yields(other):
		return other + " is " + string(admin)
	case s.down(other):
		return other + " is offline"
	case !s.View.Online(other):
		return "the daemon of " + other + " is restarting"
	case report.Leaving:
		return other + " is shutting down"
	}
	return ""
}

// yields reports whether another node's lock must give way to this node's, because it is
// younger and has stopped nothing yet. A lock that was accepted while its node was down can be
// one too many once the node is back. Without this rule the two locks would wait for each
// other.
func (s spareCheck) yields(other string) bool {
	own := s.View.Locks.Value(s.node)
	l := s.View.Locks.Value(other)
	return own.Admin == state.Locking && l.Admin == state.Locking && l.Phase != state.LockStopping &&
		cmp.Or(cmp.Compare(own.Since, l.Since), cmp.Compare(s.node, other)) < 0
}
