//go:build chaos

// Package bench measures smd, and other programs beside it on the same rig.
//
// It is a test program only to share the tests' fixtures: make bench runs it,
// and it asserts no figure. To add one, register it from a file of its own:
//
//	var _ = register(figure{name: "crash", about: "a service is killed", samples: 15, measure: func(b *bench) {
//		c := rig.Start(b, rig.Options{Config: rig.WebConfig, PlainPriority: true, Instant: true})
//		for range b.samples {
//			b.addTime("Service crash until serving", "smd", ...)
//		}
//	}})
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

var (
	selection = flag.String("figures", "", "what to measure: names with commas between them, default, all, or list")
	samples   = flag.Int("samples", 0, "take this many samples of each figure instead of its usual count")
	outDir    = flag.String("out", "", "the `directory` for results.md, results.json and chart.svg (default bin/bench)")
	keep      = flag.Bool("keep", false, "keep the rows of the last run that this one does not measure again")
)

// figure is a part of the benchmark that can be run by itself.
type figure struct {
	name, about string
	// order places its rows in the table; figures without one come last.
	order   int
	samples int
	// slow figures run only when named, or with "all".
	slow    bool
	measure func(*bench)
}

var figures []figure

func register(f figure) bool {
	f.order = cmp.Or(f.order, 1000)
	figures = append(figures, f)
	return true
}

// bench is a figure being measured.
type bench struct {
	*testing.T
	samples int
	figure  figure
	report  *report
}

// part runs f with a clean-up of its own, so that its cluster is gone before the next part.
func (b *bench) part(name string, f func(*bench)) {
	b.Run(name, func(t *testing.T) { f(&bench{t, b.samples, b.figure, b.report}) })
}

// add records one sample. Rows of one scenario are compared with its first, which should be smd's.
func (b *bench) add(scenario, program string, value float64, unit string) {
	b.Helper()
	b.Logf("%s, %s: %s", scenario, program, format(value, unit))
	b.report.add(b.figure, scenario, program, unit, value, loadAverage())
}

func (b *bench) addTime(scenario, program string, d time.Duration) {
	b.Helper()
	b.add(scenario, program, d.Seconds(), "s")
}

func loadAverage() float64 {
	text, _ := os.ReadFile("/proc/loadavg")
	first, _, _ := strings.Cut(string(text), " ")
	load, _ := strconv.ParseFloat(first, 64)
	return load
}

func TestFigures(t *testing.T) {
	slices.SortStableFunc(figures, func(a, b figure) int { return a.order - b.order })
	switch *selection {
	case "":
		t.Skip("make bench runs this")
	case "list":
		for _, f := range figures {
			fmt.Printf("%-22s %s%s\n", f.name, f.about, map[bool]string{true: " (slow: not run by default)"}[f.slow])
		}
		return
	}
	dir := cmp.Or(*outDir, rig.RepoFile(t, "bin/bench"))
	r := newReport()
	for _, f := range selected(t) {
		t.Run(f.name, func(t *testing.T) { f.measure(&bench{t, cmp.Or(*samples, f.samples), f, r}) })
		// After each figure, so that an interrupted run loses little.
		if err := r.save(dir, *keep); err != nil {
			t.Fatal(err)
		}
	}
	fmt.Printf("\n%s\nThe results are in %s.\n", r.table(), dir)
}

// selected takes a name to mean also the figures below it: "death" selects "death/keepalived".
func selected(t *testing.T) []figure {
	names := strings.Split(*selection, ",")
	matches := func(f figure, name string) bool {
		return name == "all" || name == f.name || !f.slow && (name == "default" || strings.HasPrefix(f.name, name+"/"))
	}
	for _, name := range names {
		if !slices.ContainsFunc(figures, func(f figure) bool { return matches(f, name) }) {
			t.Fatalf("there is no figure %q; make bench FIGURES=list names them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(figures), func(f figure) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return matches(f, name) })
	})
}
