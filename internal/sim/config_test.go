package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"smd/internal/config"
	"smd/internal/reconfig"
)

// The diff is worked out apart from the supervisor, so each checks the other.
func TestAConfigChangeDoesWhatItsDiffSaysAndNoMore(t *testing.T) {
	eachSeed(t, portion{oneIn: 8, atLeast: 6}, []string{"edge", "wide", "agents"}, func(w *World) error {
		if err := w.playAll("start all", "wait 6s"); err != nil {
			return err
		}
		for range 6 {
			old, stored, ran := w.Config, w.Truth(), w.everyProgram()
			service := pick(w, slices.Collect(old.Services())...).Name
			change := pick(w, w.randomConfigChange(service), "set "+service+" stop_timeout 7s", "add-needed need-"+service+" "+service)
			// All-active services restart in turns of 2 s, one for each controller.
			turns := fmt.Sprintf("wait %ds", 1+2*len(old.Controllers()))
			if err := w.playAll("smd "+pick(w, w.Nodes...).Name+" config "+change, turns); err != nil {
				return err
			}
			if said, did := foretold(old, w.Config, reconfig.Placed(old, stored)), happened(ran, w.everyProgram()); !slices.Equal(said, did) {
				return fmt.Errorf("the diff said %v, but what happened is %v", said, did)
			}
		}
		return nil
	})
}

func (w *World) everyProgram() map[string]*program {
	all := map[string]*program{}
	for _, n := range w.Nodes {
		for name, p := range n.programs {
			all[name+" on "+n.Name] = p
		}
	}
	return all
}

func foretold(old, next *config.Config, where reconfig.Placement) (effects []string) {
	for _, step := range reconfig.Diff(old, next, where) {
		for _, node := range step.Nodes {
			effects = append(effects, fmt.Sprintf("%s %s on %s", step.Action, step.Name, node))
		}
	}
	slices.Sort(effects)
	return effects
}

func happened(before, after map[string]*program) (effects []string) {
	both := maps.Clone(before)
	maps.Copy(both, after)
	for what := range both {
		switch {
		case before[what] == nil:
			effects = append(effects, "start "+what)
		case after[what] == nil:
			effects = append(effects, "stop "+what)
		case before[what] != after[what]:
			effects = append(effects, "restart "+what)
		}
	}
	slices.SortFunc(effects, strings.Compare)
	return effects
}
