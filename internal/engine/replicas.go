package engine

import (
	"maps"
	"reflect"
	"slices"

	"smd/internal/replica"
	"smd/internal/services"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const readingLane = "reading"

// Readings is what one node has found of its copies, by service.
type Readings map[string]state.Reading

// replicas is this node's part in keeping track of the promotable services' copies.
type replicas struct {
	tasks map[string]services.CopyTask
	// holders and decisions are by service, for the domains that this node runs.
	holders   map[string]*replica.Holder
	decisions map[string]replica.Decision
	// heard and heardAt are by node. unreached holds the nodes that this one's last readings did not get to.
	heard     map[string]Readings
	heardAt   map[string]clock.Instant
	unreached map[string]bool
	// looked says that a probe of a copy has answered in this step, or that the store lacks a finding.
	looked bool
}

// PeerRead brings the readings that another node has sent.
func (e *Engine) PeerRead(node string, r Readings) {
	e.queue(func() {
		e.stale = e.stale || !maps.EqualFunc(r, e.replicas.heard[node], sameFinding)
		e.replicas.heard[node] = r
		if e.replicas.heardAt == nil {
			e.replicas.heardAt = map[string]clock.Instant{}
		}
		e.replicas.heardAt[node] = e.now
	})
}

func sameFinding(a, b state.Reading) bool {
	a.Uptime = b.Uptime
	return reflect.DeepEqual(a, b)
}

// ReadingsSent says whether the last Output.Readings got to a node.
func (e *Engine) ReadingsSent(node string, delivered bool) {
	e.queue(func() {
		e.stale = e.stale || e.replicas.unreached[node] == delivered
		e.replicas.unreached[node] = !delivered
	})
}

func (e *Engine) replicaSets() []replica.Set {
	if !e.controller() || !e.calls.fresh {
		return nil
	}
	return slices.DeleteFunc(replica.All(e.configs.whole, e.view), func(s replica.Set) bool { return !s.Service.AllowedOn(e.Node) })
}

// decideReplicas gives each copy its task, under the roles as just decided.
func (e *Engine) decideReplicas() {
	r := &e.replicas
	holders := r.holders
	r.tasks = map[string]services.CopyTask{}
	r.holders = map[string]*replica.Holder{}
	r.decisions = map[string]replica.Decision{}
	for _, set := range e.replicaSets() {
		name, d := set.Service.Name, e.domain(set.Service.Domain)
		task := services.CopyTask{Copies: set.Copies(), Hold: d.role.Why}
		task.Stamp.Session = e.sessionID()
		if d.freeSince != 0 || e.view.Active(set.Service.Domain) != "" {
			task.Stamp.Question = set.Question()
		}
		if d.armed != 0 && e.view.Active(set.Service.Domain) == e.Node {
			r.holders[name] = holders[name]
			decision := e.decideAsHolder(set)
			task.Hold = decision.Hold
			task.Lasting = decision.Lasting
			task.Demote = decision.Demote
			task.ProbeAfter = decision.ProbeAfter
		}
		r.tasks[name] = task
	}
	for name, d := range e.domains {
		to, why := e.yielding(name)
		e.stale = e.stale || to != d.yieldTo
		d.yieldTo = to
		d.yieldWhy = why
	}
}

func (e *Engine) decideAsHolder(set replica.Set) replica.Decision {
	r, name := &e.replicas, set.Service.Name
	if r.holders[name] == nil {
		r.holders[name] = &replica.Holder{}
	}
	own := e.services.Copy(name)
	local := replica.Local{
		Node: e.Node, Uptime: e.now, Now: e.clusterTime(),
		Reading: own.Reading, Changing: own.Changing, Tried: own.Tried, SeenAt: own.SeenAt, Unwatched: own.Unwatched,
		Leaving: !e.domain(set.Service.Domain).role.Run,
		Quorum:  e.store.Quorum,
		Heard:   map[string]state.Reading{}, HeardAt: r.heardAt,
	}
	for node, readings := range r.heard {
		local.Heard[node] = readings[name]
	}
	if set.Stage() == state.Choosing {
		spec, _ := e.configs.whole.Domain(set.Service.Domain)
		local.Standbys = e.cluster(spec).RecoveryTargets()
	}
	decision := r.holders[name].Decide(set, local)
	r.decisions[name] = decision
	e.propose("replica/"+name, decision.Change)
	if decision.Wake != 0 {
		e.waitsUntil(decision.Wake)
	}
	return decision
}

// noteDemotions adds what the node has found after its demotions to a change that may release a domain.
func (e *Engine) noteDemotions(domain string, c *state.Change) {
	if c == nil {
		return
	}
	for _, set := range replica.InDomain(e.configs.whole, e.view, domain) {
		if e.services.Copy(set.Service.Name).DemotedInStep {
			set.NoteDemotedInStep(e.Node, c)
		}
	}
}

// yielding returns the node that a domain should go to for its copy's sake, and why.
func (e *Engine) yielding(domain string) (to, why string) {
	for _, s := range e.configs.whole.Promotables() {
		if d := e.replicas.decisions[s.Name]; s.Domain == domain && d.YieldTo != "" {
			return d.YieldTo, d.YieldWhy
		}
	}
	return "", ""
}

// ownReadings returns what is known of this node's copies now.
func (e *Engine) ownReadings() Readings {
	readings := Readings{}
	for _, s := range e.configs.whole.Promotables() {
		if r := e.services.Copy(s.Name).Reading; r.Role != "" && r.Session != 0 && e.guard.connected {
			r.Uptime = e.now
			r.Lags = e.replicas.decisions[s.Name].Lags
			readings[s.Name] = r
		}
	}
	return readings
}

// shareReadings has the readings sent to the other nodes, which keeps positions and signs of life out of the store.
func (e *Engine) shareReadings() {
	readings := e.ownReadings()
	for _, s := range e.configs.whole.Promotables() {
		if s.Positioned() && !readings[s.Name].Position.Known {
			delete(readings, s.Name)
		}
	}
	if len(readings) > 0 {
		e.out.Readings = readings
	}
}

// storeReadings stores each reading whose finding has changed. A new position counts as that only
// while a copy is being chosen, or if the primary's node cannot be told of it.
func (e *Engine) storeReadings() {
	c, own := &state.Change{}, e.ownReadings()
	for _, set := range e.replicaSets() {
		r, known := own[set.Service.Name]
		if !known || r.Session != e.sessionID() || c.Len() >= state.MaxWrites || e.reportedBehind(set.Service.Domain) {
			continue
		}
		r.Lags = nil
		key := state.OnNode(e.Node, set.Service.Name)
		stored := e.view.Readings.Value(key)
		if set.Primary() != "" && !e.replicas.unreached[set.Primary()] {
			stored.Position.Value = r.Position.Value
		}
		if !sameFinding(r, stored) {
			e.view.Readings.Put(c, key, r)
		}
	}
	if c.Len() > 0 {
		e.replicas.looked = true
		e.propose(readingLane, c)
	}
}

// reportedBehind reports whether the store still says that a copy is not ready, while a domain is free. A reading
// must not overtake the report that ends that, or the others would stop waiting for this node and pass it over.
func (e *Engine) reportedBehind(domain string) bool {
	stored := e.view.Reports.Value(e.Node).Domains[domain]
	return e.view.Active(domain) == "" && stored.Behind != "" && e.services.Summary(domain).Behind == ""
}

// allReadings returns the latest readings of every node, by node.
func (e *Engine) allReadings() map[string]Readings {
	all := maps.Clone(e.replicas.heard)
	all[e.Node] = e.ownReadings()
	return all
}

// promoting reports whether a promotion in a domain still depends on writes to the store, which a change of its leader would hold up.
func (e *Engine) promoting(domain string) bool {
	return e.view.Swacts.Value(domain).Phase == state.Starting && len(replica.InDomain(e.configs.whole, e.view, domain)) > 0
}

// distrustCopies makes every copy stale, for a store that may have missed promotions.
func (e *Engine) distrustCopies(why string, c *state.Change) {
	replica.Distrust(e.view, why, c, e.configs.whole)
	replica.VoidAcceptedLosses(e.view, c)
}

// distrustForgottenCopies sees to the promotable services that only this node may know of, since etcd
// has gone back to before they were added. It reports whether that has yet to be stored.
func (e *Engine) distrustForgottenCopies() bool {
	c := &state.Change{}
	replica.DistrustUnrecorded(e.view, e.memory.Promotables, c)
	if c.Len() > 0 {
		e.propose(lineageLane, c)
	}
	return c.Len() > 0
}
