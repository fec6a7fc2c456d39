package sim

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"smd/internal/config"
)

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

func TestStormsOfHazards(t *testing.T) {
	eachSeed(t, portion{oneIn: 4, atLeast: 8}, []string{"agents", "fenced", "watchdog", "agents", "pair", "wide", "edge"}, func(w *World) error {
		w.Hazards = pick(w, 0.4, 0.7)
		return w.Storm(20)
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

// Whenever the fence devices go and come back, and however they fail meanwhile, a pair that is cut apart keeps its active.
// A glimpse of quorum meanwhile does not change that.
func TestTheActiveOfAPairWinsWheneverTheDevicesReturn(t *testing.T) {
	eachSeed(t, portion{oneIn: 4, atLeast: 24}, []string{"pair"}, func(w *World) error {
		if err := w.playAll(
			"bmc all takes "+w.between(100*time.Millisecond, 2*time.Second).String(), "start all", "wait 10s",
			"bmc all "+pick(w, "unreachable", "silent"), "isolate c0", "wait "+w.between(0, time.Minute).String(),
			"flicker "+pick(w, "c0", "c1", "all"), "wait "+w.between(0, 10*time.Second).String(), "bmc all well", "wait 1m",
		); err != nil {
			return err
		}
		if got := w.Truth().Domains.Value(config.DefaultDomain); !w.Node("c0").on || w.Node("c1").on || got.Holder != "c0" {
			return fmt.Errorf("c0 is on: %t; c1 is on: %t; %s is active", w.Node("c0").on, w.Node("c1").on, got.Holder)
		}
		return nil
	})
}

// Whichever node of a pair stalls as it is cut apart, and for however long, exactly one of the two stays on.
func TestOneOfAPairSurvivesAStall(t *testing.T) {
	eachSeed(t, portion{oneIn: 4, atLeast: 24}, []string{"pair"}, func(w *World) error {
		stalled := pick(w, "c0", "c1")
		if err := w.playAll(
			"bmc all takes 2s", "start all", "wait 10s", "bmc all unreachable",
			"freeze "+stalled, "isolate "+stalled, "wait "+w.between(0, 30*time.Second).String(),
			"thaw "+stalled, "wait "+w.between(0, 40*time.Second).String(), "bmc all well", "wait 90s",
		); err != nil {
			return err
		}
		if w.Node("c0").on == w.Node("c1").on {
			return fmt.Errorf("c0 is on: %t; c1 is on: %t", w.Node("c0").on, w.Node("c1").on)
		}
		return nil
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
