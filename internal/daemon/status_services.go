package daemon

import (
	"cmp"
	"slices"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/health"
	"smd/internal/state"
)

func (s scene) groups() ([]api.Group, []api.Service) {
	groups, services := []api.Group{}, []api.Service{}
	controllers := s.Config.Controllers()
	for _, spec := range s.Config.Groups {
		first := len(services)
		for i := range spec.Services {
			for _, node := range controllers {
				services = append(services, s.service(&spec.Services[i], node))
			}
		}
		for _, node := range controllers {
			groups = append(groups, s.group(spec, node, services[first:]))
		}
	}
	return groups, services
}

func (s scene) service(spec *config.Service, node string) api.Service {
	report, reported := s.View.Services.Get(state.OnNode(node, spec.Name))
	if _, live := s.View.Report(node); !live && node != s.Node {
		report = state.ServiceReport{Desired: state.Disabled, State: state.Unknown, Reason: node + " is offline"}
	} else if !reported {
		report = state.ServiceReport{Desired: state.Initial, State: state.Initial, Reason: node + " has yet to report on it"}
	}
	entry := s.View.Entry(node, spec.Name)
	out := api.Service{
		Name: spec.Name, Node: node, Desired: report.Desired, State: report.State, Status: report.Status,
		Condition: report.Condition, Reason: report.Reason, PID: report.PID, Since: s.wallTime(report.Since),
		Group: spec.Group, Driver: spec.Driver(), Impact: string(spec.Impact),
		Needs: spec.Needs, After: slices.Concat(spec.After, spec.StartAfter),
		Restarts: entry.Total, Budget: spec.Restart.Budget, BudgetLeft: health.BudgetLeft(entry, spec.Restart),
		Marked: entry.Marked, Quarantined: entry.Quarantine != "",
		Unmanaged: s.View.Controls.Value(spec.Name).UnmanagedBy != "",
	}
	switch {
	case spec.OCF != nil:
		out.PIDFile = spec.OCF.PIDFile
	case spec.LSB != nil:
		out.PIDFile = spec.LSB.PIDFile
	}
	if entry.Last.At != 0 {
		out.LastFailure = s.failure(node, entry.Last)
	}
	if report.Status == state.StatusFailed && entry.NextTry > s.now {
		out.NextTry = s.wallTime(entry.NextTry)
	}
	return out
}

// groupStatus is what the failure of a member means for its group.
var groupStatus = map[string]string{
	string(config.Critical): state.StatusFailed, string(config.Major): state.StatusDegraded, string(config.Minor): state.StatusWarn,
}

var statusOrder = []string{"", state.StatusWarn, state.StatusDegraded, state.StatusFailed}

func (s scene) group(spec config.Group, node string, services []api.Service) api.Group {
	g := api.Group{Name: spec.Name, Node: node, Mode: string(spec.Mode), Domain: spec.Domain, Desired: "disabled"}
	var rising, falling, unknown bool
	for _, svc := range services {
		if svc.Node != node {
			continue
		}
		switch {
		case svc.Desired == state.EnabledActive:
			g.Desired = "active"
		case svc.Desired == state.EnabledStandby && g.Desired != "active":
			g.Desired = "standby"
		}
		down := svc.State == state.Disabled || svc.State == state.EnabledStandby
		rising = rising || (svc.Desired == state.EnabledActive && svc.State != state.EnabledActive)
		falling = falling || (svc.Desired != state.EnabledActive && !down)
		unknown = unknown || svc.State == state.Unknown || svc.State == state.Initial
		// A member counts against its group by its impact at most.
		worst := min(slices.Index(statusOrder, svc.Status), slices.Index(statusOrder, groupStatus[svc.Impact]))
		if worst > slices.Index(statusOrder, g.Status) {
			g.Status, g.Condition = statusOrder[worst], cmp.Or(svc.Condition, g.Condition)
		}
	}
	switch g.State = g.Desired; {
	case unknown && !s.View.Online(node) && node != s.Node:
		g.State = state.Unknown
	case unknown:
		g.State = state.Initial
	case g.Desired == "active" && rising && g.Status == "":
		g.State = "go-active"
	case g.Desired == "standby" && falling:
		g.State = "go-standby"
	case g.Desired == "disabled" && falling:
		g.State = state.Disabling
	}
	return g
}
