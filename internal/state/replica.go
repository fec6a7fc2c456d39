package state

import (
	"time"

	"smd/internal/driver"
	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// Replica is what the cluster knows of the copies of one promotable service.
type Replica struct {
	// Primary is the node whose copy was last chosen for promotion, in the domain's Epoch.
	Primary string         `json:",omitempty"`
	Epoch   uint64         `json:",omitempty"`
	Stage   PromotionStage `json:",omitempty"`
	// Promotion counts the choices.
	Promotion uint64 `json:",omitempty"`
	// Round counts the times in Epoch that the copy ceased to be promoted, so that all are measured again.
	Round uint64 `json:",omitempty"`
	// Served says that the promotion of Primary has succeeded, whatever has happened since.
	Served bool `json:",omitempty"`
	// Previous is the last node whose copy was promoted before this choice. HandedOver says that a planned swact demoted it.
	Previous   string `json:",omitempty"`
	HandedOver bool   `json:",omitempty"`
	// Used says that a copy has been promoted. Until then, a copy without an entry is as good as any.
	Used bool `json:",omitempty"`
	// Failed says that the last promotion was tried, and failed.
	Failed bool `json:",omitempty"`
	// Unguarded says why Primary may go on without a copy that is current here, if it may.
	Unguarded string `json:",omitempty"`
	// DemotedInStep says that it has not: it found the others in step after its demotion, and then released the domain.
	DemotedInStep bool `json:",omitempty"`
	// Resource is a digest of what the service runs, by which it is known under a new name.
	Resource string `json:",omitempty"`
	// Copies is by node.
	Copies map[string]Copy `json:",omitempty"`
}

// PromotionStage is how far a promotion has come.
type PromotionStage string

// The stages.
const (
	Choosing  PromotionStage = "choosing"
	Promoting PromotionStage = "promoting"
	Promoted  PromotionStage = "promoted"
)

// Copy is what is known of one node's copy.
type Copy struct {
	// Stale says why the copy may lack acknowledged writes. It is empty for a current one.
	Stale string `json:",omitempty"`
	// Marked says that only mark-current makes the copy current again.
	Marked bool `json:",omitempty"`
	// Identity is the node that had the copy when it became current.
	Identity Identity `json:",omitzero"`
	Since    Time
}

// Reading is what a node has found of its own copy of a service. Only that node writes it. It is
// stored when the finding changes, but not for Position or Lags alone, which the nodes tell each other.
type Reading struct {
	// Session is the one under which the copy was looked at.
	Session ha.SessionID
	Role    CopyRole
	// Uptime is the node's own clock when it passed the reading on, which tells the newer of two.
	Uptime clock.Instant `json:",omitempty"`
	// Answers is the question that was open when the look began.
	Answers Question `json:",omitzero"`
	// Told is the last promotion that the copy was told of, and Followed the last whose primary it follows.
	Told     uint64 `json:",omitempty"`
	Followed uint64 `json:",omitempty"`
	// Condition is the agent's word for the copy's data.
	Condition string `json:",omitempty"`
	// ScoreUnknown says that the copy was started when its agent had no way to give a score.
	ScoreUnknown bool `json:",omitempty"`
	// Unrecorded says that the agent called for the store in vain, so the scores that it gives may be out of date.
	Unrecorded bool `json:",omitempty"`
	// Trouble says why the copy is down, or could not be measured, or could not follow.
	Trouble  string          `json:",omitempty"`
	Position driver.Position `json:",omitzero"`
	Link     driver.Link     `json:",omitzero"`
	// Lags is how far behind each other copy is, as a primary sees it.
	Lags map[string]time.Duration `json:",omitempty"`
}

// CopyRole is what a copy is doing.
type CopyRole string

// The roles. A copy that is CopyDown is not on its way up. No node stores CopyUnknown.
const (
	CopyUnknown  CopyRole = "unknown"
	CopyDown     CopyRole = "down"
	CopyStarting CopyRole = "starting"
	CopyStandby  CopyRole = "standby"
	CopyPrimary  CopyRole = "primary"
)

// Question names one choice of a copy: the epoch that is to promote it, and the round within that.
type Question struct {
	Epoch uint64 `json:",omitempty"`
	Round uint64 `json:",omitempty"`
}
