package sim

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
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

// portion is the part of a run's seeds that one test takes.
type portion struct{ oneIn, atLeast uint64 }

// eachSeed runs a trial on every core, and prints the trace of a seed that fails.
func eachSeed(t *testing.T, part portion, configs []string, trial func(*World) error) {
	var loaded []*config.Config
	for _, name := range configs {
		loaded = append(loaded, loadConfig(t, name))
	}
	first := *after/part.oneIn + 1
	last := max(*seeds/part.oneIn, part.atLeast)
	workers := uint64(runtime.GOMAXPROCS(0))
	if *seed != 0 {
		first = *seed
		last = *seed
	}
	var failed atomic.Bool
	for worker := range workers {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			for s := first + worker; s <= last && !failed.Load(); s += workers {
				w := NewWorld(loaded[s%uint64(len(loaded))], s)
				err := trial(w)
				w.Close()
				if err != nil {
					failed.Store(true)
					t.Fatalf("%s\nseed %d, config %s, at %s: %v\nreplay it with -seed %d", w.Trace(true), s, w.Config.Cluster, w.Now, err, s)
				} else if *seed != 0 {
					t.Log("\n" + w.Trace(true))
				}
			}
		})
	}
}

func TestStorms(t *testing.T) {
	eachSeed(t, portion{oneIn: 1}, []string{"edge", "agents", "wide", "pair", "fenced", "single", "fast", "watchdog", "kubernetes", "two"}, func(w *World) error { return w.Storm(25) })
}

func TestStormsOfJobsAndLocks(t *testing.T) {
	eachSeed(t, portion{oneIn: 4, atLeast: 8}, []string{"hooks", "edge", "wide", "hooks", "single", "pair", "fast", "kubernetes", "two"}, func(w *World) error {
		w.Maintenance = pick(w, 0.5, 0.7, 1)
		w.ErraticWall = true
		return w.Storm(30)
	})
}

// Whenever a service crashes, and however long it lasts each time, a fault
// that follows it costs one try of each other controller.
func TestAFaultThatFollowsTheServiceTriesEachControllerOnce(t *testing.T) {
	eachSeed(t, portion{oneIn: 20, atLeast: 2}, []string{"edge", "wide"}, func(w *World) error {
		script := []string{"start all", "wait 2s", fmt.Sprintf("habit all vim crashes-after %s", w.between(time.Millisecond, 20*time.Second)), "kill all vim"}
		for range 5 {
			n := pick(w, w.Nodes...).Name
			script = append(script, "wait "+w.between(0, time.Minute).String(), "sigterm "+n, "wait 1s", "start "+n)
		}
		if err := w.playAll(append(script, "wait 4m")...); err != nil {
			return err
		}
		if got, want := w.Recoveries(config.DefaultDomain), len(w.Config.Controllers())-1; got != want {
			return fmt.Errorf("there were %d recovery swacts, not %d", got, want)
		}
		return w.Recovered(map[string]bool{"vim": true, "vim-api": true})
	})
}

func TestASeedReplaysExactly(t *testing.T) {
	var traces [2]string
	for i := range traces {
		w := NewWorld(loadConfig(t, "wide"), 7)
		if err := w.Storm(25); err != nil {
			t.Fatal(err)
		}
		traces[i] = w.Trace(true)
	}
	if diff := cmp.Diff(traces[0], traces[1]); diff != "" {
		t.Error(diff)
	}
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

func TestStormsOfHazards(t *testing.T) {
	eachSeed(t, portion{oneIn: 4, atLeast: 8}, []string{"agents", "fenced", "watchdog", "agents", "pair", "wide", "edge"}, func(w *World) error {
		w.Hazards = pick(w, 0.4, 0.7)
		return w.Storm(20)
	})
}

// Whenever the fence devices go and come back, and however they fail meanwhile, a pair that is cut apart keeps its active.
func TestTheActiveOfAPairWinsWheneverTheDevicesReturn(t *testing.T) {
	eachSeed(t, portion{oneIn: 4, atLeast: 24}, []string{"pair"}, func(w *World) error {
		if err := w.playAll(
			"bmc all takes "+w.between(100*time.Millisecond, 2*time.Second).String(), "start all", "wait 10s",
			"bmc all "+pick(w, "unreachable", "silent"), "isolate c0", "wait "+w.between(0, time.Minute).String(),
			"bmc all well", "wait 1m",
		); err != nil {
			return err
		}
		if got := w.Truth().Domains.Value(config.DefaultDomain); !w.Node("c0").on || w.Node("c1").on || got.Holder != "c0" {
			return fmt.Errorf("c0 is on: %t; c1 is on: %t; %s is active", w.Node("c0").on, w.Node("c1").on, got.Holder)
		}
		return nil
	})
}

func TestStormsOfData(t *testing.T) {
	eachSeed(t, portion{oneIn: 4, atLeast: 8}, []string{"replicas", "synchronous", "two_copies", "two_synchronous"}, func(w *World) error {
		w.DataFaults = pick(w, 0.2, 0.6)
		return w.Storm(20)
	})
}

// Whenever a node has said for a while that all is well, the death of an active ends in a failover.
func TestStormsOfDoubt(t *testing.T) {
	var proofs atomic.Int64
	t.Cleanup(func() {
		if proofs.Load() == 0 && *seed == 0 {
			t.Error("no status was ever put to the test")
		}
		t.Logf("%d actives were killed under \"all is well\"", proofs.Load())
	})
	eachSeed(t, portion{oneIn: 8, atLeast: 8}, []string{"edge", "wide", "agents", "fenced", "told", "pair", "watchdog", "synchronous"}, func(w *World) error {
		w.Doubts = 0.7
		defer func() { proofs.Add(int64(w.Proofs)) }()
		return w.Storm(8)
	})
}

// No domain is claimed against a rule, two that must be apart never run on one node, and no rule causes a loop.
func TestStormsOfPlacement(t *testing.T) {
	eachSeed(t, portion{oneIn: 8, atLeast: 8}, []string{"placed", "spread"}, func(w *World) error {
		w.RuleChanges = pick(w, 0, 0.3)
		w.Maintenance = pick(w, 0, 0, 0.3)
		return w.Storm(15)
	})
}

// However a pause ends, and whatever its holder has missed, no domain runs twice and no stale copy is promoted.
func TestStormsOfPauses(t *testing.T) {
	eachSeed(t, portion{oneIn: 8, atLeast: 8}, []string{"edge", "agents", "pair", "watchdog", "fenced", "two", "two_copies", "wide"}, func(w *World) error {
		w.Pauses = 0.25
		w.Hazards = pick(w, 0, 0.3)
		if len(w.Config.Promotables()) > 0 && w.Hazards == 0 {
			w.DataFaults = 0.2
		}
		return w.Storm(20)
	})
}

// Two nodes that hear each other on the link never both hold an address for long, and after a heal the store agrees with the link.
func TestStormsWithoutQuorum(t *testing.T) {
	eachSeed(t, portion{oneIn: 8, atLeast: 8}, []string{"gateway", "gateway_of_three"}, func(w *World) error {
		w.Maintenance = pick(w, 0, 0.2)
		return w.Storm(20)
	})
}

func (w *World) playAll(lines ...string) error {
	for _, line := range lines {
		if err := w.play(line); err != nil {
			return err
		}
	}
	return nil
}
