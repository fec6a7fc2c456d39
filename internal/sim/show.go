package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/status"
)

// show tells what really runs, and then what 'smd status' would say: of the
// named services, the alarms, and whether all is well.
func (w *World) show(services []string) {
	answers := w.statuses()
	var trusted api.Status
	if i := slices.IndexFunc(answers, func(s api.Status) bool { return s.Quorum }); i >= 0 {
		trusted = answers[i]
	} else if len(answers) > 0 {
		trusted = answers[0]
	}
	for _, name := range w.Config.Controllers() {
		w.note(name, "runs %v", w.Node(name).Running())
		for _, service := range services {
			w.showService(trusted, name, service)
		}
	}
	for _, a := range trusted.Alarms {
		w.note("alarm", "%s %s: %s", a.Severity, a.Kind, a.Reason)
	}
	w.showSummaries(answers)
}

// statuses asks every daemon that can answer.
func (w *World) statuses() []api.Status {
	var answers []api.Status
	for _, n := range w.Nodes {
		if n.running() {
			n.daemon.snapshot = nil // what changes with time alone is wanted too
			answers = append(answers, n.daemon.currentStatus())
		}
	}
	return answers
}

// statusSource is what a status changes with.
type statusSource struct {
	snapshot       *engine.Snapshot
	quorum, leased bool
}

func (d *daemon) currentStatus() api.Status {
	n := d.node
	from := statusSource{d.look(), d.status.Quorum, n.clock() < d.engine.Deadline()}
	if from != d.describedFrom {
		facts := status.Facts{
			Snapshot: from.snapshot, Store: d.status, Current: from.quorum, Leased: from.leased,
			Now: from.snapshot.TimeAt(n.clock()), Wall: n.w.wall(),
		}
		if !from.quorum {
			facts.Store.Reason = "it reaches no leader"
		}
		d.described = facts.Status()
		d.describedFrom = from
	}
	return d.described
}

// followNext runs the next command of an alarm, or the one after it if that only explains.
func (w *World) followNext(kind string) error {
	for _, s := range w.statuses() {
		i := slices.IndexFunc(s.Alarms, func(a api.Alarm) bool { return a.Kind == kind })
		if i < 0 {
			continue
		}
		next := cmp.Or(s.Alarms[i].Then, s.Alarms[i].Next)
		w.note("next", "%s", next)
		command, comment, _ := strings.Cut(next, "#")
		words := strings.Fields(command)
		if words[0] == "systemctl" {
			w.Node(strings.Fields(comment)[1]).Start()
			return nil
		}
		if words[1] == "strategy" {
			return strategyCommand(w.Node(s.Node), words[2:])
		}
		return smdVerb(w.Node(s.Node), words[1:])
	}
	return fmt.Errorf("no node has the alarm %s", kind)
}

func (w *World) showService(s api.Status, node, name string) {
	for _, service := range s.Services {
		if service.Node != node || service.Name != name {
			continue
		}
		words := strings.TrimSpace(service.State + " " + service.Status)
		if service.WaitsFor != "" {
			words += " behind " + service.WaitsFor
		}
		w.note(node, "%s is %s: %s", name, words, service.Reason)
	}
}

// showSummaries gives one line if the nodes agree, and otherwise each node's,
// so that a scenario shows a false "all is well" on any of them.
func (w *World) showSummaries(answers []api.Status) {
	verdict := func(s api.Status) string {
		if s.Healthy {
			return "well: " + s.Summary
		}
		return "NOT well: " + s.Summary
	}
	switch {
	case len(answers) == 0:
		w.note("status", "no daemon answers")
	case slices.ContainsFunc(answers, func(s api.Status) bool { return verdict(s) != verdict(answers[0]) }):
		for _, s := range answers {
			w.note("status on "+s.Node, "%s", verdict(s))
		}
	default:
		w.note("status", "%s", verdict(answers[0]))
	}
}

// showCopies tells what 'smd replica list' would say.
func (w *World) showCopies() {
	answers := w.statuses()
	i := slices.IndexFunc(answers, func(s api.Status) bool { return s.Quorum })
	for _, service := range answers[max(i, 0)].Services {
		c := service.Copy
		if c == nil {
			continue
		}
		words := c.Role + ", stale"
		if c.Current {
			words = c.Role + ", current"
		}
		if c.LagSeconds != nil {
			words += fmt.Sprintf(", %.0fs behind", *c.LagSeconds)
		}
		w.note(c.Node, "its copy of %s is %s", c.Service, strings.TrimSuffix(words+": "+c.Reason, ": "))
	}
}

// showStandbys tells where the first node that answers says a failover would go.
func (w *World) showStandbys() {
	for _, d := range w.statuses()[0].Domains {
		w.note("domain "+d.Name, "%s", status.JudgeFailover(d).Word)
	}
}

// showPlaces tells which domains each controller holds.
func (w *World) showPlaces() {
	var places []string
	for _, node := range w.Config.Controllers() {
		var held []string
		for _, d := range w.Config.Domains {
			if w.Truth().Active(d.Name) == node && w.domainRuns(d.Name) {
				held = append(held, d.Name)
			}
		}
		places = append(places, fmt.Sprint(node, " ", held))
	}
	w.note("places", "%s", strings.Join(places, ", "))
}
