package services

import "smd/internal/driver"

// Phase is where a vertex is in its life.
type Phase int

// The phases.
const (
	// Unprobed is a vertex of which nothing is known yet.
	Unprobed Phase = iota
	Probing
	Down
	Starting
	// Checking is a vertex that has started, and has yet to pass its checks.
	Checking
	Up
	Stopping
	// Stuck is a vertex whose stop failed. It may still be up.
	Stuck
)

// Instance is what is known of a vertex.
type Instance struct {
	Phase Phase
	// StopReason says why the vertex must go down before it runs again. It is
	// kept until the vertex is down, so that a dependent restarts even if what it needs is back at once.
	StopReason string
	// Alone says that the vertex is restarting without its dependents. They treat it as up meanwhile.
	Alone bool
}

// Intent is what is wanted of a vertex.
type Intent struct {
	Run bool
	// Hold keeps a vertex that should run from starting, or a stuck one from another stop, for now.
	Hold bool
	// Parked says that the hold is a long one. A vertex that only starts after this
	// one, and does not need it, then goes ahead without it.
	Parked bool
	// Why explains a vertex that should not run, or is held.
	Why string
}

// Cause is the kind of reason behind a Decision.
type Cause int

// The causes.
const (
	// AsIntended leaves the explanation to the phase and the intent.
	AsIntended Cause = iota
	AwaitsNeed
	AwaitsStart
	AwaitsStop
	Throttled
)

// Decision is what to do with one vertex now.
type Decision struct {
	// Action is empty if there is nothing to do.
	Action driver.Action
	Cause  Cause
	// Other is the vertex that is waited for.
	Other int
	// StopReason is the instance's new StopReason.
	StopReason string
	// Stalled says that the vertex is not coming up: it is unwanted or parked, or needs one that is.
	Stalled bool
}

// Plan decides for every vertex. Everything that the graph allows happens at once.
// limit bounds the number of starts under way; zero means no bound.
func Plan(g *Graph, instances []Instance, intents []Intent, limit int) []Decision {
	p := planner{g: g, instances: instances, intents: intents, out: make([]Decision, len(instances))}
	free := len(instances)
	if limit > 0 {
		free = limit
	}
	for _, i := range g.order {
		p.assess(i)
		if phase := instances[i].Phase; phase == Starting || phase == Checking {
			free--
		}
	}
	for _, i := range g.order {
		switch d := &p.out[i]; {
		case instances[i].Phase == Unprobed:
			if !g.Vertices[i].Promotion {
				d.Action = driver.Probe
			}
		case instances[i].Phase == Down:
			p.start(i, free > 0)
			if d.Action != "" {
				free--
			}
		case d.StopReason != "":
			p.stop(i)
		}
	}
	return p.out
}

type planner struct {
	g         *Graph
	instances []Instance
	intents   []Intent
	out       []Decision
}

// assess works out whether a vertex must stop, and whether it is stalled.
// The caller has assessed its needs already.
func (p *planner) assess(i int) {
	d := &p.out[i]
	in := p.instances[i]
	intent := p.intents[i]
	present := in.Phase > Down
	d.Stalled = !intent.Run || in.Phase == Stuck || (intent.Parked && !present)
	if present {
		d.StopReason = in.StopReason
		if d.StopReason == "" && !intent.Run {
			d.StopReason = intent.Why
		}
	}
	for _, need := range p.g.Vertices[i].Needs {
		// A restart with Alone spares other services, but the service's own promotion must still end.
		own := p.g.Vertices[need].Service == p.g.Vertices[i].Service
		if p.up(need) || p.unprobed(need) || (p.instances[need].Alone && !own && !p.out[need].Stalled) {
			continue
		}
		d.Stalled = d.Stalled || p.out[need].Stalled
		if present && d.StopReason == "" {
			d.StopReason = "it needs " + p.g.Vertices[need].Service.Name + ", which is going down"
		}
	}
}

func (p *planner) up(i int) bool { return p.instances[i].Phase == Up && p.out[i].StopReason == "" }

func (p *planner) unprobed(i int) bool { return p.instances[i].Phase < Down }

func (p *planner) start(i int, room bool) {
	d := &p.out[i]
	v := p.g.Vertices[i]
	if !p.intents[i].Run || p.intents[i].Parked {
		return
	}
	for _, need := range v.Needs {
		if !p.up(need) {
			d.Cause = AwaitsNeed
			d.Other = need
			return
		}
	}
	for _, first := range v.StartAfter {
		if !p.up(first) && !p.out[first].Stalled {
			d.Cause = AwaitsStart
			d.Other = first
			return
		}
	}
	switch {
	case p.intents[i].Hold:
	case !room:
		d.Cause = Throttled
	case v.Promotion:
		d.Action = driver.Promote
	default:
		d.Action = driver.Start
	}
}

func (p *planner) stop(i int) {
	d := &p.out[i]
	v := p.g.Vertices[i]
	phase := p.instances[i].Phase
	if phase == Stopping || (phase == Stuck && p.intents[i].Hold) {
		return
	}
	for _, first := range v.StopAfter {
		// After a failed demote, the full stop goes ahead: it is the only stronger thing to try. A demote that is due again comes first.
		escalate := p.instances[first].Phase == Stuck && p.intents[first].Hold && p.g.Vertices[first].Service == v.Service
		if p.unprobed(first) || (p.out[first].StopReason != "" && !escalate) {
			d.Cause = AwaitsStop
			d.Other = first
			return
		}
	}
	if v.Promotion {
		d.Action = driver.Demote
	} else {
		d.Action = driver.Stop
	}
}

// Why explains a decision to wait. It is empty if the phase and the intent say it all.
func (d Decision) Why(g *Graph) string {
	switch d.Cause {
	case AwaitsNeed:
		return "waiting for " + g.Vertices[d.Other].Service.Name + ", which it needs"
	case AwaitsStart:
		return "waiting for " + g.Vertices[d.Other].Service.Name + " to start first"
	case AwaitsStop:
		return "waiting for " + g.Vertices[d.Other].Service.Name + " to stop first"
	case Throttled:
		return "waiting for its turn to start"
	default:
		return ""
	}
}
