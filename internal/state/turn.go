package state

// TurnPhase is where a copy of a service is in a restart, reload or change that goes from node to node.
type TurnPhase string

// The phases. A copy with nothing to do has none.
const (
	// TurnWaiting is a copy that runs on until the other nodes have had their turn.
	TurnWaiting TurnPhase = "waiting"
	// TurnClaimed is a copy that begins as soon as the store shows this claim, and no other.
	TurnClaimed TurnPhase = "claimed"
	// TurnTaken is a copy that has begun, and has yet to prove itself.
	TurnTaken TurnPhase = "taken"
	// TurnFailed is a copy that has not recovered from its turn.
	TurnFailed TurnPhase = "failed"
	// TurnHalted is a copy that keeps its earlier config, since another has failed with the new one.
	TurnHalted TurnPhase = "halted"
)

// Turn is a copy's part in that. The next daemon carries on from it.
type Turn struct {
	Phase TurnPhase `json:",omitempty"`
	// Claim tells a claim from the node's earlier ones.
	Claim uint64 `json:",omitempty"`
	// Restart and Reload are the serials of the orders that wait, and Order is of the one under way.
	Restart, Reload, Order uint64 `json:",omitempty"`
	// Outdated is set while the copy runs on under an earlier config. It is the last version that the copy is known to match.
	Outdated uint64 `json:",omitempty"`
	// Culprit is the service that has failed in the turn: this one, or one that needs it.
	Culprit string `json:",omitempty"`
	// Failure says why the last turn has failed or was called off, and FailedOrder which order that was.
	Failure     string `json:",omitempty"`
	FailedOrder uint64 `json:",omitempty"`
}

// Holds reports whether the copy keeps other nodes from taking a turn.
func (t Turn) Holds() bool { return t.Phase == TurnClaimed || t.Phase == TurnTaken }
