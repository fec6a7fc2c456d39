package engine

import (
	"time"

	"smd/internal/attribute"
	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
	"smd/internal/trust"
)

// Snapshot is what the node knew after one step. It never changes, so readers need no lock.
type Snapshot struct {
	Node   string
	Config *config.Config
	// ConfigVersion is zero until Config is known to be a stored one.
	ConfigVersion uint64
	// Trust is what the node has last trusted, and the means to vouch for more.
	Trust trust.Judge
	// ConfigUnvouched and StrategyUnvouched say that the node does not act on the stored one.
	ConfigUnvouched, StrategyUnvouched bool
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
	// Kept holds the domains among those that do not depend on the lease.
	Kept map[string]bool
	// Unleased says how each domain stands on this node, if it holds or may take that without the store.
	Unleased map[string]string
	// Readings holds the latest that each node has told of its copies, by node.
	Readings map[string]Readings
	// ReadOnly lists the peers that say that etcd refuses their writes.
	ReadOnly []string
	// Returning lists the peers that say that the lease of their name is not theirs, as after a quick reboot.
	Returning []string
	// InDoubt names, by domain, each holder whose lease etcd may have ended early.
	InDoubt map[string]string
	// Alone says what a node of a pair that has no quorum is doing about its peer.
	Alone string
	// AloneSaid is what the fence agent said about that.
	AloneSaid string
	// MayBeStale says that the node has held no lease since it started, so its peer may have gone on without it.
	MayBeStale bool
	// Quitting says that the guard was told to exit.
	Quitting bool
	// InTouchAt is a wall time at which the node is known to have had a quorum, perhaps before it started.
	InTouchAt time.Time

	lasting map[string]bool
	links   Links
	boot    string
	era     uint64
	offset  time.Duration
}

// Snapshot returns the present state.
func (e *Engine) Snapshot() *Snapshot {
	s := &Snapshot{
		Node: e.Node, Config: e.configs.whole, ConfigVersion: e.configs.version, Stored: e.view, View: e.ownView(), Fresh: e.calls.fresh, Own: e.report(),
		Ready: e.calls.fresh && (e.configs.version != 0 || e.configs.unvouched) && e.time.sure && e.mayWrite(clockLane),
		Trust: e.judge(), ConfigUnvouched: e.configs.unvouched, StrategyUnvouched: e.vouching.strategyRefused,
		Serving: map[string]uint64{}, Quitting: e.ending.quitting, Alone: e.pair.why, AloneSaid: e.pair.said, boot: e.Boot, era: e.time.era, offset: e.time.offset,
	}
	s.Readings = e.allReadings()
	for node, h := range e.rivals.heard {
		if h.ReadOnly {
			s.ReadOnly = append(s.ReadOnly, node)
		}
		if h.Awaits != 0 && h.Awaits == e.view.Sessions.Value(node).ID {
			s.Returning = append(s.Returning, node)
		}
	}
	s.InDoubt = e.lineage.doubts.holders
	s.MayBeStale = !e.pair.inStep
	s.InTouchAt = e.memory.InTouchAt
	s.lasting = e.outages.lasting
	s.links = e.links.last
	s.Kept = map[string]bool{}
	s.Unleased = map[string]string{}
	for name, d := range e.domains {
		if d.role.Run {
			s.Serving[name] = d.role.Epoch
			s.Kept[name] = d.keeping.epoch != 0
		}
		if spec, _ := e.configs.whole.Domain(name); d.keeping.unbacked || d.asking != (asking{}) || (spec.QuorumOptional && e.sessionID() == 0) {
			s.Unleased[name] = d.role.Why
		}
	}
	return s
}

// Deadline is when the node's lease lapses unless it is renewed, or zero if it holds none.
func (e *Engine) Deadline() clock.Instant {
	if e.sessionID() == 0 {
		return 0
	}
	return e.session.holder.Deadline()
}

// TimeAt returns the cluster time of an instant.
func (s *Snapshot) TimeAt(now clock.Instant) state.Time { return state.Time(now).Add(s.offset) }

// Origin labels a change that is made now.
func (s *Snapshot) Origin(now clock.Instant, wall time.Time, serial uint64) state.Origin {
	return state.Origin{
		Node: s.Node, Wall: wall, Serial: serial,
		Clock: state.Checkpoint{Time: s.TimeAt(now), Boot: s.boot, Uptime: now, Era: s.era},
	}
}

// Cluster is the input of the swact decider for a command on a domain.
func (s *Snapshot) Cluster(d config.Domain, now state.Time) swact.Cluster {
	return swact.Cluster{Config: s.Config, View: s.Stored, Now: now, Domain: d}
}

// CurrentConfig is the stored config, or what the node runs in place of one that is not vouched for.
func (s *Snapshot) CurrentConfig() state.Config {
	if s.ConfigUnvouched {
		return state.Config{Version: s.ConfigVersion, Source: s.Config.Source}
	}
	return s.Stored.Configs.Value(state.Current)
}

// Attributes is the input of the decider for the calls of this node's agents.
func (s *Snapshot) Attributes() attribute.Cluster {
	return attribute.Cluster{Config: s.Config, View: s.Stored, Node: s.Node, Boot: s.boot}
}
