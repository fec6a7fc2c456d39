package cli

import (
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/status"
	"smd/internal/text/say"
)

func printServices(p *printer, s api.Status, all, shown []status.Row) {
	if len(all) == 0 {
		return
	}
	p.printf("\n")
	if len(shown) > 0 {
		nodes := nodesOf(s, shown)
		header := "SERVICE\t" + strings.Join(nodes, "\t")
		var rows [][]cell
		for _, row := range shown {
			cells := []cell{normal.of(row.Name)}
			for _, node := range nodes {
				if instance, has := row.On(node); has {
					cells = append(cells, stateCell(instance))
				} else {
					cells = append(cells, dim.of("-"))
				}
			}
			rows = append(rows, append(cells, normal.of(say.WithWords(row.Worst.Reason, row.Worst.Said))))
		}
		p.table(header+reasonTitle(rows), rows)
	}
	if len(shown) < len(all) {
		p.paragraph("", dim.of(hiddenServices(s, all, shown)))
	}
}

// nodesOf names the nodes that have any of some services, in the config's order.
func nodesOf(s api.Status, rows []status.Row) (nodes []string) {
	for _, n := range s.Nodes {
		if slices.ContainsFunc(rows, func(r status.Row) bool { _, has := r.On(n.Name); return has }) {
			nodes = append(nodes, n.Name)
		}
	}
	return nodes
}

func hiddenServices(s api.Status, all, shown []status.Row) string {
	bad := len(status.Troubled(all))
	var parts []string
	hidden := status.Troubled(all)[min(bad, len(status.Troubled(shown))):]
	how := " not as wanted"
	if !slices.ContainsFunc(hidden, func(r status.Row) bool { return !r.Homeless() }) {
		how = " down"
	}
	if len(hidden) > 0 && len(shown) > 0 {
		parts = append(parts, say.Count(len(hidden), "more service")+how)
	} else if len(hidden) > 0 {
		parts = append(parts, say.Count(len(hidden), "service")+how)
	}
	switch good := say.Count(len(all)-bad, "service"); {
	case bad == len(all):
	case s.Healthy:
		parts = append(parts, good+" as wanted")
	case !s.Quorum:
		parts = append(parts, good+" not heard of since")
	default:
		parts = append(parts, good+" with nothing to report")
	}
	return strings.Join(parts, ", ") + "; --all lists them"
}

func stateCell(s api.Service) cell {
	verdict := status.JudgeService(s)
	return toned(verdict.Tone, verdict.Phrase)
}

// toned colours a text as its tone asks.
func toned(tone status.Tone, text string) cell {
	switch tone {
	case status.OK:
		return green.of(text)
	case status.Waiting, status.Warn:
		return yellow.of(text)
	case status.Bad:
		return red.of(text)
	case status.Off, status.Old:
		return dim.of(text)
	default:
		return normal.of(text)
	}
}
