package sim

import (
	"log/slog"
	"reflect"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/services"
	"smd/internal/swact"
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
	node      *Node
	engine    *engine.Engine
	guard     *guard
	status    ha.Status
	storeGoal ha.Goal
	frozen    bool
	poked     bool
	wakeAt    time.Duration
	// dying makes the daemon die partway through what its next step asks for.
	dying     bool
	replacing bool
	// ending says that it has had a signal to end.
	ending bool
	// onThaw is what could not be done while it was frozen.
	onThaw []func()
	// introduction is what it tells its peers.
	introduction swact.Introduction
	// config is the one that the engine runs, and snapshot its state, once a command has asked for that.
	config   *config.Config
	snapshot *engine.Snapshot
	// described is its last status, with what that was made from.
	described     api.Status
	describedFrom statusSource
	// commands holds those under way, and background the tickets of the background tasks that run.
	commands   []*commandShell
	background map[uint64]bool
}

func (n *Node) startDaemon() {
	if n.guard != nil && n.guard.frozen {
		n.guard.die()
	}
	if n.guard != nil && n.guard.closing() {
		// A real daemon waits for such a guard to exit, and does nothing meanwhile.
		boot := n.boots
		n.w.after(50*time.Millisecond, func() {
			if n.on && n.boots == boot {
				n.Start()
			}
		})
		return
	}
	d := &daemon{node: n, background: map[uint64]bool{}}
	n.daemon = d
	d.engine = engine.New(engine.Options{Peers: engine.PeerOptions{Memory: n.memory, Callable: len(n.w.File.Nodes) > 1},
		Node: n.Name, Identity: n.identity(), Version: "sim", File: n.w.File}, n.clock())
	// What a node has on disk can be a little behind what it last saw.
	if n.w.rough {
		n.applied = max(0, n.applied-n.w.rand.IntN(3))
	}
	d.engine.Watched(squash(n.w.store.log[:n.applied]))
	d.engine.SetRaftID(n.clusterID)
	d.connect()
	d.lookAtPrograms()
	d.keepIntroducing()
	n.w.store.review()
}

// connect finds the guard, or starts one, which first clears up after the last.
func (d *daemon) connect() {
	n := d.node
	if n.guard == nil {
		n.guard = newGuard(n)
	}
	d.guard = n.guard
	d.replacing = false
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
	d := n.daemon
	n.daemon = nil
	d.endCommands()
	n.w.store.down(n)
}

// Freeze stops or continues the daemon.
func (n *Node) Freeze(frozen bool) {
	d := n.daemon
	if d == nil {
		return
	}
	d.frozen = frozen
	if !frozen {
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
	if !out.Exit {
		w.judge.stepped(w, n)
	}
}

// take returns a field of an output and clears it, so that what is left shows what was not handled.
func take[T any](field *T) T {
	var none T
	value := *field
	*field = none
	return value
}

// allHandled fails the run if something of an output was not taken.
func allHandled[T any](w *World, rest T) {
	if !reflect.ValueOf(&rest).Elem().IsZero() {
		w.judge.fail("the simulation does not handle a part of %T: %+[1]v", rest)
	}
}

// carryOut does all that the daemon's loop does with an output.
func (d *daemon) carryOut(out engine.Output) {
	n, w := d.node, d.node.w
	for _, l := range take(&out.Log) {
		if l.Level >= slog.LevelInfo {
			w.detail(n.Name, "log: "+l.Subject+": "+l.Text)
		}
	}
	if cfg := take(&out.Config); cfg != nil {
		d.config = cfg
		d.lookAtFiles()
	}
	for _, r := range take(&out.Requests) {
		d.guard.receive(r)
	}
	for _, c := range take(&out.Calls) {
		w.store.call(d, c, func(a ha.Answer) {
			d.engine.Answered(a)
			d.poke()
		})
	}
	for _, run := range take(&out.Checks) {
		d.check(run)
	}
	for _, task := range take(&out.StartBackground) {
		d.startBackground(task)
	}
	for _, ticket := range take(&out.CancelBackground) {
		delete(d.background, ticket)
	}
	if take(&out.KillGuard) && !d.replacing {
		w.note(n.Name, "the daemon kills its silent guard")
		d.guard.die()
	}
	if take(&out.Shrink) {
		w.store.shrink(d)
	}
	if goal := take(&out.StoreGoal); goal != nil {
		d.storeGoal = *goal
		w.after(commitDelay, w.store.review)
	}
	if own := take(&out.Introduction); own != nil {
		d.introduction = *own
		d.introduce()
	}
	if readings := take(&out.Readings); readings != nil {
		d.shareReadings(readings)
	}
	take(&out.MemoryIsNews) // the memory is written at once here anyway
	if memory := take(&out.Memory); memory != nil {
		n.memory = *memory
	}
	if take(&out.Changed) {
		d.snapshot = nil
		d.wakeCommands()
	}
	if wake := take(&out.Wake); wake != 0 {
		d.stepAt(w.Now + n.until(wake))
	}
	if take(&out.Exit) {
		w.note(n.Name, "the daemon exits")
		n.KillDaemon()
	}
	allHandled(w, out)
}

func (d *daemon) stepAt(at time.Duration) {
	w := d.node.w
	if at < d.wakeAt || d.wakeAt <= w.Now {
		d.wakeAt = at
		w.after(at-w.Now, d.poke)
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
	if run.WhoHas != nil {
		d.askWhoHas(run)
		return
	}
	r := driver.Result{Health: driver.Healthy, Took: time.Millisecond}
	switch habit := n.Habits[run.Service]; {
	case run.Service == "" && n.CutOff:
		r.Health = driver.Failed
		r.Reason = "the gateway does not answer"
	case run.Service == "":
	case habit.SlowChecks > 0:
		habit.SlowChecks--
		n.Habits[run.Service] = habit
		r = driver.Result{Health: driver.Unsure, Reason: "the check timed out", Took: run.Check.Timeout}
	case habit.Sick || n.programs[run.Service] == nil:
		r.Health = driver.Failed
		r.Reason = "the check was refused"
	}
	n.w.after(r.Took, func() {
		d.engine.Checked(run, r)
		d.poke()
	})
}
