package status

import (
	"cmp"
	"slices"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/health"
	"smd/internal/replica"
	"smd/internal/state"
)

func (f Facts) groups() ([]api.Group, []api.Service) {
	groups := []api.Group{}
	services := []api.Service{}
	for _, spec := range f.Config.Groups {
		controllers := f.Config.Controllers()
		if len(spec.Services) > 0 {
			controllers = f.View.NodesWith(f.Config, &spec.Services[0])
		}
		first := len(services)
		for i := range spec.Services {
			for _, node := range controllers {
				services = append(services, f.service(&spec.Services[i], node))
			}
		}
		for _, node := range controllers {
			groups = append(groups, f.group(spec, node, services[first:]))
		}
	}
	return groups, services
}

func (f Facts) service(spec *config.Service, node string) api.Service {
	report, reported := f.View.Services.Get(state.OnNode(node, spec.Name))
	if _, live := f.View.Report(node); !live && node != f.Node {
		report = state.ServiceReport{Desired: state.Disabled, State: state.Unknown, Reason: node + " is offline"}
	} else if !reported {
		report = state.ServiceReport{Desired: state.Initial, State: state.Initial, Reason: node + " has yet to report on it"}
	}
	entry := f.View.Entry(node, spec.Name)
	out := api.Service{
		Name: spec.Name, Node: node, Desired: report.Desired, State: report.State, Status: report.Status,
		Condition: report.Condition, Reason: report.Reason, Said: report.Said, WaitsFor: report.WaitsFor,
		PID: report.PID, Since: f.wallTime(report.Since),
		Group: spec.Group, Driver: spec.Kind(), PIDFile: spec.Traits().PIDFile, Impact: string(spec.Impact),
		Needs: spec.Needs, After: slices.Concat(spec.After, spec.StartAfter),
		Restarts: entry.Total, Budget: spec.Restart.Budget, BudgetLeft: health.BudgetLeft(entry, spec.Restart),
		Marked: entry.Marked, Quarantined: entry.Quarantine != "",
		Unmanaged:  f.View.Controls.Value(spec.Name).UnmanagedBy != "",
		Stopped:    f.View.StoppedBy(node, spec.Name) != "",
		Remembered: !f.Store.Quorum && node != f.Node && report.State != state.Unknown,
	}
	if entry.Marked {
		out.MarkedSince = f.wallTime(entry.MarkedAt)
	}
	if spec.Promotable() {
		out.Copy = new(f.Copy(replica.Set{Config: f.Config, View: f.View, Service: spec}, node))
	}
	if staleStandby(out) {
		out.Reason += "; its copy is stale: " + out.Copy.Reason
	}
	out.Attention = attentionOf(out)
	if entry.Last.At != 0 {
		out.LastFailure = f.failure(node, entry.Last)
	}
	if report.Status == state.StatusFailed && entry.NextTry > f.Now {
		out.NextTry = f.wallTime(entry.NextTry)
	}
	return out
}

// groupStatus is what the failure of a member means for its group.
var groupStatus = map[string]string{
	string(config.Critical): state.StatusFailed, string(config.Major): state.StatusDegraded, string(config.Minor): state.StatusWarn,
}

var statusOrder = []string{"", state.StatusWarn, state.StatusDegraded, state.StatusFailed}

func (f Facts) group(spec config.Group, node string, services []api.Service) api.Group {
	g := api.Group{Name: spec.Name, Node: node, Mode: string(spec.Mode), Domain: spec.Domain, Desired: api.GroupDisabled}
	var rising, falling, unknown bool
	for _, svc := range services {
		if svc.Node != node {
			continue
		}
		switch {
		case svc.Desired == state.EnabledActive:
			g.Desired = api.GroupActive
		case svc.Desired == state.EnabledStandby && g.Desired != api.GroupActive:
			g.Desired = api.GroupStandby
		}
		down := svc.State == state.Disabled || svc.State == state.EnabledStandby
		rising = rising || (svc.Desired == state.EnabledActive && svc.State != state.EnabledActive)
		falling = falling || (svc.Desired != state.EnabledActive && !down)
		unknown = unknown || svc.State == state.Unknown || svc.State == state.Initial
		// A member's impact caps what it does to the group: a minor one that fails is only a warning.
		worst := min(slices.Index(statusOrder, svc.Status), slices.Index(statusOrder, groupStatus[svc.Impact]))
		if worst > slices.Index(statusOrder, g.Status) {
			g.Status = statusOrder[worst]
			g.Condition = cmp.Or(svc.Condition, g.Condition)
		}
	}
	g.State = g.Desired
	switch {
	case unknown && !f.View.Online(node) && node != f.Node:
		g.State = api.GroupUnknown
	case unknown:
		g.State = api.GroupInitial
	case g.Desired == api.GroupActive && rising && g.Status == "":
		g.State = api.GroupGoActive
	case g.Desired == api.GroupStandby && falling:
		g.State = api.GroupGoStandby
	case g.Desired == api.GroupDisabled && falling:
		g.State = api.GroupDisabling
	}
	return g
}
