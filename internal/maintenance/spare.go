package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/state"
)

// sparing asks whether the cluster can do without a node.
type sparing struct {
	Cluster
	node   string
	silent []string
}

// indispensable says why the cluster cannot do without a node now, if it cannot.
func (c Cluster) indispensable(node string, force bool, silent []string) string {
	s := sparing{c, node, silent}
	// A node that is down already takes nothing more away.
	if why := s.lastController(); why != "" || s.down(node) {
		return why
	}
	return s.neededVoter(force)
}

func (s sparing) down(node string) bool { return !s.present(node) || slices.Contains(s.silent, node) }

func (s sparing) lastController() string {
	if !s.evicts(s.node) {
		return ""
	}
	var reasons []string
	for _, other := range s.Config.Controllers() {
		if other == s.node {
			continue
		}
		why := s.absence(other)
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

// neededVoter counts a locked node as gone: it still votes, but is about to be rebooted.
func (s sparing) neededVoter(force bool) string {
	voters := len(s.Config.Nodes)
	if s.Config.Etcd != nil || voters == 1 {
		return ""
	}
	var gone []string
	for _, other := range s.Config.NodeNames() {
		if why := s.absence(other); other != s.node && why != "" {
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

// absence says why another node cannot be counted on, if it cannot.
func (s sparing) absence(other string) string {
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

// yields reports whether another node's lock is younger, and has stopped nothing
// yet. One that was asked for while its node was down can turn out to be too
// much once the node is back, and the two must not wait for each other.
func (s sparing) yields(other string) bool {
	own, l := s.View.Locks.Value(s.node), s.View.Locks.Value(other)
	return own.Admin == state.Locking && l.Admin == state.Locking && l.Phase != state.LockStopping &&
		cmp.Or(cmp.Compare(own.Since, l.Since), cmp.Compare(s.node, other)) < 0
}
