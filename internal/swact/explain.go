package swact

import (
	"fmt"
	"slices"
	"strings"

	"smd/internal/state"
)

// Explain says in one sentence how the domain stands.
func (c Cluster) Explain() string {
	if outlook := c.Outlook(); outlook != "" {
		return c.explainState() + "; " + outlook
	}
	return c.explainState()
}

func (c Cluster) explainState() string {
	active, s := c.View.Active(c.Domain.Name), c.swact()
	if o, ok := c.Obstacle(); ok {
		if c.beingFenced(o.Node) {
			return "the takeover waits for a fence: " + o.Why
		}
		if o.Blocked {
			return "the takeover is blocked: " + o.Why
		}
		return "the takeover waits: " + o.Why
	}
	claimants := c.claimants()
	switch {
	case active != "" && s.Open():
		return fmt.Sprintf("%s (%s)", Describe(s), s.Phase)
	case active != "" && s.Phase == state.Done && s.Cause == state.Start:
		return active + " is active: " + s.Reason
	case active != "" && s.Phase == state.Done:
		return fmt.Sprintf("%s is active after the %s", active, Describe(s))
	case active != "":
		return active + " is active; the last swact failed: " + s.Reason
	case c.leftover() != "":
		return "no node is active, and none may be until " + c.leftover()
	case len(claimants) > 0:
		return "no node is active; " + claimants[0].Node + " is next in line"
	case c.View.Paused() && len(c.Standbys()) > 0:
		return "no node is active, and automatic recovery is paused"
	case c.measuring():
		return "no node is active; the copies are being measured"
	}
	return "no node is active, and none can be: " + barred(c.Ranking(""))
}

func (c Cluster) measuring() bool { return slices.ContainsFunc(c.Ranking(""), Standing.measuring) }

// beingFenced reports whether the first attempt to fence a node is under way.
func (c Cluster) beingFenced(node string) bool {
	f := c.View.Fences.Value(node)
	return f.Phase == state.Stopping && f.Failures == 0
}

func (c Cluster) leftover() string {
	for _, n := range c.Ranking("") {
		if n.Leftover && c.View.Online(n.Node) {
			return n.Node + " is clean: " + n.Unclean
		}
	}
	return ""
}

func barred(nodes []Standing) string {
	var reasons []string
	for _, n := range nodes {
		reasons = append(reasons, fmt.Sprintf("%s, as %s", n.Node, n.Barred))
	}
	return "not " + strings.Join(reasons, "; not ")
}

// WhyConfined says what keeps the domain off each of its other nodes.
func (c Cluster) WhyConfined() string {
	others := c.Ranking(c.View.Active(c.Domain.Name))
	if len(others) == 0 {
		return "its nodes list no other"
	}
	return barred(others)
}
