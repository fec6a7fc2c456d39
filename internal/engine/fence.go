package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/guard/fence"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

// fencer is this node's part in fencing one other node.
type fencer struct {
	// attempt is the agent that powers it off.
	attempt *guardTask
	// known is the ID of its last stored fence, which this node first saw at knownSince.
	known      uint64
	knownSince clock.Instant
	// probe checks the device; without one, the next check is at probeAt.
	probe   *guardTask
	probeAt clock.Instant
	// fault is what the last check found wrong.
	fault *fence.Answer
	// asked is the device's settings and the target's session at the last check, and reading what has yet to be stored of it.
	asked   deviceQuestion
	reading *swact.Reading
}

type deviceQuestion struct {
	settings string
	session  ha.SessionID
}

// fencePrefix begins the ID of each task that runs a fence agent.
const fencePrefix = "fence/"

func (e *Engine) runAgent(id string, target config.Node, action fence.Action, timeout time.Duration, session ha.SessionID) *guardTask {
	task := fence.Task(target, action)
	task.ID = fencePrefix + id
	task.Timeout = timeout
	task.Session = session
	return e.runTask(task)
}

// agentAnswer is what came of a run of a fence agent. It has no Outcome until the run has ended.
func agentAnswer(run *guardTask) fence.Answer {
	if run == nil || run.reply == nil {
		return fence.Answer{}
	}
	return fence.ReadAnswer(*run.reply)
}

// endAgent kills an agent if it still runs, and clears the field that held it.
func (e *Engine) endAgent(run **guardTask) {
	e.dropTask(*run)
	*run = nil
}

func (e *Engine) fencing(target config.Node) swact.Fencing {
	return swact.Fencing{Config: e.configs.whole, View: e.view, Now: e.clusterTime(), Target: target}
}

func (e *Engine) decideFences() {
	e.watchExposure()
	if !e.guard.connected {
		clear(e.fencers)
		return
	}
	if !e.calls.fresh {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(e.fencers)) {
		if _, member := e.configs.whole.Node(name); !member {
			e.endAgent(&e.fencers[name].attempt)
			e.endAgent(&e.fencers[name].probe)
			delete(e.fencers, name)
		}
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
	id := fmt.Sprintf("%s/%d", target.Name, record.ID)
	x := swact.Executor{Node: e.Node, Session: e.sessionID(), Joined: e.timeAt(e.session.joined)}
	if f.attempt != nil && f.attempt.id != fencePrefix+id {
		e.endAgent(&f.attempt)
	}
	if f.known != record.ID {
		f.known = record.ID
		f.knownSince = e.now
	}
	answer := agentAnswer(f.attempt)
	x.Off = answer.OK
	x.Outcome = answer.Outcome
	x.Said = answer.Said
	d := e.fencing(target).Decide(x)
	// An outcome is kept until it is stored.
	if record.Phase != state.Stopping || record.SaidOff || (!d.Run && x.Outcome == "") {
		e.endAgent(&f.attempt)
	}
	// The target may be the active of another cluster, to which this one is giving way.
	allowed := e.rivals.noClaim == "" || record.By != ""
	if d.Run && allowed && f.attempt == nil && target.Fence != nil && e.mayRunStoredFence(f.knownSince) {
		f.attempt = e.runAgent(id, target, fence.Off, record.Deadline.Sub(e.clusterTime()), x.Session)
	}
	e.propose("fence/"+target.Name, d.Change)
	e.decideAt(d.Wake)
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

// probeDevice asks a fence device for its status, from each controller that might have to use it.
func (e *Engine) probeDevice(target config.Node, f *fencer) {
	if target.Fence == nil || target.Name == e.Node || !e.controller() {
		e.endAgent(&f.probe)
		f.fault = nil
		return
	}
	device := e.view.Device(target)
	question := deviceQuestion{settings: device.Settings}
	if e.view.Online(target.Name) {
		question.session = e.view.Sessions.Value(target.Name).ID
	}
	// New settings void the last answer, and a node that has come online can confirm its device.
	if question.settings != f.asked.settings || (e.fencing(target).Usable() != nil && question.session != 0 && question != f.asked) {
		e.endAgent(&f.probe)
		f.reading = nil
		f.probeAt = e.now
	}
	if f.probe != nil && f.probe.reply != nil {
		e.takeReading(target, f)
	}
	if f.reading != nil {
		c := &state.Change{}
		e.fencing(target).Record(*f.reading, c)
		if c.Len() == 0 {
			f.reading = nil
		} else {
			e.propose("device/"+target.Name, c)
		}
	}
	if f.probe == nil && f.attempt == nil && !e.waitsUntil(f.probeAt) {
		f.asked = question
		f.probe = e.runAgent(target.Name+"/probe", target, fence.Test, target.Fence.Timeout, 0)
	}
}

// doubtfulProbe is the longest time until a device that failed, or said "off", is asked again.
const doubtfulProbe = 15 * time.Second

func (e *Engine) takeReading(target config.Node, f *fencer) {
	answer := agentAnswer(f.probe)
	e.endAgent(&f.probe)
	f.fault = nil
	f.probeAt = e.now.Add(target.Fence.Interval)
	if !answer.On {
		f.probeAt = e.now.Add(min(target.Fence.Interval, doubtfulProbe))
	}
	if answer.OK {
		f.reading = &swact.Reading{On: answer.On, Under: f.asked.session}
	} else {
		f.fault = &answer
	}
}

func (e *Engine) fenceProblems() []state.Alarm {
	var alarms []state.Alarm
	for _, n := range e.configs.whole.Nodes {
		if f := e.fencers[n.Name]; f != nil && f.fault != nil {
			a := state.AlarmFenceDevice.Raise(n.Name,
				fmt.Sprintf("%s could not fence %s if it had to: %s", e.Node, n.Name, f.fault.Outcome))
			a.Said = f.fault.Said
			alarms = append(alarms, a)
		}
	}
	return alarms
}
