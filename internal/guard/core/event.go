package core

import (
	"smd/internal/driver"
	"smd/internal/guard/wire"
)

// Event is something that has happened to the guard. All kinds are in this file.
type Event interface{ event() }

// ID names an action, an instance or one run of a task. A guard never uses one twice, and never zero.
type ID uint64

// Started is the first event of a new guard.
type Started struct {
	// Left is the journal of the last guard of this boot, if there was one.
	Left []driver.Unit
	// StopOrder is the one that the last guard went by.
	StopOrder wire.StopOrder
	// Swept says that the shell has ended all of those that a kill can end.
	Swept bool
	// Survivors says that some processes of the last guard have not ended. SurvivorsGone follows once they have.
	Survivors bool
}

// SurvivorsGone says that the last process of the last guard has ended.
type SurvivorsGone struct{}

// Resumed is the first event of a guard that has replaced its program. Its daemon is still connected.
type Resumed struct{ Saved Saved }

// Tick says only that time has passed.
type Tick struct{}

// DaemonConnected is allowed only while HasDaemon and Closing are both false.
// Its step has no Send, so that Hello can be the first thing that the daemon hears.
type DaemonConnected struct{}

// DaemonGone follows the last request of a daemon.
type DaemonGone struct{}

// Request comes from the daemon that is connected.
type Request struct{ wire.Request }

// StopSignal is a SIGTERM or a SIGINT for the guard.
type StopSignal struct{}

// ActionDone answers a RunAction.
type ActionDone struct {
	ID     ID
	Result driver.Result
}

// WatchdogUpdated says what came of a WatchdogOrder.
type WatchdogUpdated struct{ Protection wire.Protection }

// Exposed says why nothing would end the services' children if guard and daemon died together. An empty Reason takes that back.
type Exposed struct{ Reason string }

// Superseded is proof that another node holds Epoch of Domain. Where the link decides, Epoch is that node's rank.
type Superseded struct {
	Domain string
	Epoch  uint64
}

// KillDone answers a Kill, whether or not it worked. The stop that follows finds that out.
type KillDone struct{ ID ID }

// ServiceEnded is an instance's news that its service has failed by itself.
type ServiceEnded struct {
	Service  string
	Instance ID
	Result   driver.Result
}

// ServiceInspected is an instance's news of why a kill is not sure to end its service, or with "" that it is.
type ServiceInspected struct {
	Service  string
	Instance ID
	Lingers  string
}

// ServiceChanged is an instance's news that a probe would find something new.
type ServiceChanged struct {
	Service  string
	Instance ID
}

// ServiceTold is an instance's news of a running service's PID, Notice and Restarting.
type ServiceTold struct {
	Service  string
	Instance ID
	Result   driver.Result
}

// TaskDone answers a StartTask, once the task's whole process tree is gone.
type TaskDone struct {
	ID     ID
	Result wire.TaskResult
	// Killed says that a KillTask ended it.
	Killed bool
}

func (Started) event()          {}
func (Resumed) event()          {}
func (Tick) event()             {}
func (DaemonConnected) event()  {}
func (DaemonGone) event()       {}
func (Request) event()          {}
func (StopSignal) event()       {}
func (ActionDone) event()       {}
func (WatchdogUpdated) event()  {}
func (SurvivorsGone) event()    {}
func (Exposed) event()          {}
func (Superseded) event()       {}
func (KillDone) event()         {}
func (ServiceEnded) event()     {}
func (ServiceInspected) event() {}
func (ServiceChanged) event()   {}
func (ServiceTold) event()      {}
func (TaskDone) event()         {}
