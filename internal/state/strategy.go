package state

import "smd/internal/ha"

// StrategyState is how a strategy stands.
type StrategyState string

// The states of a strategy.
const (
	ReadyToApply StrategyState = "ready-to-apply"
	Applying     StrategyState = "applying"
	ApplyPaused  StrategyState = "paused"
	Applied      StrategyState = "applied"
	Aborting     StrategyState = "aborting"
	Aborted      StrategyState = "aborted"
	AbortFailed  StrategyState = "abort-failed"
)

// InProgress reports whether a strategy has begun, and may still count on what its steps have done.
func (s StrategyState) InProgress() bool {
	return s == Applying || s == ApplyPaused || s == Aborting || s == AbortFailed
}

// Strategy is how far the Plan has come. Any node may write it, by Swap.
type Strategy struct {
	// ID tells it from every earlier strategy.
	ID    uint64
	By    string
	State StrategyState
	// Reason says why it entered State, and Since when.
	Reason string
	Since  Time
	// Cause says why the abort began, and Failed that no operator asked for it.
	Cause  string `json:",omitempty"`
	Failed bool   `json:",omitempty"`
	// Serial numbers the starts of steps and tasks.
	Serial uint64
	// Steps has an entry for each of the plan's.
	Steps []StepProgress
	// Missing holds the time at which each node that is needed was first found offline.
	Missing map[string]Time `json:",omitempty"`
	// UndoLocks holds, by node, the ID of the last lock that was asked for because the node owes an undo.
	UndoLocks map[string]uint64 `json:",omitempty"`
}

// StepProgress is how far a step and its undo have come.
type StepProgress struct {
	// Order is the Serial at which the step began. Undos run in the reverse of it.
	Order uint64 `json:",omitzero"`
	Do    Run    `json:",omitzero"`
	Undo  Run    `json:",omitzero"`
}

// RunStatus is how an action stands.
type RunStatus string

// The statuses of an action.
const (
	RunPending RunStatus = ""
	RunActive  RunStatus = "running"
	RunDone    RunStatus = "done"
	RunFailed  RunStatus = "failed"
	RunSkipped RunStatus = "skipped"
	// RunStopped is a step that an abort cut short.
	RunStopped RunStatus = "stopped"
	// RunOwed is an undo that could not run, as when its node is offline. A retry runs it later.
	RunOwed RunStatus = "owed"
)

// Run is the progress of one action.
type Run struct {
	Status RunStatus
	// Reason says what it waits for, or how it ended. It holds nothing that a command printed.
	Reason string `json:",omitzero"`
	Output string `json:",omitzero"`
	// Node is where it last ran.
	Node string `json:",omitzero"`
	// Acted says that it may have changed something, so that its undo is due.
	Acted bool `json:",omitzero"`
	// Pauses says that its failure pauses the strategy, and does not abort it.
	Pauses       bool `json:",omitzero"`
	Tries        int  `json:",omitzero"`
	Began, Ended Time `json:",omitzero"`
	Try          Try  `json:",omitzero"`
	Task         Task `json:",omitzero"`
}

// Try is the try under way.
type Try struct {
	// Deadline is zero until the try begins, which is no sooner than NotBefore.
	NotBefore, Deadline Time `json:",omitzero"`
	// Asked says that the try's command has ended well, or that its request is stored.
	Asked bool `json:",omitzero"`
	// CommandRunning says that Run.Reason tells only that the command is running,
	// which is not worth repeating in the reason for a timeout.
	CommandRunning bool `json:",omitzero"`
	// Boot identifies the node's boot from before a reboot.
	Boot string `json:",omitzero"`
	// Request is the ID of the swact, lock or unlock that it asked for.
	Request      uint64 `json:",omitzero"`
	HealthySince Time   `json:",omitzero"`
}

// Task is work that was given to Run.Node. It stays until it is known to be dead.
type Task struct {
	Serial uint64
	// Session is the only session of the node in which the task may start. The guard kills the task when it ends.
	Session ha.SessionID
	// StopBy, if set, tells the node to end it, and bounds the wait for that.
	StopBy Time `json:",omitzero"`
}

// WorkReport is a strategy.WorkStatus as it is stored.
type WorkReport struct {
	Outcome int
	Reason  string `json:",omitempty"`
	Output  string `json:",omitempty"`
}
