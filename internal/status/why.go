package status

import (
	"cmp"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/text/say"
)

// shownHistory bounds the events, and the runs of a job, in an explanation.
const shownHistory = 8

// Why explains a service, a node, a domain or a job.
func (f Facts) Why(q api.WhyQuery) (api.Why, error) {
	return Explain(q, f.Status(), InOrder(Events(f.Snapshot, 0)), f.Jobs(api.JobQuery{All: true}))
}

// Explain answers a query from a status, the history, and every job that is remembered.
func Explain(q api.WhyQuery, s api.Status, events []api.Event, jobs []api.Job) (api.Why, error) {
	if q.Name == "" {
		return api.Why{}, api.Errorf(api.Invalid, "name the service, node, domain or job to explain")
	}
	e := explainer{asked: q.Name, status: s, events: events, rows: map[string]Row{}}
	var names []string
	for _, row := range Rows(s) {
		e.rows[row.Name] = row
		names = append(names, row.Name)
	}
	if row, ok := e.rows[q.Name]; ok {
		why, err := e.service(row, q.Node)
		return api.Why{Service: why}, err
	}
	for _, n := range s.Nodes {
		if n.Name == q.Name {
			return api.Why{Node: e.node(n)}, nil
		}
		names = append(names, n.Name)
	}
	for _, d := range s.Domains {
		if d.Name == q.Name {
			return api.Why{Domain: e.domain(d)}, nil
		}
		names = append(names, d.Name)
	}
	if runs := keep(jobs, func(j api.Job) bool { return j.Name == q.Name }); len(runs) > 0 {
		return api.Why{Job: &api.JobWhy{Jobs: newest(runs), Background: e.background(q.Name)}}, nil
	}
	return api.Why{}, noSuch("service, node, domain or job", q.Name, names)
}

type explainer struct {
	asked  string
	status api.Status
	events []api.Event
	rows   map[string]Row
}

// background gathers the alarms and the last events about some subjects.
func (e explainer) background(subjects ...string) api.Background {
	return api.Background{
		AnsweredBy: e.status.Node,
		Quorum:     e.status.Quorum,
		AgeSeconds: e.status.AgeSeconds,
		Revision:   e.status.Revision,
		Alarms:     e.alarms(subjects),
		Events:     newest(keep(e.events, func(event api.Event) bool { return slices.Contains(subjects, event.Subject) })),
	}
}

// alarms keeps those about some subjects or the whole cluster. None sends the reader back to the same question.
func (e explainer) alarms(subjects []string) []api.Alarm {
	about := func(name string) bool { return name == e.status.Cluster || slices.Contains(subjects, name) }
	// A link's subject lists its two ends.
	alarms := keep(BySeverity(e.status.Alarms), func(a api.Alarm) bool { return slices.ContainsFunc(strings.Split(a.Subject, ","), about) })
	for i, a := range alarms {
		if a.Next == "smd why "+e.asked {
			alarms[i].Next = cmp.Or(a.Then, "smd events "+e.asked+" --verbose")
		}
	}
	return alarms
}

func (e explainer) domain(d api.Domain) *api.DomainWhy {
	why := &api.DomainWhy{Domain: d, Troubled: []api.Service{}, Background: e.background(d.Name)}
	subjects := []string{d.Name}
	for _, n := range e.status.Nodes {
		subjects = append(subjects, n.Name)
	}
	for _, row := range Troubled(Rows(e.status)) {
		if row.Domain != nil && row.Domain.Name == d.Name {
			why.Troubled = append(why.Troubled, row.Worst)
		}
	}
	for name, row := range e.rows {
		if row.Domain != nil && row.Domain.Name == d.Name {
			subjects = append(subjects, name)
		}
	}
	why.Alarms = e.alarms(subjects)
	return why
}

func (e explainer) node(n api.Node) *api.NodeWhy {
	why := &api.NodeWhy{
		Node:       n,
		Standings:  []api.Standing{},
		Jobs:       keep(e.status.Jobs, func(j api.Job) bool { return slices.Contains(j.Nodes, n.Name) }),
		Background: e.background(n.Name),
	}
	for _, d := range e.status.Domains {
		why.Standings = append(why.Standings, keep(d.Ranking, func(s api.Standing) bool { return s.Node == n.Name })...)
	}
	return why
}

func (e explainer) service(row Row, node string) (*api.ServiceWhy, error) {
	start, err := startOfChain(row, node)
	if err != nil {
		return nil, err
	}
	chain := chainFrom(start, e.rows)
	root := chain[len(chain)-1].Name
	why := &api.ServiceWhy{
		Service:    row.Name,
		Node:       start.Node,
		Reason:     start.Reason,
		Instances:  row.Instances,
		Chain:      chain,
		RootCause:  []api.Service{},
		Domain:     row.Domain,
		Background: e.background(row.Name, root),
	}
	if root != row.Name {
		why.RootCause = e.rows[root].Instances
	}
	if row.Domain != nil && row.NeedsAttention() {
		// The domain's alarms say why the service runs nowhere, or does not move.
		why.Alarms = e.alarms([]string{row.Name, root, row.Domain.Name})
	}
	return why, nil
}

// startOfChain picks the instance to explain: the one on a named node, or else the active's, or else the worst.
func startOfChain(row Row, node string) (api.Service, error) {
	if node != "" {
		if named, ok := row.On(node); ok {
			return named, nil
		}
		var controllers []string
		for _, s := range row.Instances {
			controllers = append(controllers, s.Node)
		}
		return api.Service{}, noSuch("controller for "+row.Name+" called", node, controllers)
	}
	if active, ok := row.onActive(); ok {
		return active, nil
	}
	if row.NeedsAttention() {
		return row.Worst, nil
	}
	return row.Instances[0], nil
}

// chainFrom follows, breadth first, what keeps a service from running. It ends
// at the cause that most needs attention, and among equals at the deepest.
func chainFrom(start api.Service, rows map[string]Row) []api.Service {
	cameFrom := map[string]api.Service{}
	root := start
	for queue := []api.Service{start}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		blockers := blockersOf(at, rows)
		if len(blockers) == 0 && (root.Name == start.Name || urgency(at) >= urgency(root)) {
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

// blockersOf lists the services that keep one from starting: the needs that
// are down, and one that it is only ordered after, if the planner waits for that.
func blockersOf(s api.Service, rows map[string]Row) []api.Service {
	if AsWanted(s) || s.Desired == state.Disabled {
		return nil
	}
	var blockers []api.Service
	for _, name := range slices.Concat(s.Needs, s.After) {
		other, ok := rows[name].On(s.Node)
		up := other.State == state.EnabledActive || (other.State == state.EnabledStandby && AsWanted(other))
		if ok && !up && (slices.Contains(s.Needs, name) || name == s.WaitsFor) {
			blockers = append(blockers, other)
		}
	}
	return blockers
}

func noSuch(what, name string, known []string) error {
	hint := cmp.Or(say.Suggest(name, known), "; see 'smd status --all'")
	err := api.Errorf(api.NotFound, "there is no %s %s%s", what, say.Quote(name), hint)
	err.Name = name
	return err
}

// keep copies the wanted items. The copy is never nil, so JSON shows a list.
func keep[T any](all []T, wanted func(T) bool) []T {
	kept := []T{}
	for _, item := range all {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func newest[T any](all []T) []T { return all[max(0, len(all)-shownHistory):] }
