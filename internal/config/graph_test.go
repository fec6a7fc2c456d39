package config

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "smd/internal/testenv/seeded"
)

func TestStartAndStopOrderMayOpposeEachOther(t *testing.T) {
	parse(t, withServices("{name: a, exec: {command: [x]}}, {name: b, exec: {command: [x]}, start_after: a, stop_after: a}"))
	refused(t, withServices("{name: a, exec: {command: [x]}}, {name: b, exec: {command: [x]}, after: a, stop_after: a}"),
		"dependency cycle in the stop order: a -> b -> a")
}

// The judge is a transitive closure, which shares nothing with the parser's search.
func TestAGraphIsAcceptedExactlyWhenNeitherOrderHasACycle(t *testing.T) {
	const n = 5
	keys := []string{"needs", "after", "start_after", "stop_after"}
	rapid.Check(t, func(t *rapid.T) {
		var start, stop [n][n]bool
		var lists [n][4][]string
		for _, code := range rapid.SliceOfNDistinct(rapid.IntRange(0, n*n*4-1), 0, 7, rapid.ID).Draw(t, "edges") {
			from := code % n
			to := code / n % n
			key := code / n / n
			lists[from][key] = append(lists[from][key], fmt.Sprint("s", to))
			start[from][to] = start[from][to] || key != 3
			stop[to][from] = stop[to][from] || key < 2
			stop[from][to] = stop[from][to] || key == 3
		}
		var services []string
		for i, list := range lists {
			s := fmt.Sprintf("{name: s%d, exec: {command: [x]}", i)
			for key, names := range list {
				s += fmt.Sprintf(", %s: [%s]", keys[key], strings.Join(names, ", "))
			}
			services = append(services, s+"}")
		}
		cyclic := false
		for _, g := range [][n][n]bool{start, stop} {
			for step := range n * n * n {
				via := step / n / n
				i := step / n % n
				j := step % n
				g[i][j] = g[i][j] || g[i][via] && g[via][j]
				cyclic = cyclic || g[i][i]
			}
		}
		_, err := Parse("f", []byte(withServices(strings.Join(services, ", "))))
		if cyclic != (err != nil) || cyclic && !strings.Contains(err.Error(), "dependency cycle") {
			t.Fatalf("cyclic is %t, but got %v", cyclic, err)
		}
	})
}
