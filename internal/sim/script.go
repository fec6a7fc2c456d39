package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"smd/internal/engine"
	"smd/internal/engine/command"
	"smd/internal/maintenance"
	"smd/internal/replica"
	"smd/internal/services"
	"smd/internal/swact"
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
		nodes = []*Node{w.Node(words[1])}
		if nodes[0] == nil {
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
	"fact":         setFact,
	"end-job":      endJob,
	"end-twins":    func(w *World, _ []string) error { w.endTwins(); return nil },
	"heal":         func(w *World, _ []string) error { w.Heal(); return nil },
	"idle":         func(w *World, _ []string) error { w.Idle = true; return nil },
	"kill-if-well": func(w *World, _ []string) error { return w.killIfWell() },
	"next":         func(w *World, args []string) error { return w.followNext(args[0]) },
	"standbys":     func(w *World, _ []string) error { w.showStandbys(); return nil },
	"places":       func(w *World, _ []string) error { w.showPlaces(); return nil },
	"copies":       func(w *World, _ []string) error { w.showCopies(); return nil },
	"noise": func(w *World, args []string) error {
		w.net.loss = share(args[0])
		w.net.doubling = share(args[0])
		w.net.delay = duration(args[1])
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
	"sigint":       plain((*Node).shutDown),
	"split":        plain((*Node).split),
	"flicker":      plain((*Node).flicker),
	"unplug":       plain(func(n *Node) { n.CutOff = true }),
	"plug":         plain(func(n *Node) { n.CutOff = false }),
	"die-mid-step": plain(func(n *Node) {
		if n.daemon != nil {
			n.daemon.dying = true
		}
	}),
	"cut":             func(n *Node, args []string) error { n.w.Cut(n, n.w.Node(args[0])); return nil },
	"fence-with-care": fenceWithCare,
	"slow-disk":       func(n *Node, args []string) error { n.slowDisk = duration(args[0]); return nil },
	"kill":            func(n *Node, args []string) error { n.KillService(args[0]); return nil },
	"uninstall":       func(n *Node, args []string) error { n.setLacking(args[0], true); return nil },
	"supply":          func(n *Node, args []string) error { n.setLacking(args[0], false); return nil },
	"plant": func(n *Node, args []string) error {
		spec, err := services.Find(n.w.Config, args[0])
		if err == nil {
			n.Plant(spec)
		}
		return err
	},
	"strategy":     strategyCommand,
	"job":          jobVerb,
	"score":        scoreVerb,
	"forget":       plain((*Node).forget),
	"accept-loss":  plain(func(n *Node) { n.w.acceptLoss(n) }),
	"habit":        habit,
	"node":         nodeCommand,
	"watchdog":     watchdogVerb,
	"bmc":          bmcVerb,
	"twin":         twinVerb,
	"wipe":         plain((*Node).wipe),
	"roll-back":    plain((*Node).rollBack),
	"confirm-gone": plain(func(n *Node) { n.w.confirmGone(n) }),
	"smd":          smdVerb,
}

func smdVerb(n *Node, args []string) error {
	run := commands[args[0]]
	if run == nil {
		return fmt.Errorf("there is no command %q", args[0])
	}
	by := n.w.caller(args)
	n.w.judge.lossAccepted = n.w.judge.lossAccepted || slices.Contains(args, "--accept-data-loss")
	n.Command(func(r command.Runner) error { return run(r, by, args[1:]) }, n.refused)
	return nil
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
	case "exits-after":
		h.CrashAfter = duration(args[2])
		h.ExitsCleanly = true
	case "fails-to-start":
		h.FailsToStart = true
	case "fails-to-stop":
		h.FailsToStop = true
	case "fails-to-reload":
		h.FailsToReload = true
	case "stops-in":
		h.StopsIn = duration(args[2])
	case "starts-in":
		h.StartsIn = duration(args[2])
	case "lies":
		h.Lies = true
	case "kills-node":
		h.KillsNode = true
	case "sick":
		h.Sick = true
	case "slow-checks":
		h.SlowChecks = int(share(args[2]))
	case "lags":
		h.Lag = duration(args[2])
	case "no-position":
		h.NoPosition = true
	case "deaf":
		h.Deaf = true
	case "fails-to-promote":
		h.FailsToPromote = true
	case "condition":
		h.Condition = args[2]
	default:
		return errors.New("there is no habit " + args[1])
	}
	n.Habits[args[0]] = h
	return nil
}

const operator = "an operator"

// commands are the words that follow "smd NODE".
var commands = map[string]func(r command.Runner, by maintenance.Caller, args []string) error{
	"service": func(r command.Runner, by maintenance.Caller, args []string) error {
		_, err := r.Control(services.Order{
			Action: services.OrderAction(args[0]), Service: args[1], Node: option(args, "--node"), Alone: slices.Contains(args, "--alone"), By: by.Name,
		})
		return err
	},
	"config": changeConfig,
	"replica": func(r command.Runner, by maintenance.Caller, args []string) error {
		epoch := uint64(share(cmp.Or(option(args, "--epoch"), "0")))
		_, err := r.Mark(replica.Mark{Current: args[0] == "mark-current", Service: args[1], Node: option(args, "--node"), Epoch: epoch, By: by.Name})
		return err
	},
	"pause":  func(r command.Runner, by maintenance.Caller, _ []string) error { return r.Pause(true, by.Name, "") },
	"resume": func(r command.Runner, by maintenance.Caller, _ []string) error { return r.Pause(false, by.Name, "") },
	"lock": func(r command.Runner, by maintenance.Caller, args []string) error {
		_, err := r.Lock(lockRequest(by, args), false)
		return err
	},
	"unlock": func(r command.Runner, by maintenance.Caller, args []string) error {
		_, err := r.Unlock(lockRequest(by, args), false)
		return err
	},
	"cancel": func(r command.Runner, by maintenance.Caller, args []string) error {
		_, err := r.CancelJob(args[0], "", by)
		return err
	},
	"swact": func(r command.Runner, by maintenance.Caller, args []string) error {
		request := swact.Request{
			From: option(args, "--from"), To: option(args, "--to"),
			Force: slices.Contains(args, "--force"), Wait: durationOption(args, "--deadline", "0s"),
			AcceptDataLoss: slices.Contains(args, "--accept-data-loss"),
		}
		_, _, err := r.Swact(option(args, "--domain"), request, by, false)
		return err
	},
}

func lockRequest(by maintenance.Caller, args []string) maintenance.LockRequest {
	return maintenance.LockRequest{
		Node: args[0], Owner: option(args, "--owner"), By: by,
		Force: slices.Contains(args, "--force"), Wait: durationOption(args, "--deadline", "0s"),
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
