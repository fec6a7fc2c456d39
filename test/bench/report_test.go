//go:build chaos

package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// report is all that a run measured.
type report struct {
	mu      sync.Mutex
	Machine string `json:"machine"`
	Rows    []*row `json:"rows"`
}

// row is one program in one scenario.
type row struct {
	Figure   string    `json:"figure"`
	Order    int       `json:"order"`
	Scenario string    `json:"scenario"`
	Program  string    `json:"program"`
	Unit     string    `json:"unit"`
	Median   float64   `json:"median"`
	Samples  []float64 `json:"samples"`
	// Loads has the one-minute load average at each sample.
	Loads []float64 `json:"loads"`

	earlier bool // it comes from the last run
}

func newReport() *report {
	var name unix.Utsname
	_ = unix.Uname(&name) // it cannot fail
	return &report{Machine: fmt.Sprintf("%d cores, %s, Linux %s, %s",
		runtime.NumCPU(), runtime.GOARCH, unix.ByteSliceToString(name.Release[:]), runtime.Version())}
}

func (r *report) index(scenario, program string) int {
	return slices.IndexFunc(r.Rows, func(x *row) bool { return x.Scenario == scenario && x.Program == program })
}

func (r *report) add(f figure, scenario, program, unit string, value, load float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	x := &row{Figure: f.name, Order: f.order, Scenario: scenario, Program: program, Unit: unit}
	switch i := r.index(scenario, program); {
	case i < 0:
		r.Rows = append(r.Rows, x)
	case r.Rows[i].earlier:
		r.Rows[i] = x
	default:
		x = r.Rows[i]
	}
	x.Samples = append(x.Samples, value)
	x.Loads = append(x.Loads, load)
	x.Median = median(x.Samples)
}

// scenarios groups the rows.
func (r *report) scenarios() [][]*row {
	var groups [][]*row
	for _, x := range slices.SortedStableFunc(slices.Values(r.Rows), func(a, b *row) int { return a.Order - b.Order }) {
		if i := slices.IndexFunc(groups, func(g []*row) bool { return g[0].Scenario == x.Scenario }); i >= 0 {
			groups[i] = append(groups[i], x)
		} else {
			groups = append(groups, []*row{x})
		}
	}
	return groups
}

func (r *report) table() string {
	var text strings.Builder
	text.WriteString("| Scenario | Program | Median | Range | First row ÷ this | Samples | Load |\n|---|---|--:|--:|--:|--:|--:|\n")
	for _, group := range r.scenarios() {
		for i, x := range group {
			scenario := x.Scenario
			ratio := ""
			if i > 0 {
				scenario = ""
				if x.Median > 0 && group[0].Median > 0 {
					ratio = digits(group[0].Median/x.Median, 2)
				}
			}
			fmt.Fprintf(&text, "| %s | %s | %s | %s to %s | %s | %d | %.1f |\n", scenario, x.Program, format(x.Median, x.Unit),
				format(slices.Min(x.Samples), x.Unit), format(slices.Max(x.Samples), x.Unit), ratio, len(x.Samples), median(x.Loads))
		}
	}
	return text.String() + "\nMeasured on " + r.Machine + ".\n"
}

func (r *report) save(dir string, keep bool) error {
	file := filepath.Join(dir, "results.json")
	if text, err := os.ReadFile(file); keep && err == nil {
		var last report
		if err := json.Unmarshal(text, &last); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		for _, x := range last.Rows {
			x.earlier = true
			if r.index(x.Scenario, x.Program) < 0 {
				r.Rows = append(r.Rows, x)
			}
		}
	}
	text, err := json.MarshalIndent(r, "", " ")
	return errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(file, text, 0o644),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(r.table()), 0o644),
		os.WriteFile(filepath.Join(dir, "chart.svg"), []byte(r.chart()), 0o644))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func format(value float64, unit string) string {
	if unit == "s" && value != 0 && math.Abs(value) < 1 {
		value = value * 1000
		unit = "ms"
	}
	return strings.TrimSpace(digits(value, 3) + " " + unit)
}

// digits rounds to that many significant digits, but never before the decimal point.
func digits(value float64, count int) string {
	if value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'f', max(0, count-1-int(math.Floor(math.Log10(math.Abs(value))))), 64)
}
