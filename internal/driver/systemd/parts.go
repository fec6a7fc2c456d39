package systemd

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"smd/internal/config"
)

// role says how a unit belongs to a service. Records hold it, so its values stay.
type role string

const (
	// roleNamed is the unit that the config names.
	roleNamed role = "named"
	// roleWanted starts with the named unit, and its end is a failure.
	roleWanted role = "wanted"
	// roleAttached only stops with it.
	roleAttached role = "attached"
	// roleServed is started by a socket. It may exit when idle, but must not fail.
	roleServed role = "served"
	// roleJob is started by a timer or a path, and how it ends is its own affair.
	roleJob role = "job"
	// roleConnection serves one connection of a socket. Only that socket can start it.
	roleConnection role = "connection"
)

// part is one of the units that a service stands for.
type part struct {
	name string
	role role
	state
	// receipts are read by a look, after the state. So is pinned, if the part lingers.
	receipts receipts
	pinned   *surroundings
}

// group is all that a service stands for. The named unit comes first.
type group []part

func (g group) has(unit string) bool {
	return slices.ContainsFunc(g, func(p part) bool { return p.name == unit || p.id == unit })
}

func (g group) find(match func(part) bool) (part, bool) {
	if i := slices.IndexFunc(g, match); i >= 0 {
		return g[i], true
	}
	return part{}, false
}

func (g group) gone() bool { return !slices.ContainsFunc(g, func(p part) bool { return !p.gone() }) }

// These properties tie units together.
var (
	stopsToo   = []string{"ConsistsOf", "BoundBy", "PropagatesStopTo"}
	startsToo  = []string{"Wants", "Requires", "BindsTo", "Upholds"}
	startedFor = []string{"WantedBy", "RequiredBy", "UpheldBy", "TriggeredBy"}
)

// surveyor asks systemd about each unit once. After an error it asks no more.
type surveyor struct {
	// services are those of the config that the survey goes by, by their units.
	services map[string]config.Service
	// byDropIns is for a sweep, which has no config. It tells an all-active service by smd's drop-in.
	byDropIns bool
	known     map[string]state
	err       error
}

// service returns the service that the config makes of a unit, under any of its names.
func (v *surveyor) service(ctx context.Context, unit string) (config.Service, bool) {
	if s, found := v.services[unit]; found {
		return s, true
	}
	for _, name := range v.state(ctx, unit).list("Names") {
		if s, found := v.services[name]; found {
			return s, true
		}
	}
	return config.Service{}, false
}

func (v *surveyor) isService(ctx context.Context, unit string) bool {
	_, found := v.service(ctx, unit)
	return found || v.byDropIns && v.state(ctx, unit).claimedAsAllActive()
}

func (s state) claimedAsAllActive() bool {
	return !s.needsPermit() && slices.ContainsFunc(s.dropIns, func(path string) bool { return filepath.Base(path) == namedDropIn })
}

func (v *surveyor) state(ctx context.Context, unit string) state {
	s, known := v.known[unit]
	if known || v.err != nil {
		return s
	}
	if v.known == nil {
		v.known = map[string]state{}
	}
	s, v.err = observe(ctx, unit)
	v.known[unit] = s
	return s
}

// survey finds a unit's parts: what systemd stops with it, what it triggers, and what
// a target starts for itself alone. Those in kept stay parts whatever their ties are now.
func survey(ctx context.Context, unit string, kept map[string]role) (group, error) {
	return (&surveyor{services: declared()}).survey(ctx, unit, kept)
}

func (v *surveyor) survey(ctx context.Context, unit string, kept map[string]role) (group, error) {
	shared := map[string]bool{}
	for {
		g, onlyStarted := v.gather(ctx, unit, kept, shared)
		before := len(shared)
		for _, p := range onlyStarted {
			if !p.keptToActive(unit) && v.usedOutside(ctx, p, g) {
				shared[p.name] = true
			}
		}
		if v.err != nil {
			return nil, v.err
		}
		if len(shared) == before {
			return g.withRoles(), nil
		}
	}
}

// gather follows the ties from a unit. It also returns the parts that are there only because a target starts them.
func (v *surveyor) gather(ctx context.Context, unit string, kept map[string]role, shared map[string]bool) (g, onlyStarted group) {
	g = group{{name: unit, role: roleNamed, state: v.state(ctx, unit)}}
	add := func(name string, r role, belongs func(state) bool) bool {
		if g.has(name) || v.isService(ctx, name) {
			return false
		}
		s := v.state(ctx, name)
		if !belongs(s) {
			return false
		}
		g = append(g, part{name: name, role: r, state: s})
		return true
	}
	always := func(state) bool { return true }
	for i := 0; i < len(g); i++ {
		p := g[i]
		for _, name := range p.list(stopsToo...) {
			add(name, roleAttached, always)
		}
		for _, name := range p.list("Triggers") {
			add(name, roleJob, func(s state) bool { return !s.systemdsOwn() })
		}
		if !p.onlyGroups() {
			continue
		}
		for _, name := range p.list(startsToo...) {
			if !shared[name] && add(name, roleAttached, p.mayOwn) {
				onlyStarted = append(onlyStarted, g[len(g)-1])
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		add(name, kept[name], always)
	}
	return g, onlyStarted
}

// onlyGroups reports whether the unit does nothing itself, and so stands for what it starts.
func (s state) onlyGroups() bool {
	idle := s.oneshot() && !slices.ContainsFunc(s.commands("ExecStart"), func(c command) bool { return c.program() != "true" })
	return s.is(".target") || idle
}

// systemdsOwn reports whether the unit is one of the machine's fixed points, such as network-online.target.
func (s state) systemdsOwn() bool {
	return slices.Contains(s.list("Documentation"), "man:systemd.special(7)")
}

// mayOwn reports whether a unit that s starts can be a part of it. What the boot or a path of s needs cannot.
func (s state) mayOwn(other state) bool {
	switch {
	case other.load != "loaded", other.systemdsOwn(), other.is(".slice", ".device", ".scope"):
		return false
	case other.is(".mount") && len(s.list("RequiresMountsFor")) > 0:
		return false
	}
	return property[bool](other.properties, "DefaultDependencies")
}

// usedOutside reports whether the rest of the machine has a use for a part. One that
// systemd stops with the group is the group's all the same.
func (v *surveyor) usedOutside(ctx context.Context, p part, g group) bool {
	if slices.ContainsFunc(g, func(q part) bool { return slices.Contains(q.list(append(stopsToo, "Triggers")...), p.id) }) {
		return false
	}
	if slices.ContainsFunc(p.list("PartOf"), func(name string) bool { return v.isService(ctx, name) }) {
		return true
	}
	used := slices.ContainsFunc(p.list(startedFor...), func(name string) bool {
		if g.has(name) {
			return false
		}
		// A service of a domain needs a permit even before it has its drop-ins.
		if s, _ := v.service(ctx, name); s.Domain != "" {
			return false
		}
		// A target or an enabled unit counts while it is down too, or the answer would change during a shutdown.
		user := v.state(ctx, name)
		return !user.needsPermit() && (user.is(".target") || user.enabled() || !user.down())
	})
	own := v.services[g[0].name]
	return used || !own.NeedsNoLease() && v.wantedOnStandby(ctx, p, g)
}

// wantedOnStandby reports whether the target of an all-active service or of a replica starts a part of g.
// The part's own ties do not show a target that systemd has not loaded.
func (v *surveyor) wantedOnStandby(ctx context.Context, p part, g group) bool {
	wants := func(q part) bool {
		// A target of the active's may be tied to such a service too, and still runs on no standby.
		actives := g.has(q.id) || q.keeper() != ""
		return !actives && q.onlyGroups() && slices.Contains(q.list(startsToo...), p.id)
	}
	for unit, s := range v.services {
		if !s.NeedsNoLease() {
			continue
		}
		if theirs, _ := v.gather(ctx, unit, nil, nil); slices.ContainsFunc(theirs, wants) {
			return true
		}
	}
	return false
}

// keptToActive reports whether smd has claimed the part for a unit of a domain. It then stays a part for as long as that unit
// starts it: otherwise a 'systemctl enable' would leave it running on each node that has been active.
func (p part) keptToActive(unit string) bool {
	return p.needsPermit() && slices.ContainsFunc(p.dropIns, func(path string) bool { return controls(path, unit) })
}

// needsPermit reports whether smd keeps the unit to the active node.
func (s state) needsPermit() bool {
	return slices.ContainsFunc(property[[][]any](s.properties, "Conditions"), func(condition []any) bool {
		return strings.HasPrefix(field[string](condition, 3), permitDir+"/")
	})
}

// withRoles settles each part's role from all the ties within the group.
func (g group) withRoles() group {
	for i := 1; i < len(g); i++ {
		p := &g[i]
		trigger, triggered := g.find(func(q part) bool { return slices.Contains(q.list("Triggers"), p.id) })
		switch {
		case triggered && trigger.accepts:
			p.role = roleConnection
		case triggered && trigger.is(".socket"):
			p.role = roleServed
		case triggered:
			p.role = roleJob
		case p.enabled() && slices.ContainsFunc(p.list("WantedBy", "RequiredBy"), func(user string) bool { return !g.has(user) }):
			// The boot would start it, but for its permit.
			p.role = roleWanted
		}
	}
	for grown := true; grown; {
		grown = false
		for i := range g {
			p := &g[i]
			if p.role == roleAttached && g.starts(p.id) {
				p.role = roleWanted
				grown = true
			}
		}
	}
	return g
}

// starts reports whether the group's start makes systemd start a unit.
func (g group) starts(unit string) bool {
	return slices.ContainsFunc(g, func(p part) bool {
		return (p.role == roleNamed || p.role == roleWanted) && slices.Contains(p.list(startsToo...), unit)
	})
}

// staysUp reports whether the service has failed if this part is not active.
func (p part) staysUp() bool { return p.role == roleNamed || p.role == roleWanted && !p.endsByItself() }

// about makes a reason that is about the part into one about its service.
func (p part) about(reason string) string {
	if p.role == roleNamed {
		return reason
	}
	return "lost its part " + p.name + ", which " + reason
}
