package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"smd/internal/guard/fence"
	"smd/internal/guard/wire"
)

const usualBMCTime = 500 * time.Millisecond

// bmc is a node's fence device.
type bmc struct {
	// takes is how long each request takes, if not the usual time.
	takes time.Duration
	// offTakes is what a power-off takes on top of that.
	offTakes time.Duration
	// An unreachable device refuses each request, and a silent one keeps it waiting until it is back.
	unreachable, silent bool
	// wrongOutlet makes it switch, and report on, an outlet with nothing in it, which is off.
	wrongOutlet bool
	// deaf makes it report a power-off that it does not carry out.
	deaf bool
}

// bmcVerb is bmc NODE well, unreachable, silent, wrong, deaf, takes DURATION or off-takes DURATION.
func bmcVerb(n *Node, args []string) error {
	switch args[0] {
	case "well":
		n.bmc = bmc{takes: n.bmc.takes, offTakes: n.bmc.offTakes}
	case "unreachable":
		n.bmc.unreachable = true
	case "silent":
		n.bmc.silent = true
	case "wrong":
		n.bmc.wrongOutlet = true
	case "deaf":
		n.bmc.deaf = true
	case "takes":
		n.bmc.takes = duration(args[1])
	case "off-takes":
		n.bmc.offTakes = duration(args[1])
	default:
		return errors.New("a BMC cannot be " + args[0])
	}
	return nil
}

func (t *task) playFenceAgent() {
	n, w := t.guard.node, t.guard.node.w
	request, _ := fence.Decode(strings.TrimPrefix(t.Env[0], fence.RequestVariable+"="))
	target := w.Node(request.Node)
	status := func() {
		t.askBMC(target, 0, func() {}, func() {
			on := target.on && !target.bmc.wrongOutlet && (request.Action == fence.Test || !target.bmc.deaf)
			switch {
			case !on:
				t.answer(0, fence.Answer{Outcome: "the device says that the power is off"})
			case request.Action == fence.Test:
				t.answer(0, fence.Answer{On: true, Outcome: "the device says that the power is on"})
			default:
				t.answer(1, fence.Answer{Outcome: "the power is still on"})
			}
		})
	}
	if request.Action == fence.Test {
		status()
		return
	}
	w.judge.fencing(w, n, target)
	t.askBMC(target, target.bmc.offTakes, func() { w.powerOff(n, target) }, status)
}

// askBMC makes one request. Once the device has it, it acts on it whatever becomes of the agent.
func (t *task) askBMC(target *Node, extra time.Duration, act, then func()) {
	w := target.w
	takes := cmp.Or(target.bmc.takes, w.about(usualBMCTime))
	switch {
	case target.bmc.silent:
		t.after(100*time.Millisecond, func() { t.askBMC(target, extra, act, then) })
	case target.bmc.unreachable:
		t.after(takes, func() { t.answer(1, fence.Answer{Outcome: "the device does not answer"}) })
	default:
		w.after(takes+extra, act)
		t.after(takes+extra, then)
	}
}

func (t *task) answer(status int, a fence.Answer) {
	printed, _ := json.Marshal(a)
	t.end(wire.TaskResult{Status: status, Stdout: string(printed)})
}

func (w *World) powerOff(by, target *Node) {
	if target.bmc.wrongOutlet || target.bmc.deaf {
		return
	}
	w.judge.fenced(w, by, target)
	w.note(target.Name, "is powered off by %s", by.Name)
	target.Crash()
}
