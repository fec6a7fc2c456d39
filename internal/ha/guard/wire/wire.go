// Package wire holds the messages between the daemon and the guard.
//
// They travel as JSON between processes that can be of different versions:
// add fields, never rename them.
package wire

import (
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/services/driver"
)

// Op is a kind of request.
type Op string

// The requests. The guard takes them in the order sent.
const (
	// Extend passes on Grant. Its reply also shows that the guard is alive.
	Extend Op = "extend"
	// Arm opens Epoch of Domain under Session.
	Arm Op = "arm"
	// Disarm closes Epoch of Domain. Whatever still runs under it is killed first.
	Disarm Op = "disarm"
	// Act does Action to Unit, within the service's timeout for that action.
	// Actions on one service run one at a time; a stop interrupts a start of
	// anything but an agent, and otherwise waits for it. A stop or a demote
	// covers the unit as it was started, whatever Unit says now.
	Act Op = "act"
	// Run runs Task, and replies when its whole process tree has ended. Asking
	// again for a task ID that is running or kept joins it and starts nothing.
	Run Op = "run"
	// Forget ends the task Task.ID if it runs, and drops its kept result.
	Forget Op = "forget"
	// Configure passes on Settings. A daemon sends it first, and whenever its config changes.
	Configure Op = "configure"
	// Quit makes the guard stop whatever is left, reply, and exit.
	Quit Op = "quit"
)

// Request goes from the daemon to the guard. Each gets one Reply with its ID.
type Request struct {
	ID       uint64
	Op       Op
	Grant    ha.Grant      `json:",omitzero"`
	Session  ha.SessionID  `json:",omitzero"`
	Domain   string        `json:",omitzero"`
	Epoch    uint64        `json:",omitzero"`
	Action   driver.Action `json:",omitzero"`
	Unit     *driver.Unit  `json:",omitzero"`
	Task     *Task         `json:",omitzero"`
	Settings *Settings     `json:",omitzero"`
}

// Settings are what the guard needs of the config.
type Settings struct {
	Node     string
	Watchdog *config.Watchdog
	// Units are the services that systemd runs. Nothing but smd may start them.
	Units []config.Service
}

// SettingsOf picks a node's settings from the config.
func SettingsOf(cfg *config.Config, name string) *Settings {
	s := &Settings{Node: name}
	if node, member := cfg.Node(name); member && !node.Witness {
		s.Watchdog = node.Watchdog
		for service := range cfg.ForNode(name).Services() {
			if service.Systemd != nil {
				s.Units = append(s.Units, *service)
			}
		}
	}
	return s
}

// Task is a command that runs once, such as a hook or a step of a strategy.
// It outlives a restart of the daemon, but not its timeout.
type Task struct {
	ID      string
	Command []string
	Env     []string // KEY=value, on top of SMD_NODE and SMD_SOCKET
	Timeout time.Duration
	// Session, if not zero, must be the guard's live session, and its lapse kills the task.
	Session ha.SessionID
}

// TaskResult is how a task ended.
type TaskResult struct {
	// Status is the exit status, or -1 if the command did not start or was killed.
	Status   int
	TimedOut bool
	Reason   string // such as "exited with status 3"
	// Stdout is the end of standard output, and Output of both streams. Each is at most MaxTaskOutput bytes.
	Stdout, Output string
}

// MaxTaskOutput bounds the output in a TaskResult.
const MaxTaskOutput = 8192

// Kind is a kind of event.
type Kind string

// The events. They come in the order in which things happened.
const (
	// Reply answers the request ID.
	Reply Kind = "reply"
	// Ended says that Service failed by itself after its start had succeeded.
	// Result.Presence tells whether it still needs a stop.
	Ended Kind = "ended"
	// Lapsed says that Session's deadline has passed. Every epoch is closed, and
	// the guard is ending what ran under them. No Ended follows for those: the
	// daemon asks for each stop, and the reply tells how it went.
	Lapsed Kind = "lapsed"
	// Leaving says that the guard was told to stop, and waits for a handover and Quit.
	Leaving Kind = "leaving"
)

// Event goes from the guard to the daemon.
type Event struct {
	Kind Kind
	ID   uint64 `json:",omitzero"`
	// Refused says why the request was not carried out, or that a lapse or a
	// stop cut it short. That is never the service's fault.
	Refused string        `json:",omitzero"`
	Session ha.SessionID  `json:",omitzero"`
	Service string        `json:",omitzero"`
	Result  driver.Result `json:",omitzero"`
	Task    *TaskResult   `json:",omitzero"`
}

// Hello is the guard's state at the moment a daemon connects.
type Hello struct {
	PID       int
	Version   string
	Authority ha.Authority
	// Units is every service that the guard started and has not seen stopped by request.
	Units map[string]UnitState
	// Tasks lists the tasks that run or whose result is kept.
	Tasks   []string
	Leaving bool
}

// UnitState is what the guard knows of one service.
type UnitState struct {
	Unit driver.Unit
	// Busy is the action under way, if any. Asking for it again joins it.
	Busy driver.Action
	// Last is the outcome of the last action, or the news that it ended since.
	Last driver.Result
}

// LogPage is a part of a service's output.
type LogPage struct {
	Lines []LogLine
	// Next is where the following page starts.
	Next int64
}

// LogLine is one line that a service printed.
type LogLine struct {
	Time time.Time
	Text string
}
