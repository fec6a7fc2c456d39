package maintenance

import (
	"fmt"
	"slices"
	"strings"

	"smd/internal/state"
)

// indispensable says why the cluster cannot do without a node now, if it cannot.
func (c Cluster) indispensable(node string, force bool, silent []string) string {
	// A node that is down already takes nothing more away.
	down := !c.present(node) || slices.Contains(silent, node)
	if why := c.lastController(node, down, silent); why != "" || down {
		return why
	}
	return c.neededVoter(node, force, silent)
}

func (c Cluster) lastController(node string, down bool, silent []string) string {
	if !c.evicts(node) {
		return ""
	}
	var reasons []string
	for _, other := range c.Config.Controllers() {
		if other == node {
			continue
		}
		why := c.absence(other, silent)
		for _, d := range c.Config.Domains {
			if barred := c.domain(d).Standing(other).Barred; why == "" && barred != "" {
				why = fmt.Sprintf("%s cannot take over, as %s", other, barred)
			}
		}
		if why == "" || (down && c.View.Admin(other) == state.Unlocked) {
			return ""
		}
		reasons = append(reasons, why)
	}
	return "it is the last controller that can run services: " + strings.Join(reasons, ", ")
}

// neededVoter counts a locked node as gone: it still votes, but is about to be rebooted.
func (c Cluster) neededVoter(node string, force bool, silent []string) string {
	voters := len(c.Config.Nodes)
	if c.Config.Etcd != nil || voters == 1 {
		return ""
	}
	var gone []string
	for _, other := range c.nodeNames() {
		if why := c.absence(other, silent); other != node && why != "" {
			gone = append(gone, why)
		}
	}
	switch left := voters - 1 - len(gone); {
	case left > voters/2, len(gone) == 0 && (force || c.Config.Pair()):
		return ""
	case len(gone) == 0:
		return "quorum needs both nodes, so its reboot would stop everything; add a witness or fence agents, or use --force"
	}
	return fmt.Sprintf("quorum needs it: %d of %d nodes must vote, and %s", voters/2+1, voters, strings.Join(gone, ", "))
}

// absence says why a node cannot be counted on, if it cannot.
func (c Cluster) absence(node string, silent []string) string {
	report, _ := c.View.Report(node)
	switch admin := c.View.Admin(node); {
	case admin != state.Unlocked:
		return node + " is " + string(admin)
	case !c.present(node) || slices.Contains(silent, node):
		return node + " is offline"
	case !c.View.Online(node):
		return "the daemon of " + node + " is restarting"
	case report.Leaving:
		return node + " is shutting down"
	}
	return ""
}
