package swact

import (
	"cmp"
	"fmt"
	"slices"

	"smd/internal/ha"
	"smd/internal/state"
)

// A fence device counts only once it has said "on" of the running node, and no
// longer once it has said "off" of it. Only the node itself can show the latter:
// its lease may outlast it, but it cannot answer after the power has gone.

// Usable refuses a target whose fence would prove nothing.
func (f Fencing) Usable() error {
	if err := f.HasAgent(); err != nil {
		return err
	}
	if why := f.doubt(); why != "" {
		return state.Refuse(state.NotNow, "%s; check it with 'smd node fence --test %s', or power the node off by hand and run 'smd node confirm-down %[2]s'", why, f.Target.Name)
	}
	return nil
}

// doubt says why the target's device does not count.
func (f Fencing) doubt() string {
	device := f.View.Device(f.Target)
	switch {
	case device.Confirmed && slices.ContainsFunc(f.identities(), func(id state.Identity) bool { return !id.Continues(device.Of) }):
		device.Wrong = "it was confirmed for another node of that name"
	case device.Confirmed:
		return ""
	}
	return fmt.Sprintf("the fence device of %s does not count: %s", f.Target.Name, cmp.Or(device.Wrong, "it has yet to say that the running node is on"))
}

// identities lists the nodes that a fence would speak for: those that a takeover may wait for, or else the one that is online.
func (f Fencing) identities() []state.Identity {
	if awaited := f.awaited(); len(awaited) > 0 {
		return awaited
	}
	return []state.Identity{f.View.Sessions.Value(f.Target.Name).Identity}
}

// DeviceAlarm tells of a fence device that another controller would have to use, and that does not count.
func (f Fencing) DeviceAlarm() (state.Alarm, bool) {
	needed := slices.ContainsFunc(f.Config.Controllers(), func(node string) bool { return node != f.Target.Name })
	if f.Target.Fence == nil || !needed || f.doubt() == "" {
		return state.Alarm{}, false
	}
	return state.AlarmFenceDevice.Raise(f.Target.Name, f.doubt()), true
}

// Reading is a device's answer to a status.
type Reading struct {
	On bool
	// Under is the session that the node held when the device was asked.
	Under ha.SessionID
	// ByOperator says that an operator ran the test.
	ByOperator bool
}

// Record adds what a reading shows to a change. A reading of a node that was not online throughout shows nothing.
func (f Fencing) Record(r Reading, c *state.Change) {
	old := f.View.Device(f.Target)
	next := old
	online := f.View.Sessions.Value(f.Target.Name)
	switch {
	case f.Target.Fence == nil || !f.online(r.Under):
	case !r.On && old.Wrong == "":
		next.OffUnder = r.Under
	case !r.On:
	case old.Confirmed && f.replaced():
		// The device must stay that of the earlier node for as long as a takeover waits for it.
	case r.ByOperator || (!old.Survived && online.SameMachine(old.Of)):
		next = state.Device{Settings: old.Settings, Confirmed: true, Of: online.Identity}
	}
	if next != old {
		f.View.Devices.Swap(c, f.Target.Name, next)
	}
}

func (f Fencing) online(session ha.SessionID) bool {
	return f.View.Online(f.Target.Name) && f.View.Sessions.Value(f.Target.Name).ID == session
}

// refute is the target's own answer to a device that says that it is off.
func (f Fencing) refute(own ha.SessionID) *state.Change {
	c := &state.Change{}
	device := f.View.Device(f.Target)
	wrong := state.Device{Settings: device.Settings}
	switch rec := f.View.Fences.Value(f.Target.Name); {
	case rec.Phase == state.Stopping && rec.SaidOff && rec.Session == own:
		wrong.Survived = true
		wrong.Wrong = "it reported a power-off, but the node kept running; it may have switched another machine"
		f.Conclude(c, rec, false, "its device reported a power-off, but it is still running")
	case device.OffUnder == own:
		wrong.Survived = device.Survived
		wrong.Wrong = "it says that the power is off while the node runs; it may be set to another outlet"
	default:
		return nil
	}
	f.View.Devices.Swap(c, f.Target.Name, wrong)
	return c
}

// noteOff stores that the device has reported a power-off, which gives the target its chance to refute that.
func (f Fencing) noteOff(rec state.Fence, outcome string) FenceDecision {
	rec.SaidOff = true
	rec.Outcome = outcome
	// An election can make a dead node's lease last longer than its length.
	rec.Deadline = max(rec.Deadline, f.Now.Add(5*f.Config.Timing.Lease))
	c := &state.Change{}
	f.View.Fences.Swap(c, f.Target.Name, rec)
	return FenceDecision{Change: c}
}

// awaitSilence ends an attempt once the lease of the node that is said to be off has run out.
func (f Fencing) awaitSilence(rec state.Fence) FenceDecision {
	switch {
	case f.View.Sessions.Value(f.Target.Name).ID != rec.Session:
		return f.end(rec, true, rec.Outcome)
	case f.Now >= rec.Deadline:
		return f.end(rec, false, "its device reported a power-off, but it still holds its lease")
	}
	return FenceDecision{Wake: rec.Deadline}
}
