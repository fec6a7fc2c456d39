package engine

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/services"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

// domain is this node's part in one domain.
type domain struct {
	// armed is the epoch that the guard is armed for, and closed the last that it has closed.
	armed, closed          uint64
	keeping                keeping
	asking                 asking
	freeSince, rankedSince clock.Instant
	// fitSince and crowdingSince time what the last decisions have said, for the swacts that rules call for.
	fitSince      map[ha.SessionID]clock.Instant
	crowdingSince clock.Instant
	// yieldTo is a node with a better copy of a service, and yieldWhy says what is wrong with this one's.
	yieldTo, yieldWhy string
	role              services.Role
	// summary is the one that the role was decided by.
	summary services.Summary
	checks  []*nodeCheck
	// peerBetterSince is since when a peer has failed fewer checks than this node.
	peerBetterSince clock.Instant
}

// close notes that the guard has ended the armed epoch, or has been told to.
func (d *domain) close() {
	d.closed = max(d.closed, d.armed)
	d.armed = 0
	d.keeping = keeping{unanswered: d.keeping.unanswered}
}

func (e *Engine) domain(name string) *domain {
	if e.domains[name] == nil {
		e.domains[name] = &domain{}
		e.domainNames = slices.Sorted(maps.Keys(e.domains))
	}
	return e.domains[name]
}

func (e *Engine) configureDomains() {
	for _, d := range e.domains {
		d.checks = nil
	}
	if !e.controller() {
		return
	}
	for _, spec := range e.configs.local.Domains {
		d := e.domain(spec.Name)
		if !spec.Allows(e.Node) {
			continue
		}
		d.checks = e.nodeChecksOf(spec)
	}
}

func (e *Engine) cluster(d config.Domain) swact.Cluster {
	return swact.Cluster{Config: e.configs.whole, View: e.view, Now: e.clusterTime(), Domain: d}
}

func (e *Engine) decideDomains() {
	for _, name := range e.domainNames {
		d := e.domains[name]
		d.summary = e.services.Summary(name)
		spec, _ := e.configs.whole.Domain(name)
		spec.Name = name
		if !e.calls.fresh && (!spec.QuorumOptional || !e.informed()) {
			// The view may be from before a restart, so the node keeps the epoch that its guard has, and takes no other.
			d.role = services.Role{Epoch: d.armed, Run: d.armed != 0, Why: "this node has yet to hear from the cluster"}
			continue
		}
		decision := e.decideDomain(spec, d)
		e.maintenance().AfterSwact(name, decision.Change)
		e.noteDemotions(name, decision.Change)
		e.follow(spec, d, decision)
	}
}

func (e *Engine) decideDomain(spec config.Domain, d *domain) swact.Decision {
	decision := swact.Decide(e.cluster(spec), e.local(spec.Name, d))
	before := d.fitSince
	d.fitSince = map[ha.SessionID]clock.Instant{}
	for _, session := range decision.Fit {
		d.fitSince[session] = e.trueSince(true, before[session])
	}
	d.crowdingSince = e.trueSince(decision.Crowding, d.crowdingSince)
	if decision.Move != nil {
		if _, err := e.maintenance().PlanSwact(spec, *decision.Move, decision.Change); err != nil {
			decision.Change = nil
		}
	}
	return decision
}

func (e *Engine) local(name string, d *domain) swact.Local {
	sum := d.summary
	l := swact.Local{
		Node: e.Node, Session: e.sessionID(), Joined: e.timeAt(e.session.joined),
		Closed: d.closed, FreeSince: e.timeAt(d.freeSince), Leave: e.eviction(),
		Services: sum.Services, Stopped: sum.Stopped(), Stuck: sum.Stuck,
		Settled: sum.Epoch == d.armed && d.armed != 0 && !sum.Pending, Missing: sum.Missing,
		Spent: sum.Spent, CutOff: e.cutOff(name, d), Reported: e.publisher.done,
		Identity: e.Identity, Uptime: e.now, ResetWithin: e.confirmedReset(), Lingers: sum.Lingers,
		Blocker: e.maintenance().SwactBlocker(name),
	}
	if !e.calls.fresh {
		l.Session = 0 // so only the link decides
	}
	l.Kept = d.keeping.epoch
	l.MayKeep = d.keeping.epoch != 0 || d.keeping.unanswered > 0
	l.Link = d.asking.heard
	l.Unfit = e.fitness(name, d).Unreachable
	l.Unmet = sum.Unmet
	l.RankedSince = e.timeAt(d.rankedSince)
	l.FitSince = map[ha.SessionID]state.Time{}
	for session, since := range d.fitSince {
		l.FitSince[session] = e.timeAt(since)
	}
	l.CrowdingSince = e.timeAt(d.crowdingSince)
	l.YieldTo = d.yieldTo
	l.YieldWhy = d.yieldWhy
	l.NoClaim = e.whyNoClaim()
	l.LeaseInDoubt = e.leaseInDoubt(name)
	l.GiveWay = e.rivals.giveWay
	if holder := e.session.holder; holder != nil {
		// A lease that a restarted daemon inherited may have been renewing itself too.
		l.SelfRenewing = holder.SelfRenewed(e.now) || (e.view.Domains.Value(name).OutlastsLease && !holder.Holds(e.leaseLength()))
		if l.SelfRenewing && !e.configs.whole.Pair() {
			e.waitsUntil(e.now.Add(e.configs.whole.Timing.Renew))
		}
	}
	if e.nameTaken() {
		l.AwaitsLease = "this node waits for an earlier lease of its name to run out"
	}
	if _, configured := e.configs.whole.Domain(name); !configured && l.Leave == "" {
		l.Leave = "the domain was removed from the config"
	}
	// The summary may be from before the node had the domain's services.
	l.Stopped = l.Stopped && (e.configs.supervised != nil || !slices.Contains(e.configs.heldOver, name))
	// A domain without services has nothing to wait for.
	l.Settled = l.Settled || (sum.Services == 0 && !sum.Probing)
	l.Quiet = l.Settled && !sum.Busy && sum.Stuck == "" && e.configs.supervised == e.configs.whole
	return l
}

// eviction says why the node must run nothing.
func (e *Engine) eviction() string {
	switch {
	case e.ending.leaving:
		return e.Node + " is shutting down"
	case e.view.Locks.Value(e.Node).Evict && e.informed():
		return e.Node + " is locked"
	case !e.controller() && e.informed():
		return e.Node + " is not a controller"
	case e.notReady() != "":
		return e.Node + " is not ready: " + e.notReady()
	case e.replaced():
		return "another machine holds the lease of " + e.Node
	}
	return e.configs.superseded
}

// follow carries a decision out.
func (e *Engine) follow(spec config.Domain, d *domain, decision swact.Decision) {
	name := spec.Name
	if d.keeping.unbacked && d.armed != 0 && decision.Epoch == 0 {
		e.event(state.Event{Kind: state.EventReleased, Subject: name, Reason: e.Node + " gave up domain " + name + ": " + decision.Why})
	}
	if d.armed != 0 && d.armed != decision.Epoch {
		e.ask(wire.Request{Op: wire.Disarm, Domain: name, Epoch: d.armed}, nil)
		d.close()
	}
	switch epoch := decision.Epoch; {
	case d.armed == epoch:
	case decision.Unbacked:
		d.armed = epoch // the request to keep it opens it
		e.event(state.Event{Kind: state.EventClaimed, Subject: name, Reason: e.Node + " took domain " + name + " without a lease, as nobody answered for its addresses"})
	default:
		d.armed = epoch
		e.ask(wire.Request{Op: wire.Arm, Session: e.sessionID(), Domain: name, Epoch: epoch}, func(reply wire.Event) {
			if reply.Refused != "" && d.armed == epoch {
				e.lapse("the guard says: "+reply.Refused, false)
			}
		})
	}
	e.followKeep(spec, d, decision)
	e.askLink(spec, d, decision.Asks)
	d.freeSince = e.trueSince(decision.Free, d.freeSince)
	d.rankedSince = e.trueSince(decision.Ranked, d.rankedSince)
	if decision.Why != d.role.Why {
		e.logf(slog.LevelInfo, name, "%s", decision.Why)
	}
	record := e.view.Domains.Value(name)
	d.role = services.Role{
		Epoch: decision.Epoch, Run: decision.Run, Why: decision.Why, QuarantineReason: decision.QuarantineReason, Suspect: decision.Suspect,
		// A change that is still on its way may be one that lessens the cover.
		Covered:        decision.Covered && e.laneFree("domain/"+name),
		Careful:        decision.Run && record.Careful && e.view.Swacts.Value(name).Phase == state.Starting,
		QuorumOptional: spec.QuorumOptional,
	}
	e.propose("domain/"+name, decision.Change)
	e.decideAt(decision.Wake)
}

// trueSince returns since when a condition has held, or zero if it does not.
func (e *Engine) trueSince(holds bool, since clock.Instant) clock.Instant {
	if !holds {
		return 0
	}
	return cmp.Or(since, e.now)
}

// supervise steps the node's services under the roles as last decided.
func (e *Engine) supervise() {
	if !e.guard.connected {
		return
	}
	roles := make(map[string]services.Role, len(e.domains))
	for name, d := range e.domains {
		roles[name] = d.role
	}
	out := e.services.Step(services.World{
		Now: e.now, Time: e.clusterTime(), View: e.view, Roles: roles, Copies: e.replicas.tasks, Evict: e.eviction(),
		Informed:      e.informed() && e.readinessKnown() && e.mayGoByConfig(),
		OnlyExclusive: e.doubtsAllActive(), Asking: !e.rivals.roundOver,
		Unsaved: e.configs.unsaved() != 0,
	})
	e.configs.supervised = e.configs.whole
	for _, act := range out.Acts {
		if s := &act.Unit.Service; s.Domain == "" && s.Agent() {
			act.Unit.Copies.Nodes = e.configs.whole.NodesFor(s) // for clone_max
		}
		if act.Why != "" {
			e.logf(slog.LevelInfo, act.Unit.Service.Name, "%s: %s", act.Action, act.Why)
		}
		e.ask(wire.Request{Op: wire.Act, Action: act.Action, Unit: &act.Unit}, func(reply wire.Event) {
			e.services.Done(act.Ticket, reply.Result, reply.Refused)
		})
	}
	for _, event := range out.Events {
		e.event(event)
	}
	e.out.Checks = append(e.out.Checks, out.Checks...)
	e.replicas.looked = e.replicas.looked || out.Looked
	e.wake(out.Wake)
	e.decideAt(out.Deadline)
	if !out.Changed {
		return
	}
	e.publisher.done = false
	e.stale = true
}
