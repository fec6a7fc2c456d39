// Package driver is the contract between smd and the ways to run a service.
// Each driver is a package beside this one.
package driver

import (
	"time"

	"smd/internal/config"
)

// Unit is a service as it runs on this node, with per-node values filled in.
type Unit struct {
	Service config.Service
	// Epoch is the domain's epoch, which a start or a promotion must name. It is
	// zero for an all-active service, and for the start of a promotable one.
	Epoch uint64
	// TrustsKill says that a takeover counts on a kill to end the service. A driver
	// that finds otherwise withholds the start.
	TrustsKill bool `json:",omitempty"`
	// Wary says that the service counts as running, and is to be stopped, if this probe fails or has no answer.
	Wary bool `json:",omitempty"`
	// Copies comes with every action on a promotable service. An all-active agent gets its Nodes.
	Copies Copies `json:",omitzero"`
}

// Action is something that a driver does to a unit.
type Action string

// The actions. All of them can be repeated.
const (
	Start   Action = "start"
	Stop    Action = "stop"
	Promote Action = "promote"
	Demote  Action = "demote"
	// Probe finds out what is there, whoever started it, and changes nothing.
	Probe Action = "probe"
	// Follow tells a running copy of a promotable service that Unit.Copies has changed.
	// Its Result says only whether that went well, and nothing of the service.
	Follow Action = "follow"
	// Reload has a running service read its files again. Its Result too says only whether that went well.
	Reload Action = "reload"
)

// Presence is how much of a service is on this node.
type Presence string

// The presences.
const (
	// Unknown means that the driver got no answer. The service may be running.
	Unknown Presence = "unknown"
	// Absent means that nothing of the service is left.
	Absent   Presence = "absent"
	Running  Presence = "running"
	Promoted Presence = "promoted"
)

// Health is the answer of a check or a probe.
type Health string

// The answers.
const (
	Healthy  Health = "healthy"
	Degraded Health = "degraded"
	Failed   Health = "failed"
	// Unsure is no answer: a timeout, or an observer that is itself down.
	Unsure Health = "unknown"
)

// Result is the outcome of an action, or news of a service that ended.
//
// An action succeeded if Health is Healthy or Degraded. Presence is what the
// action left behind: only Absent shows that a stop, or a failed start, left
// nothing. A probe of a cleanly stopped service is Absent and Healthy.
type Result struct {
	Presence Presence
	Health   Health
	// Condition is one of SM's condition words, such as data-syncing.
	Condition string
	// Reason is a phrase such as "exited with status 200". It never holds what a program printed.
	Reason string
	// Said is an agent's own words for the failure. They often repeat its parameters, so they stay off the network.
	Said string `json:",omitempty"`
	// Output is the last of what the service or its agent printed, at most MaxOutput bytes.
	Output string
	// Notice is what the service last said of itself. Like Said, it stays off the network.
	Notice string `json:",omitempty"`
	// CleanExit says that the service has ended by an exit with status 0.
	CleanExit bool `json:",omitempty"`
	// Restarting says that something else is restarting the service, as it may. The driver reports its end if that fails.
	Restarting bool `json:",omitempty"`
	// Hopeless says that a restart here cannot help: the agent is missing, say.
	Hopeless bool
	// Inspected says that the driver has looked at how the service is ended on this node.
	// Lingers then says why a kill is not sure to end it, and is empty if it is.
	Inspected bool   `json:",omitempty"`
	Lingers   string `json:",omitempty"`
	// Withheld says that a start did nothing, since the service lingers and Unit.TrustsKill was set.
	Withheld bool `json:",omitempty"`
	// Unrecorded says that the agent called for the store in vain, so its score there may be out of date.
	Unrecorded bool `json:",omitempty"`
	// InStep says that a probe has found a DRBD connected to its peers, with their disks up to date.
	InStep bool `json:",omitempty"`
	// ScoreUnknown says that the copy started while the cluster could store no score, so its lack of one means nothing.
	ScoreUnknown bool `json:",omitempty"`
	// StartTimeout and StopTimeout are an agent's on this node. They can be longer than the config's defaults.
	StartTimeout, StopTimeout time.Duration `json:",omitempty"`
	// Rival is the MAC address of another host that answers for an address of the service.
	Rival string `json:",omitempty"`
	// Position is what a probe read from the service's position command, if it has one.
	Position Position `json:",omitzero"`
	// Link is what a probe learnt of the replication by asking the service itself.
	Link Link `json:",omitzero"`
	PID  int
	Took time.Duration
}

// MaxOutput bounds Result.Output.
const MaxOutput = 1024

// OK reports whether the action succeeded.
func (r Result) OK() bool { return r.Health == Healthy || r.Health == Degraded }

// ConfirmsEnd reports whether a probe bears out a stop that succeeded, or else a
// demotion. An error does, since many agents give one once their needs are down.
func (r Result) ConfirmsEnd(demotion bool) bool {
	return r.Health != Unsure && r.Presence != Promoted && (demotion || r.Presence != Running)
}
