package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"smd/internal/driver"
	"smd/internal/state"
)

// However orders, changes and restarts of daemons overlap, no two nodes have an all-active service out at once, and every turn ends.
func TestNodesTakeTurns(t *testing.T) {
	eachSeed(t, portion{oneIn: 8, atLeast: 12}, []string{"proxies"}, func(w *World) error {
		if err := w.playAll("habit all cache starts-in 200ms", "habit all proxy stops-in 200ms", "start all", "wait 6s"); err != nil {
			return err
		}
		for range 10 {
			if err := w.playAll(w.randomTurns()...); err != nil {
				return err
			}
			if err := w.watchTurns(w.between(0, 5*time.Second)); err != nil {
				return err
			}
		}
		if err := w.watchTurns(40 * time.Second); err != nil {
			return err
		}
		return w.turnsAreOver()
	})
}

func (w *World) randomTurns() []string {
	a, b, service := pick(w, w.Nodes...).Name, pick(w, w.Nodes...).Name, pick(w, "cache", "proxy")
	order := func(at, rest string) string {
		return fmt.Sprintf("smd %s service %s %s %s", at, pick(w, "restart", "reload"), pick(w, "cache", "proxy"), rest)
	}
	return pick(w,
		[]string{order(a, "")},
		[]string{order(a, "--node "+a), order(b, "--node "+b)},
		[]string{order(a, "--node "+b), order(b, "--node "+a)},
		[]string{fmt.Sprintf("smd %s config command %s /bin/v%d", a, service, w.rand.IntN(3))},
		[]string{"kill-daemon " + a, "start " + a},
		[]string{"noise 0 " + w.between(0, 30*time.Millisecond).String()},
	)
}

// watchTurns fails if two guards are at work on the all-active services at once.
func (w *World) watchTurns(d time.Duration) error {
	for end := w.Now + d; w.Now < end; {
		var busy []string
		for _, n := range w.Nodes {
			for _, a := range n.guard.actions {
				if a.Unit.Service.Domain == "" && a.Action != driver.Probe && !slices.Contains(busy, n.Name) {
					busy = append(busy, n.Name)
				}
			}
		}
		if len(busy) > 1 {
			return fmt.Errorf("%v take their turns at once", busy)
		}
		if err := w.Run(10 * time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (w *World) turnsAreOver() error {
	for _, n := range w.Nodes {
		for _, name := range []string{"cache", "proxy"} {
			wanted, _ := w.Config.Service(name)
			report := w.Truth().Services.Value(state.OnNode(n.Name, name))
			if p := n.programs[name]; p == nil || p.spec.Fingerprint() != wanted.Fingerprint() || report.Turn.Phase != "" {
				return fmt.Errorf("%s on %s is not through its turn: %s", name, n.Name, report.Reason)
			}
		}
	}
	return nil
}

// Whatever faults come between, the turns end once the cluster is well again.
func TestStormsEndEveryTurn(t *testing.T) {
	eachSeed(t, portion{oneIn: 16, atLeast: 4}, []string{"proxies"}, func(w *World) error {
		if err := w.Storm(20); err != nil {
			return err
		}
		// A copy that has failed in its turn must stay well for stable_after.
		if err := w.play("wait 3m"); err != nil {
			return err
		}
		return w.turnsAreOver()
	})
}
