// Package config reads and checks the cluster's config file.
//
// A Config that Parse returns is complete: every default is filled in and
// every name in it refers to something that exists.
package config

import (
	"slices"
	"time"
)

// Config describes one cluster. It is the same on every node, and never
// changed once parsed.
type Config struct {
	Cluster    string
	Timing     Timing
	Nodes      []Node
	Domains    []Domain // at least the domain of each active-standby group
	Groups     []Group
	Hooks      []Hook
	Etcd       *Etcd       // nil: the embedded Raft store
	Kubernetes *Kubernetes // nil: no coordination with Kubernetes
	// MaxParallelStarts throttles starts on each node. Zero means no limit.
	MaxParallelStarts int
	// Spread gives a domain to the controller that has the fewest.
	Spread bool `json:",omitempty"`
	// Readiness gates each controller.
	Readiness Readiness `json:",omitzero"`
	// StarlingX is nil unless smd takes the place of StarlingX's SM.
	StarlingX *StarlingX `json:",omitempty"`
	// Source is the file's text, without a BOM and with plain line ends.
	Source string `json:"-"`

	// leaseTooShort is the lease as it was written, if Timing has a longer one.
	leaseTooShort time.Duration
	// unworkable names the services whose agents are known not to work.
	unworkable Problems
	// promotables spares each decision a walk through all services.
	promotables []*Service
	// written is the config that ForNode made this one from.
	written *Config
}

// Timing holds the lease's and the store's intervals.
type Timing struct {
	// Lease is how long the store waits after a node's last renewal.
	Lease time.Duration
	// Renew is the time between renewals.
	Renew time.Duration
	// Margin is how much earlier the guard's deadline falls, for drift and for the kill.
	Margin time.Duration
	// Election is Raft's heartbeat and election timeout, or the election timeout that etcd is taken to have.
	Election time.Duration
	// PreferPrevious is how long a node that has just joined leaves a domain to its previous active.
	PreferPrevious time.Duration
}

// Node is one member of the cluster.
type Node struct {
	Name string
	// Addresses has one host:port for each link; the first is the main one.
	Addresses []string
	Witness   bool
	// Vars are the values of ${node.NAME} on this node.
	Vars map[string]string
	// Watchdog, if set, resets the node when its guard stops feeding it.
	Watchdog *Watchdog
	// Fence, if set, is how the other nodes power this one off.
	Fence *Fence
}

// Watchdog is a node's hardware watchdog.
type Watchdog struct {
	Device  string
	Timeout time.Duration
}

// Fence is a fence agent of the ClusterLabs convention.
type Fence struct {
	Agent  string // a path, or a name to look up
	Params map[string]string
	// ParamFiles maps a parameter to the file that holds its secret value.
	ParamFiles map[string]string
	Timeout    time.Duration
	// Interval is the time between checks of the device.
	Interval time.Duration
	// Delay is how long a standby without a witness lets the active fence first.
	Delay time.Duration
}

// OffLimit bounds a whole fence: the power-off and then the status, each of which has Timeout.
func (f *Fence) OffLimit() time.Duration { return 2 * f.Timeout }

// DefaultDomain is the domain of a group that names none.
const DefaultDomain = "controller"

// Domain is a set of active-standby groups that move together.
type Domain struct {
	Name  string
	Swact SwactBudget
	// AssumeStoppedAfter, if not zero, lets a dirty takeover go ahead this long after the lease ended.
	AssumeStoppedAfter time.Duration
	// Checks tell whether clients can reach a controller.
	Checks []Check
	// Nodes lists the controllers that may run it, the preferred first. Nil allows all.
	Nodes []string `json:",omitempty"`
	// Failback, if not zero, is how long a preferred controller must be fit before the domain returns to it.
	Failback time.Duration `json:",omitempty"`
	// ApartFrom lists, in the config's order, the domains with which it never shares a node, whichever of the two says so.
	ApartFrom []string `json:",omitempty"`
	// QuorumOptional says that the link decides who holds its addresses while there is no quorum.
	QuorumOptional bool `json:",omitempty"`
}

// SwactBudget bounds a domain's recovery swacts.
type SwactBudget struct {
	Budget int
	Window time.Duration
}

// Mode says on how many controllers a group runs.
type Mode string

// The modes.
const (
	ActiveStandby Mode = "active-standby"
	AllActive     Mode = "all-active"
)

// Group is a set of services that share a mode.
type Group struct {
	Name     string
	Mode     Mode
	Domain   string // empty for an all-active group
	Services []Service
}

// HookPoint is the moment at which a hook runs.
type HookPoint string

// The hook points.
const (
	BeforeLock   HookPoint = "before-lock"
	AfterLock    HookPoint = "after-lock"
	BeforeUnlock HookPoint = "before-unlock"
	AfterUnlock  HookPoint = "after-unlock"
	BeforeSwact  HookPoint = "before-swact"
	AfterSwact   HookPoint = "after-swact"
	AlarmRaised  HookPoint = "alarm-raised"
	AlarmCleared HookPoint = "alarm-cleared"
	DomainLost   HookPoint = "domain-lost"
)

// InTurn reports whether the point's hooks take their turn with all others of that sort. The rest hold nothing up.
func (p HookPoint) InTurn() bool { return p != AlarmRaised && p != AlarmCleared && p != DomainLost }

// HooksOn lists the hooks of one point.
func (c *Config) HooksOn(point HookPoint) []Hook {
	return slices.DeleteFunc(slices.Clone(c.Hooks), func(h Hook) bool { return h.On != point })
}

// Hook is a command that runs around a lock, an unlock or a swact, or that tells of an alarm or a lost domain.
type Hook struct {
	Name    string
	On      HookPoint
	Command []string
	Timeout time.Duration
	// IgnoreFailure lets the operation go on when a before- hook fails.
	IgnoreFailure bool
}

// Etcd is an etcd cluster to use as the store.
type Etcd struct {
	Endpoints []string
	Prefix    string
	EtcdAuth
}

// EtcdAuth is how to prove an identity to etcd, and to check etcd's own.
type EtcdAuth struct {
	CAFile, CertFile, KeyFile string
	User, PasswordFile        string
}

// Kubernetes says how locks and fencing reach a Kubernetes cluster.
type Kubernetes struct {
	Kubeconfig string
	// NodeName is a node's name in Kubernetes; by default ${node.name}.
	NodeName     string
	DrainTimeout time.Duration
	// OutOfServiceTaint puts node.kubernetes.io/out-of-service on a fenced node.
	OutOfServiceTaint bool
}
