package swact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
)

// A failed fence is tried again after firstFenceRetry, then ever more slowly.
const (
	firstFenceRetry = 2 * time.Second
	lastFenceRetry  = time.Minute
)

// Fencing is what every decision about fencing one node starts from.
type Fencing struct {
	Config *config.Config
	View   *state.View
	Now    state.Time
	Target config.Node
}

// Executor is a node that could run a fence agent.
type Executor struct {
	Node string
	// Session is zero unless the node holds a lease now, which takes a majority.
	Session ha.SessionID
	Joined  state.Time
	// Outcome is set once the agent of the attempt under way has ended. Off says that it confirmed the power-off.
	Outcome string
	Said    string
	Off     bool
}

// FenceDecision is what one node does about fencing another.
type FenceDecision struct {
	// Run says that the agent should be running here. Without it, one that is must be ended.
	Run    bool
	Change *state.Change
	Wake   state.Time
}

// Decide starts, carries on or ends an attempt. An attempt is never queued:
// each is decided afresh, so none can fire after its cause has gone.
func (f Fencing) Decide(x Executor) FenceDecision {
	rec := f.View.Fences.Value(f.Target.Name)
	mine := rec.Executor == x.Node && rec.ExecutorSession == x.Session
	switch {
	case x.Session == 0:
		return FenceDecision{}
	case x.Node == f.Target.Name:
		return FenceDecision{Change: f.refute(x.Session)}
	case rec.Phase != state.Stopping:
		return f.consider(x, rec)
	case rec.SaidOff:
		return f.awaitSilence(rec)
	case mine && x.Off && rec.Session != 0 && f.online(rec.Session):
		return f.noteOff(rec, x.Outcome)
	case mine && x.Outcome != "":
		rec.Said = x.Said
		return f.end(rec, x.Off, x.Outcome)
	case f.Now >= rec.Deadline:
		return f.end(rec, false, "the request expired")
	case f.View.Sessions.Value(rec.Executor).ID != rec.ExecutorSession:
		return f.abandon(rec, rec.Executor+", which ran the agent, lost its lease")
	case mine && rec.By == "" && f.need() == "":
		return f.abandon(rec, "it is no longer needed")
	}
	return FenceDecision{Run: mine, Wake: rec.Deadline}
}

// need says why a takeover waits for the target to be off.
func (f Fencing) need() string { return f.obstacle().Why }

// obstacle is the first one that the target puts in the way of a takeover, and that a fence would end.
func (f Fencing) obstacle() Obstacle {
	for _, d := range f.Config.Domains {
		c := Cluster{Config: f.Config, View: f.View, Now: f.Now, Domain: d}
		o, waits := c.Obstacle()
		if waits && o.Node == f.Target.Name && (o.Blocked || o.Until != 0) && len(c.Standbys()) > 0 {
			return o
		}
	}
	return Obstacle{}
}

func (f Fencing) consider(x Executor, rec state.Fence) FenceDecision {
	if f.doubt() != "" || f.View.Paused() {
		return FenceDecision{}
	}
	o := f.obstacle()
	// Any controller makes a try that is overdue, so that a wedged one blocks no takeover.
	overdue := o.FenceOwed && f.Now >= o.Until && slices.Contains(f.Config.Controllers(), x.Node)
	if o.Why == "" || (f.executor() != x.Node && !overdue) {
		return FenceDecision{}
	}
	if f.inVain(o, x.Node) {
		return FenceDecision{}
	}
	var from state.Time
	if f.retries(rec) {
		from = rec.Ended.Add(fenceRetry(rec.Failures))
	}
	// After a power cut or a loss of quorum, the target gets its time to come back.
	if f.View.Reports.Rev(f.Target.Name) < f.View.Sessions.Rev(x.Node) {
		from = max(from, x.Joined.Add(f.Config.Timing.PreferPrevious))
	}
	// It may be back already, and about to take a new lease.
	if last := f.View.Clocks.Value(f.Target.Name); last.Returning {
		from = max(from, last.Time.Add(f.Config.Timing.Lease))
	}
	if f.Now < from {
		return FenceDecision{Wake: from}
	}
	c := &state.Change{}
	f.launch(c, x.Node, "", o.Why)
	return FenceDecision{Change: c}
}

// inVain reports whether a fence would cost the quorum the vote of a node that has replaced the obstacle's. Nothing
// could store the proof, and a boot proves nothing of the earlier node. So each return would be fenced again.
func (f Fencing) inVain(o Obstacle, executor string) bool {
	return o.Replaced && (Cluster{Config: f.Config, View: f.View, Now: f.Now}).quorumDiesWith(f.Target.Name, executor) != ""
}

// retries reports whether a new attempt would repeat one that failed, as the target still holds what it held then.
func (f Fencing) retries(rec state.Fence) bool {
	next := f.Begin("", "")
	return rec.Phase == state.Failed && rec.Session == next.Session && maps.Equal(rec.Epochs, next.Epochs)
}

// fenceRetry is the pause after a number of failed attempts.
func fenceRetry(failures int) time.Duration {
	return min(firstFenceRetry<<min(max(failures-1, 0), 8), lastFenceRetry)
}

// executor is the first other controller that is online, or else a witness. It is never a node that is being fenced itself.
func (f Fencing) executor() string {
	names := f.Config.Controllers()
	for _, n := range f.Config.Nodes {
		names = append(names, n.Name)
	}
	able := func(n string) bool {
		return n != f.Target.Name && f.View.Online(n) && f.View.Fences.Value(n).Phase != state.Stopping
	}
	if i := slices.IndexFunc(names, able); i >= 0 {
		return names[i]
	}
	return ""
}

// awaited lists the nodes of the target's name that hold a domain, have a leftover, or have yet to report to a store that went back.
func (f Fencing) awaited() []state.Identity {
	var ids []state.Identity
	for name, d := range f.View.Domains.All() {
		if d.Holder == f.Target.Name && !f.View.KnownOff(name) {
			ids = append(ids, d.Identity)
		}
	}
	for _, l := range f.View.Leftovers.All() {
		if l.Node == f.Target.Name {
			ids = append(ids, l.Identity)
		}
	}
	if id, awaited := f.View.Lineages.Value(state.Current).Awaited[f.Target.Name]; awaited {
		ids = append(ids, id)
	}
	return ids
}

// replaced reports whether a takeover waits for an earlier node of the target's name, and not for the one that has it now.
func (f Fencing) replaced() bool {
	return slices.ContainsFunc(f.awaited(), func(id state.Identity) bool { return !f.View.HeldBy(f.Target.Name, id) })
}

// Begin returns the target's next record, bound to what it holds now.
func (f Fencing) Begin(by, reason string) state.Fence {
	old := f.View.Fences.Value(f.Target.Name)
	rec := state.Fence{
		ID: old.ID + 1, By: by, Reason: reason, Failures: old.Failures,
		Epochs: map[string]uint64{},
	}
	// The session of a spare says nothing of the machine that it stands in for.
	if !f.replaced() {
		rec.Session = f.View.Sessions.Value(f.Target.Name).ID
	}
	for name, d := range f.View.Domains.All() {
		if d.Holder == f.Target.Name && (rec.Session != 0 || f.View.Active(name) == "") {
			rec.Epochs[name] = d.Epoch
		}
	}
	return rec
}

func (f Fencing) launch(c *state.Change, executor, by, reason string) state.Fence {
	rec := f.Begin(by, reason)
	rec.Phase = state.Stopping
	rec.Began = f.Now
	if last := f.View.Fences.Value(f.Target.Name); f.retries(last) {
		rec.Began = last.Began
	}
	rec.Deadline = f.Now.Add(f.Target.Fence.OffLimit())
	rec.Executor = executor
	f.View.Fences.RequireUnchanged(c, executor)
	rec.ExecutorSession = f.View.Sessions.Value(executor).ID
	f.View.Sessions.RequireUnchanged(c, f.Target.Name)
	f.View.Domains.RequireNoWrites(c)
	f.View.Fences.Swap(c, f.Target.Name, rec)
	if rec.Failures == 0 || by != "" {
		c.Log(state.EventFencing, f.Target.Name, fmt.Sprintf("%s is fencing %s: %s", executor, f.Target.Name, reason))
	}
	return rec
}

func (f Fencing) end(rec state.Fence, off bool, outcome string) FenceDecision {
	c := &state.Change{}
	f.Conclude(c, rec, off, outcome)
	return FenceDecision{Change: c}
}

// abandon ends an attempt that the device has had no chance to finish.
func (f Fencing) abandon(rec state.Fence, outcome string) FenceDecision {
	rec.Abandoned = true
	return f.end(rec, false, outcome)
}

// Conclude adds the end of an attempt to a change.
func (f Fencing) Conclude(c *state.Change, rec state.Fence, off bool, outcome string) {
	rec.Ended = f.Now
	rec.Outcome = outcome
	if off {
		rec.Phase = state.Done
		rec.Failures = 0
		for key, l := range f.View.Leftovers.All() {
			if l.Node == f.Target.Name {
				f.View.Leftovers.Delete(c, key)
			}
		}
		c.Log(state.EventFenced, f.Target.Name, fmt.Sprintf("%s is off: %s", f.Target.Name, outcome))
	} else {
		rec.Phase = state.Failed
		rec.Failures++
		// The retries of an automatic fence would flood the history.
		if rec.Failures == 1 || rec.By != "" {
			reason := fmt.Sprintf("%s was not fenced: %s", f.Target.Name, outcome)
			c.Events = append(c.Events, state.Event{Kind: state.EventFenceFailed, Subject: f.Target.Name, Reason: reason, Said: rec.Said})
		}
	}
	f.View.Fences.Swap(c, f.Target.Name, rec)
}

// Alarm tells of a fence that is needed and fails.
func (f Fencing) Alarm() (state.Alarm, bool) {
	rec := f.View.Fences.Value(f.Target.Name)
	if rec.Failures == 0 || f.need() == "" {
		return state.Alarm{}, false
	}
	a := state.AlarmFenceFailed.Raise(f.Target.Name,
		fmt.Sprintf("%s cannot be fenced, and smd keeps trying: %s", f.Target.Name, cmp.Or(rec.Outcome, "another attempt is under way")))
	a.Said = rec.Said
	return a, true
}
