package swact

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	case x.Session == 0 || x.Node == f.Target.Name:
		return FenceDecision{}
	case rec.Phase != state.Stopping:
		return f.consider(x, rec)
	case mine && x.Outcome != "":
		return f.end(rec, x.Off, x.Outcome)
	case f.Now >= rec.Deadline:
		return f.end(rec, false, "the request expired")
	case f.View.Sessions.Value(rec.Executor).ID != rec.ExecutorSession:
		return f.end(rec, false, rec.Executor+", which ran the agent, lost its lease")
	case mine && rec.By == "" && f.need() == "":
		return f.end(rec, false, "it is no longer needed")
	}
	return FenceDecision{Run: mine, Wake: rec.Deadline}
}

// need says why a takeover waits for the target to be off.
func (f Fencing) need() string {
	for _, d := range f.Config.Domains {
		c := Cluster{Config: f.Config, View: f.View, Now: f.Now, Domain: d}
		o, waits := c.Obstacle()
		if waits && c.record().Holder == f.Target.Name && (o.Blocked || o.Until != 0) && len(c.Standbys()) > 0 {
			return o.Why
		}
	}
	return ""
}

func (f Fencing) consider(x Executor, rec state.Fence) FenceDecision {
	if f.Target.Fence == nil || f.View.Paused() || f.executor() != x.Node {
		return FenceDecision{}
	}
	why := f.need()
	if why == "" {
		return FenceDecision{}
	}
	var from state.Time
	if rec.Phase == state.Failed {
		from = rec.Ended.Add(FenceRetry(rec.Failures))
	}
	// After a power cut or a loss of quorum, the target gets its time to come back.
	if f.View.Reports.Rev(f.Target.Name) < f.View.Sessions.Rev(x.Node) {
		from = max(from, x.Joined.Add(f.Config.Timing.PreferPrevious))
	}
	if f.Now < from {
		return FenceDecision{Wake: from}
	}
	c := &state.Change{}
	f.launch(c, x.Node, "", why)
	return FenceDecision{Change: c}
}

// FenceRetry is the pause after a number of failed attempts.
func FenceRetry(failures int) time.Duration {
	return min(firstFenceRetry<<min(max(failures-1, 0), 8), lastFenceRetry)
}

// executor is the first other controller that is online, or else a witness.
func (f Fencing) executor() string {
	names := f.Config.Controllers()
	for _, n := range f.Config.Nodes {
		names = append(names, n.Name)
	}
	if i := slices.IndexFunc(names, func(n string) bool { return n != f.Target.Name && f.View.Online(n) }); i >= 0 {
		return names[i]
	}
	return ""
}

// Begin returns the target's next record, bound to what it holds now.
func (f Fencing) Begin(by, reason string) state.Fence {
	old := f.View.Fences.Value(f.Target.Name)
	rec := state.Fence{
		ID: old.ID + 1, By: by, Reason: reason, Failures: old.Failures,
		Session: f.View.Sessions.Value(f.Target.Name).ID, Epochs: map[string]uint64{},
	}
	for name, d := range f.View.Domains.All() {
		if d.Holder == f.Target.Name {
			rec.Epochs[name] = d.Epoch
		}
	}
	return rec
}

func (f Fencing) launch(c *state.Change, executor, by, reason string) state.Fence {
	rec := f.Begin(by, reason)
	rec.Phase, rec.Deadline = state.Stopping, f.Now.Add(f.Target.Fence.Timeout)
	rec.Executor, rec.ExecutorSession = executor, f.View.Sessions.Value(executor).ID
	f.View.Sessions.Hold(c, f.Target.Name)
	f.View.Domains.HoldAll(c)
	f.View.Fences.Swap(c, f.Target.Name, rec)
	if rec.Failures == 0 || by != "" {
		c.Log("fencing", f.Target.Name, fmt.Sprintf("%s is fencing %s: %s", executor, f.Target.Name, reason))
	}
	return rec
}

func (f Fencing) end(rec state.Fence, off bool, outcome string) FenceDecision {
	c := &state.Change{}
	f.Conclude(c, rec, off, outcome)
	return FenceDecision{Change: c}
}

// Conclude adds the end of an attempt to a change.
func (f Fencing) Conclude(c *state.Change, rec state.Fence, off bool, outcome string) {
	rec.Ended, rec.Outcome = f.Now, outcome
	if off {
		rec.Phase, rec.Failures = state.Done, 0
		c.Log("fenced", f.Target.Name, fmt.Sprintf("%s is off: %s", f.Target.Name, outcome))
	} else if rec.Phase, rec.Failures = state.Failed, rec.Failures+1; rec.Failures == 1 || rec.By != "" {
		c.Log("fence-failed", f.Target.Name, fmt.Sprintf("%s was not fenced: %s", f.Target.Name, outcome))
	}
	f.View.Fences.Swap(c, f.Target.Name, rec)
}

// FindNode resolves the node that a command names.
func FindNode(cfg *config.Config, name string) (config.Node, error) {
	if n, ok := cfg.Node(name); ok {
		return n, nil
	}
	var names []string
	for _, n := range cfg.Nodes {
		names = append(names, n.Name)
	}
	return config.Node{}, state.Refuse(state.NoSuch, "there is no node %q; the nodes are %s", name, strings.Join(names, ", "))
}

// HasAgent refuses a target that cannot be fenced.
func (f Fencing) HasAgent() error {
	if name := f.Target.Name; f.Target.Fence == nil {
		return state.Refuse(state.NotNow, "%s has no fence agent in the config; power it off by hand, then run 'smd node confirm-down %s'", name, name)
	}
	return nil
}

// Request adds an operator's order to fence the target to a change.
func (f Fencing) Request(c *state.Change, by string) (state.Fence, error) {
	if err := f.HasAgent(); err != nil {
		return state.Fence{}, err
	}
	if rec := f.View.Fences.Value(f.Target.Name); rec.Phase == state.Stopping {
		return rec, nil
	}
	executor := f.executor()
	if executor == "" {
		return state.Fence{}, state.Refuse(state.NotNow, "no other node is online to fence %s", f.Target.Name)
	}
	return f.launch(c, executor, by, "requested by "+by), nil
}

// ConfirmDown adds an operator's word that the target is off to a change.
func (f Fencing) ConfirmDown(c *state.Change, by string, epoch uint64) (state.Fence, error) {
	name := f.Target.Name
	if f.View.Sessions.Rev(name) != 0 {
		return state.Fence{}, state.Refuse(state.NotNow, "%s is not down: it holds a lease; power it off first, or run 'smd node fence %s'", name, name)
	}
	rec, err := f.Vouch(by, epoch)
	if err != nil {
		return rec, err
	}
	f.View.Sessions.Hold(c, name)
	f.View.Domains.HoldAll(c)
	f.Conclude(c, rec, true, rec.Reason)
	rec.Phase, rec.Outcome = state.Done, rec.Reason
	return rec, nil
}

// Vouch returns the record of an operator's word. With an epoch, the target
// must hold it, so that a command repeated later frees nothing else.
func (f Fencing) Vouch(by string, epoch uint64) (state.Fence, error) {
	rec := f.Begin(by, "confirmed by "+by)
	var held []string
	for name, e := range rec.Epochs {
		if e == epoch {
			return rec, nil
		}
		held = append(held, fmt.Sprintf("epoch %d of domain %s", e, name))
	}
	if slices.Sort(held); epoch != 0 {
		return rec, state.Refuse(state.NotNow, "%s does not hold epoch %d, but %s; see 'smd status'", f.Target.Name, epoch, cmp.Or(strings.Join(held, " and "), "none"))
	}
	return rec, nil
}

// Alarm tells of a fence that is needed and fails.
func (f Fencing) Alarm() (state.Alarm, bool) {
	rec := f.View.Fences.Value(f.Target.Name)
	if rec.Failures == 0 || f.need() == "" {
		return state.Alarm{}, false
	}
	return state.Alarm{
		Kind: "fence-failed", Subject: f.Target.Name, Severity: state.Critical, Next: "smd node fence --test " + f.Target.Name,
		Reason: fmt.Sprintf("%s cannot be fenced, and smd keeps trying: %s", f.Target.Name, cmp.Or(rec.Outcome, "another attempt is under way")),
	}, true
}
