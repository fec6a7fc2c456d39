package sim

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"smd/internal/guard/core"
	"smd/internal/guard/watchdog"
)

// WatchdogHabit says how a node's watchdog devices behave, if not well. It survives a reboot.
type WatchdogHabit struct {
	// Missing devices cannot be opened, and one that is open is removed.
	Missing bool
	// Least is the shortest timeout that a device takes.
	Least time.Duration
	// TwoStages makes a device reset at twice the timeout that it reports, as Intel's do.
	TwoStages bool
	// StopsOnClose makes a device stop when the guard dies.
	StopsOnClose bool
}

// watchdogDevice is an armed device. It counts as fed all the time, until something starves it.
type watchdogDevice struct {
	path string
	// habit is the node's, as it was when the device was armed.
	habit   WatchdogHabit
	timeout time.Duration
	armed   bool
	// resetAt is zero unless it starves.
	resetAt time.Duration
}

// watchdogCalls is the kernel of a node. A descriptor is an index of the node's devices.
type watchdogCalls struct{ n *Node }

func (c watchdogCalls) Open(path string) (int, error) {
	n := c.n
	if n.WatchdogHabit.Missing {
		return -1, fs.ErrNotExist
	}
	fd := slices.IndexFunc(n.watchdogs, func(d *watchdogDevice) bool { return d.path == path })
	if fd < 0 {
		fd = len(n.watchdogs)
		n.watchdogs = append(n.watchdogs, &watchdogDevice{path: path})
	}
	*n.watchdogs[fd] = watchdogDevice{path: path, habit: n.WatchdogHabit, timeout: time.Minute, armed: true}
	return fd, nil
}

func (c watchdogCalls) Is(fd int, path string) bool { return c.n.watchdogs[fd].path == path }

func (c watchdogCalls) SetTimeout(fd int, timeout time.Duration) error {
	d := c.n.watchdogs[fd]
	d.timeout = max(timeout, d.habit.Least)
	d.resetAt = 0
	return nil
}

func (c watchdogCalls) Describe(fd int) (watchdog.Facts, error) {
	d := c.n.watchdogs[fd]
	facts := watchdog.Facts{Timeout: d.timeout, MagicClose: !d.habit.StopsOnClose}
	if d.habit.TwoStages {
		facts.Identity = "iTCO_wdt"
	}
	return facts, nil
}

func (c watchdogCalls) Feed(fd int) error {
	d := c.n.watchdogs[fd]
	d.resetAt = 0
	if c.n.WatchdogHabit.Missing {
		d.armed = false
		return watchdog.ErrRemoved
	}
	return nil
}

func (c watchdogCalls) Disarm(fd int) error {
	d := c.n.watchdogs[fd]
	d.armed = false
	d.resetAt = 0
	return nil
}

// SetWatchdogHabit changes the node's devices. Only Missing affects one that is armed already.
func (n *Node) SetWatchdogHabit(h WatchdogHabit) {
	n.WatchdogHabit = h
	if g := n.guard; g != nil {
		g.later(0, g.updateWatchdog)
	}
}

// watchdogVerb is "watchdog NODE well|missing|two-stages|stops-on-close|at-least DURATION".
func watchdogVerb(n *Node, args []string) error {
	var h WatchdogHabit
	switch args[0] {
	case "well":
	case "missing":
		h.Missing = true
	case "two-stages":
		h.TwoStages = true
	case "stops-on-close":
		h.StopsOnClose = true
	case "at-least":
		h.Least = duration(args[1])
	default:
		return errors.New("a watchdog cannot be " + args[0])
	}
	n.SetWatchdogHabit(h)
	return nil
}

// updateWatchdog does with the devices what the core says.
func (g *guard) updateWatchdog() {
	n := g.node
	if n.guard != g {
		return
	}
	order := g.core.Watchdog(n.clock(), g.feeder.Armed.Device != "")
	protection := g.feeder.Update(order.Want, order.Starve)
	if order.Starve {
		n.starveWatchdog()
	}
	for _, effect := range g.core.Step(n.clock(), core.WatchdogUpdated{Protection: protection}) {
		g.carryOut(effect)
	}
}

func (g *guard) releaseWatchdog() {
	if g.core.Clean() {
		_ = g.feeder.Disarm() // every simulated device can be stopped
	}
	g.abandonWatchdog()
}

// abandonWatchdog is what the end of a guard does to a device that it has not disarmed: the close feeds it once more.
func (g *guard) abandonWatchdog() {
	for _, open := range g.feeder.Devices() {
		d := g.node.watchdogs[open.FD]
		d.resetAt = 0
		d.armed = !d.habit.StopsOnClose
	}
	g.node.starveWatchdog()
}

// starveWatchdog has each armed device reset the node in its time, unless something feeds it by then.
func (n *Node) starveWatchdog() {
	for _, d := range n.watchdogs {
		if !d.armed || d.resetAt != 0 {
			continue
		}
		wait := d.timeout
		if d.habit.TwoStages {
			wait *= 2
		}
		at := n.w.Now + wait
		d.resetAt = at
		n.w.after(wait, func() {
			if d.resetAt == at && slices.Contains(n.watchdogs, d) {
				n.w.note(n.Name, "is reset by its watchdog")
				n.Crash()
			}
		})
	}
}
