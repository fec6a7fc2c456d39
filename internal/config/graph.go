package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/config/yamlfile"
	"smd/internal/text/say"
)

// edge is one name under a service's needs, after, start_after or stop_after.
type edge struct {
	from, key, to string
	line          int
}

func (e edge) String() string { return fmt.Sprintf("%s %s %s", e.from, e.key, e.to) }

// references reads a list of service names, which checkGraph resolves later.
func (r *reader) references(from string, v yamlfile.Value) []string {
	var names []string
	seen := map[string]bool{}
	for _, item := range v.OneOrMore(MaxServices) {
		name := item.Text("")
		if !item.IsText() {
			continue
		}
		if seen[name] {
			item.Errorf("%s is in %s twice", say.Quote(name), v.Key())
			continue
		}
		seen[name] = true
		names = append(names, name)
		r.edges = append(r.edges, edge{from, v.Key(), name, item.Line()})
	}
	return names
}

func (r *reader) checkGraph() {
	var names []string
	services := map[string]*Service{}
	for s := range r.cfg.Services() {
		if s.Name != "" && services[s.Name] == nil {
			names = append(names, s.Name)
			services[s.Name] = s
		}
	}
	start, stop := waits{}, waits{}
	for _, e := range r.edges {
		if !r.checkEdge(e, services, names) {
			continue
		}
		if e.key != "stop_after" {
			start[e.from] = append(start[e.from], wait{e.to, e})
		}
		switch e.key {
		case "needs", "after":
			stop[e.to] = append(stop[e.to], wait{e.from, e})
		case "stop_after":
			stop[e.from] = append(stop[e.from], wait{e.to, e})
		}
	}
	start.cycles(names, func(cycle []wait) { r.reportCycle("start", cycle) })
	stop.cycles(names, func(cycle []wait) {
		// Without a stop_after, this is a start cycle seen backwards.
		if slices.ContainsFunc(cycle, func(w wait) bool { return w.edge.key == "stop_after" }) {
			r.reportCycle("stop", cycle)
		}
	})
}

func (r *reader) checkEdge(e edge, services map[string]*Service, names []string) bool {
	from, to := services[e.from], services[e.to]
	switch {
	case to == nil:
		r.file.Errorf(e.line, "%s names %s, but there is no such service%s", e.key, say.Quote(e.to), r.suggest(e.to, names))
	case from == nil: // it has no name, which is a problem already
	case from.Domain == "" && to.Domain != "" && e.key == "needs":
		r.file.Errorf(e.line, "%s is all-active, so it cannot need %s, which runs only on the active; use after for order alone", e.from, e.to)
	case from.Domain != "" && to.Domain != "" && from.Domain != to.Domain:
		r.file.Errorf(e.line, "%s crosses from the domain %s to %s, which can be active on another node; put both in one domain", e, from.Domain, to.Domain)
	default:
		return true
	}
	return false
}

func (r *reader) reportCycle(order string, cycle []wait) {
	const shown = 50
	first := slices.MinFunc(cycle, func(a, b wait) int { return cmp.Compare(a.edge.line, b.edge.line) })
	path := []string{cycle[len(cycle)-1].on}
	causes := []string(nil)
	for _, w := range cycle[:min(len(cycle), shown)] {
		path = append(path, w.on)
		causes = append(causes, fmt.Sprintf("%s on line %d", w.edge, w.edge.line))
	}
	if len(cycle) > shown {
		path = append(path, fmt.Sprintf("%d more", len(cycle)-shown))
	}
	r.file.Errorf(first.edge.line, "dependency cycle in the %s order: %s (%s)", order, strings.Join(path, " -> "), strings.Join(causes, ", "))
}

// waits maps a service to those that it waits for.
type waits map[string][]wait

type wait struct {
	on   string
	edge edge
}

// cycles reports the cycle of each back edge of a depth-first search, up to the limit of problems.
func (g waits) cycles(names []string, report func([]wait)) {
	const done = -1
	// position is one more than a service's index in path while it is being visited.
	position := map[string]int{}
	var path []wait
	found := 0
	var visit func(name string)
	visit = func(name string) {
		position[name] = len(path) + 1
		for _, w := range g[name] {
			path = append(path, w)
			if at := position[w.on]; at == 0 {
				visit(w.on)
			} else if at != done && found <= yamlfile.MaxProblems {
				found++
				report(path[at-1:])
			}
			path = path[:len(path)-1]
		}
		position[name] = done
	}
	for _, name := range names {
		if position[name] == 0 {
			visit(name)
		}
	}
}
