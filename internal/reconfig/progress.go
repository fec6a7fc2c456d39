package reconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
)

// Progress is how far the nodes are with a version of the config.
type Progress struct {
	// Reached says that every online node runs it, and Done that they have nothing under way.
	Reached, Done bool
	// Failed says that an online node cannot use it.
	Failed bool
	Reason string
	// Offline lists the nodes that will take it up when they are back.
	Offline []string
	// Halted says, for each all-active service whose change has failed on a node, how it did.
	Halted map[string]string
}

// Progress judges a version by what the nodes report. It also waits for the joining nodes, which are not online yet.
func (c Cluster) Progress(version uint64, joining []string) Progress {
	if c.View.Configs.Value(state.Current).Version < version {
		return Progress{Reason: "waiting for the config to be stored"}
	}
	p := Progress{Reached: true}
	for _, n := range c.Config.Nodes {
		report, reported := c.View.Report(n.Name)
		broken := slices.IndexFunc(report.Problems, func(a state.Alarm) bool {
			return a.Kind == state.AlarmConfigUnusable || a.Kind == state.AlarmConfigUnvouched
		})
		switch online := c.View.Online(n.Name); {
		case !online && !slices.Contains(joining, n.Name):
			p.Offline = append(p.Offline, n.Name)
		case !online:
			p.Reason = "waiting for " + n.Name + " to join"
		case reported && report.Config >= version:
		case reported && broken >= 0 && report.Refused >= version:
			return Progress{Failed: true, Reason: report.Problems[broken].Reason}
		default:
			p.Reached = false
			p.Reason = "waiting for " + n.Name + " to take the config up"
		}
	}
	if p.Reason == "" {
		p.Reason = cmp.Or(c.pendingMember(), c.pendingDomain(), c.pendingService())
	}
	p.Done = p.Reason == ""
	p.Halted = c.halted()
	return p
}

func (c Cluster) halted() (reasons map[string]string) {
	for key, r := range c.View.Services.All() {
		node, name, _ := strings.Cut(key, "/")
		if phase := r.Turn.Phase; !c.View.Online(node) || phase != state.TurnFailed && phase != state.TurnHalted {
			continue
		}
		if reasons == nil {
			reasons = map[string]string{}
		}
		reasons[name] = r.Turn.Failure
	}
	return reasons
}

// pendingMember says what the store's membership has yet to do to match the config.
func (c Cluster) pendingMember() string {
	voters := len(slices.DeleteFunc(slices.Clone(c.Members), func(m ha.MemberStatus) bool { return !m.Voter }))
	for _, m := range c.Members {
		n, wanted := c.Config.Node(m.Name)
		switch {
		case !wanted && m.Voter && voters <= len(c.Config.Nodes):
			// It keeps its vote until the node that replaces it has one.
		case !wanted:
			return "waiting for " + m.Name + " to leave"
		case !c.View.Online(m.Name):
		case !m.Voter:
			return "waiting for " + m.Name + " to catch up and vote"
		case len(n.Addresses) > 0 && m.Address != "" && m.Address != n.Addresses[0]:
			return "waiting for " + m.Name + " to answer at its new address"
		}
	}
	return ""
}

// pendingDomain waits for the first claim of a new domain, if any controller could make it, and for a swact that a rule calls for.
func (c Cluster) pendingDomain() string {
	for _, d := range c.Config.Domains {
		domain := swact.Cluster{Config: c.Config, View: c.View, Now: c.Now, Domain: d}
		if domain.MustMove() {
			return "waiting for domain " + d.Name + " to move"
		}
		able := slices.ContainsFunc(c.Config.NodesOf(d), func(node string) bool {
			return c.View.Online(node) && c.View.Admin(node) == state.Unlocked && !domain.Standing(node).RuledOut()
		})
		rec := c.View.Domains.Value(d.Name)
		if able && !c.View.Paused() && rec.Holder == "" {
			return "waiting for a controller to claim domain " + d.Name
		}
		if s := c.View.Swacts.Value(d.Name); s.Phase == state.Starting && s.Cause == state.Start && c.View.Active(d.Name) != "" {
			return fmt.Sprintf("waiting for %s to start domain %s", rec.Holder, d.Name)
		}
	}
	return ""
}

// pendingService names a service that has not yet settled under the config.
func (c Cluster) pendingService() string {
	wanted := servicesByName(c.Config)
	var inLine string
	for key, r := range c.View.Services.All() {
		node, name, _ := strings.Cut(key, "/")
		// A service that has failed is not waited for: its restart budget decides what follows.
		switch {
		case !c.View.Online(node) || r.Status == state.StatusFailed:
		case wanted[name] == nil || !c.View.Has(node, wanted[name]):
			return fmt.Sprintf("waiting for %s to remove %s", node, name)
		case r.Turn.Phase == state.TurnWaiting:
			// The node whose turn it is has more to tell.
			inLine = fmt.Sprintf("%s on %s: %s", name, node, r.Reason)
		case !r.Settled:
			return fmt.Sprintf("%s on %s: %s", name, node, r.Reason)
		}
	}
	if inLine != "" {
		return inLine
	}
	for _, node := range c.Config.Controllers() {
		for s := range c.Config.Services() {
			if c.View.Online(node) && s.AllowedOn(node) && c.View.Services.Rev(state.OnNode(node, s.Name)) == 0 {
				return fmt.Sprintf("waiting for %s to report on %s", node, s.Name)
			}
		}
	}
	return ""
}
