package sim

import (
	"errors"
	"log/slog"
	"time"

	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/services"
	"smd/internal/services/driver"
	"smd/internal/state"
)

// epoch is the wall time at which every simulation begins.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// wall is the wall clock. If it is erratic, it jumps by hours, either way, with every microsecond.
func (w *World) wall() time.Time {
	if w.ErraticWall {
		return epoch.Add(w.Now + time.Duration(w.Now.Microseconds()%13-6)*time.Hour)
	}
	return epoch.Add(w.Now)
}

// daemon is the shell around one engine.
type daemon struct {
	node   *Node
	engine *engine.Engine
	guard  *guard
	status ha.Status
	wishes ha.Wishes
	frozen bool
	poked  bool
	wakeAt time.Duration
	// dying makes the daemon die partway through what its next step asks for.
	dying     bool
	replacing bool
	// ending says that it has had a signal to end.
	ending bool
	// onThaw is what could not be done while it was frozen.
	onThaw []func()
}

func (n *Node) startDaemon() {
	d := &daemon{node: n}
	n.daemon = d
	d.engine = engine.New(engine.Options{Node: n.Name, NodeID: n.Name, Boot: n.bootID(), Version: "sim", File: n.w.File}, n.clock())
	// What a node has on disk can be a little behind what it last saw.
	if n.w.rough {
		n.applied = max(0, n.applied-n.w.rand.IntN(3))
	}
	d.engine.Watched(squash(n.w.store.log[:n.applied]))
	if n.guard != nil && n.guard.frozen {
		n.guard.die()
	}
	d.connect()
	n.w.store.review()
}

// connect finds the guard, or starts one, which first clears up after the last.
func (d *daemon) connect() {
	n := d.node
	if n.guard == nil {
		n.guard = newGuard(n)
	}
	d.guard, d.replacing = n.guard, false
	d.engine.GuardFound(d.guard.attach(d))
	d.poke()
}

// KillDaemon ends the daemon at once.
func (n *Node) KillDaemon() {
	if n.daemon == nil {
		return
	}
	if n.guard != nil {
		n.guard.detach()
	}
	n.daemon = nil
	n.w.store.down(n)
}

// Freeze stops or continues the daemon.
func (n *Node) Freeze(frozen bool) {
	d := n.daemon
	if d == nil {
		return
	}
	if d.frozen = frozen; !frozen {
		for _, do := range d.onThaw {
			do()
		}
		d.onThaw = nil
		d.poke()
	}
	n.w.store.review()
}

// Signal gives the daemon a signal's effect, such as (*engine.Engine).Suspend.
func (n *Node) Signal(effect func(*engine.Engine)) {
	if d := n.daemon; d != nil {
		effect(d.engine)
		d.ending = true
		d.poke()
	}
}

// poke makes the daemon step, once it has all the news of this instant.
func (d *daemon) poke() {
	if d.poked {
		return
	}
	d.poked = true
	d.node.w.after(0, func() {
		d.poked = false
		d.step()
	})
}

func (d *daemon) step() {
	n, w := d.node, d.node.w
	if n.daemon != d || d.frozen {
		return
	}
	out := d.engine.Step(n.clock(), w.wall())
	if d.dying && out.Changed {
		out.Requests = out.Requests[:w.rand.IntN(len(out.Requests)+1)]
		out.Calls = out.Calls[:w.rand.IntN(len(out.Calls)+1)]
		out.Exit = true
	}
	d.carryOut(out)
	if out.Exit {
		w.note(n.Name, "the daemon exits")
		n.KillDaemon()
		return
	}
	if at := w.Now + n.until(out.Wake); out.Wake != 0 && (at < d.wakeAt || d.wakeAt <= w.Now) {
		d.wakeAt = at
		w.after(at-w.Now, d.poke)
	}
	w.judge.stepped(w, n)
}

func (d *daemon) carryOut(out engine.Output) {
	n, w := d.node, d.node.w
	for _, l := range out.Log {
		if l.Level >= slog.LevelInfo {
			w.trace = append(w.trace, traceLine{at: w.Now, node: n.Name, text: "log: " + l.Subject + ": " + l.Text, detail: true})
		}
	}
	for _, r := range out.Requests {
		d.guard.receive(r)
	}
	for _, c := range out.Calls {
		w.store.call(d, c, func(a ha.Answer) {
			d.engine.Answered(a)
			d.poke()
		})
	}
	for _, run := range out.Checks {
		d.check(run)
	}
	if out.Abolish && !d.replacing {
		w.note(n.Name, "the daemon kills its silent guard")
		d.guard.die()
	}
	if out.Shrink {
		w.store.shrink(d)
	}
	if out.Wishes != nil {
		d.wishes = *out.Wishes
		w.after(commitDelay, w.store.review)
	}
}

// guardGone does a dead guard's killing, and starts another.
func (d *daemon) guardGone() {
	if d.frozen {
		d.onThaw = append(d.onThaw, d.guardGone)
		return
	}
	n := d.node
	d.replacing = true
	d.engine.GuardLost()
	d.poke()
	n.sweep()
	n.w.after(n.w.about(20*time.Millisecond), func() {
		if n.daemon == d {
			d.connect()
		}
	})
}

func (d *daemon) check(run services.CheckRun) {
	n := d.node
	r := driver.Result{Health: driver.Healthy, Took: time.Millisecond}
	switch habit := n.Habits[run.Service]; {
	case run.Service == "" && n.CutOff:
		r.Health, r.Reason = driver.Failed, "the gateway does not answer"
	case run.Service == "":
	case habit.SlowChecks > 0:
		habit.SlowChecks--
		n.Habits[run.Service] = habit
		r = driver.Result{Health: driver.Unsure, Reason: "the check timed out", Took: run.Check.Timeout}
	case habit.Sick || n.programs[run.Service] == nil:
		r.Health, r.Reason = driver.Failed, "the check was refused"
	}
	n.w.after(r.Took, func() {
		d.engine.Checked(run, r)
		d.poke()
	})
}

// Decider is an operator's command, as the real daemon runs it.
type Decider func(s *engine.Snapshot, now state.Time, c *state.Change) error

// Command runs a command on this node, again after each conflict, and tells how it ended.
func (n *Node) Command(decide Decider, done func(error)) {
	d := n.daemon
	if !n.running() {
		done(errors.New("the daemon does not answer"))
		return
	}
	s, c := d.engine.Snapshot(), &state.Change{}
	if !s.Ready {
		done(ha.ErrUnavailable)
		return
	}
	if err := decide(s, s.TimeAt(n.clock()), c); err != nil || c.Len() == 0 {
		done(err)
		return
	}
	n.w.serial++
	txn := c.Txn(s.Origin(n.clock(), n.w.wall(), 1<<32+n.w.serial))
	n.w.store.call(d, ha.Call{Verb: ha.Commit, Txn: txn, Timeout: 5 * time.Second}, func(a ha.Answer) {
		if errors.Is(a.Err, ha.ErrConflict) {
			n.w.after(10*time.Millisecond, func() { n.Command(decide, done) })
			return
		}
		done(a.Err)
	})
}
