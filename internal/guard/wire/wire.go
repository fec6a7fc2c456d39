// Package wire holds the messages between the daemon and the guard.
//
// They travel as JSON between processes that can be of different versions:
// add fields, never rename them.
package wire

import (
	"slices"
	"syscall"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/ha"
)

// Op is a kind of request.
type Op string

// The requests. The guard takes them in the order sent.
const (
	// Extend passes on Grant. Its reply also shows that the guard is alive.
	Extend Op = "extend"
	// Arm opens Epoch of Domain under Session.
	Arm Op = "arm"
	// Keep gives Epoch of Domain a deadline of its own, or with a zero Keep takes that back. It needs no session.
	Keep Op = "keep"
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
	// Lost says that the node held Epoch of Domain and no longer does, in case that was under an earlier guard.
	Lost Op = "lost"
	// Configure passes on Settings. A daemon sends it first, whenever its config changes, and after Upgraded.
	Configure Op = "configure"
	// Quit makes the guard stop whatever is left, reply, and exit.
	Quit Op = "quit"
)

// Request goes from the daemon to the guard. Each gets one Reply with its ID.
type Request struct {
	ID       uint64
	Op       Op
	Grant    ha.Grant      `json:",omitzero"`
	Keep     ha.Keep       `json:",omitzero"`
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
	Node string
	// ClusterID is the key with which announcements of addresses are sealed.
	ClusterID string        `json:",omitzero"`
	Renew     time.Duration `json:",omitzero"`
	Watchdog  *config.Watchdog
	// MayHaveLeftovers says that an earlier guard may have left something for which the watchdog must reset the node.
	MayHaveLeftovers bool `json:",omitzero"`
	// Paused says that the services are to stay for however long no daemon connects.
	Paused bool `json:",omitzero"`
	// Units are the services that systemd runs. Nothing but smd may start them.
	Units []config.Service
	// StopOrder has every service. An action brings only its own service's ties, and a change of those alone needs no action.
	StopOrder StopOrder `json:",omitzero"`
	// LostHooks run whenever an epoch has been closed, and what ran under it has been ended.
	LostHooks []config.Hook `json:",omitzero"`
	// Socket is the daemon's, which may have changed since the guard started. The client fills it in.
	Socket string `json:",omitzero"`
}

// SettingsOf picks a node's settings from the config.
func SettingsOf(cfg *config.Config, name string) *Settings {
	s := &Settings{Node: name, Renew: cfg.Timing.Renew, StopOrder: StopOrder{}}
	local := cfg.ForNode(name)
	s.LostHooks = local.HooksOn(config.DomainLost)
	if node, member := cfg.Node(name); member && !node.Witness {
		s.Watchdog = node.Watchdog
		for service := range local.Services() {
			s.StopOrder.Add(service)
			if service.Systemd != nil {
				s.Units = append(s.Units, *service)
			}
		}
	}
	return s
}

// StopOrder lists, for each service, those that stop before it.
type StopOrder map[string][]string

// Add enters the ties that a service declares.
func (o StopOrder) Add(s *config.Service) {
	o[s.Name] = append(o[s.Name], s.StopAfter...)
	for _, later := range slices.Concat(s.Needs, s.After) {
		o[later] = append(o[later], s.Name)
	}
}

// Task is a command that runs once, such as a hook or a step of a strategy.
// It outlives a restart of the daemon, but not its timeout.
type Task struct {
	ID      string
	Command []string
	Env     []string // KEY=value, on top of SMD_NODE and SMD_SOCKET
	// Input is its standard input.
	Input   string `json:",omitzero"`
	Timeout time.Duration
	// Session, if not zero, must be the guard's live session, and its lapse kills the task.
	Session ha.SessionID
}

// DirVariable, in a task's environment, names the guard's private directory.
const DirVariable = "SMD_GUARD_DIR"

// TaskResult is how a task ended.
type TaskResult struct {
	// Status is the exit status, or -1 if the command did not start or was killed.
	Status   int
	TimedOut bool
	// Signal is the one that killed the command, if one did and the guard did not send it.
	Signal syscall.Signal `json:",omitempty"`
	Reason string         // such as "exited with status 3"
	// Stdout is the end of standard output, and Output of both streams. Each is at most MaxTaskOutput bytes.
	Stdout, Output string
}

// EndOfOutput is as much of the output as an event keeps.
func (r TaskResult) EndOfOutput() string { return r.Output[max(0, len(r.Output)-1024):] }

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
	// Inspected says that Result.Lingers has changed for Service, which runs on.
	Inspected Kind = "inspected"
	// Changed says that a probe of Service would find something new.
	Changed Kind = "changed"
	// Told gives in Result the PID, Notice and Restarting of Service.
	Told Kind = "told"
	// Lapsed says that Session's deadline has passed. Every epoch that is not kept is closed, and
	// the guard is ending what ran under them. No Ended follows for those: the
	// daemon asks for each stop, and the reply tells how it went.
	// Refused says why, if the guard has brought the deadline forward.
	Lapsed Kind = "lapsed"
	// Closed says the same of Epoch of Domain, which was kept and had a deadline of its own.
	Closed Kind = "closed"
	// Leaving says that the guard was told to stop, and waits for a handover and Quit.
	Leaving Kind = "leaving"
	// Protected says that the guard's Protection has changed.
	Protected Kind = "protected"
	// Upgraded says that the guard has replaced its program. It needs its Settings again, since the last program dropped those that it did not know.
	Upgraded Kind = "upgraded"
	// HookEnded gives in Task the outcome of a Hook for the loss of Domain.
	HookEnded Kind = "hook-ended"
)

// Event goes from the guard to the daemon.
type Event struct {
	Kind Kind
	ID   uint64 `json:",omitzero"`
	// Refused says why the request was not carried out, or that a lapse or a
	// stop cut it short. That is never the service's fault.
	Refused    string        `json:",omitzero"`
	Session    ha.SessionID  `json:",omitzero"`
	Service    string        `json:",omitzero"`
	Result     driver.Result `json:",omitzero"`
	Task       *TaskResult   `json:",omitzero"`
	Protection Protection    `json:",omitzero"`
	Domain     string        `json:",omitzero"`
	Epoch      uint64        `json:",omitzero"`
	Hook       string        `json:",omitzero"`
}

// Protection is what the guard has confirmed of the node's watchdog and of its own sentinel.
type Protection struct {
	// For is the setting that the guard has last acted on, or nil if it has none.
	For *config.Watchdog `json:",omitzero"`
	// ResetWithin is zero unless a device is armed. It is the longest time from the lease's deadline
	// to the reset of a node that has not stopped everything, whatever happens to the guard meanwhile.
	ResetWithin time.Duration `json:",omitzero"`
	// Fault says why the configured watchdog does not count.
	Fault string `json:",omitzero"`
	// Exposed says why the children of services would run on if guard and daemon were killed together.
	Exposed string `json:",omitzero"`
}

// Hello is the guard's state at the moment a daemon connects.
type Hello struct {
	PID       int
	Version   string
	Authority ha.Authority
	// Units is every service that the guard started and has not seen stopped by request.
	Units map[string]UnitState
	// Tasks lists the tasks that run or whose result is kept.
	Tasks      []string
	Leaving    bool
	Protection Protection `json:",omitzero"`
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
	// Unsaved holds the lines that the daemon has not had before, by service, if it has asked for those.
	Unsaved map[string][]LogLine `json:",omitzero"`
}

// LogLine is one line that a service printed.
type LogLine struct {
	Time time.Time
	Text string
}
