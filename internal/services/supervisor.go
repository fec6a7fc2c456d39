package services

import (
	"maps"
	"time"

	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/services/driver"
	"smd/internal/state"
)

// Role is what a node is to do about one domain.
type Role struct {
	// Epoch is the one that the node holds, if any.
	Epoch uint64
	Run   bool
	Why   string
	// Stay says why a service that has spent its budget is quarantined here.
	Stay string
	// Suspect is a service to quarantine before it starts.
	Suspect string
	// Careful makes services start one at a time, each only after the store knows of it.
	Careful bool
	// Dirty says that the store knows that agents may run here.
	Dirty bool
}

// World is what the supervisor is told at each step.
type World struct {
	Now   clock.Instant
	Time  state.Time
	View  *state.View
	Roles map[string]Role
	// Evict says why the node must run nothing at all.
	Evict string
	// Informed is false while the view may be too old to start or judge anything by.
	Informed bool
}

// Act asks for an action of a driver. Its result comes back to Done.
type Act struct {
	Ticket uint64
	Action driver.Action
	Unit   driver.Unit
	// Why is empty for a routine probe.
	Why string
}

// CheckRun asks for one attempt of a check. Its result comes back to Done.
type CheckRun struct {
	Ticket  uint64
	Check   config.Check
	Service string
	Epoch   uint64
}

// Output is what one step asks for.
type Output struct {
	Acts   []Act
	Checks []CheckRun
	Events []state.Event
	// Changed says that summaries and reports may differ from before.
	Changed bool
	// Wake is when to step again, and Deadline the next stored time that matters.
	Wake     clock.Instant
	Deadline state.Time
}

// Supervisor is the state machine of one node's services.
type Supervisor struct {
	node     string
	limit    int
	services []*service
	byName   map[string]*service
	graph    *Graph

	world   World
	news    []func()
	tickets map[uint64]func(r driver.Result, refused string)
	serial  uint64
	out     Output

	// stale says that the plan must be made again; replanAt and watchAt are when time alone calls for work.
	stale             bool
	replanAt, watchAt clock.Instant
	deadline          state.Time
	summaries         map[string]Summary
	whole             Summary
}

// service is all that the supervisor knows of one service.
type service struct {
	// spec is the config that the service runs under. If replacement is set or
	// removed is true, it must go down before the config can catch up.
	spec, replacement *config.Service
	removed           bool
	key               string
	// base and top are the same vertex unless the service is promotable.
	base, top *vertex

	control state.Control
	// order is the serial of the last control taken up.
	order uint64
	// entry, once this daemon has changed it, is ahead of the store.
	entry *state.LedgerEntry
	// ailment is a failure that has not been acted on yet.
	ailment *ailment
	// fell says that the service is down because it failed.
	fell bool
	// unowned says that the service was found running, and the guard does not watch it yet.
	unowned bool

	epoch        uint64
	pid          int
	condition    string
	watches      []*watch
	healthySince clock.Instant
	// since is when the service came into the state called word.
	word  string
	since state.Time
}

type vertex struct {
	Instance
	index    int
	intent   Intent
	decision Decision
	// ticket is the action under way. The result of an earlier one is of no interest.
	ticket uint64
	// began is when the last start was asked for, and from Up on when it was ready.
	began clock.Instant
	// announced says that a careful start waits for the store.
	announced bool
	// notBefore delays the next action after a refusal or a failed stop.
	notBefore clock.Instant
	stuck     string
	stuckFor  time.Duration
}

// NewSupervisor returns the supervisor of a node, which has no services yet.
func NewSupervisor(node string) *Supervisor {
	return &Supervisor{
		node: node, byName: map[string]*service{}, graph: NewGraph(nil), stale: true,
		tickets: map[uint64]func(driver.Result, string){},
	}
}

// Done brings the result of an Act or a CheckRun. refused says why the guard did not carry it out.
func (s *Supervisor) Done(ticket uint64, r driver.Result, refused string) {
	s.news = append(s.news, func() {
		if handle := s.tickets[ticket]; handle != nil {
			delete(s.tickets, ticket)
			handle(r, refused)
		}
	})
}

// Ended brings the news that a service has failed by itself.
func (s *Supervisor) Ended(name string, r driver.Result) {
	s.news = append(s.news, func() {
		if svc := s.byName[name]; svc != nil {
			s.ail(svc, ailment{Result: r, final: true})
		}
	})
}

// Step takes in the news and decides what to do now.
func (s *Supervisor) Step(w World) Output {
	s.stale = s.stale || w.differs(s.world) || (s.replanAt != 0 && w.Now >= s.replanAt)
	s.world, s.out = w, Output{}
	for _, news := range s.news {
		news()
	}
	s.news = nil
	for s.stale {
		s.stale, s.out.Changed = false, true
		s.replan()
		s.watchAt = w.Now
	}
	if s.watchAt != 0 && w.Now >= s.watchAt {
		s.runWatches()
	}
	s.out.Wake, s.out.Deadline = clock.Earliest(s.replanAt, s.watchAt), s.deadline
	return s.out
}

func (w World) differs(old World) bool {
	if old.View == nil || w.Evict != old.Evict || w.Informed != old.Informed || !maps.Equal(w.Roles, old.Roles) {
		return true
	}
	// A jump of cluster time moves every stored deadline.
	return w.View != old.View || w.Time.Sub(old.Time) != w.Now.Sub(old.Now)
}

func (s *Supervisor) ticket(handle func(r driver.Result, refused string)) uint64 {
	s.serial++
	s.tickets[s.serial] = handle
	return s.serial
}

// until reports whether an instant is still ahead, and if so plans again then.
func (s *Supervisor) until(at clock.Instant) bool {
	if s.world.Now >= at {
		return false
	}
	s.replanAt = clock.Earliest(s.replanAt, at)
	return true
}

// untilTime is until for a stored time.
func (s *Supervisor) untilTime(at state.Time) bool {
	if !s.until(s.world.Now.Add(at.Sub(s.world.Time))) {
		return false
	}
	s.deadline = clock.Earliest(s.deadline, at)
	return true
}

func (s *Supervisor) log(kind string, svc *service, reason, output string) {
	s.out.Events = append(s.out.Events, state.Event{Kind: kind, Subject: svc.spec.Name, Reason: reason, Output: output})
}

func (s *Supervisor) role(svc *service) Role { return s.world.Roles[svc.spec.Domain] }

func (svc *service) vertices() []*vertex {
	if svc.base == svc.top {
		return []*vertex{svc.base}
	}
	return []*vertex{svc.base, svc.top}
}

func (svc *service) exclusive(v *vertex) bool { return svc.spec.Domain != "" && v == svc.top }

func (v *vertex) present() bool { return v.Phase > Down }

// confirming reports whether the vertex has stopped by its agent's word alone.
func (v *vertex) confirming() bool { return v.Phase == Down && v.ticket != 0 }

// serving reports whether the vertex has started and is meant to stay.
func (v *vertex) serving() bool { return (v.Phase == Up || v.Phase == Checking) && v.Doom == "" }

func (v *vertex) doom(why string) {
	if v.present() && v.Doom == "" {
		v.Doom = why
	}
}

// down records that nothing of the vertex is left.
func (v *vertex) down() {
	v.Phase, v.Doom, v.ticket, v.stuck, v.stuckFor = Down, "", 0, "", 0
}
