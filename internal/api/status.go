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
	// Standbys are the controllers that could take over now.
	Standbys []string `json:"standbys"`
	// SwactsLeft is what remains of the budget for recovery swacts.
	SwactsLeft int `json:"swacts_left"`
	// Swact is the move under way, or else the last one.
	Swact *Swact `json:"swact,omitempty"`
}

// Node is one member of the cluster.
type Node struct {
	Name   string `json:"name"`
	Online bool   `json:"online"`
	// Admin is unlocked, locking, locked or unlocking.
	Admin string `json:"admin"`
	// Role is active, standby or witness; for a controller that is neither, unavailable.
	Role    string `json:"role"`
	Reason  string `json:"reason"`
	Address string `json:"address"`
	Version string `json:"version"`
	// Lock is the lock that the node has, or else its last lock or unlock.
	Lock *Lock `json:"lock,omitempty"`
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
	Mode      string `json:"mode"`
	Domain    string `json:"domain"`
	Desired   string `json:"desired"`
	State     string `json:"state"`
	Status    string `json:"status"`
	Condition string `json:"condition"`
}

// Service is one service on one controller, in SM's words. Services come in
// the config's order, with each one's controllers together.
type Service struct {
	Name    string `json:"name"`
	Node    string `json:"node"`
	Desired string `json:"desired"`
	State   string `json:"state"`
	// Status is empty when healthy, or else warn, degraded or failed.
	Status    string `json:"status"`
	Condition string `json:"condition"`
	Reason    string `json:"reason"`

	Group   string    `json:"group"`
	Driver  string    `json:"driver"`
	Impact  string    `json:"impact"`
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
	Marked      bool      `json:"marked"`
	Quarantined bool      `json:"quarantined"`
	Unmanaged   bool      `json:"unmanaged"`
	NextTry     time.Time `json:"next_try,omitzero"`
	LastFailure *Failure  `json:"last_failure,omitempty"`
}

// AsWanted reports whether the service is in the state that it should be in.
// As in SM, a standby's service that is not promotable stays disabled.
func (s Service) AsWanted() bool {
	return s.State == s.Desired || (s.Desired == "enabled-standby" && s.State == "disabled")
}

// Failure is how a service last failed on a node.
type Failure struct {
	Node   string    `json:"node"`
	At     time.Time `json:"at,omitzero"`
	Reason string    `json:"reason"`
	// Output is the service's own text. Only the unix socket shows it.
	Output string `json:"output,omitempty"`
}

// Alarm is a condition that needs an operator. It clears by itself.
type Alarm struct {
	Kind    string `json:"kind"`
	Subject string `json:"subject"`
	// Severity is critical, major or minor.
	Severity string `json:"severity"`
	// Reason says what is wrong. On the unix socket it ends with the last line that each failure printed.
	Reason string `json:"reason"`
	// Brief is Reason without anything that a service printed.
	Brief string `json:"-"`
	// Next is what to type next.
	Next string `json:"next,omitempty"`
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
	Cause string `json:"cause"`
	From  string `json:"from"`
	To    string `json:"to"`
	// Phase is waiting, stopping or starting, and in the end done or failed.
	Phase  string `json:"phase"`
	Reason string `json:"reason"`
	// WaitingFor names the jobs or the hook that a waiting swact waits for.
	WaitingFor string `json:"waiting_for,omitempty"`
	// Steps are those that have ended; in a dry run, those that would be taken.
	Steps   []SwactStep `json:"steps"`
	Seconds float64     `json:"seconds"`
}

// Ended reports whether the swact has reached its last phase.
func (s Swact) Ended() bool { return s.Phase == "done" || s.Phase == "failed" }

// SwactStep is one step of a swact.
type SwactStep struct {
	Node    string  `json:"node"`
	Action  string  `json:"action"` // such as "stop 5 services"
	Reason  string  `json:"reason,omitempty"`
	Seconds float64 `json:"seconds"`
}

// Event is one line of the cluster's history.
type Event struct {
	// Revision orders events. Several can share one.
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
	Node     string    `json:"node"`
	// Kind is such as swact, service-failed, alarm-raised or operator.
	Kind    string `json:"kind"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
	// Output is a service's or a check's own text. Only the unix socket shows it.
	Output string `json:"output,omitempty"`
}
