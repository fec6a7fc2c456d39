package api

// These are the words that only the API uses. The others are those of the stored
// records. A field's enum tag names the declarations that its words come from,
// and the OpenAPI description is made from that: see enums_test.go.

// The roles of a node. Only Members lists a removed one.
const (
	RoleActive      = "active"
	RoleStandby     = "standby"
	RoleWitness     = "witness"
	RoleUnavailable = "unavailable"
	RoleRemoved     = "removed"
)

// The states that a group can be wanted in.
const (
	GroupActive   = "active"
	GroupStandby  = "standby"
	GroupDisabled = "disabled"
)

// The other states of a group.
const (
	GroupGoActive  = "go-active"
	GroupGoStandby = "go-standby"
	GroupDisabling = "disabling"
	GroupInitial   = "initial"
	GroupUnknown   = "unknown"
)

// How much attention a service needs, from least to most.
const (
	AttentionNone = "none"
	// AttentionWaiting is a service that is not as wanted, and has no fault of its own.
	AttentionWaiting = "waiting"
	// AttentionImpaired is a service that is degraded, doubted or unmanaged.
	AttentionImpaired = "impaired"
	// AttentionFailing is a service that has failed or is quarantined.
	AttentionFailing = "failing"
)

// The kinds of store.
const (
	StoreRaft = "raft"
	StoreEtcd = "etcd"
)

// A member's part in the embedded store.
const (
	VoteLeader     = "leader"
	VoteVoter      = "voter"
	VoteCatchingUp = "catching-up"
	VoteJoining    = "joining"
	VoteLeaving    = "leaving"
)

// The actions of a FenceRequest.
const (
	FenceOff         = "off"
	FenceTest        = "test"
	FenceConfirmDown = "confirm-down"
)

// The states of a Fence.
const (
	FenceRunning = "running"
	FenceDone    = "done"
	FenceFailed  = "failed"
)

// The phases of a strategy.
const (
	PhaseApply = "apply"
	PhaseAbort = "abort"
)

// The words about a strategy that no stored record holds.
const (
	// StrategyDeleted is the state in the answer to a delete.
	StrategyDeleted = "deleted"
	// ActionPending is the status of an action that has not begun.
	ActionPending = "pending"
	// ActionPoll is the kind of an action that only repeats a command until it succeeds.
	ActionPoll = "poll"
)
