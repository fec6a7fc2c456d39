package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"smd/internal/state"
	"smd/internal/strategy"
)

const stormPlan = `
name: storm
stages:
  - name: fetch
    nodes: all
    parallel: 2
    steps:
      - {name: fetch, run: [do, 2s], undo: [undo, 1s], timeout: 20s}
  - name: upgrade
    for_each: [v1, v2]
    nodes: controllers
    steps:
      - {name: lock, lock: true, timeout: 30s}
      - {name: install, run: [do, 3s], undo: [undo, 2s], timeout: 20s}
      - {name: migrate, run: [do, 0s], poll: {command: [print, state], success: ready}, undo: [undo, 0s], timeout: 20s}
      - {name: unlock, unlock: true, timeout: 30s}
`

// Whatever fails meanwhile, a strategy comes to rest, runs no step twice, undoes
// all that it began in the reverse order, and leaves no lock behind.
func TestStrategiesInStorms(t *testing.T) {
	eachSeed(t, portion{oneIn: 8, atLeast: 4}, []string{"edge", "wide", "single", "fast"}, func(w *World) error {
		w.Plans = map[string][]byte{"plan": []byte(stormPlan)}
		first := w.Nodes[0].Name
		if err := w.playAll("fact state ready", "start all", "wait 3s", "strategy "+first+" create plan", "wait 1s", "strategy "+first+" apply", "wait "+w.between(0, 20*time.Second).String()); err != nil {
			return err
		}
		for range w.rand.IntN(12) {
			fault := w.randomNodeFault()
			if w.chance(0.1) {
				fault = []string{"strategy " + pick(w, w.Nodes...).Name + " abort"}
			}
			if err := w.playAll(append(fault, "wait "+w.randomPause().String())...); err != nil {
				return err
			}
		}
		if err := w.playAll("wait "+pick(w, "0s", "15s"), "heal", "thaw all", "thaw-guard all", "start all", "wait 10s", "start all"); err != nil {
			return err
		}
		return w.finishStrategy()
	})
}

func (w *World) randomNodeFault() []string {
	n := pick(w, w.Nodes...)
	choices := [][]string{{"heal", "thaw all", "thaw-guard all", "start all"}, {"start all"}, {"isolate " + n.Name}, {"crash " + n.Name}, {"crash all", "start all"}, {"smd " + n.Name + " swact"}}
	if n.running() && n.guard != nil && !n.guard.frozen && !n.daemon.dying && !n.daemon.ending {
		for _, verb := range []string{"freeze", "kill-daemon", "sigterm", "sigint", "kill-guard", "freeze-guard"} {
			choices = append(choices, []string{verb + " " + n.Name})
		}
		for _, verb := range []string{"kill-daemon", "sigterm", "die-mid-step"} {
			choices = append(choices, []string{verb + " " + n.Name, "wait " + w.randomPause().String(), "start " + n.Name})
		}
	}
	return pick(w, choices...)
}

// finishStrategy lets the strategy come to rest, has an operator retry what is left, and judges the whole run.
func (w *World) finishStrategy() error {
	retried := false
	for range 100 {
		if err := w.playAll("start all", "wait 5s"); err != nil {
			return err
		}
		switch _, s, _ := strategy.Load(w.Truth()); {
		case s.State == state.AbortFailed || s.State == state.Aborted && strategy.UndoOwed(s):
			retried = true
			if err := w.play("strategy " + w.Nodes[0].Name + " retry"); err != nil {
				return err
			}
		case s.State == state.Applied || s.State == state.Aborted:
			return w.judgeStrategy(s, retried)
		}
	}
	return fmt.Errorf("the strategy never came to rest")
}

func (w *World) judgeStrategy(s state.Strategy, retried bool) error {
	var done, undone []string
	for _, t := range w.Runs {
		if t.Command[0] == "undo" {
			undone = append(undone, t.String())
		} else if len(undone) > 0 || slices.Contains(done, t.String()) {
			return fmt.Errorf("%s ran again, or after an undo", t)
		} else {
			done = append(done, t.String())
		}
	}
	for _, n := range w.Nodes {
		if admin := w.Truth().Admin(n.Name); admin != state.Unlocked {
			return fmt.Errorf("%s is left %s", n.Name, admin)
		}
	}
	if want := len(w.Nodes) + 4*len(w.Config.Controllers()); s.State == state.Applied && (len(done) != want || len(undone) > 0) {
		return fmt.Errorf("it is applied after %d of %d steps and %d undos", len(done), want, len(undone))
	}
	// An undo may repeat, or belong to a step that died before it began. The fetches ran side by side.
	undone = slices.DeleteFunc(slices.Compact(undone), func(name string) bool { return !slices.Contains(done, name) })
	for i, name := range done {
		at := slices.Index(undone, name)
		if s.State == state.Aborted && at < 0 {
			return fmt.Errorf("%s was never undone", name)
		}
		if s.State == state.Aborted && !retried && i >= len(w.Nodes) && at > slices.Index(undone, done[i-1]) {
			return fmt.Errorf("%s was undone before %s, which came after it", done[i-1], name)
		}
	}
	return nil
}
