package config

import (
	"maps"
	"time"

	"smd/internal/config/yamlfile"
)

// Driver is a service's driver block. Each kind implements it in a file of its
// own, and is listed in driverKinds. Code outside a driver asks for its Traits,
// and never which kind it is.
type Driver interface {
	Traits() Traits
	// resource names what the service holds, such as "the address 10.0.0.2", in the same words for every kind.
	resource() string
	// identity is stricter: two services with the same one are surely one thing, which no two nodes
	// may run for different domains. It is empty if the config cannot tell.
	identity() string
	// withoutTuning clears what may change while the service runs. A change to the rest restarts it.
	withoutTuning() Driver
	// expand fills in ${node.NAME}. It must replace the block's maps and slices, which are shared.
	expand(x expander)
	// inlineValues returns values in which people may put a secret, and the key to use instead.
	inlineValues() (values map[string]string, instead string)
}

// A compound block holds several things, each of which another service could hold instead.
type compound interface{ parts() []Driver }

// parts returns a block for each thing that the service holds.
func (s *Service) parts() []Driver {
	switch _, block := s.Driver(); block := block.(type) {
	case nil:
		return nil
	case compound:
		return block.parts()
	default:
		return []Driver{block}
	}
}

// Traits is what the rest of smd must know of a driver.
type Traits struct {
	Undo Undo
	// Inspected says that the driver may find on a node that a kill is not sure to end the service, whatever Undo says.
	Inspected bool
	// Exclusive says that two nodes can never rightly hold the same resource.
	Exclusive bool
	// Interface is the card through which clients reach the service, if the driver knows.
	Interface string
	// MayMount says that starting the service may bring files that its dependents use.
	MayMount bool
	// InstalledLocally says that the driver's own files never lie on what another service mounts.
	InstalledLocally bool
	// SelfTimed says that the driver bounds its actions itself. An agent knows its own timeouts, and one action can be several calls of it.
	SelfTimed bool
	// AsksForTime says that the service itself may ask for a longer start or stop.
	AsksForTime bool
	// Monitor is the schedule of the driver's own status action, if it has one.
	Monitor *Monitor
	PIDFile string
	// Promotable services start on every controller, and are promoted on the active.
	Promotable                    bool
	PromoteTimeout, DemoteTimeout time.Duration
	// Score names the attribute in which the service's agent may keep each node's promotion score.
	Score string
	// Reloads says that the driver may have a way to reload the service. If not, ToReload can say what is missing.
	Reloads  bool
	ToReload string
	// SeesExit says that the driver learns with which status the service has exited.
	SeesExit bool
	// Replicable says that commands can make the service a replica, since a kill ends it.
	Replicable bool
}

// Undo says what ends a service on a node that has lost its lease.
//
// The zero value is the least trusting. A driver that forgets to choose, or one
// that this build does not know, makes a takeover wait for proof.
type Undo int

const (
	// UndoByAgent means that only the service's own stop command ends it, and that can fail.
	UndoByAgent Undo = iota
	// UndoByUnmount means that the guard stops it itself, but the kernel may refuse.
	UndoByUnmount
	// UndoByGuard means that the guard surely ends it, but it outlives a guard that dies.
	UndoByGuard
	// UndoByKill means that it is the guard's child: a kill ends it, and so does the guard's death.
	UndoByKill
)

// Sure reports whether the service has surely ended once the guard's deadline has passed.
func (u Undo) Sure() bool { return u == UndoByGuard || u == UndoByKill }

// driverKind ties a key of the config to its field of Service.
type driverKind struct {
	name string
	// block returns nil if the service has another kind of driver.
	block  func(*Service) Driver
	read   func(*reader, yamlfile.Value, *Service)
	expand func(expander, *Service)
}

// blockOf is a pointer to a driver block of type T.
type blockOf[T any] interface {
	*T
	Driver
}

func declareKind[T any, P blockOf[T]](name string, field func(*Service) *P, read func(*reader, yamlfile.Value, *Service) P) driverKind {
	return driverKind{
		name: name,
		block: func(s *Service) Driver {
			if block := *field(s); block != nil {
				return block
			}
			return nil
		},
		read: func(r *reader, v yamlfile.Value, s *Service) { *field(s) = read(r, v, s) },
		expand: func(x expander, s *Service) {
			*field(s) = edited(*field(s), func(block *T) { P(block).expand(x) })
		},
	}
}

// DriverKinds names every kind of driver, by its key in the config.
func DriverKinds() []string {
	names := make([]string, len(driverKinds))
	for i, kind := range driverKinds {
		names[i] = kind.name
	}
	return names
}

func (r *reader) driver(m yamlfile.Map, s *Service) {
	name := m.ExactlyOne("driver", DriverKinds()...)
	for _, kind := range driverKinds {
		if kind.name == name {
			kind.read(r, m.Get(name), s)
		}
	}
}

// Driver returns the kind of the service's driver, and its block. They are empty
// for a kind that this build lacks, which a newer daemon can send to the guard.
func (s *Service) Driver() (string, Driver) {
	for _, kind := range driverKinds {
		if block := kind.block(s); block != nil {
			return kind.name, block
		}
	}
	return "", nil
}

// Kind names the service's driver.
func (s *Service) Kind() string {
	kind, _ := s.Driver()
	return kind
}

// Traits returns those of the service's driver.
func (s *Service) Traits() Traits {
	_, block := s.Driver()
	if block == nil {
		return Traits{}
	}
	traits := block.Traits()
	traits.Promotable = traits.Promotable || s.PromotedByCommand()
	return traits
}

// Agent reports whether only the service's own commands start and stop it.
func (s *Service) Agent() bool { return s.Traits().Undo == UndoByAgent }

// Promotable reports whether the service has a started and a promoted state.
func (s *Service) Promotable() bool { return s.Traits().Promotable }

// NeedsNoLease reports whether each of the service's nodes runs it whoever is active, as all-active or as a copy.
func (s *Service) NeedsNoLease() bool { return s.Domain == "" || s.Promotable() }

// OutlivesSmd reports whether the service runs on, with nothing to end it, if guard and daemon both die.
func (s *Service) OutlivesSmd() bool { return s.NeedsNoLease() && s.Traits().Undo != UndoByKill }

// Resource names what the service holds. Two services with the same one may be the same thing under two names.
// It can hold a secret, so it is for comparing and not for showing.
func (s *Service) Resource() string {
	if _, block := s.Driver(); block != nil {
		return block.resource()
	}
	return "the service " + s.Name
}

// SurelySame reports whether the config shows that two services are one thing, so that a stop of either ends both.
func (s *Service) SurelySame(other *Service) bool {
	_, own := s.Driver()
	_, theirs := other.Driver()
	if own == nil || theirs == nil || own.identity() == "" || own.identity() != theirs.identity() {
		return false
	}
	// A variable may choose one of a script's instances.
	return s.LSB == nil || other.LSB == nil || maps.Equal(s.LSB.Env, other.LSB.Env)
}

// Resources is Resource for each thing that the service holds.
func (s *Service) Resources() []string {
	resources := []string{s.Resource()}
	for i, part := range s.parts() {
		if i > 0 {
			resources = append(resources, part.resource())
		}
	}
	return resources
}
