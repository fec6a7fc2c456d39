package cli

import (
	"fmt"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/state"
)

// longPlan is the number of steps past which show lists only those around the present.
const longPlan = 20

func printStrategy(p *printer, s api.Strategy, all bool) {
	printStrategyHead(p, s)
	if s.AgeSeconds > 0 {
		p.paragraph("", red.of("no quorum: this was so "+span(seconds(s.AgeSeconds))+" ago"))
	}
	steps := s.Steps
	if len(steps) > longPlan && !all {
		steps = notableSteps(steps)
	}
	printSteps(p, steps)
	if hidden := len(s.Steps) - len(steps); hidden > 0 {
		p.paragraph("", dim.of(fmt.Sprintf("%d more; --all lists them", hidden)))
	}
	printOutputs(p, s)
	printNext(p, s)
}

// notableSteps picks those that run or went wrong, the last that are done, and the next.
func notableSteps(steps []api.StrategyStep) []api.StrategyStep {
	calm := func(a *api.StrategyAction) bool {
		return a == nil || a.Status == "done" || a.Status == api.ActionPending
	}
	present := slices.IndexFunc(steps, func(s api.StrategyStep) bool { return s.Status == api.ActionPending })
	if present < 0 {
		present = len(steps)
	}
	var notable []api.StrategyStep
	for i, step := range steps {
		if i >= present-4 && i < present+3 || !calm(&step.StrategyAction) || !calm(step.Undo) {
			notable = append(notable, step)
		}
	}
	return notable
}

func strategyLine(s api.StrategySummary) cell {
	tone := map[string]colour{"applied": green, "paused": yellow, "aborting": yellow, "aborted": yellow, "abort-failed": red}[s.State]
	return tone.of(fmt.Sprintf("strategy %s is %s (%s %d%%): %s", s.Name, s.State, s.Phase, s.Percent, s.Reason))
}

func printStrategyHead(p *printer, s api.Strategy) {
	p.paragraph("", strategyLine(s.StrategySummary))
	if len(s.Locks) > 0 {
		p.paragraph("", normal.of("it holds the lock of "+strings.Join(s.Locks, ", ")))
	}
}

// printNext gives each command a line of its own, so that it can be pasted.
func printNext(p *printer, s api.Strategy) {
	label := "next"
	// What can be done with a strategy that is at work is no advice.
	if s.State == string(state.Applying) {
		label = "to stop it"
	}
	for _, verb := range s.Next {
		p.printf("%s\n", dim.of(label+": smd strategy "+verb))
		label = "  or"
	}
}

func stepName(s api.StrategyStep) string {
	if s.Item != "" {
		return s.Stage + "/" + s.Name + " for " + s.Item
	}
	return s.Stage + "/" + s.Name
}

func stepTitle(s api.StrategyStep) string {
	return strings.TrimSuffix(stepName(s)+" on "+s.Node, " on ")
}

func statusColour(status string) colour {
	return map[string]colour{"pending": dim, "done": green, "failed": red, "owed": red, "skipped": yellow, "stopped": yellow}[status]
}

func detail(a api.StrategyAction) string {
	switch {
	case a.Status == api.ActionPending:
		return fmt.Sprintf("%s, within %s", strings.Join(append([]string{a.Kind}, a.Command...), " "), span(seconds(a.TimeoutSeconds)))
	case a.SecondsLeft > 0:
		return fmt.Sprintf("%s (%s left)", a.Reason, span(seconds(a.SecondsLeft)))
	case a.Status == "running":
		return a.Reason
	}
	return fmt.Sprintf("%s (%s)", a.Reason, span(seconds(a.Seconds)))
}

func printSteps(p *printer, steps []api.StrategyStep) {
	var rows [][]cell
	add := func(name, node string, a api.StrategyAction) {
		rows = append(rows, []cell{normal.of(name), normal.of(node), statusColour(a.Status).of(a.Status), normal.of(detail(a))})
	}
	for _, s := range steps {
		add(stepName(s), s.Node, s.StrategyAction)
	}
	for _, s := range slices.Backward(steps) {
		if s.Undo != nil && s.Undo.Status != api.ActionPending {
			add("undo "+stepName(s), s.Node, *s.Undo)
		}
	}
	p.table("STEP\tNODE\tSTATUS\tDETAIL", rows)
}

func printOutputs(p *printer, s api.Strategy) {
	for _, step := range s.Steps {
		if step.Output != "" {
			p.printf("output of %s:\n", stepTitle(step))
			p.quote("  ", step.Output)
		}
		if step.Undo != nil && step.Undo.Output != "" {
			p.printf("output of the undo of %s:\n", stepTitle(step))
			p.quote("  ", step.Undo.Output)
		}
	}
}
