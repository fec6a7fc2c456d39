package core

import (
	"log/slog"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/wire"
	"smd/internal/sys/clock"
)

// Effect is something that the shell must do. All kinds are in this file.
type Effect interface{ effect() }

// Send passes a reply or news to the daemon that is connected.
type Send struct{ Event wire.Event }

// Wake asks for a Tick at an instant, in place of any asked for before. Zero means never.
type Wake struct{ At clock.Instant }

// OpenInstance makes the driver's instance for a service that has none. It starts nothing.
type OpenInstance struct {
	ID      ID
	Service config.Service
	// Inherited says that an earlier guard started the service, so an agent that has gone missing is no sign of its end.
	Inherited bool
}

// CloseInstance drops a service's instance.
type CloseInstance struct{ Service string }

// RunAction calls the instance of a unit's service. ActionDone answers it.
type RunAction struct {
	ID     ID
	Action driver.Action
	Unit   driver.Unit
	// Journal says to add Unit to the journal first, so that the next guard knows of it if this one dies.
	Journal bool
	// Node is the name that the daemon has given this node.
	Node string
}

// CancelAction cuts a RunAction short.
type CancelAction struct {
	ID    ID
	Cause error
}

// Kill ends a service at once, whatever action is under way. KillDone answers it.
type Kill struct {
	ID      ID
	Service string
}

// StartTask runs a task. TaskDone answers it.
type StartTask struct {
	ID   ID
	Task wire.Task
}

// KillTask ends a task's process tree.
type KillTask struct {
	ID    ID
	Cause error
}

// PruneJournal asks for the journal afresh, from Guard.Journal. That is urgent only if it lacks a record, or a change of one.
type PruneJournal struct{ Lacking bool }

// ApplySettings passes on the node's settings.
type ApplySettings struct{ Settings wire.Settings }

// DeadlineMoved tells the drivers that follow Guard.Deadline to look again.
type DeadlineMoved struct{}

// ReportLapse tells the operator that the deadline has closed the epochs of these domains.
type ReportLapse struct{ Domains []string }

// Log is a line for the guard's log.
type Log struct {
	Level   slog.Level
	Message string
	Attrs   []slog.Attr
}

// Exit ends the guard. Err is a failure to stop that no daemon has been told of.
type Exit struct{ Err error }

func (Send) effect()          {}
func (Wake) effect()          {}
func (OpenInstance) effect()  {}
func (CloseInstance) effect() {}
func (RunAction) effect()     {}
func (CancelAction) effect()  {}
func (Kill) effect()          {}
func (StartTask) effect()     {}
func (KillTask) effect()      {}
func (PruneJournal) effect()  {}
func (ApplySettings) effect() {}
func (DeadlineMoved) effect() {}
func (ReportLapse) effect()   {}
func (Log) effect()           {}
func (Exit) effect()          {}
