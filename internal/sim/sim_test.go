package sim

import (
	"flag"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"smd/internal/config"
	"smd/internal/engine"
)

var (
	update = flag.Bool("update", false, "rewrite the scenarios' golden output")
	seeds  = flag.Uint64("seeds", 28, "how many seeds to run")
	after  = flag.Uint64("after", 0, "leave out the seeds that a run with this many has tried")
	seed   = flag.Uint64("seed", 0, "run this seed alone, and print its trace")
)

// The heap is tiny and short-lived, so collecting it rarely saves much of a run's time.
func TestMain(m *testing.M) {
	debug.SetGCPercent(1600)
	os.Exit(m.Run())
}

func loadConfig(t *testing.T, name string) *config.Config {
	t.Helper()
	cfg, err := config.Load(filepath.Join("testdata", "configs", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// A scenario's comment says what it shows, and its first file is named for its
// config; any others are plans. Lines that begin with ">" are the script, and the rest is its output.
// The script waits briefly for the answer to a command, unless its line ends with " &".
func TestScenarios(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no scenarios")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			file := &archive.Files[0]
			want, got := string(file.Data), playScenario(t, NewWorld(loadConfig(t, file.Name), 0), string(file.Data), archive.Files[1:]...)
			file.Data = []byte(got)
			if *update {
				if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("the output differs (-want +got); if it is right, run with -update:\n%s", diff)
			}
		})
	}
}

// No timer fires early or late when the wall clock is stepped: in a start, a backoff, a lease, a lock or a strategy.
func TestTheWallClockChangesNothing(t *testing.T) {
	for _, name := range []string{
		"planned_swact_returns_once", "cut_off_active_stops_before_takeover", "dirty_takeover_waits", "hooks_run_in_order",
		"dead_owner_blocks_nothing", "lock_deadline_survives_a_power_cut", "strategy_deadline_outlasts_restarts",
	} {
		archive, err := txtar.ParseFile("testdata/" + name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		file := archive.Files[0]
		w := NewWorld(loadConfig(t, file.Name), 0)
		w.ErraticWall = true
		// The wall clock does order the events of one transaction.
		sorted := func(text string) []string { return slices.Sorted(strings.Lines(text)) }
		if diff := cmp.Diff(sorted(string(file.Data)), sorted(playScenario(t, w, string(file.Data), archive.Files[1:]...))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func playScenario(t *testing.T, w *World, text string, plans ...txtar.File) string {
	defer w.Close()
	w.Plans = map[string][]byte{}
	for _, plan := range plans {
		w.Plans[plan.Name] = plan.Data
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if script, ok := strings.CutPrefix(line, "> "); ok {
			script, background := strings.CutSuffix(script, " &\n")
			err := w.Do(script)
			if verb := strings.Fields(script)[0]; err == nil && !background && slices.Contains([]string{"smd", "node", "strategy", "job"}, verb) {
				err = w.AwaitCommands(50 * time.Millisecond)
			}
			if err != nil {
				t.Fatalf("%s%s%s%v", out.String(), line, w.Trace(true), err)
			}
			out.WriteString(line + w.Trace(false))
		}
	}
	return out.String()
}

func TestAnOutputThatIsNotHandledFailsTheRun(t *testing.T) {
	w := NewWorld(loadConfig(t, "edge"), 0)
	allHandled(w, engine.Output{})
	if err := w.Run(0); err != nil {
		t.Fatal(err)
	}
	allHandled(w, engine.Output{CancelBackground: []uint64{1}})
	if err := w.Run(0); err == nil || !strings.Contains(err.Error(), "does not handle") {
		t.Errorf("got %v", err)
	}
}
