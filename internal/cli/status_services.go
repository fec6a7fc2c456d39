package cli

import (
	"cmp"
	"slices"
	"strings"

	"smd/internal/api"
)

// A serviceRow is one service on all its controllers.
type serviceRow struct {
	instances []api.Service
	// worst is the instance that most needs attention, and rank how much.
	worst api.Service
	rank  attention
}

type attention int

const (
	fine attention = iota
	behindAnother
	limping
	failing
)

func attentionOf(s api.Service) attention {
	switch {
	case s.Quarantined || s.Status == "failed":
		return failing
	case s.Status != "" || s.Unmanaged:
		return limping
	case !s.AsWanted():
		return behindAnother
	}
	return fine
}

// serviceRows ignores what offline nodes last said, which the node's own row covers.
func serviceRows(s api.Status) []serviceRow {
	offline := map[string]bool{}
	for _, n := range s.Nodes {
		offline[n.Name] = !n.Online
	}
	var rows []serviceRow
	for _, service := range s.Services {
		if len(rows) == 0 || rows[len(rows)-1].instances[0].Name != service.Name {
			rows = append(rows, serviceRow{})
		}
		row := &rows[len(rows)-1]
		row.instances = append(row.instances, service)
		rank := attentionOf(service)
		if !offline[service.Node] && rank != fine && (rank > row.rank || (rank == row.rank && service.Desired == "enabled-active")) {
			row.worst, row.rank = service, rank
		}
	}
	return rows
}

// troubled lists the services that need attention, causes before their effects.
func troubled(rows []serviceRow) []serviceRow {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r serviceRow) bool { return r.rank == fine })
	slices.SortStableFunc(rows, func(a, b serviceRow) int { return cmp.Compare(b.rank, a.rank) })
	return rows
}

func printServices(p *printer, s api.Status, all, shown []serviceRow) {
	if len(all) == 0 {
		return
	}
	p.printf("\n")
	if len(shown) > 0 {
		header := "SERVICE"
		for _, instance := range shown[0].instances {
			header += "\t" + instance.Node
		}
		var rows [][]cell
		for _, row := range shown {
			cells := []cell{normal.of(row.instances[0].Name)}
			for _, instance := range row.instances {
				cells = append(cells, stateCell(instance))
			}
			rows = append(rows, append(cells, normal.of(row.worst.Reason)))
		}
		p.table(header+reasonTitle(rows), rows)
	}
	if len(shown) < len(all) {
		p.paragraph("", dim.of(hiddenServices(s, all, shown)))
	}
}

func hiddenServices(s api.Status, all, shown []serviceRow) string {
	bad := len(troubled(all))
	var parts []string
	if more := bad - len(troubled(shown)); more > 0 {
		parts = append(parts, count(more, "more service")+" not as wanted")
	}
	switch good := count(len(all)-bad, "service"); {
	case bad == len(all):
	case s.Healthy:
		parts = append(parts, good+" as wanted")
	default:
		parts = append(parts, good+" with nothing to report")
	}
	return strings.Join(parts, ", ") + "; --all lists them"
}

// stateCell is a service's state in SM's words, with what is wrong with it.
func stateCell(s api.Service) cell {
	switch {
	case s.Quarantined && s.State != "enabled-active":
		return red.of("quarantined")
	case s.Quarantined:
		return yellow.of(s.State + ", on trial")
	case s.Status == "failed":
		return red.of(s.State + ", failed")
	case s.Status != "":
		return yellow.of(s.State + ", " + s.Status)
	case s.Unmanaged:
		return yellow.of(s.State + ", unmanaged")
	case s.State == "disabled" && s.Desired == "enabled-active":
		return yellow.of("waiting")
	case !s.AsWanted():
		return yellow.of(s.State)
	case strings.HasPrefix(s.State, "enabled"):
		return green.of(s.State)
	}
	return dim.of(s.State)
}
