package services

import (
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/state"
)

// Round is a set of actions that can happen at once.
type Round struct {
	Action, Why string
}

// DryRunSwact runs the planner through a swact in which every action succeeds at once.
func DryRunSwact(cfg *config.Config, view *state.View, domain string) (stop, start []Round) {
	g := NewGraph(slices.Collect(cfg.Services()))
	instances := make([]Instance, len(g.Vertices))
	intents := make([]Intent, len(g.Vertices))
	play := func(active bool) []Round {
		for i, v := range g.Vertices {
			moves := v.Exclusive() && v.Service.Domain == domain
			intents[i] = Intent{Run: (active || !moves) && view.Controls.Value(v.Service.Name).StoppedBy == "", Why: "swact"}
		}
		var rounds []Round
		for why := "nothing comes before"; ; why = "after the step above" {
			var actions []string
			for i, d := range Plan(g, instances, intents, 0) {
				instances[i].StopReason = d.StopReason
				if d.Action == "" {
					continue
				}
				actions = append(actions, string(d.Action)+" "+g.Vertices[i].Service.Name)
				instances[i] = Instance{Phase: Down}
				if d.Action == driver.Start || d.Action == driver.Promote {
					instances[i].Phase = Up
				}
			}
			if len(actions) == 0 {
				return rounds
			}
			rounds = append(rounds, Round{Action: strings.Join(actions, ", "), Why: why})
		}
	}
	for i := range instances {
		instances[i].Phase = Down
	}
	play(true) // bring everything up first, as it is before the swact
	return play(false), play(true)
}
