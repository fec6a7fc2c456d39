package state

import "smd/internal/ha"

// Fence is the last attempt to know that a node is off.
type Fence struct {
	ID uint64
	// Phase is Stopping while the agent runs, and then Done or Failed.
	Phase  Phase
	Reason string
	// By is the operator who asked, if one did.
	By string `json:",omitempty"`
	// Executor runs the agent, under its session and until the deadline, and never later.
	Executor        string       `json:",omitempty"`
	ExecutorSession ha.SessionID `json:",omitempty"`
	Deadline        Time         `json:",omitempty"`
	// Session and Epochs are what the node held when the attempt began. Being
	// off since then ends those, and says nothing of any later ones.
	Session ha.SessionID      `json:",omitempty"`
	Epochs  map[string]uint64 `json:",omitempty"`
	// Failures counts the failed attempts in a row.
	Failures int    `json:",omitempty"`
	Ended    Time   `json:",omitempty"`
	Outcome  string `json:",omitempty"`
}

// KnownOff reports whether a domain's holder has been off since it claimed its epoch.
func (v *View) KnownOff(domain string) bool {
	d := v.Domains.Value(domain)
	f := v.Fences.Value(d.Holder)
	return f.Phase == Done && f.Epochs[domain] == d.Epoch
}

// StillOff reports whether a node is known to be off, and has not been heard from since.
func (v *View) StillOff(node string) bool {
	return v.Fences.Value(node).Phase == Done && v.Reports.Rev(node) < v.Fences.Rev(node)
}
