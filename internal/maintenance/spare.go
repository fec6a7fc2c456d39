package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/state"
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
	if why := s.lastController(); why != "" || s.down(node) {
		return why
	}
	return s.neededVoter(force)
}

func (s spareCheck) down(node string) bool {
	return !s.hasLease(node) || slices.Contains(s.silent, node)
}

// lastController says why no other controller could run the services, if none could.
func (s spareCheck) lastController() string {
	if !s.evicts(s.node) {
		return ""
	}
	var reasons []string
	for _, other := range s.Config.Controllers() {
		if other == s.node {
			continue
		}
		why := s.whyUnavailable(other)
		for _, d := range s.Config.Domains {
			if barred := s.domain(d).Standing(other).Barred; why == "" && barred != "" {
				why = fmt.Sprintf("%s cannot take over, as %s", other, barred)
			}
		}
		if why == "" || (s.down(s.node) && s.View.Admin(other) == state.Unlocked) {
			return ""
		}
		reasons = append(reasons, why)
	}
	return "it is the last controller that can run services: " + strings.Join(reasons, ", ")
}

// neededVoter says why quorum needs the node, if it does. Another locked node
// counts as gone: it still votes, but is about to be rebooted.
func (s spareCheck) neededVoter(force bool) string {
	voters := len(s.Config.Nodes)
	if s.Config.Etcd != nil || voters == 1 {
		return ""
	}
	var gone []string
	for _, other := range s.Config.NodeNames() {
		if why := s.whyUnavailable(other); other != s.node && why != "" {
			gone = append(gone, why)
		}
	}
	switch left := voters - 1 - len(gone); {
	case left > voters/2, len(gone) == 0 && (force || s.Config.Pair()):
		return ""
	case len(gone) == 0:
		return "quorum needs both nodes, so its reboot would stop everything; add a witness or fence agents, or use --force"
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
