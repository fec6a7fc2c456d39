package state

import (
	"cmp"
	"strings"
	"time"
)

// The states of a service, in SM's words.
const (
	Initial          = "initial"
	Unknown          = "unknown"
	EnablingThrottle = "enabling-throttle"
	Enabling         = "enabling"
	EnabledStandby   = "enabled-standby"
	EnabledGoActive  = "enabled-go-active"
	EnabledActive    = "enabled-active"
	EnabledGoStandby = "enabled-go-standby"
	Disabling        = "disabling"
	Disabled         = "disabled"
)

// The statuses of a service or a group. A healthy one has the empty status.
const (
	StatusWarn     = "warn"
	StatusDegraded = "degraded"
	StatusFailed   = "failed"
)

// The conditions that smd sets itself. Agents add others.
const (
	RecoveryFailure = "recovery-failure"
	ActionFailure   = "action-failure"
)

// ServiceReport is what a node says of one of its services.
type ServiceReport struct {
	Desired   string
	State     string
	Status    string `json:",omitempty"`
	Condition string `json:",omitempty"`
	Reason    string
	// Said is an agent's own words about what Reason tells, which may be private.
	Said string `json:",omitempty"`
	// WaitsFor is the service that has to come up before this one may start.
	WaitsFor string `json:",omitempty"`
	PID      int    `json:",omitempty"`
	// Since is when State began.
	Since Time
	// Order is the serial of the last Control that the node has taken up.
	Order uint64 `json:",omitempty"`
	// Settled says that the node has nothing under way for the service.
	Settled bool `json:",omitempty"`
	// AllActive says that the service runs without a lease, so the node's silence does not end it.
	AllActive bool `json:",omitempty"`
	// Copy says the same of a promotable service, whose copy runs on unpromoted.
	Copy bool `json:",omitempty"`
	// NeedsNoQuorum says that the node may take this address at any time, without a lease.
	NeedsNoQuorum bool `json:",omitempty"`
	// Lingers is the driver's finding of why a kill is not sure to end the service on this node.
	Lingers string `json:",omitempty"`
	// Of is the node that runs an all-active service or a copy. Nothing else remembers such a service once its node or its guard has gone.
	Of Identity `json:",omitzero"`
	// Unsaved says that the service outlives smd, and that the config on the node's disk lacks it.
	Unsaved bool `json:",omitempty"`
	// Forgotten says that the node no longer knows of the service, and that it may still run.
	Forgotten bool `json:",omitempty"`
	// Rival is the MAC address of another host that answers for an address of the service.
	Rival string `json:",omitempty"`
	Turn  Turn   `json:",omitzero"`
}

// NeedsNoLease reports whether the node's silence leaves the service running.
func (r ServiceReport) NeedsNoLease() bool { return r.AllActive || r.Copy }

// Earlier is the name under which a node's all-active services are remembered once another machine or data directory has taken its own.
// No node can have that name, so it counts as one that was removed, and fell silent.
func Earlier(node string) string { return node + "@earlier" }

// MayOutliveLease reports whether the service under a key may run on though its node holds no lease.
// One that was stopped counts too, since a node that boots cut off starts it again and cannot say so.
func (v *View) MayOutliveLease(key string) bool {
	node, _, _ := strings.Cut(key, "/")
	return v.Services.Value(key).NeedsNoLease() && !v.StillOff(node)
}

// MayRunWithoutLease reports whether that holds for any service of a node.
func (v *View) MayRunWithoutLease(node string) bool {
	for key := range v.Services.All() {
		if strings.HasPrefix(key, node+"/") && v.MayOutliveLease(key) {
			return true
		}
	}
	return false
}

// LedgerEntry is the record of a service's failures on one node. Only that node writes it.
type LedgerEntry struct {
	// Failures counts those since the budget was last refilled, and Total all there have been.
	Failures int
	Total    int
	// Marked says that the budget is spent. MarkedAt outlasts the mark.
	Marked   bool `json:",omitempty"`
	MarkedAt Time `json:",omitempty"`
	// Relapses counts the earlier marks on this node.
	Relapses int `json:",omitempty"`
	// Retries counts the failures since the mark.
	Retries int `json:",omitempty"`
	// Quarantine says why a marked service stays on this node.
	Quarantine string `json:",omitempty"`
	NextTry    Time   `json:",omitempty"`
	// Reset is the Control.Reset that the entry has taken into account.
	Reset uint64 `json:",omitempty"`
	Last  Failure
}

// Failure is one failure of a service.
type Failure struct {
	At Time
	// Epoch is the domain's epoch if the node was active, and otherwise zero.
	Epoch  uint64 `json:",omitempty"`
	Reason string
	// Said is an agent's own words, and Output what the service printed. Both may be private.
	Said   string `json:",omitempty"`
	Output string `json:",omitempty"`
}

// Control holds operators' orders for a service.
type Control struct {
	// Serial counts the orders.
	Serial      uint64
	StoppedBy   string `json:",omitempty"`
	UnmanagedBy string `json:",omitempty"`
	// These are the operator's reasons for the last such orders.
	StopReason     string `json:",omitempty"`
	UnmanageReason string `json:",omitempty"`
	// Reset is the serial of the last reset, which voids older ledger entries.
	Reset uint64 `json:",omitempty"`
	// Restarts holds each node's last order to restart.
	Restarts map[string]RestartOrder `json:",omitempty"`
	// Reloads holds the serial of each node's last order to reload.
	Reloads map[string]uint64 `json:",omitempty"`
	// Stops holds the nodes on which the service stays stopped, whatever StoppedBy says.
	Stops map[string]StopOrder `json:",omitempty"`
}

// StopOrder keeps a service stopped.
type StopOrder struct {
	By     string
	Reason string `json:",omitempty"`
}

// StoppedBy names the operator who keeps a service stopped on a node, if one does.
func (v *View) StoppedBy(node, service string) string {
	control := v.Controls.Value(service)
	return cmp.Or(control.StoppedBy, control.Stops[node].By)
}

// RestartOrder asks one node to restart a service.
type RestartOrder struct {
	Serial uint64
	By     string
	// Alone leaves the service's dependents running.
	Alone bool `json:",omitempty"`
}

// Pause exists while automatic recovery is suspended.
type Pause struct {
	By     string
	Reason string `json:",omitempty"`
}

// Paused reports whether automatic recovery is suspended.
func (v *View) Paused() bool { return v.Pauses.Rev(Current) != 0 }

// Entry returns a service's ledger entry on a node, after any reset.
func (v *View) Entry(node, service string) LedgerEntry {
	return v.Ledger.Value(OnNode(node, service)).After(v.Controls.Value(service))
}

// NoLaterThan moves the entry's times back if its last failure lies in the future, as
// it does on a node that has dropped the time of an earlier era.
func (e LedgerEntry) NoLaterThan(now Time) LedgerEntry {
	ahead := e.Last.At.Sub(now)
	// The nodes' times differ by a commit's delay, which is no reason to rewrite a record.
	if ahead <= time.Second {
		return e
	}
	for _, t := range []*Time{&e.Last.At, &e.MarkedAt, &e.NextTry} {
		if *t != 0 {
			*t = max(1, t.Add(-ahead))
		}
	}
	return e
}

// After returns the entry as the control's last reset leaves it.
func (e LedgerEntry) After(c Control) LedgerEntry {
	if e.Reset < c.Reset {
		return LedgerEntry{Total: e.Total, Reset: c.Reset, Last: e.Last}
	}
	return e
}
