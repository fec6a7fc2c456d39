package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/state"
)

const noLease = "it holds no lease"

func (f Facts) nodes(domains []api.Domain) []api.Node {
	var nodes []api.Node
	for _, spec := range f.Config.Nodes {
		n := api.Node{
			Name: spec.Name, Online: f.View.Online(spec.Name) || (spec.Name == f.Node && !f.Store.Quorum),
			Admin: string(f.View.Admin(spec.Name)), Address: strings.Join(spec.Addresses, ","),
			Version: f.View.Reports.Value(spec.Name).Version, CertificateExpiry: f.certificateExpiry(spec.Name),
			NotReady: f.View.NotReady(spec.Name), Bars: Bars(f.View, spec.Name),
		}
		for _, member := range f.Store.Members {
			if member.Name == spec.Name && member.Voter {
				n.Voter = true
				n.Lag = member.Lag
			}
		}
		n.Role, n.Reason = f.role(spec, n.Online, domains)
		nodes = append(nodes, n)
	}
	return nodes
}

func (f Facts) role(spec config.Node, online bool, domains []api.Domain) (role, reason string) {
	switch {
	case !spec.Witness:
		return f.controllerRole(spec.Name, domains)
	case online:
		return api.RoleWitness, "it only votes"
	}
	return api.RoleWitness, "it is offline"
}

func (f Facts) controllerRole(node string, domains []api.Domain) (role, reason string) {
	var held []string
	var barred, noFailover, flaw string
	wanted := false
	for i, d := range domains {
		if d.Active == node {
			held = append(held, d.Name)
		}
		c := f.Cluster(f.Config.Domains[i], f.Now)
		standing := c.Standing(node)
		if standing.RuledOut() {
			continue
		}
		wanted = true
		barred = cmp.Or(barred, standing.Barred)
		noFailover = cmp.Or(noFailover, f.ownDoubt(node), c.NoFailover(standing))
		flaw = cmp.Or(flaw, standing.NotReady())
		if len(standing.Score.Causes) > 0 {
			flaw = cmp.Or(flaw, strings.Join(standing.Score.Causes, ", ")+" spent its restart budget here")
		}
	}
	switch {
	case node == f.Node && !f.Leased:
		return api.RoleUnavailable, noLease
	case len(held) > 0:
		return api.RoleActive, "it holds domain " + strings.Join(held, ", ")
	case !wanted && f.View.NotReady(node) != "":
		return api.RoleUnavailable, "it is not ready: " + f.View.NotReady(node)
	case len(domains) == 0 && f.View.Online(node):
		return api.RoleActive, "it runs the all-active services"
	case !wanted && !f.View.Online(node):
		return api.RoleUnavailable, "it is offline"
	case !wanted && f.View.Admin(node) != state.Unlocked:
		return api.RoleUnavailable, "it is " + string(f.View.Admin(node))
	case !wanted:
		return api.RoleStandby, "the rules give it no domain"
	case barred != "":
		return api.RoleUnavailable, barred
	case noFailover != "":
		return api.RoleStandby, "no failover can happen: " + noFailover
	case flaw != "":
		return api.RoleStandby, "it can take over, but " + flaw
	}
	return api.RoleStandby, "it is ready to take over"
}

func (f Facts) certificateExpiry(node string) time.Time {
	expiry := f.View.Reports.Value(node).CertificateExpiry
	if node == f.Node {
		expiry = f.Own.CertificateExpiry
	}
	if expiry == 0 {
		return time.Time{}
	}
	return time.Unix(expiry, 0).UTC()
}

// Fence describes an attempt to power a node off.
func Fence(node string, f state.Fence) api.Fence {
	out := api.Fence{ID: f.ID, Node: node, State: string(f.Phase), Reason: f.Reason, Outcome: f.Outcome, Said: f.Said}
	if f.Phase == state.Stopping {
		out.State = api.FenceRunning
	}
	return out
}

// JudgeNode gives a node's role, or says that it is offline.
func JudgeNode(s api.Status, n api.Node) Verdict {
	switch known := KnowledgeOf(s, n); {
	case known == NeverHeard:
		return Verdict{Old, "unknown"}
	case known == Remembered && n.Online:
		return Verdict{Old, "was " + n.Role}
	case known == Remembered:
		return Verdict{Old, "was offline"}
	case !n.Online:
		return Verdict{Bad, "offline"}
	case n.Role == api.RoleActive:
		return Verdict{OK, n.Role}
	case n.Role == api.RoleUnavailable || n.Admin != string(state.Unlocked) || unreadyStandby(s, n):
		return Verdict{Warn, n.Role}
	}
	return Verdict{Off, n.Role}
}

func unreadyStandby(s api.Status, n api.Node) bool {
	return n.Role == api.RoleStandby && slices.ContainsFunc(s.Domains, func(d api.Domain) bool {
		ruledOut := slices.ContainsFunc(d.Ranking, func(r api.Standing) bool { return r.Node == n.Name && r.RuledOut })
		return !ruledOut && !slices.Contains(d.Standbys, n.Name)
	})
}

// Knowledge is how well the node that answered knows another.
type Knowledge int

// Without quorum a node is sure only of itself.
const (
	Known Knowledge = iota
	// Remembered means that the description is from before the quorum was lost.
	Remembered
	// NeverHeard means that the node has not heard from the cluster at all.
	NeverHeard
)

// KnowledgeOf says how far the description of a node can be trusted.
func KnowledgeOf(s api.Status, n api.Node) Knowledge {
	switch {
	case s.Quorum || n.Name == s.Node:
		return Known
	case s.Revision == 0:
		return NeverHeard
	}
	return Remembered
}

// Remark is a node's reason, if that is up to date and worth an operator's time.
func Remark(s api.Status, n api.Node) string {
	ordinary := n.Online && n.Admin == string(state.Unlocked) && n.Role != api.RoleUnavailable && !unreadyStandby(s, n)
	if (ordinary && s.Healthy) || KnowledgeOf(s, n) != Known {
		return ""
	}
	return n.Reason
}
