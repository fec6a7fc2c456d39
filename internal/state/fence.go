package state

import (
	"smd/internal/config"
	"smd/internal/ha"
)

// Fence is the last attempt to know that a node is off.
type Fence struct {
	ID uint64
	// Phase is Stopping while the agent runs, and then Done or Failed.
	Phase  Phase
	Reason string
	// By is the operator who asked, if one did.
	By string `json:",omitempty"`
	// Executor is the node that runs the agent. It may do so only under ExecutorSession, and only until Deadline.
	Executor        string       `json:",omitempty"`
	ExecutorSession ha.SessionID `json:",omitempty"`
	Deadline        Time         `json:",omitempty"`
	// Session and Epochs are what the node held when the attempt began. A fence
	// that succeeds proves that those have ended, but nothing about later ones.
	Session ha.SessionID      `json:",omitempty"`
	Epochs  map[string]uint64 `json:",omitempty"`
	// Began is when the first attempt on that session and those epochs began.
	Began Time `json:",omitempty"`
	// Abandoned says that the attempt failed for a reason that says nothing of the device.
	Abandoned bool `json:",omitempty"`
	// SaidOff says that the device has reported the power off while the node still held its
	// lease. The attempt is done when that lease ends, and fails if the node answers first.
	SaidOff bool `json:",omitempty"`
	// Failures counts the failed attempts in a row.
	Failures int    `json:",omitempty"`
	Ended    Time   `json:",omitempty"`
	Outcome  string `json:",omitempty"`
	// Said is the agent's own words about the outcome, which may be private.
	Said string `json:",omitempty"`
}

// Return is a peer's word that a node which was off is on again. The node itself may reach no store.
type Return struct {
	HeardBy string
	// Of is the node that was heard, which may be a spare under that name. It is zero, and so stands for any, if two were.
	Of Identity `json:",omitzero"`
}

// Device is what is known of a node's fence device.
type Device struct {
	// Settings is the fingerprint of the fence block that the rest is about.
	Settings string
	// Confirmed says that the device has said "on" of the running node. Only then does a fence count.
	Confirmed bool `json:",omitempty"`
	// Of is the node that was running then. The device says nothing of another that takes its name.
	Of Identity `json:",omitzero"`
	// OffUnder is the session that the node held when the device last said "off".
	// A node that reads this under that same session has proven the device wrong.
	OffUnder ha.SessionID `json:",omitempty"`
	// Wrong says how the device has been proven wrong.
	Wrong string `json:",omitempty"`
	// Survived says that the node outlived a power-off. The outlet may be another
	// machine's, so "on" confirms nothing until an operator has tested the device.
	Survived bool `json:",omitempty"`
}

// Device returns what is known of a node's fence device as it is configured now.
func (v *View) Device(node config.Node) Device {
	if node.Fence == nil {
		return Device{}
	}
	settings := node.Fence.Fingerprint()
	if d := v.Devices.Value(node.Name); d.Settings == settings {
		return d
	}
	return Device{Settings: settings}
}

// KnownOff reports whether a domain's holder has been off since it claimed its epoch.
func (v *View) KnownOff(domain string) bool {
	d := v.Domains.Value(domain)
	f := v.Fences.Value(d.Holder)
	return f.Phase == Done && f.Epochs[domain] == d.Epoch
}

// StillOff reports whether a node is known to be off, and has not been heard from since.
func (v *View) StillOff(node string) bool {
	return v.Fences.Value(node).Phase == Done && max(v.Reports.Rev(node), v.Returns.Rev(node)) < v.Fences.Rev(node)
}

// Returned gives the Of that a node's Return needs now that a machine has been heard under its name, and whether that is news.
func (v *View) Returned(node string, heard Identity) (of Identity, news bool) {
	if v.StillOff(node) {
		return heard, true
	}
	return Identity{}, v.Returns.Rev(node) > max(v.Fences.Rev(node), v.Reports.Rev(node)) && !heard.Continues(v.Returns.Value(node).Of)
}

// OffSince reports whether the node of an identity is known to have been off after a revision, and has not been heard from since.
func (v *View) OffSince(node string, id Identity, rev ha.Revision) bool {
	heard := v.Returns.Rev(node) > v.Fences.Rev(node) && v.Returns.Value(node).Of.Continues(id)
	return v.Fences.Value(node).Phase == Done && v.Fences.Rev(node) > rev && !heard
}
