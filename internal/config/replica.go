package config

import (
	"time"

	"smd/internal/config/yamlfile"
)

// Replica describes a service that keeps a copy of its data on each controller.
type Replica struct {
	// Promote makes the standby the primary. A service with an agent has none, and neither has it Follow.
	Promote []string `json:",omitempty"`
	// Follow points a standby at a new primary.
	Follow []string `json:",omitempty"`
	// Position prints a number that grows with the copy's data.
	Position []string `json:",omitempty"`
	// Synchronous is the promise that the primary acknowledges a write only once every
	// current copy has it. Only mark-current then makes a copy current.
	Synchronous bool `json:",omitempty"`
	// Interval is how often Position runs, and MaxLag how far behind a current copy may be.
	Interval, MaxLag time.Duration
}

// DefaultMaxLag also bounds how long a copy may take to follow a new primary and stay current.
const DefaultMaxLag = 10 * time.Second

// MaxLag is how far behind the primary a current copy of the service may be.
func (s *Service) MaxLag() time.Duration {
	if s.Replica == nil {
		return DefaultMaxLag
	}
	return s.Replica.MaxLag
}

// Synchronous reports whether every current copy of the service has every acknowledged write.
func (s *Service) Synchronous() bool { return s.Replica != nil && s.Replica.Synchronous }

// Positioned reports whether a command tells how new a copy of the service is.
func (s *Service) Positioned() bool { return s.Replica != nil && len(s.Replica.Position) > 0 }

// PromotedByCommand reports whether the service always starts as a standby, and is demoted by a restart.
func (s *Service) PromotedByCommand() bool { return s.Replica != nil && len(s.Replica.Promote) > 0 }

func (r *reader) replica(v yamlfile.Value, s *Service) *Replica {
	if !v.Set() {
		return nil
	}
	m := v.Map("replica", "promote", "follow", "position", "synchronous", "interval", "max_lag")
	optional := func(key string) []string {
		if !m.Get(key).Set() {
			return nil
		}
		return r.command(m.Get(key))
	}
	replica := &Replica{
		Position:    optional("position"),
		Synchronous: m.Get("synchronous").Bool(false),
		Interval:    m.Get("interval").DurationIn(2*time.Second, 100*time.Millisecond, yamlfile.MaxDuration),
	}
	replica.MaxLag = m.Get("max_lag").Duration(max(DefaultMaxLag, 3*replica.Interval))
	if replica.MaxLag < 3*replica.Interval {
		m.Get("max_lag").Errorf("max_lag must be at least three times the interval of %s, or a healthy copy would count as stale", replica.Interval)
	}
	switch traits := s.Traits(); {
	case s.Kind() == "":
	case s.Domain == "":
		v.Errorf("a replica is promoted on the active, so its group must be active-standby")
	case traits.Promotable:
		for _, key := range []string{"promote", "follow"} {
			if m.Get(key).Set() {
				m.Get(key).Errorf("the agent does the work of %s; remove the key", key)
			}
		}
	case traits.Replicable:
		replica.Promote = r.command(m.Require("promote"))
		replica.Follow = optional("follow")
	default:
		v.Errorf("replica needs an exec service, a systemd unit other than a mount, or an ocf agent with promotable: true")
	}
	return replica
}

func (x expander) replica(r *Replica) {
	r.Promote = each(r.Promote, x.text)
	r.Follow = each(r.Follow, x.text)
	r.Position = each(r.Position, x.text)
}
