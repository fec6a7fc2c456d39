package reconfig

import (
	"slices"

	"smd/internal/config"
	"smd/internal/state"
)

// Placed is the Placement of a running cluster.
func Placed(cfg *config.Config, v *state.View) Placement {
	online := slices.DeleteFunc(cfg.Controllers(), func(node string) bool {
		return v.Sessions.Rev(node) == 0 || v.Locks.Value(node).Evict
	})
	return func(s *config.Service) []string {
		active := v.Active(s.Domain)
		_, known := cfg.Domain(s.Domain)
		online := slices.DeleteFunc(slices.Clone(online), func(node string) bool { return !s.AllowedOn(node) || v.StoppedBy(node, s.Name) != "" })
		switch {
		case v.StoppedBy(active, s.Name) != "":
			return nil
		case s.NeedsNoLease():
			return online
		case active != "":
			return []string{active}
		case !known:
			return online[:min(1, len(online))]
		}
		return nil
	}
}

// serviceMap is a config's services by name.
type serviceMap map[string]*config.Service

func servicesByName(cfg *config.Config) serviceMap {
	r := serviceMap{}
	for s := range cfg.Services() {
		r[s.Name] = s
	}
	return r
}

// effect is what a change does to one service, over all controllers.
type effect struct {
	// keys lists the config keys that changed.
	keys []string
	// restarts lists the nodes on which it restarts.
	restarts []string
	// cause names the service that it needs and that takes it down, if one does.
	cause string
}

func serviceSteps(old, next *config.Config, where Placement) (steps []Step) {
	before := servicesByName(old)
	after := servicesByName(next)
	effects := map[string]*effect{}
	for _, node := range next.Controllers() {
		if slices.Contains(old.Controllers(), node) {
			compareOn(node, servicesByName(old.ForNode(node)), next.ForNode(node), where, effects)
		}
	}
	for s := range old.Services() {
		if after[s.Name] == nil {
			steps = append(steps, serviceStep(Stop, Remove, s.Name, where(s), "it is no longer in the config"))
		}
	}
	for s := range next.Services() {
		switch e := effects[s.Name]; {
		case before[s.Name] == nil:
			steps = append(steps, serviceStep(Start, Add, s.Name, where(s), "it is new"))
		case e != nil && e.cause != "":
			steps = append(steps, serviceStep(Restart, Update, s.Name, e.restarts, "it needs "+e.cause))
		case e != nil:
			steps = append(steps, serviceStep(Restart, Update, s.Name, e.restarts, changed(e.keys)))
		}
		if was := before[s.Name]; was != nil && s.NeedsNoLease() {
			steps = append(steps, nodeListSteps(was, s, where)...)
		}
	}
	return steps
}

// nodeListSteps says where a service that runs on each of its nodes stops and starts, as their list changes.
func nodeListSteps(was, s *config.Service, where Placement) (steps []Step) {
	if lost := slices.DeleteFunc(where(was), s.AllowedOn); len(lost) > 0 {
		steps = append(steps, serviceStep(Stop, Update, s.Name, lost, "nodes changed"))
	}
	if gained := slices.DeleteFunc(where(s), was.AllowedOn); len(gained) > 0 {
		steps = append(steps, serviceStep(Start, Update, s.Name, gained, "nodes changed"))
	}
	if steps == nil && !slices.Equal(was.Nodes, s.Nodes) && s.Domain == "" {
		steps = append(steps, serviceStep(Update, Update, s.Name, nil, "nodes changed"))
	}
	return steps
}

// serviceStep makes a step for a service. If the service runs on no node, the action is
// ifNowhere.
func serviceStep(action, ifNowhere Action, name string, nodes []string, reason string) Step {
	if len(nodes) == 0 {
		action = ifNowhere
	}
	return Step{Action: action, Kind: KindService, Name: name, Nodes: nodes, Reason: reason}
}

// compareOn adds what happens on one controller. A service goes down with anything that it needs.
func compareOn(node string, before serviceMap, next *config.Config, where Placement, effects map[string]*effect) {
	after := servicesByName(next)
	down := map[string]bool{}
	note := func(name string) *effect {
		if effects[name] == nil {
			effects[name] = &effect{}
		}
		return effects[name]
	}
	var goesDown func(name string) bool
	goesDown = func(name string) bool {
		was := before[name]
		s := after[name]
		if known, seen := down[name]; seen || was == nil {
			return known || was == nil
		}
		keys := serviceKeys(was, s)
		if len(keys) > 0 {
			note(name).keys = keys
		}
		own := len(keys) > 0 && was.Fingerprint() != s.Fingerprint()
		need := slices.IndexFunc(s.Needs, goesDown)
		down[name] = own || need >= 0
		if down[name] && slices.Contains(where(was), node) {
			e := note(name)
			e.restarts = append(e.restarts, node)
			if !own {
				e.cause = s.Needs[need]
			}
		}
		return down[name]
	}
	for s := range next.Services() {
		if was := before[s.Name]; s.AllowedOn(node) && (was == nil || was.AllowedOn(node)) {
			goesDown(s.Name)
		}
	}
}

func serviceKeys(a, b *config.Service) []string {
	kindA, blockA := a.Driver()
	kindB, blockB := b.Driver()
	return differing(
		field{"group", a.Group, b.Group}, field{"domain", a.Domain, b.Domain}, field{"impact", a.Impact, b.Impact},
		field{kindA, kindA, kindB}, field{kindB, blockA, blockB},
		field{"needs", a.Needs, b.Needs}, field{"after", a.After, b.After},
		field{"start_after", a.StartAfter, b.StartAfter}, field{"stop_after", a.StopAfter, b.StopAfter},
		field{"start_timeout", a.StartTimeout, b.StartTimeout}, field{"stop_timeout", a.StopTimeout, b.StopTimeout},
		field{"health", a.Health, b.Health}, field{"restart", a.Restart, b.Restart}, field{"replica", a.Replica, b.Replica},
	)
}

// Unproven lists the services that a node has yet to show that it can run:
// those that next gives it and old does not, or gives it differently.
func Unproven(old, next *config.Config, node string) (list []*config.Service) {
	if !slices.Contains(next.Controllers(), node) {
		return nil
	}
	var before serviceMap
	if old != nil && slices.Contains(old.Controllers(), node) {
		before = servicesByName(old.ForNode(node))
	}
	for s := range next.ForNode(node).Services() {
		if !s.AllowedOn(node) {
			continue
		}
		if was := before[s.Name]; was == nil || !was.AllowedOn(node) || slices.Contains(serviceKeys(was, s), "health") || was.Fingerprint() != s.Fingerprint() {
			list = append(list, s)
		}
	}
	return list
}
