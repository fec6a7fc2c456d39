package sim

import (
	"slices"
	"strings"

	"smd/internal/engine/command"
	"smd/internal/strategy"
)

// upgrade is the world's side of a strategy: what its commands find, and what they have done.
type upgrade struct {
	// Plans holds the text of each plan that a script can create.
	Plans map[string][]byte
	facts map[string]string
	// Runs lists every command that has started, other than polls.
	Runs []*task
}

// judgeStep holds that an undo runs alone, and that a step does not run beside itself.
func (w *World) judgeStep(t *task) {
	for _, other := range w.Runs {
		alone := t.Command[0] == "undo" || other.Command[0] == "undo" || t.String() == other.String()
		if other.running() && other.Command[0] != "stuck" && alone {
			w.judge.fail("%s %s began while %s %s was running", t.Command[0], t, other.Command[0], other)
		}
	}
}

func strategyCommand(n *Node, args []string) error {
	n.Command(func(r command.Runner) error {
		if args[0] != "create" {
			_, err := r.OrderStrategy(strategy.Order{Verb: strategy.Verb(args[0]), By: operator, Force: slices.Contains(args, "--force")})
			return err
		}
		plan, err := strategy.Parse(args[1], n.w.Plans[args[1]], n.daemon.look().Config)
		if err != nil {
			return err
		}
		_, err = r.CreateStrategy(plan, operator)
		return err
	}, n.refused)
	return nil
}

// setFact sets what commands find, or with no value unsets it.
func setFact(w *World, args []string) error {
	if w.facts == nil {
		w.facts = map[string]string{}
	}
	w.facts[args[0]] = strings.Join(args[1:], " ")
	return nil
}
