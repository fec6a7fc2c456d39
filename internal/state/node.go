package state

import (
	"time"

	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/ha"
)

// Config is the cluster's stored config.
type Config struct {
	// Version grows by one with each change.
	Version uint64
	Source  string
	By      string `json:",omitempty"`
	// Time is the wall clock's, and Summary says what the version changed.
	Time    time.Time `json:",omitzero"`
	Summary string    `json:",omitempty"`
}

// Session exists for as long as a node's lease does.
type Session struct {
	ID    ha.SessionID
	Lease ha.LeaseID
	// NodeID tells this node from another that was given the same name.
	NodeID string
	// Away says that the daemon is restarting, while the guard keeps the services.
	Away bool `json:",omitempty"`
}

// Report is what a node says of itself. Only that node writes it, and it does
// so again whenever another node's session is newer than it: a report that is
// newer than my session proves that its node lived in my time.
type Report struct {
	Session ha.SessionID
	Version string
	// Config is the version of the stored config that the node runs.
	Config uint64
	// Refused is the version of a newer one that it cannot use.
	Refused uint64 `json:",omitempty"`
	// Kinds lists the kinds of record that its smd knows.
	Kinds []string `json:",omitempty"`
	// CertificateExpiry is when its certificate ends, in Unix seconds.
	CertificateExpiry int64 `json:",omitempty"`
	// Leaving says that the node is handing over and shutting down.
	Leaving bool `json:",omitempty"`
	// Domains has an entry for each domain that the node is not fully fit for.
	Domains  map[string]Fitness `json:",omitempty"`
	Problems []Alarm            `json:",omitempty"`
}

// Checkpoint ties cluster time to one node's own clock. Every change carries
// one, so that no stored time is later than the time at which the cluster resumes.
type Checkpoint struct {
	Time   Time
	Boot   string
	Uptime clock.Instant
}

// Fitness says what keeps a controller from taking a domain.
type Fitness struct {
	// Probing says that the search for leftovers has not ended.
	Probing bool `json:",omitempty"`
	// Leftover says that something of the domain is on the node, which no other may start meanwhile.
	Leftover bool `json:",omitempty"`
	// Unclean says why the node cannot take the domain at all.
	Unclean string `json:",omitempty"`
	// Behind says why the node is a target for a failover only, such as data that is syncing.
	Behind string `json:",omitempty"`
	// FailingChecks counts the node checks that fail, and Unreachable explains the first.
	FailingChecks int    `json:",omitempty"`
	Unreachable   string `json:",omitempty"`
}

// Online reports whether a node's daemon is at work.
func (v *View) Online(node string) bool {
	s, ok := v.Sessions.Get(node)
	return ok && !s.Away
}

// Report returns what a node said of itself in its present session.
func (v *View) Report(node string) (Report, bool) {
	s, live := v.Sessions.Get(node)
	r, ok := v.Reports.Get(node)
	return r, live && ok && r.Session == s.ID
}

// Coordinator is the node that does the work that any one node could do. Two
// nodes can briefly disagree on it, so its changes must hold what they read.
func (v *View) Coordinator(cfg *config.Config) string {
	for _, n := range cfg.Nodes {
		if r, ok := v.Report(n.Name); ok && v.Online(n.Name) && !r.Leaving {
			return n.Name
		}
	}
	return ""
}
