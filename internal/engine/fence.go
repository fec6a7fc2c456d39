package engine

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/ha/fence"
	"smd/internal/ha/guard/wire"
	"smd/internal/state"
	"smd/internal/swact"
)

// fencer is this node's part in fencing one other node.
type fencer struct {
	// attempt is the agent that powers it off.
	attempt *agentRun
	// probe checks the device; without one, the next check is at probeAt.
	probe   *agentRun
	probeAt clock.Instant
	// fault is what the last check found wrong.
	fault string
}

// agentRun is one run of a fence agent, as a task of the guard.
type agentRun struct {
	id string
	// outcome is set once it has ended.
	outcome string
	ok      bool
}

func (e *Engine) runAgent(id string, target config.Node, action fence.Action, timeout time.Duration, session ha.SessionID) *agentRun {
	run := &agentRun{id: id}
	task := fence.Task(target, action)
	task.ID, task.Timeout, task.Session = id, timeout, session
	e.ask(wire.Request{Op: wire.Run, Task: &task}, func(reply wire.Event) {
		if run.outcome, e.stale = reply.Refused, true; reply.Refused == "" && reply.Task != nil {
			run.ok, run.outcome = reply.Task.Status == 0, cmp.Or(strings.TrimSpace(reply.Task.Stdout), "the agent "+reply.Task.Reason)
		}
	})
	return run
}

// endAgent kills an agent if it still runs.
func (e *Engine) endAgent(run **agentRun) {
	if *run != nil {
		e.ask(wire.Request{Op: wire.Forget, Task: &wire.Task{ID: (*run).id}}, nil)
		*run = nil
	}
}

func (e *Engine) fencing(target config.Node) swact.Fencing {
	return swact.Fencing{Config: e.configs.whole, View: e.view, Now: e.clusterTime(), Target: target}
}

func (e *Engine) decideFences() {
	if !e.guard.connected {
		clear(e.fencers)
		return
	}
	if !e.calls.fresh {
		return
	}
	for _, target := range e.configs.whole.Nodes {
		if e.fencers[target.Name] == nil {
			e.fencers[target.Name] = &fencer{}
		}
		f := e.fencers[target.Name]
		e.fence(target, f)
		e.probeDevice(target, f)
		e.endFencedLease(target.Name)
	}
}

func (e *Engine) fence(target config.Node, f *fencer) {
	record := e.view.Fences.Value(target.Name)
	id := fmt.Sprintf("fence/%s/%d", target.Name, record.ID)
	x := swact.Executor{Node: e.Node, Session: e.sessionID(), Joined: e.timeAt(e.session.joined)}
	if f.attempt != nil && f.attempt.id == id {
		x.Outcome, x.Off = f.attempt.outcome, f.attempt.ok
	}
	d := e.fencing(target).Decide(x)
	// An outcome is kept until it is stored.
	if f.attempt != nil && (f.attempt.id != id || record.Phase != state.Stopping || (!d.Run && x.Outcome == "")) {
		e.endAgent(&f.attempt)
	}
	if d.Run && f.attempt == nil && target.Fence != nil {
		f.attempt = e.runAgent(id, target, fence.Off, record.Deadline.Sub(e.clusterTime()), x.Session)
	}
	e.propose("fence/"+target.Name, d.Change)
	e.await(d.Wake)
}

// endFencedLease spares a successor the wait for the lease of a node that is known to be off.
func (e *Engine) endFencedLease(node string) {
	record, session := e.view.Fences.Value(node), e.view.Sessions.Value(node)
	if record.Phase == state.Done && session.ID != 0 && session.ID == record.Session && node != e.Node {
		e.callIn("revoke/"+node, ha.Call{Verb: ha.RevokeLease, Lease: ha.Lease{ID: session.Lease}}, func(ha.Answer) {
			e.calls.lanes["revoke/"+node] = &lane{rev: never, until: e.now.Add(retryPause)}
		})
	}
}

// probeDevice checks, from each controller that might have to use it, that a fence device answers.
func (e *Engine) probeDevice(target config.Node, f *fencer) {
	switch {
	case target.Fence == nil || target.Name == e.Node || !e.controller():
		e.endAgent(&f.probe)
		f.fault = ""
	case f.probe != nil && f.probe.outcome != "":
		f.fault, f.probeAt = "", e.now.Add(target.Fence.Interval)
		if !f.probe.ok {
			f.fault, f.probeAt = f.probe.outcome, e.now.Add(min(target.Fence.Interval, time.Minute))
		}
		e.endAgent(&f.probe)
		e.until(f.probeAt)
	case f.probe == nil && f.attempt == nil && !e.until(f.probeAt):
		f.probe = e.runAgent("fence/"+target.Name+"/probe", target, fence.Test, target.Fence.Timeout, 0)
	}
}

func (e *Engine) fenceProblems() []state.Alarm {
	var alarms []state.Alarm
	for _, n := range e.configs.whole.Nodes {
		if f := e.fencers[n.Name]; f != nil && f.fault != "" {
			alarms = append(alarms, state.Alarm{
				Kind: "fence-device", Subject: n.Name, Severity: state.Major, Next: "smd node fence --test " + n.Name,
				Reason: fmt.Sprintf("%s could not fence %s if it had to: %s", e.Node, n.Name, f.fault),
			})
		}
	}
	return alarms
}
