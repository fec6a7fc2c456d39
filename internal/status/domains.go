package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/services"
	"smd/internal/state"
	"smd/internal/swact"
)

// active is the domain's active as far as this node knows. Once its own lease has
// lapsed it is not the active, whatever its last view of the store says.
func (f Facts) active(domain string) string {
	if f.Kept[domain] {
		return f.Node
	}
	if active := f.View.Active(domain); active != f.Node || f.Leased {
		return active
	}
	return ""
}

func (f Facts) domains() []api.Domain {
	domains := []api.Domain{}
	for _, spec := range f.Config.Domains {
		c := f.Cluster(spec, f.Now)
		record := f.View.Domains.Value(spec.Name)
		d := api.Domain{
			Name: spec.Name, Active: f.active(spec.Name), Epoch: record.Epoch, Since: f.wallTime(record.Since),
			Reason: c.Explain(), Standbys: f.readyStandbys(c), SwactsLeft: c.SwactsLeft(), Outlook: c.Outlook(),
		}
		d.Ranking = f.ranking(c, d.Active)
		if d.Active != f.View.Active(spec.Name) {
			d.Reason = f.Node + " was active until its lease lapsed, and cannot tell who is now"
		}
		d.Reason = cmp.Or(f.Unleased[spec.Name], d.Reason)
		if last, ok := f.View.Swacts.Get(spec.Name); ok {
			described := Swact(spec.Name, last, f.Now)
			d.Swact = &described
		}
		domains = append(domains, d)
	}
	return domains
}

// readyStandbys is the one answer to "would a failover work now", for the API, the metrics, the page and /standby.
func (f Facts) readyStandbys(c swact.Cluster) []string {
	return slices.DeleteFunc(c.ReadyStandbys(), func(node string) bool { return f.ownDoubt(node) != "" })
}

// ownDoubt is what this node knows against a failover to a node, and the store does not.
func (f Facts) ownDoubt(node string) string {
	switch {
	case node == f.Node && !f.Leased:
		return noLease
	case !f.Store.Quorum:
		return f.Node + " has no quorum, and cannot tell"
	case f.Store.ReadOnly != "":
		return "etcd takes no writes"
	case slices.Contains(f.ReadOnly, node):
		return "etcd takes no writes from " + node
	}
	return ""
}

// ranking puts the order in which swact would choose an active into words.
func (f Facts) ranking(c swact.Cluster, active string) []api.Standing {
	var first, inLine, barred []api.Standing
	if active != "" {
		first = append(first, api.Standing{Domain: c.Domain.Name, Node: active, Active: true, Reason: "it is the active"})
	}
	var ahead swact.Standing
	standings := c.Ranking(active)
	for _, node := range f.Config.Controllers() {
		if !c.Domain.Allows(node) && node != active {
			standings = append(standings, c.Standing(node))
		}
	}
	for _, s := range standings {
		out := api.Standing{Domain: c.Domain.Name, Node: s.Node, Barred: s.Barred, RuledOut: s.RuledOut()}
		if s.Node == f.Node && !f.Leased && !s.RuledOut() {
			out.Barred = noLease
		}
		if out.Barred != "" {
			out.Reason = "it cannot take over: " + out.Barred
			out.NoFailover = out.Barred
			barred = append(barred, out)
			continue
		}
		out.Place = len(inLine) + 1
		out.NotReady = s.NotReady()
		out.Reason = "it is first in line"
		var against string
		if out.Place > 1 {
			against = s.Against(ahead)
			out.Reason = fmt.Sprintf("it is number %d in line, behind %s: %s", out.Place, ahead.Node, against)
		}
		out.NoFailover = cmp.Or(f.ownDoubt(s.Node), c.NoFailover(s))
		if out.NoFailover != "" {
			out.Reason += "; but no failover to it would work now: " + out.NoFailover
		} else if out.NotReady != "" && out.NotReady != against {
			out.Reason += "; only a failover goes to it, as " + out.NotReady
		}
		inLine = append(inLine, out)
		ahead = s
	}
	return slices.Concat(first, inLine, barred)
}

// JudgeFailover says where a domain would go if its active died now, or why it would not.
func JudgeFailover(d api.Domain) Verdict {
	if len(d.Standbys) > 0 {
		return Verdict{OK, "would fail over to " + d.Standbys[0]}
	}
	for _, s := range d.Ranking {
		if !s.Active && !s.RuledOut {
			return Verdict{Warn, "no failover to " + s.Node + ": " + s.NoFailover}
		}
	}
	if len(d.Ranking) > 1 {
		return Verdict{Off, "the rules give it no other node"}
	}
	return Verdict{Off, "there is no other controller"}
}

// Settled reports whether a domain has an active, and is not moving.
func Settled(d api.Domain) bool { return d.Active != "" && (d.Swact == nil || d.Swact.Ended()) }

// ProbeRole is this node's role in a domain, for a load balancer: active, standby or unavailable.
// Holding has the epoch of each domain that the node holds at this instant.
func (f Facts) ProbeRole(name string, holding map[string]uint64) (string, error) {
	domain, err := swact.FindDomain(f.Config, name)
	switch {
	case err != nil && name == "" && len(f.Config.Domains) > 0:
		return api.RoleUnavailable, fmt.Errorf("name a domain with ?domain=NAME: %s", strings.Join(f.Config.DomainNames(), ", "))
	case err != nil:
		return api.RoleUnavailable, err
	case slices.Contains(f.readyStandbys(f.Cluster(domain, f.Now)), f.Node):
		return api.RoleStandby, nil
	case holding[domain.Name] != 0:
		return api.RoleActive, nil
	}
	return api.RoleUnavailable, nil
}

// Swact describes one move of a domain.
func Swact(domain string, s state.Swact, now state.Time) api.Swact {
	out := api.Swact{
		ID: s.ID, Domain: domain, Cause: string(s.Cause), From: s.From, To: s.To,
		Phase: string(s.Phase), Reason: s.Reason, Steps: []api.SwactStep{},
	}
	for _, step := range s.Steps {
		out.Steps = append(out.Steps, api.SwactStep{Node: step.Node, Action: step.Action, Seconds: step.Took.Seconds()})
		out.Seconds += step.Took.Seconds()
	}
	if s.Open() {
		out.Seconds += max(0, now.Sub(s.LastStepEnded)).Seconds()
	}
	return out
}

// DryRunSwact lists the steps of a swact, as the real planner orders them.
func DryRunSwact(s *engine.Snapshot, domain string, planned state.Swact) []api.SwactStep {
	var steps []api.SwactStep
	add := func(node string, rounds []services.Round) {
		for _, r := range rounds {
			steps = append(steps, api.SwactStep{Node: node, Action: r.Action, Reason: r.Why})
		}
	}
	stop, start := services.DryRunSwact(s.Config, s.Stored, domain)
	if s.Stored.Active(domain) != "" {
		add(planned.From, stop)
		steps = append(steps, api.SwactStep{Node: planned.From, Action: "release the domain", Reason: "nothing of it is left there"})
	}
	steps = append(steps, api.SwactStep{Node: planned.To, Action: "claim the next epoch", Reason: "it is the target"})
	add(planned.To, start)
	return steps
}
