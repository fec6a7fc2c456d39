package state

import (
	"slices"
	"time"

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
	Identity
	// Away says that the daemon is restarting, while the guard keeps the services.
	Away bool `json:",omitempty"`
}

// Report is what a node says of itself. Only that node writes it. It writes it
// again whenever another node's session is newer than the report, because the
// other node takes such a report as proof that this one was alive during its session.
type Report struct {
	Session ha.SessionID
	// Identity is the session's. It stays known once that has ended.
	Identity Identity `json:",omitzero"`
	Version  string
	// Config is the version of the stored config that the node runs.
	Config uint64
	// Unsaved is by how many versions its disk is behind that.
	Unsaved uint64 `json:",omitempty"`
	// Refused is the version of a stored one that it cannot use.
	Refused uint64 `json:",omitempty"`
	// Kinds lists the kinds of record that its smd knows.
	Kinds []string `json:",omitempty"`
	// CertificateExpiry is when its certificate ends, in Unix seconds.
	CertificateExpiry int64 `json:",omitempty"`
	// CanVouch says that it can sign and check vouchers, and Strict that it acts on nothing without one.
	CanVouch bool `json:",omitempty"`
	Strict   bool `json:",omitempty"`
	// Work is how a strategy's tasks on a witness stand, by ID. A controller takes it from here.
	Work map[string]WorkReport `json:",omitempty"`
	// ClusterID is that of the cluster's Lineage, so that a node reports again when it changes.
	ClusterID string `json:",omitempty"`
	// Leaving says that the node is handing over and shutting down.
	Leaving bool `json:",omitempty"`
	// NotReady says which of its readiness files keeps the node from running anything.
	NotReady string `json:",omitempty"`
	// Pause says whether it keeps its services without a lease. It is empty for an smd that never does.
	Pause PauseState `json:",omitempty"`
	// Turns sums up the settings by which it takes its turns to fence, as one of a pair.
	Turns string `json:",omitempty"`
	// NoVote says that it has handed its vote over, or has yet to get one.
	NoVote bool `json:",omitempty"`
	// Unreached lists the online nodes to which it has no link.
	Unreached []string `json:",omitempty"`
	// Domains has an entry for each domain that the node is not fully fit for.
	Domains  map[string]Fitness `json:",omitempty"`
	Problems []Alarm            `json:",omitempty"`
}

// BootsBy is the version of the config that the node would go by if it booted cut off.
func (r Report) BootsBy() uint64 { return r.Config - min(r.Unsaved, r.Config) }

// AheadOfStore reports whether the node runs a config that the store has lost, as after a restore of etcd.
func (r Report) AheadOfStore() bool { return r.Refused != 0 && r.Config >= r.Refused }

// Forked reports whether two nodes run different configs because the store has lost one of them.
func (r Report) Forked(other Report) bool {
	return r.AheadOfStore() != other.AheadOfStore() || (r.AheadOfStore() && r.Config != other.Config)
}

// Supersedes reports whether, of two such configs, this node runs the newer.
func (r Report) Supersedes(other Report) bool {
	return r.Forked(other) && r.AheadOfStore() && r.Config >= other.Config
}

// PauseState is a node's word on a pause. It changes only once the node's guard has confirmed the change.
type PauseState string

// The states.
const (
	PauseOn  PauseState = "on"
	PauseOff PauseState = "off"
)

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
	// Lacks says what the node does not have of what the domain's services need.
	Lacks string `json:",omitempty"`
	// FailingChecks counts the node checks that fail, and Unreachable explains the first.
	FailingChecks int    `json:",omitempty"`
	Unreachable   string `json:",omitempty"`
	// Said is the last line that this check printed, which may be private. Probe is a command that looks at the same thing.
	Said  string `json:",omitempty"`
	Probe string `json:",omitempty"`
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

// NotReady says which of its readiness files keeps a node from running anything, if one does.
func (v *View) NotReady(node string) string {
	if r, ok := v.Report(node); ok {
		return r.NotReady
	}
	return ""
}

// HasProblem reports whether a node raises an alarm of one of the kinds about a subject.
func (r Report) HasProblem(subject string, kinds ...AlarmKind) bool {
	return slices.ContainsFunc(r.Problems, func(a Alarm) bool { return a.Subject == subject && slices.Contains(kinds, a.Kind) })
}

// Coordinator is the node that does the work that any one node could do. Two
// nodes can briefly disagree on it, so its changes must require that what they read is unchanged.
func (v *View) Coordinator(cfg *config.Config) string { return v.firstAtWork(cfg.NodeNames()) }

// CoordinatingController is Coordinator for the work that a witness may not do.
func (v *View) CoordinatingController(cfg *config.Config) string {
	return v.firstAtWork(cfg.Controllers())
}

func (v *View) firstAtWork(nodes []string) string {
	for _, node := range nodes {
		if v.AtWork(node) {
			return node
		}
	}
	return ""
}

// AtWork reports whether a node is online, has reported, and is staying.
func (v *View) AtWork(node string) bool {
	r, ok := v.Report(node)
	return ok && v.Online(node) && !r.Leaving
}
