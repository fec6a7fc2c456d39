package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/clock"
	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
)

// scene is everything that one answer about the cluster is made from.
type scene struct {
	*engine.Snapshot
	store ha.Status
	// current says that the snapshot was confirmed to be the store's present.
	current bool
	leased  bool
	now     state.Time
	wall    time.Time
}

func (d *daemon) scene(ctx context.Context) scene { return d.sceneOf(d.recent(ctx)) }

func (d *daemon) sceneOf(s *engine.Snapshot, current bool) scene {
	return scene{
		Snapshot: s, current: current, store: d.store.Status(), leased: d.leaseLeft() > 0,
		now: s.TimeAt(clock.Now()), wall: time.Now(),
	}
}

// wallTime labels a cluster time for people.
func (s scene) wallTime(t state.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return s.wall.Add(t.Sub(s.now)).UTC().Round(time.Millisecond)
}

// Status describes the whole cluster.
func (d *daemon) Status(ctx context.Context) api.Status { return d.scene(ctx).status() }

func (s scene) status() api.Status {
	status := api.Status{
		Cluster: s.Config.Cluster, Node: s.Node, Quorum: s.store.Quorum, Leader: s.store.Leader,
		Revision: int64(s.View.Rev), Paused: s.View.Paused(),
		Domains: s.domains(), Alarms: s.alarms(),
	}
	if !s.current {
		status.AgeSeconds = s.store.Silence.Round(time.Millisecond).Seconds()
	}
	status.Strategy = s.strategySummary()
	status.Nodes = s.nodes(status.Domains)
	status.Groups, status.Services = s.groups()
	s.addMaintenance(&status)
	status.Healthy, status.Summary = summarize(status)
	return status
}

// active is the domain's active as far as this node knows. Of itself it knows better than an old view.
func (s scene) active(domain string) string {
	if active := s.View.Active(domain); active != s.Node || s.leased {
		return active
	}
	return ""
}

func (s scene) domains() []api.Domain {
	domains := []api.Domain{}
	for _, spec := range s.Config.Domains {
		c, record := s.Cluster(spec, s.now), s.View.Domains.Value(spec.Name)
		d := api.Domain{
			Name: spec.Name, Active: s.active(spec.Name), Epoch: record.Epoch, Since: s.wallTime(record.Since),
			Reason: c.Explain(), Standbys: append([]string{}, c.Standbys()...), SwactsLeft: c.SwactsLeft(),
		}
		if d.Active != s.View.Active(spec.Name) {
			d.Reason = s.Node + " was active until its lease lapsed, and cannot tell who is now"
		}
		if last, ok := s.View.Swacts.Get(spec.Name); ok {
			described := describeSwact(spec.Name, last, s.now)
			d.Swact = &described
		}
		domains = append(domains, d)
	}
	return domains
}

func describeSwact(domain string, s state.Swact, now state.Time) api.Swact {
	out := api.Swact{
		ID: s.ID, Domain: domain, Cause: string(s.Cause), From: s.From, To: s.To,
		Phase: string(s.Phase), Reason: s.Reason, Steps: []api.SwactStep{},
	}
	for _, step := range s.Steps {
		out.Steps = append(out.Steps, api.SwactStep{Node: step.Node, Action: step.Action, Seconds: step.Took.Seconds()})
		out.Seconds += step.Took.Seconds()
	}
	if s.Open() {
		out.Seconds += max(0, now.Sub(s.Mark)).Seconds()
	}
	return out
}

func (s scene) nodes(domains []api.Domain) []api.Node {
	var nodes []api.Node
	for _, spec := range s.Config.Nodes {
		n := api.Node{
			Name: spec.Name, Online: s.View.Online(spec.Name) || (spec.Name == s.Node && !s.store.Quorum),
			Admin: string(s.View.Admin(spec.Name)), Address: strings.Join(spec.Addresses, ","),
			Version: s.View.Reports.Value(spec.Name).Version, CertificateExpiry: s.certificateExpiry(spec.Name),
		}
		for _, member := range s.store.Members {
			if member.Name == spec.Name && member.Voter {
				n.Voter, n.Lag = true, member.Lag
			}
		}
		if n.Role, n.Reason = s.role(spec.Name, domains); spec.Witness {
			if n.Role, n.Reason = "witness", "it only votes"; !n.Online {
				n.Reason = "it is offline"
			}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func (s scene) role(node string, domains []api.Domain) (role, reason string) {
	var held []string
	var barred, flaw string
	for i, d := range domains {
		if d.Active == node {
			held = append(held, d.Name)
		}
		standing := s.Cluster(s.Config.Domains[i], s.now).Standing(node)
		barred, flaw = cmp.Or(barred, standing.Barred), cmp.Or(flaw, standing.Behind, standing.Unreachable)
		if len(standing.Score.Causes) > 0 {
			flaw = cmp.Or(flaw, strings.Join(standing.Score.Causes, ", ")+" spent its restart budget here")
		}
	}
	switch {
	case node == s.Node && !s.leased:
		return "unavailable", "it holds no lease"
	case len(held) > 0:
		return "active", "it holds domain " + strings.Join(held, ", ")
	case len(domains) == 0 && s.View.Online(node):
		return "active", "it runs the all-active services"
	case len(domains) == 0:
		return "unavailable", "it is offline"
	case barred != "":
		return "unavailable", barred
	case flaw != "":
		return "standby", "it can take over, but " + flaw
	}
	return "standby", "it is ready to take over"
}

func (s scene) alarms() []api.Alarm {
	found := engine.Alarms(s.Config, s.View, s.now)
	if !s.store.Quorum {
		if s.Stored.Sessions.Changed() == 0 && s.ConfigVersion == 0 {
			found = nil // it has never heard from the cluster, which may be well
		}
		found = slices.Insert(found, 0, s.noQuorum())
	}
	alarms := []api.Alarm{}
	for _, a := range s.ownAlarms(found) {
		out := api.Alarm{
			Kind: a.Kind, Subject: a.Subject, Severity: string(a.Severity), Reason: a.Reason, Brief: a.Reason,
			Next: a.Next, ID: a.ID, Since: s.wallTime(a.Since),
		}
		for _, f := range a.Failures {
			out.Failures = append(out.Failures, *s.failure(f.Node, f.Failure))
			if output := strings.TrimSpace(f.Output); output != "" {
				out.Reason += fmt.Sprintf("; last output on %s: %s", f.Node, output[strings.LastIndexByte(output, '\n')+1:])
			}
		}
		alarms = append(alarms, out)
	}
	return alarms
}

func (s scene) noQuorum() state.Alarm {
	a := state.Alarm{
		Kind: "no-quorum", Subject: s.Config.Cluster, Severity: state.Critical, Next: "smd status   # on the other nodes",
		Reason: fmt.Sprintf("%s has no quorum: %s", s.Node, s.store.Reason), Since: max(1, s.now.Add(-s.store.Silence)),
	}
	if s.Alone != "" && s.Config.Pair() {
		a.Reason += "; " + s.Alone
		a.Next = "smd node fence " + swact.Pair{Config: s.Config, Node: s.Node}.Peer().Name + "   # or confirm-down, once you have seen that it is off"
	}
	return a
}

func (s scene) failure(node string, f state.Failure) *api.Failure {
	return &api.Failure{Node: node, At: s.wallTime(f.At), Reason: f.Reason, Output: f.Output}
}

// summarize answers "is everything fine, and if not, why" in one sentence.
func summarize(status api.Status) (healthy bool, summary string) {
	if n := len(status.Alarms); n > 0 {
		if summary = status.Alarms[0].Brief; n > 1 {
			summary += fmt.Sprintf(" (%d alarms in all)", n)
		}
		return false, summary
	}
	var actives []string
	for _, d := range status.Domains {
		if d.Active == "" || (d.Swact != nil && !d.Swact.Ended()) {
			return false, d.Reason
		}
		if !slices.Contains(actives, d.Active) {
			actives = append(actives, d.Active)
		}
	}
	for _, n := range status.Nodes {
		if n.Lock != nil && n.Lock.Phase != "" {
			return false, n.Reason
		}
	}
	for _, s := range status.Services {
		settled := s.State == s.Desired || (s.Desired == state.EnabledStandby && s.State == state.Disabled)
		if !settled || s.Status != "" {
			return false, fmt.Sprintf("%s on %s: %s", s.Name, s.Node, s.Reason)
		}
	}
	if len(actives) == 0 {
		return true, "all is well"
	}
	return true, "all is well; active: " + strings.Join(actives, ", ")
}
