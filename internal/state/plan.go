package state

import (
	"time"

	"smd/internal/config"
)

// Plan is what a strategy is to do, with every repetition written out. It never changes.
type Plan struct {
	Name string
	// Strict refuses to apply under any alarm, not only a critical one.
	Strict       bool     `json:",omitempty"`
	IgnoreAlarms []string `json:",omitempty"`
	// PauseLimit is how long a pause lasts before the abort begins.
	PauseLimit time.Duration
	Stages     []Stage
	Steps      []Step
}

// Stage is a set of lanes, of which Parallel run at a time.
type Stage struct {
	Parallel int
	Lanes    []Lane
}

// Lane is the steps Plan.Steps[First:End], which run in order. Node is empty in a stage without nodes.
type Lane struct {
	Node       string `json:",omitempty"`
	First, End int
}

// Step is one step on one node.
type Step struct {
	Stage, Name string
	// Node is empty for "whichever is active", or for a step on the whole cluster.
	Node string `json:",omitempty"`
	Item string `json:",omitempty"`
	Do   Action
	Undo *Action `json:",omitempty"`
}

// ActionKind is what an action does.
type ActionKind string

// The kinds of action.
const (
	// RunAction runs Command, or Poll, or the one and then the other.
	RunAction      ActionKind = "run"
	RebootAction   ActionKind = "reboot"
	LockAction     ActionKind = "lock"
	UnlockAction   ActionKind = "unlock"
	SwactAction    ActionKind = "swact"
	HealthyAction  ActionKind = "healthy"
	RolloutAction  ActionKind = "rollout"
	SnapshotAction ActionKind = "etcd_snapshot"
)

// Reaction is what follows a failure or an interruption.
type Reaction string

// The reactions.
const (
	ReactAbort Reaction = "abort"
	ReactPause Reaction = "pause"
	ReactRetry Reaction = "retry"
	ReactFail  Reaction = "fail"
)

// Action is a step's work, or its undo. Commands and paths may hold ${node.NAME}.
type Action struct {
	Kind     ActionKind
	Command  []string             `json:",omitempty"`
	Poll     *Poll                `json:",omitempty"`
	Rollout  *config.RolloutCheck `json:",omitempty"`
	Snapshot *EtcdSnapshot        `json:",omitempty"`
	// Domain and To belong to a swact.
	Domain string `json:",omitempty"`
	To     string `json:",omitempty"`
	// For is how long health must last.
	For time.Duration `json:",omitempty"`

	// Timeout bounds each try.
	Timeout     time.Duration
	Retries     int           `json:",omitempty"`
	RetryDelay  time.Duration `json:",omitempty"`
	OnFailure   Reaction      `json:",omitempty"`
	OnInterrupt Reaction
}

// Meaning is what a polled answer says of the work.
type Meaning string

// The meanings.
const (
	MeansInProgress Meaning = "in_progress"
	MeansSuccess    Meaning = "success"
	MeansFailure    Meaning = "failure"
)

// Poll asks a command for a state until that is a final one.
type Poll struct {
	Command           []string
	Interval, Timeout time.Duration
	States            map[string]Meaning
	// Empty is for no output, Error for a command that fails, and Unlisted for any other state.
	Empty, Error, Unlisted Meaning
}

// EtcdSnapshot saves an etcd member's data to a file.
type EtcdSnapshot struct {
	Endpoint, Path string
	config.EtcdAuth
}
