package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
)

const whyEvents = 8

// An explanation is the answer of smd why.
type explanation struct {
	Service    string  `json:"service"`
	Quorum     bool    `json:"quorum"`
	AgeSeconds float64 `json:"age_seconds"`
	// Node is where the service matters most: where it is in trouble, or else where it runs.
	Node      string        `json:"node"`
	Reason    string        `json:"reason"`
	Instances []api.Service `json:"instances"`
	// Chain leads from the service through what it waits for, on Node.
	Chain []api.Service `json:"chain"`
	// RootCause is the end of the chain, on every controller. It is empty if the service waits for nothing.
	RootCause []api.Service `json:"root_cause"`
	Domain    *api.Domain   `json:"domain,omitempty"`
	Alarms    []api.Alarm   `json:"alarms"`
	Events    []api.Event   `json:"events"`
}

func (a *app) whyCommand() *cobra.Command {
	var node string
	cmd := &cobra.Command{
		Use:   "why SERVICE|NODE|JOB",
		Short: "Explain a service's state, down to its root cause",
		Long: `Explain a service's state on each controller. If it waits for another service,
follow what it needs to the root cause, and show that one's restart budget, next
try, last output from each node, and recent events.

For a node, explain its role and its lock. For a job, show its last runs.`,
		Example:           "  smd why vim-api",
		Args:              takes("SERVICE"),
		ValidArgsFunction: a.completeArg(serviceNames),
	}
	cmd.Flags().StringVar(&node, "node", "", "follow the needs on this `NODE` (default: where the service is in trouble)")
	completeFlag(cmd, "node", a.complete(controllerNames))
	return a.reads(cmd, func(ctx context.Context, args []string) error {
		status, err := a.client().Status(ctx, api.StatusQuery{})
		if err != nil {
			return err
		}
		events, err := a.client().Events(ctx, api.EventQuery{})
		if err != nil {
			return err
		}
		if explained, err := a.explainMaintenance(ctx, status, events, args[0]); explained {
			return err
		}
		e, err := explain(status, events, args[0], node)
		if err != nil {
			return err
		}
		a.warnIfStale(status)
		return a.show(e, func(p *printer) { a.printExplanation(p, e) })
	})
}

func explain(s api.Status, events []api.Event, name, node string) (explanation, error) {
	rows := map[string]serviceRow{}
	for _, row := range serviceRows(s) {
		rows[row.instances[0].Name] = row
	}
	row, ok := rows[name]
	if !ok {
		return explanation{}, noSuch("service", name, serviceNames(s))
	}
	e := explanation{Service: name, Quorum: s.Quorum, AgeSeconds: s.AgeSeconds, Instances: row.instances, RootCause: []api.Service{}}
	e.Domain = domainOf(s, row.instances[0])
	focus, ok := row.on(node)
	if node == "" {
		focus = row.focus(e.Domain)
	} else if !ok {
		return e, noSuch("controller", node, controllerNames(s))
	}
	e.Node, e.Reason, e.Chain = focus.Node, focus.Reason, chainFrom(focus, rows)
	root := e.Chain[len(e.Chain)-1].Name
	if root != name {
		e.RootCause = rows[root].instances
	}
	about := func(subject string) bool { return subject == name || subject == root }
	e.Alarms = slices.DeleteFunc(bySeverity(s.Alarms), func(a api.Alarm) bool {
		return !about(a.Subject) && (e.Domain == nil || e.Domain.Active != "" || a.Subject != e.Domain.Name)
	})
	e.Events = slices.DeleteFunc(slices.Clone(events), func(ev api.Event) bool { return !about(ev.Subject) })
	e.Events = e.Events[max(0, len(e.Events)-whyEvents):]
	return e, nil
}

func domainOf(s api.Status, service api.Service) *api.Domain {
	for _, g := range s.Groups {
		if i := slices.IndexFunc(s.Domains, func(d api.Domain) bool { return d.Name == g.Domain }); g.Name == service.Group && i >= 0 {
			return &s.Domains[i]
		}
	}
	return nil
}

func (r serviceRow) on(node string) (api.Service, bool) {
	if i := slices.IndexFunc(r.instances, func(s api.Service) bool { return s.Node == node }); i >= 0 {
		return r.instances[i], true
	}
	return api.Service{}, false
}

func (r serviceRow) focus(domain *api.Domain) api.Service {
	if domain != nil {
		if active, ok := r.on(domain.Active); ok {
			return active
		}
	}
	if r.rank != fine {
		return r.worst
	}
	return r.instances[0]
}

// chainFrom follows, breadth first, what keeps a service from running. It ends
// at the cause that most needs attention, and among equals at the deepest.
func chainFrom(start api.Service, rows map[string]serviceRow) []api.Service {
	cameFrom := map[string]api.Service{}
	root := start
	for queue := []api.Service{start}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		blockers := blockersOf(at, rows)
		if len(blockers) == 0 && (root.Name == start.Name || attentionOf(at) >= attentionOf(root)) {
			root = at
		}
		for _, next := range blockers {
			if _, seen := cameFrom[next.Name]; !seen && next.Name != start.Name {
				cameFrom[next.Name] = at
				queue = append(queue, next)
			}
		}
	}
	chain := []api.Service{root}
	for at := root; at.Name != start.Name; {
		at = cameFrom[at.Name]
		chain = append(chain, at)
	}
	slices.Reverse(chain)
	return chain
}

// blockersOf lists the needs that are down, and what the service is only ordered after while that starts.
func blockersOf(s api.Service, rows map[string]serviceRow) []api.Service {
	if s.AsWanted() || s.Desired == "disabled" {
		return nil
	}
	var blockers []api.Service
	for _, name := range slices.Concat(s.Needs, s.After) {
		other, ok := rows[name].on(s.Node)
		down := ok && other.State != "enabled-active" && (other.State != "enabled-standby" || other.Desired != other.State)
		if down && (slices.Contains(s.Needs, name) || strings.Contains(s.Reason, "for "+name+" to start")) {
			blockers = append(blockers, other)
		}
	}
	return blockers
}

func (a *app) printExplanation(p *printer, e explanation) {
	s := e.Chain[0]
	p.printf("%s is %s on %s\n", bold.of(s.Name), stateCell(s), s.Node)
	p.paragraph("  ", normal.of(s.Reason))
	if e.Domain != nil && e.Domain.Active == "" {
		p.paragraph("  ", red.of("domain "+e.Domain.Name+": "+e.Domain.Reason))
	}
	a.printChain(p, e.Chain)
	culprit := e.Instances
	if len(e.RootCause) > 0 {
		culprit = e.RootCause
	}
	a.printInstances(p, culprit)
	a.printRecord(p, e.Alarms, e.Events)
}

func (a *app) printRecord(p *printer, alarms []api.Alarm, events []api.Event) {
	for _, alarm := range alarms {
		p.printf("\n")
		a.printAlarm(p, alarm)
	}
	if len(events) > 0 {
		p.printf("\n%s\n", bold.of("Recent events"))
		for _, event := range events {
			p.paragraph("  ", normal.of(a.since(event.Time)+" ago on "+event.Node+", "+event.Kind+" "+event.Subject+": "+event.Reason))
		}
	}
}

func (a *app) printChain(p *printer, chain []api.Service) {
	const ends = 5 // of a long chain, the links shown at each end
	for i := 1; i < len(chain); i++ {
		if len(chain) > 2*ends+2 && i == ends+1 {
			p.printf("  %s\n", dim.of("... "+count(len(chain)-2*ends-1, "more link")))
			i = len(chain) - ends
		}
		verb := "needs"
		if !slices.Contains(chain[i-1].Needs, chain[i].Name) {
			verb = "starts after"
		}
		p.printf("  %s %s %s, which is %s\n", chain[i-1].Name, verb, bold.of(chain[i].Name), stateCell(chain[i]))
	}
	if root := chain[len(chain)-1]; len(chain) > 1 {
		p.printf("\n%s\n", bold.of("Root cause: "+root.Name))
		p.paragraph("  ", normal.of(root.Reason))
	}
}

func (a *app) printInstances(p *printer, instances []api.Service) {
	s := instances[0]
	about := fmt.Sprintf("%s: %s, %s, in group %s", s.Name, s.Driver, s.Impact, s.Group)
	if len(s.Needs) > 0 {
		about += "; needs " + strings.Join(s.Needs, ", ")
	}
	if len(s.After) > 0 {
		about += "; after " + strings.Join(s.After, ", ")
	}
	p.printf("\n")
	p.paragraph("", normal.of(about))
	var rows [][]cell
	var failures []api.Failure
	for _, s := range instances {
		budget, next := normal.of(fmt.Sprintf("%d of %d left", s.BudgetLeft, s.Budget)), ""
		if s.Marked {
			budget = red.of("spent")
		}
		if s.NextTry.After(a.now()) {
			next = "in " + span(s.NextTry.Sub(a.now()).Round(100*time.Millisecond))
		}
		rows = append(rows, []cell{normal.of(s.Node), stateCell(s), normal.of(a.since(s.Since)), budget, normal.of(next), normal.of(s.Reason)})
		if s.LastFailure != nil {
			failures = append(failures, *s.LastFailure)
		}
	}
	p.table("NODE\tSTATE\tFOR\tBUDGET\tNEXT TRY\tREASON", rows)
	if len(failures) > 0 {
		p.printf("\n")
		a.printFailures(p, "", failures)
	}
}
