package engine

import (
	"math"
	"time"

	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/swact"
)

// Snapshot is what the node knew after one step. It never changes, so readers need no lock.
type Snapshot struct {
	Node   string
	Config *config.Config
	// ConfigVersion is zero until Config is known to be a stored one.
	ConfigVersion uint64
	// Stored is the view to decide changes by. View adds what this node has yet to store.
	Stored, View *state.View
	// Own is what this node has to say of itself, even while it holds no lease.
	Own state.Report
	// Ready says that the view and the time are good enough to decide changes by.
	Ready bool
	// Fresh says that the node has heard from the cluster since it started.
	Fresh bool
	// Serving holds the epoch of each domain whose services should run here.
	Serving map[string]uint64
	// Alone says what a node of a pair that has no quorum is doing about its peer.
	Alone string
	// Quitting says that the guard was told to exit.
	Quitting bool

	boot   string
	offset time.Duration
}

// Snapshot returns the present state.
func (e *Engine) Snapshot() *Snapshot {
	s := &Snapshot{
		Node: e.Node, Config: e.configs.whole, ConfigVersion: e.configs.version, Stored: e.view, View: e.view, Fresh: e.calls.fresh, Own: e.report(),
		Ready:   e.calls.fresh && e.configs.version != 0 && e.time.inStep,
		Serving: map[string]uint64{}, Quitting: e.ending.quitting, Alone: e.pair.why, boot: e.Boot, offset: e.time.offset,
	}
	if c := e.unpublished(math.MaxInt); c.Len() > 0 {
		s.View = e.view.With(c)
	}
	for name, d := range e.domains {
		if d.role.Run {
			s.Serving[name] = d.role.Epoch
		}
	}
	return s
}

// Deadline is when the node's lease lapses unless it is renewed, or zero if it holds none.
func (e *Engine) Deadline() clock.Instant {
	if e.sessionID() == 0 {
		return 0
	}
	return e.session.keeper.Deadline()
}

// TimeAt returns the cluster time of an instant.
func (s *Snapshot) TimeAt(now clock.Instant) state.Time { return state.Time(now).Add(s.offset) }

// Origin labels a change that is made now.
func (s *Snapshot) Origin(now clock.Instant, wall time.Time, serial uint64) state.Origin {
	return state.Origin{
		Node: s.Node, Wall: wall, Serial: serial,
		Clock: state.Checkpoint{Time: s.TimeAt(now), Boot: s.boot, Uptime: now},
	}
}

// Cluster is the input of the swact decider for a command on a domain.
func (s *Snapshot) Cluster(d config.Domain, now state.Time) swact.Cluster {
	return swact.Cluster{Config: s.Config, View: s.Stored, Now: now, Domain: d}
}
