package config

import (
	"time"
)

// Impact says what a service's failure means for its group.
type Impact string

// The impacts. Only a critical service can cause a swact.
const (
	Critical Impact = "critical"
	Major    Impact = "major"
	Minor    Impact = "minor"
)

// Service is one thing that smd keeps running. Exactly one driver is set.
//
// Its JSON form passes between the daemon and the guard, which can be of
// different versions: add fields, never rename them.
type Service struct {
	Name   string
	Group  string
	Domain string // empty for an all-active service
	Impact Impact
	// Nodes is that of its domain, or of its all-active group. Nil is every controller.
	Nodes []string `json:",omitempty"`

	Exec    *Exec    `json:",omitempty"`
	IP      *IP      `json:",omitempty"`
	Systemd *Systemd `json:",omitempty"`
	OCF     *OCF     `json:",omitempty"`
	LSB     *LSB     `json:",omitempty"`

	Replica *Replica `json:",omitempty"`

	// Needs must be up for this service to run. They order start and stop.
	Needs []string
	// After orders start and stop, and requires nothing.
	After []string
	// StartAfter orders the start alone.
	StartAfter []string
	// StopAfter lists services that stop before this one does. It orders the stop alone.
	StopAfter []string

	StartTimeout time.Duration
	StopTimeout  time.Duration
	Health       []Check
	Restart      Restart
}

// driverKinds lists every kind of driver: its key in the config, its field, and how to read its block.
var driverKinds = []driverKind{
	declareKind("exec", func(s *Service) **Exec { return &s.Exec }, (*reader).exec),
	declareKind("ip", func(s *Service) **IP { return &s.IP }, (*reader).ip),
	declareKind("systemd", func(s *Service) **Systemd { return &s.Systemd }, (*reader).systemd),
	declareKind("ocf", func(s *Service) **OCF { return &s.OCF }, (*reader).ocf),
	declareKind("lsb", func(s *Service) **LSB { return &s.LSB }, (*reader).lsb),
}

// Restart is a service's restart budget.
type Restart struct {
	// Budget is the number of restarts; one more failure spends it.
	Budget int
	// StableAfter is the unbroken health that refills the budget.
	StableAfter time.Duration
	// Backoff is the pause before the second restart. It doubles with each further one.
	Backoff time.Duration
	// Retry is the first pause once the budget is spent. It doubles too.
	Retry time.Duration
	// CleanExitOK says that an exit with status 0 is no failure, and only leads to another start.
	CleanExitOK bool `json:",omitempty"`
}

// Check is a health check of a service or a node. Exactly one kind is set.
type Check struct {
	HTTP string `json:",omitempty"`
	// Headers go with the request of an HTTP check. HeaderFiles names the files that hold the values of secret ones.
	Headers, HeaderFiles map[string]string `json:",omitempty"`
	TCP                  string            `json:",omitempty"`
	Exec                 []string          `json:",omitempty"`
	// Link is an interface that must have carrier.
	Link string `json:",omitempty"`
	// Gateway is a host that must answer a ping.
	Gateway string     `json:",omitempty"`
	Etcd    *EtcdCheck `json:",omitempty"`
	// Rollout is a Kubernetes workload whose current generation must be available.
	Rollout *RolloutCheck `json:",omitempty"`

	Interval, Timeout time.Duration
	// Failures is the number of bad answers in a row that count as a failure.
	Failures int
	// Grace is the time after the service became ready in which bad answers do not count.
	Grace time.Duration
}

// EtcdCheck asks an etcd member whether it can serve.
type EtcdCheck struct {
	Endpoint string
	EtcdAuth
}

// RolloutCheck names a Kubernetes workload.
type RolloutCheck struct {
	Workload  string // KIND/NAME
	Namespace string
}
