package state

import (
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// Domain says who may run a domain's services. While the holder's session
// lives, nobody but the holder writes it.
type Domain struct {
	// Epoch grows with every activation.
	Epoch uint64
	// Holder is empty once the epoch has been released.
	Holder  string       `json:",omitempty"`
	Session ha.SessionID `json:",omitempty"`
	// Identity is the holder's. Only that node may say that nothing of the epoch is left.
	Identity Identity `json:",omitzero"`
	// Previous is the node that released the domain.
	Previous string `json:",omitempty"`
	// Since is when the domain was claimed or released.
	Since Time
	Cover
	// OutlastsLease says that the holder keeps running without quorum, so the end of its lease proves nothing.
	// It does as one of a pair, if the domain's quorum is optional, and in a pause, which Paused then says.
	OutlastsLease bool `json:"Pair,omitempty"`
	Paused        bool `json:",omitempty"`
	// AwayAfter is the last revision that the holder's daemon saw before a restart, until it is back.
	// The session says so too, but ends with its lease.
	AwayAfter ha.Revision `json:",omitempty"`
	// OnlyAddresses says that the holder runs nothing but the addresses of a domain whose quorum is optional.
	OnlyAddresses bool `json:",omitempty"`
	// LostAt is when a dirty holder's lease was seen to have ended.
	LostAt Time `json:",omitempty"`
	// Waiters holds the reading of each controller's own clock when it began to wait for the lost holder.
	Waiters map[string]Waiter `json:",omitempty"`
	// Stuck describes a stop that failed on the holder. It blocks every takeover.
	Stuck string `json:",omitempty"`
	// Recoveries holds the times of recent recovery swacts.
	Recoveries []Time `json:",omitempty"`
	// Failbacks holds the times of recent planned swacts that smd chose to make.
	Failbacks []Time `json:",omitempty"`
	// Deaths lists the nodes that died soon after they became active.
	Deaths map[string]Deaths `json:",omitempty"`
	// Careful says that the holder starts one service at a time, and stores each intent first.
	Careful bool `json:",omitempty"`
}

// Cover says what a takeover must wait for once the holder's lease has ended.
// The holder writes it, from what has been confirmed to it.
type Cover struct {
	// Dirty says that the end of the lease is not enough.
	Dirty bool `json:",omitempty"`
	// Protection is how long after the end of its lease a dirty holder counts as
	// stopped. With zero, only a fence or an operator can say so.
	Protection time.Duration `json:",omitempty"`
	// Watchdog is the wait that the holder's armed watchdog alone would justify, if it has one.
	Watchdog time.Duration `json:",omitempty"`
	// Assumed says that Protection rests on the config's assume_stopped_after, and so ends with it.
	Assumed bool `json:",omitempty"`
	// OneFenceTry says that a kill ends all that the holder runs, so a fence that fails ends the wait too.
	OneFenceTry bool `json:",omitempty"`
}

// Waiter is a reading of one node's own clock.
type Waiter struct {
	Boot   string
	Uptime clock.Instant
}

// Leftover is something of a domain that a node has, though it does not hold the domain.
// It blocks every claim until that same node has stopped it, or is known to be off.
type Leftover struct {
	Node, Domain string
	Identity     Identity
	Reason       string
	// OfOldCluster says that a recovery or a restore wrote it, so the node may have any config.
	OfOldCluster bool `json:",omitempty"`
}

// UnknownDomain is the Domain of a leftover that stands for whatever an old cluster had beyond the data
// that was recovered. It blocks no claim, but no service is added to a domain while it lasts.
const UnknownDomain = "*"

// Deaths counts a node's deaths and lapses in a row soon after activation.
type Deaths struct {
	Count int
	At    Time
	// Boot is the node's at the last one. Lapses counts the earlier ones after which it was back in the same boot.
	Boot   string `json:",omitempty"`
	Lapses int    `json:",omitempty"`
	// DuringStart says that one came before all services were up.
	DuringStart bool `json:",omitempty"`
	// Starting is the service that a careful start had reached.
	Starting string `json:",omitempty"`
}

// Active returns the node that holds a domain under a live session, if any.
func (v *View) Active(domain string) string {
	d := v.Domains.Value(domain)
	if s, ok := v.Sessions.Get(d.Holder); ok && s.ID == d.Session {
		return d.Holder
	}
	return ""
}

// BoundFor names the node that a domain is on its way to, or else the one that holds it.
func (v *View) BoundFor(domain string) string {
	d, s := v.Domains.Value(domain), v.Swacts.Value(domain)
	if s.Leaves(d.Epoch) && s.To != "" {
		return s.To
	}
	return d.Holder
}

// Load counts the domains that are bound for a node.
func (v *View) Load(node string) int { return v.loads[node] }

func (v *View) countLoads() {
	v.loads = map[string]int{}
	for name := range v.Domains.rows {
		v.loads[v.BoundFor(name)]++
	}
}

// NodesWith names the controllers that have a service: those that may run it, and one that has yet to hand its domain over.
func (v *View) NodesWith(cfg *config.Config, s *config.Service) []string {
	return slices.DeleteFunc(cfg.Controllers(), func(node string) bool { return !v.Has(node, s) })
}

// Has reports whether a controller is among NodesWith.
func (v *View) Has(node string, s *config.Service) bool {
	return s.AllowedOn(node) || v.Domains.Value(s.Domain).Holder == node
}

// Cause is why a domain moves.
type Cause string

// The causes.
const (
	Planned  Cause = "planned"
	Recovery Cause = "recovery"
	Failover Cause = "failover"
	// Start is an activation that moves nothing: the first, or the same node's again.
	Start Cause = "start"
)

// Phase is how far a swact has come.
type Phase string

// The phases. Stopping lasts until the next active has claimed the domain.
const (
	Waiting  Phase = "waiting"
	Stopping Phase = "stopping"
	Starting Phase = "starting"
	Done     Phase = "done"
	Failed   Phase = "failed"
)

// Swact is a domain's move under way, or else its last one.
type Swact struct {
	ID    uint64
	Cause Cause
	From  string
	// To is the wanted target, if there is one, and from Starting on the real one.
	To    string
	Phase Phase
	// Epoch is the one being left, and from Starting on the new one.
	Epoch uint64
	// Reason says why the domain moves, and in the end how that went.
	Reason string
	By     string `json:",omitempty"`
	Force  bool   `json:",omitempty"`
	// AcceptsLoss names the node whose copies By wants promoted, even if they are stale.
	AcceptsLoss string `json:",omitempty"`
	// Jobs holds the tokens of the job that asked and of its ancestors, itself last.
	Jobs []string `json:",omitempty"`
	// Returning says that a planned swact's target failed, and the domain is on its way back.
	Returning bool `json:",omitempty"`
	Began     Time
	// Deadline ends the Waiting phase.
	Deadline Time `json:",omitempty"`
	// LastStepEnded is when the step under way began.
	LastStepEnded Time        `json:"Mark"`
	Steps         []SwactStep `json:",omitempty"`
}

// SwactStep is a finished step of a swact.
type SwactStep struct {
	Node   string
	Action string
	Took   time.Duration
}

// Open reports whether the swact is under way.
func (s Swact) Open() bool { return s.Phase == Waiting || s.Phase == Stopping || s.Phase == Starting }

// Leaves reports whether the swact is taking the domain away from an epoch.
func (s Swact) Leaves(epoch uint64) bool {
	return s.Epoch == epoch && (s.Phase == Waiting || s.Phase == Stopping)
}
