package services

import (
	"maps"
	"reflect"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// Role is what a node is to do about one domain.
type Role struct {
	// Epoch is the one that the node holds, if any.
	Epoch uint64
	Run   bool
	Why   string
	// QuarantineReason says why a service that has spent its budget is quarantined here.
	QuarantineReason string
	// Suspect is a service to quarantine before it starts.
	Suspect string
	// Careful makes services start one at a time, each only after the store knows of it.
	Careful bool
	// Covered says that the stored record makes a takeover wait for what a kill is not sure to end.
	Covered bool
	// QuorumOptional says that the node may take the domain without a lease.
	QuorumOptional bool
}

// World is what the supervisor is told at each step.
type World struct {
	Now   clock.Instant
	Time  state.Time
	View  *state.View
	Roles map[string]Role
	// Copies has an entry for each promotable service.
	Copies map[string]CopyTask
	// Evict says why the node must run nothing at all.
	Evict string
	// Informed is false while the view may be too old to start or judge anything by.
	Informed bool
	// OnlyExclusive says why the node must start nothing that also runs on a standby.
	OnlyExclusive string
	// Asking holds the same starts for the moment in which the peers can object.
	Asking bool
	// Unsaved says that the node's disk lacks the config that it runs.
	Unsaved bool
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
	// WhoHas, if set, is no check, but asks the link for up to Check.Timeout whether a host answers for these addresses.
	WhoHas []config.Service
}

// Output is what one step asks for.
type Output struct {
	Acts   []Act
	Checks []CheckRun
	Events []state.Event
	// Changed says that summaries and reports may differ from before.
	Changed bool
	// Looked says that a probe of a promotable service has answered.
	Looked bool
	// Wake is when to step again. Deadline is the earliest cluster time that a service waits for.
	Wake     clock.Instant
	Deadline state.Time
}

// Supervisor is the state machine of one node's services.
type Supervisor struct {
	// Identity is the node's.
	Identity state.Identity
	// Controllers are those of the config.
	Controllers []string
	// dropped holds the services that this supervisor has seen stop, once they had left the config.
	dropped  map[string]bool
	node     string
	limit    int
	services []*service
	byName   map[string]*service
	graph    *Graph
	// outgoing holds the services that the config has removed or changed, and that have yet to stop.
	outgoing []*service
	// deferred holds the changed services that run on until their turn.
	deferred []*service

	world World
	// inbox holds the results that came since the last step. They are handled in Step, which knows the time.
	inbox []func()
	// tickets holds the handler of each action and check that is under way.
	tickets map[uint64]func(r driver.Result, refused string)
	serial  uint64
	out     Output

	// stale says that the plan must be made again.
	stale bool
	// replanAt and watchAt are when the next plan and the next check are due.
	replanAt, watchAt clock.Instant
	deadline          state.Time
	summaries         map[string]Summary
	whole             Summary
}

// NewSupervisor returns the supervisor of a node, which has no services yet.
func NewSupervisor(node string) *Supervisor {
	return &Supervisor{dropped: map[string]bool{},
		node: node, byName: map[string]*service{}, graph: NewGraph(nil), stale: true,
		tickets: map[uint64]func(driver.Result, string){},
	}
}

// Done reports the result of an Act or a CheckRun. refused says why the guard did not carry it out.
func (s *Supervisor) Done(ticket uint64, r driver.Result, refused string) {
	s.inbox = append(s.inbox, func() {
		if handle := s.tickets[ticket]; handle != nil {
			delete(s.tickets, ticket)
			handle(r, refused)
		}
	})
}

// Ended reports that a service has failed by itself.
func (s *Supervisor) Ended(name string, r driver.Result) {
	s.inbox = append(s.inbox, func() {
		if svc := s.byName[name]; svc != nil {
			s.stale = svc.noteFinding(r) || s.stale
			s.noteFailure(svc, pendingFailure{Result: r, final: true})
		}
	})
}

// Inspected reports a change in whether a kill ends a running service.
func (s *Supervisor) Inspected(name string, r driver.Result) {
	s.inbox = append(s.inbox, func() {
		if svc := s.byName[name]; svc != nil {
			s.stale = svc.noteFinding(r) || s.stale
		}
	})
}

// Changed brings a driver's wish for a probe.
func (s *Supervisor) Changed(name string) {
	s.inbox = append(s.inbox, func() {
		if svc := s.byName[name]; svc != nil {
			s.probeNow(svc)
		}
	})
}

// Step handles the results that have come in, and decides what to do now.
func (s *Supervisor) Step(w World) Output {
	s.stale = s.stale || w.differs(s.world) || (s.replanAt != 0 && w.Now >= s.replanAt)
	s.world = w
	s.out = Output{}
	for _, handle := range s.inbox {
		handle()
	}
	s.inbox = nil
	for s.stale {
		s.stale = false
		s.out.Changed = true
		s.replan()
		s.watchAt = w.Now
	}
	if s.watchAt != 0 && w.Now >= s.watchAt {
		s.runWatches()
	}
	s.out.Wake = clock.Earliest(s.replanAt, s.watchAt)
	s.out.Deadline = s.deadline
	return s.out
}

func (w World) differs(old World) bool {
	if old.View == nil || w.Evict != old.Evict || w.Informed != old.Informed || !maps.Equal(w.Roles, old.Roles) {
		return true
	}
	if w.OnlyExclusive != old.OnlyExclusive || w.Asking != old.Asking || w.Unsaved != old.Unsaved {
		return true
	}
	if len(w.Copies)+len(old.Copies) > 0 && !reflect.DeepEqual(w.Copies, old.Copies) {
		return true
	}
	// A jump of cluster time moves every stored deadline.
	return w.View != old.View || w.Time.Sub(old.Time) != w.Now.Sub(old.Now)
}

// ticket registers the handler of a result, and returns the number that the result comes back
// with.
func (s *Supervisor) ticket(handle func(r driver.Result, refused string)) uint64 {
	s.serial++
	s.tickets[s.serial] = handle
	return s.serial
}

// waitUntil reports whether an instant is still ahead, and if so schedules a new plan for
// then.
func (s *Supervisor) waitUntil(at clock.Instant) bool {
	if s.world.Now >= at {
		return false
	}
	s.replanAt = clock.Earliest(s.replanAt, at)
	return true
}

// waitUntilTime is waitUntil for a cluster time.
func (s *Supervisor) waitUntilTime(at state.Time) bool {
	if !s.waitUntil(s.world.Now.Add(at.Sub(s.world.Time))) {
		return false
	}
	s.deadline = clock.Earliest(s.deadline, at)
	return true
}

// log adds an event. cause is the result that led to it, if one did.
func (s *Supervisor) log(kind state.EventKind, svc *service, reason string, cause driver.Result) {
	s.out.Events = append(s.out.Events, state.Event{Kind: kind, Subject: svc.spec.Name, Reason: reason, Said: cause.Said, Output: cause.Output})
}

func (s *Supervisor) role(svc *service) Role { return s.world.Roles[svc.spec.Domain] }
