// Package api is the HTTP and JSON interface on the daemon's unix socket:
// its types, its server and its client.
package api

import "time"

// Status is the whole cluster as one node sees it.
type Status struct {
	Cluster string `json:"cluster"`
	// Node is the node that answered.
	Node string `json:"node"`
	// Healthy is true when nothing needs attention. Summary says so, or what does.
	Healthy bool   `json:"healthy"`
	Summary string `json:"summary"`
	Quorum  bool   `json:"quorum"`
	Leader  string `json:"leader"`
	// AgeSeconds is how old the data about other nodes may be. It is zero with quorum.
	AgeSeconds float64 `json:"age_seconds"`
	// Revision grows with each stored change.
	Revision int64     `json:"revision"`
	Paused   bool      `json:"paused"`
	Domains  []Domain  `json:"domains"`
	Nodes    []Node    `json:"nodes"`
	Groups   []Group   `json:"groups"`
	Services []Service `json:"services"`
	Alarms   []Alarm   `json:"alarms"`
	// Jobs are those that run or wait their turn.
	Jobs []Job `json:"jobs"`
	// Strategy is the stored one, if there is one.
	Strategy *StrategySummary `json:"strategy,omitempty"`
}

// Domain tells who is active.
type Domain struct {
	Name string `json:"name"`
	// Active is empty while no node is.
	Active string    `json:"active"`
	Epoch  uint64    `json:"epoch"`
	Since  time.Time `json:"since,omitzero"`
	Reason string    `json:"reason"`
	// Outlook tells of a failback or another optional move that lies ahead. Reason includes it.
	Outlook string `json:"outlook,omitempty"`
	// Standbys are the controllers to which a failover would work now.
	Standbys []string `json:"standbys"`
	// Ranking has every controller: the active, then those in line to take over, then those that cannot.
	Ranking []Standing `json:"ranking"`
	// SwactsLeft is what remains of the budget for recovery swacts.
	SwactsLeft int `json:"swacts_left"`
	// Swact is the move under way, or else the last one.
	Swact *Swact `json:"swact,omitempty"`
}

// Standing is where one controller stands in line for a domain.
type Standing struct {
	Domain string `json:"domain"`
	Node   string `json:"node"`
	Active bool   `json:"active"`
	// Place is 1 for the controller that would take over next. It is 0 for the active, and for one that is barred.
	Place int `json:"place"`
	// Barred says why it cannot take the domain at all.
	Barred string `json:"barred,omitempty"`
	// RuledOut says that the reason is the domain's nodes or apart_from, and so no fault.
	RuledOut bool `json:"ruled_out,omitempty"`
	// NotReady says why it is a target for a failover only.
	NotReady string `json:"not_ready,omitempty"`
	// NoFailover says why a failover to it would not work now.
	NoFailover string `json:"no_failover,omitempty"`
	// Reason says all of that in a sentence, with what puts it behind the controller before it.
	Reason string `json:"reason"`
}

// Node is one member of the cluster.
type Node struct {
	Name   string `json:"name"`
	Online bool   `json:"online"`
	// Admin is unlocked, locking, locked or unlocking.
	Admin string `json:"admin" enum:"state.Admin"`
	// Role is active, standby or witness; for a controller that is neither, unavailable.
	Role    string `json:"role" enum:"RoleActive..."`
	Reason  string `json:"reason"`
	Address string `json:"address"`
	Version string `json:"version"`
	// Lock is the lock that the node has, or else its last lock or unlock.
	Lock *Lock `json:"lock,omitempty"`
	// NotReady says which of its readiness files keeps it from running anything.
	NotReady string `json:"not_ready,omitempty"`
	// Bars keep it from becoming active.
	Bars []Bar `json:"bars,omitempty"`
	// Voter says that it votes in the embedded store. Lag is the number of
	// committed entries that it has not stored, as the leader last saw it.
	Voter bool   `json:"voter"`
	Lag   uint64 `json:"lag"`
	// CertificateExpiry is when the node's certificate, or a CA above it, ends.
	CertificateExpiry time.Time `json:"certificate_expiry,omitzero"`
}

// Group is one group on one controller, in SM's words.
type Group struct {
	Name      string `json:"name"`
	Node      string `json:"node"`
	Mode      string `json:"mode" enum:"config.Mode"`
	Domain    string `json:"domain"`
	Desired   string `json:"desired" enum:"GroupActive..."`
	State     string `json:"state" enum:"GroupActive... GroupGoActive..."`
	Status    string `json:"status" enum:"empty state.StatusWarn..."`
	Condition string `json:"condition"`
}

// Service is one service on one controller, in SM's words. Services come in
// the config's order, with each one's controllers together.
type Service struct {
	Name    string `json:"name"`
	Node    string `json:"node"`
	Desired string `json:"desired" enum:"state.Initial state.Disabled state.EnabledStandby state.EnabledActive"`
	State   string `json:"state" enum:"state.Initial..."`
	// Status is empty when healthy, or else warn, degraded or failed.
	Status    string `json:"status" enum:"empty state.StatusWarn..."`
	Condition string `json:"condition"`
	Reason    string `json:"reason"`
	// Said is an agent's own words about it. Only the unix socket shows them.
	Said string `json:"said,omitempty"`
	// WaitsFor is the service that has to come up before this one may start.
	WaitsFor string `json:"waits_for,omitempty"`
	// Attention is none for a service that is as wanted and has no fault.
	Attention string `json:"attention" enum:"AttentionNone..."`

	Group   string    `json:"group"`
	Driver  string    `json:"driver" enum:"config.DriverKinds()"`
	Impact  string    `json:"impact" enum:"config.Impact"`
	Needs   []string  `json:"needs,omitempty"`
	After   []string  `json:"after,omitempty"`
	PID     int       `json:"pid,omitempty"`
	PIDFile string    `json:"pid_file,omitempty"`
	Since   time.Time `json:"since,omitzero"`

	// Restarts counts every restart after a failure on this node.
	Restarts   int `json:"restarts"`
	Budget     int `json:"budget"`
	BudgetLeft int `json:"budget_left"`
	// Marked says that the budget was spent on this node.
	Marked      bool `json:"marked"`
	Quarantined bool `json:"quarantined"`
	Unmanaged   bool `json:"unmanaged"`
	// Stopped says that an operator has stopped it.
	Stopped bool `json:"stopped,omitempty"`
	// Remembered says that all this is from before the node that answers lost its quorum.
	Remembered  bool      `json:"remembered,omitempty"`
	MarkedSince time.Time `json:"marked_since,omitzero"`
	NextTry     time.Time `json:"next_try,omitzero"`
	LastFailure *Failure  `json:"last_failure,omitempty"`
	// Copy is there if the service is promotable.
	Copy *Copy `json:"copy,omitempty"`
}

// Failure is how a service last failed on a node.
type Failure struct {
	Node   string    `json:"node"`
	At     time.Time `json:"at,omitzero"`
	Reason string    `json:"reason"`
	// Said is an agent's own words about it. Only the unix socket shows them.
	Said string `json:"said,omitempty"`
	// Output is the service's own text. Only the unix socket shows it.
	Output string `json:"output,omitempty"`
}

// Alarm is a condition that needs an operator. It clears by itself.
type Alarm struct {
	Kind    string `json:"kind" enum:"state.AlarmKinds()"`
	Subject string `json:"subject"`
	// Severity is critical, major or minor.
	Severity string `json:"severity" enum:"state.Severity"`
	// Reason says what is wrong. On the unix socket it ends with the last line that each failure printed.
	Reason string `json:"reason"`
	// Brief is Reason without anything that a service printed.
	Brief string `json:"-"`
	// Next is what to type next.
	Next string `json:"next,omitempty"`
	// Then takes the place of Next in the answer to that very command.
	Then string `json:"-"`
	// ID is StarlingX's alarm ID, where one fits.
	ID       string    `json:"id,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	Failures []Failure `json:"failures,omitempty"`
}

// Swact is one move of a domain.
type Swact struct {
	ID     uint64 `json:"id"`
	Domain string `json:"domain"`
	// Cause is planned, recovery or failover; the first activation is start.
	Cause string `json:"cause" enum:"state.Cause"`
	From  string `json:"from"`
	To    string `json:"to"`
	// Phase is waiting, stopping or starting, and in the end done or failed.
	Phase  string `json:"phase" enum:"state.Phase"`
	Reason string `json:"reason"`
	// WaitingFor names the jobs or the hook that a waiting swact waits for.
	WaitingFor string `json:"waiting_for,omitempty"`
	// PassedOver, in a dry run, says of each other controller why it is not the target.
	PassedOver []string `json:"passed_over,omitempty"`
	// Steps are those that have ended; in a dry run, those that would be taken.
	Steps   []SwactStep `json:"steps"`
	Seconds float64     `json:"seconds"`
}

// Ended reports whether the swact has reached its last phase.
func (s Swact) Ended() bool { return s.Phase == "done" || s.Phase == "failed" }

// SwactStep is one step of a swact.
type SwactStep struct {
	Node    string  `json:"node"`
	Action  string  `json:"action" enum:"-"` // such as "stop 5 services"
	Reason  string  `json:"reason,omitempty"`
	Seconds float64 `json:"seconds"`
}

// Event is one line of the cluster's history.
type Event struct {
	// Revision orders events. Several can share one.
	Revision int64 `json:"revision"`
	// HappenedAfter is set for one that was stored late, for want of a quorum. It is the last revision before it.
	HappenedAfter int64     `json:"happened_after,omitempty"`
	Time          time.Time `json:"time"`
	Node          string    `json:"node"`
	// Kind is such as swact, service-failed, alarm-raised or operator.
	Kind    string `json:"kind" enum:"state.EventKinds()"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
	// Said is an agent's own words about it. Only the unix socket shows them.
	Said string `json:"said,omitempty"`
	// Output is a service's or a check's own text. Only the unix socket shows it.
	Output string `json:"output,omitempty"`
}
