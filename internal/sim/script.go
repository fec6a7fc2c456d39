package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"smd/internal/engine"
	"smd/internal/services"
	"smd/internal/state"
)

// Do carries out one line of a script. The first word is a verb: one of
// worldVerbs, one of nodeVerbs followed by a node or "all", or "smd" followed
// by a node and one of commands.
func (w *World) Do(line string) error {
	words := strings.Fields(line)
	if verb := worldVerbs[words[0]]; verb != nil {
		return verb(w, words[1:])
	}
	verb := nodeVerbs[words[0]]
	if verb == nil || len(words) < 2 {
		return fmt.Errorf("cannot make sense of %q", line)
	}
	nodes := w.Nodes
	if words[1] != "all" {
		if nodes = []*Node{w.Node(words[1])}; nodes[0] == nil {
			return fmt.Errorf("there is no node %q", words[1])
		}
	}
	for _, n := range nodes {
		if err := verb(n, words[2:]); err != nil {
			return err
		}
	}
	return nil
}

var worldVerbs = map[string]func(*World, []string) error{
	"wait": func(w *World, args []string) error { return w.Run(duration(args[0])) },
	// settle waits without telling what happens meanwhile.
	"settle": func(w *World, args []string) error {
		from := len(w.trace)
		err := w.Run(duration(args[0]))
		for i := from; i < len(w.trace); i++ {
			w.trace[i].detail = true
		}
		return err
	},
	"fact":    setFact,
	"end-job": endJob,
	"heal":    func(w *World, _ []string) error { w.Heal(); return nil },
	"noise": func(w *World, args []string) error {
		w.net.loss, w.net.doubling, w.net.delay = share(args[0]), share(args[0]), duration(args[1])
		return nil
	},
	"records": func(w *World, args []string) error { w.records(args[0]); return nil },
	"show":    func(w *World, args []string) error { w.show(args); return nil },
}

func plain(do func(*Node)) func(*Node, []string) error {
	return func(n *Node, _ []string) error { do(n); return nil }
}

var nodeVerbs = map[string]func(*Node, []string) error{
	"start":        plain((*Node).Start),
	"crash":        plain((*Node).Crash),
	"kill-daemon":  plain((*Node).KillDaemon),
	"kill-guard":   plain((*Node).KillGuard),
	"isolate":      plain(func(n *Node) { n.w.Isolate(n) }),
	"freeze":       plain(func(n *Node) { n.Freeze(true) }),
	"thaw":         plain(func(n *Node) { n.Freeze(false) }),
	"freeze-guard": plain(func(n *Node) { n.FreezeGuard(true) }),
	"thaw-guard":   plain(func(n *Node) { n.FreezeGuard(false) }),
	"sigterm":      plain(func(n *Node) { n.Signal((*engine.Engine).Suspend) }),
	"sigint":       plain(func(n *Node) { n.Signal((*engine.Engine).Leave) }),
	"unplug":       plain(func(n *Node) { n.CutOff = true }),
	"plug":         plain(func(n *Node) { n.CutOff = false }),
	"die-mid-step": plain(func(n *Node) {
		if n.daemon != nil {
			n.daemon.dying = true
		}
	}),
	"cut":       func(n *Node, args []string) error { n.w.Cut(n, n.w.Node(args[0])); return nil },
	"slow-disk": func(n *Node, args []string) error { n.slowDisk = duration(args[0]); return nil },
	"kill":      func(n *Node, args []string) error { n.KillService(args[0]); return nil },
	"plant": func(n *Node, args []string) error {
		spec, err := services.Find(n.w.Config, args[0])
		if err == nil {
			n.Plant(spec)
		}
		return err
	},
	"strategy":    strategyCommand,
	"job":         jobVerb,
	"habit":       habit,
	"node":        nodeCommand,
	"break-fence": plain(func(n *Node) { n.fenceBroken = true }),
	"mend-fence":  plain(func(n *Node) { n.fenceBroken = false }),
	"smd": func(n *Node, args []string) error {
		if decide := n.w.maintenanceCommand(args); decide != nil {
			n.Command(decide, n.refused)
			return nil
		}
		command := commands[args[0]]
		if command == nil {
			return fmt.Errorf("there is no command %q", args[0])
		}
		n.Command(command(args[1:]), n.refused)
		return nil
	},
}

func (n *Node) refused(err error) {
	if err != nil {
		n.w.note(n.Name, "refused: %v", err)
	}
}

func habit(n *Node, args []string) error {
	var h Habit
	switch args[1] {
	case "well":
	case "crashes-after":
		h.CrashAfter = duration(args[2])
	case "fails-to-start":
		h.FailsToStart = true
	case "fails-to-stop":
		h.FailsToStop = true
	case "lies":
		h.Lies = true
	case "kills-node":
		h.KillsNode = true
	case "sick":
		h.Sick = true
	case "slow-checks":
		h.SlowChecks = int(share(args[2]))
	case "condition":
		h.Condition = args[2]
	default:
		return errors.New("there is no habit " + args[1])
	}
	n.Habits[args[0]] = h
	return nil
}

const operator = "an operator"

var commands = map[string]func(args []string) Decider{
	"service": func(args []string) Decider {
		return func(s *engine.Snapshot, _ state.Time, c *state.Change) error {
			order := services.Order{Action: args[0], Service: args[1], Alone: slices.Contains(args, "--alone"), By: operator}
			_, err := order.Store(s.Config, s.Stored, c)
			return err
		}
	},
	"config": changeConfig,
	"pause":  func([]string) Decider { return pause(true) },
	"resume": func([]string) Decider { return pause(false) },
}

func pause(paused bool) Decider {
	return func(s *engine.Snapshot, _ state.Time, c *state.Change) error {
		services.Pause(s.Stored, paused, operator, "", c)
		return nil
	}
}

// show tells what really runs, the alarms, and what the controllers say of the named services.
func (w *World) show(services []string) {
	truth := w.Truth()
	var now state.Time
	for _, c := range truth.Clocks.All() {
		now = max(now, c.Time)
	}
	for _, name := range w.Config.Controllers() {
		w.note(name, "runs %v", w.Node(name).Running())
		for _, service := range services {
			r := truth.Services.Value(state.OnNode(name, service))
			w.note(name, "%s is %s: %s", service, strings.TrimSpace(r.State+" "+r.Status), r.Reason)
		}
	}
	for _, a := range engine.Alarms(w.Config, truth, now) {
		w.note("alarm", "%s %s: %s", a.Severity, a.Kind, a.Reason)
		for _, f := range a.Failures {
			w.note("alarm", "  output on %s: %s", f.Node, f.Output)
		}
	}
}

func option(args []string, name string) string {
	if i := slices.Index(args, name); i >= 0 {
		return args[i+1]
	}
	return ""
}

// duration and share read a script's numbers. Scripts are tests, so a mistake may panic.
func duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		panic(err)
	}
	return d
}

func share(text string) float64 {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(err)
	}
	return f
}
