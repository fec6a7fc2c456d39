package cli

import (
	"cmp"
	"context"
	"slices"

	"smd/internal/api"
)

// A maintenanceExplanation is the answer of smd why for a node or a job.
type maintenanceExplanation struct {
	Quorum     bool      `json:"quorum"`
	AgeSeconds float64   `json:"age_seconds"`
	Node       *api.Node `json:"node,omitempty"`
	// Jobs are those that need the node, or have the name.
	Jobs   []api.Job   `json:"jobs"`
	Alarms []api.Alarm `json:"alarms"`
	Events []api.Event `json:"events"`
}

// explainMaintenance explains a node or a job, and reports whether name is one.
func (a *app) explainMaintenance(ctx context.Context, s api.Status, events []api.Event, name string) (bool, error) {
	if slices.Contains(serviceNames(s), name) {
		return false, nil
	}
	e := maintenanceExplanation{Quorum: s.Quorum, AgeSeconds: s.AgeSeconds}
	if i := slices.Index(nodeNames(s), name); i >= 0 {
		e.Node = &s.Nodes[i]
		e.Jobs = slices.DeleteFunc(s.Jobs, func(j api.Job) bool { return !slices.Contains(j.Nodes, name) })
	} else if jobs, err := a.client().Jobs(ctx, api.JobQuery{All: true}); err == nil {
		e.Jobs = slices.DeleteFunc(jobs, func(j api.Job) bool { return j.Name != name })
		e.Jobs = e.Jobs[max(0, len(e.Jobs)-whyEvents):]
	}
	if e.Node == nil && len(e.Jobs) == 0 {
		return false, nil
	}
	e.Alarms = slices.DeleteFunc(bySeverity(s.Alarms), func(a api.Alarm) bool { return a.Subject != name })
	e.Events = slices.DeleteFunc(events, func(ev api.Event) bool { return ev.Subject != name })
	e.Events = e.Events[max(0, len(e.Events)-whyEvents):]
	a.warnIfStale(s)
	return true, a.show(e, func(p *printer) { a.printMaintenance(p, e) })
}

func (a *app) printMaintenance(p *printer, e maintenanceExplanation) {
	if n := e.Node; n != nil {
		p.printf("%s is %s and %s\n", bold.of(n.Name), n.Role, n.Admin)
		p.paragraph("  ", normal.of(n.Reason))
		if l := n.Lock; l != nil && l.Admin != "unlocked" {
			p.printf("  %s asked for the lock %s ago\n", lockHolder(*l), a.since(l.Since))
		}
		if l := n.Lock; l != nil && cmp.Or(l.Failure, l.Warning) != "" {
			p.paragraph("  ", yellow.of("the last lock or unlock: "+cmp.Or(l.Failure, l.Warning)))
		}
		a.printJobSummary(p, e.Jobs, false)
	} else {
		a.printJobs(p, e.Jobs)
	}
	a.printRecord(p, e.Alarms, e.Events)
}
