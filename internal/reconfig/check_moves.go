package reconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/swact"
)

// placements maps a service's name, and each resource that it has on some node, to the services that have it.
type placements struct {
	config     *config.Config
	byName     serviceMap
	byResource map[string][]*config.Service
	resources  map[string][]string // by name
}

func placementsOf(cfg *config.Config) placements {
	p := placements{config: cfg, byName: servicesByName(cfg), byResource: map[string][]*config.Service{}, resources: map[string][]string{}}
	for _, node := range cfg.Controllers() {
		for s := range cfg.ForNode(node).Services() {
			for _, resource := range s.Resources() {
				if s.AllowedOn(node) && !slices.Contains(p.resources[s.Name], resource) {
					p.resources[s.Name] = append(p.resources[s.Name], resource)
					p.byResource[resource] = append(p.byResource[resource], p.byName[s.Name])
				}
			}
		}
	}
	return p
}

// has reports whether a service of another config is here too, as the same thing in the same domain.
func (p placements) has(s *config.Service, other placements) bool {
	here := p.byName[s.Name]
	return here != nil && here.Domain == s.Domain && here.Promotable() == s.Promotable() && slices.Equal(p.resources[s.Name], other.resources[s.Name])
}

// predecessors returns the services here that next has dropped, and that its service s may be by name or by resource.
func (p placements) predecessors(s *config.Service, next placements) []*config.Service {
	found := []*config.Service{p.byName[s.Name]}
	for _, resource := range next.resources[s.Name] {
		found = append(found, p.byResource[resource]...)
	}
	return slices.DeleteFunc(found, func(was *config.Service) bool { return was == nil || next.has(was, p) })
}

// confines reports whether s may not run beside its predecessor, which needs no lease. Only a copy may run beside a copy.
func confines(was, s *config.Service) bool {
	return was.NeedsNoLease() && s.Domain != "" && (was.Domain == "" || !s.Promotable())
}

// checkMoves refuses to give a domain something that may still run outside it.
// Only within one domain does a stop on one node come before a start on another.
func (c Cluster) checkMoves(next *config.Config) error {
	before := placementsOf(c.Config)
	after := placementsOf(next)
	var added []*config.Service
	for s := range next.Services() {
		if s.Domain == "" || before.has(s, after) {
			continue
		}
		added = append(added, s)
		for _, was := range before.predecessors(s, after) {
			if was.Domain != s.Domain {
				return state.Refuse(state.NotNow, "%s would start in domain %s while %s may still run on another node as part of group %s; "+
					"remove it in one change, and add it in the next", s.Name, s.Domain, was.Name, was.Group)
			}
			if confines(was, s) {
				return state.Refuse(state.NotNow, "%s would be for the active alone while a copy of %s may still run on another node; "+
					"remove it in one change, and add it in the next", s.Name, was.Name)
			}
		}
		if node := c.nodeStillRunning(s.Name, c.View.Active(s.Domain), s); before.byName[s.Name] == nil && node != "" {
			return state.Refuse(state.NotNow, "%s is still on %s from an earlier config; %s", s.Name, node, c.wayOn(node))
		}
	}
	if len(added) == 0 {
		return nil
	}
	if node := c.oldController(); node != "" {
		return state.Refuse(state.NotNow, "%s would start in domain %s while the %s of before the recovery may still run it, under a config that this cluster never had; "+
			"once that machine is off, say so with 'smd node confirm-down %[3]s'", added[0].Name, added[0].Domain, node)
	}
	return c.checkEarlierConfigs(added, after)
}

// oldController names a node that a recovery or a restore still waits for.
func (c Cluster) oldController() string {
	for name, record := range c.View.Domains.All() {
		// Only they write a holder without a session.
		if record.Holder != "" && record.Session == 0 && !c.View.KnownOff(name) {
			return record.Holder
		}
	}
	for _, l := range c.View.Leftovers.All() {
		if l.OfOldCluster {
			return l.Node
		}
	}
	return ""
}

// checkEarlierConfigs refuses a service while some node may still run the same thing under an earlier config.
func (c Cluster) checkEarlierConfigs(added []*config.Service, after placements) error {
	known := servicesByName(c.Config)
	oldest := c.View.Configs.Value(state.Current).Version
	for version, cfg := range parsedHistory(c.View) {
		if version >= oldest {
			continue
		}
		oldest = version
		past := placementsOf(cfg)
		maps.Copy(known, past.byName)
		for _, s := range added {
			for _, was := range past.predecessors(s, after) {
				if err := c.checkEnded(s, was, version); err != nil {
					return err
				}
			}
		}
	}
	// One that tolerates no copies stands for them all.
	plain := slices.IndexFunc(added, func(s *config.Service) bool { return !s.Promotable() })
	return c.checkForgotten(added[max(plain, 0)], oldest, known)
}

// checkEnded refuses s unless its predecessor, which a version of the config had, has ended on every node.
func (c Cluster) checkEnded(s, was *config.Service, version uint64) error {
	// Within one domain, the active stops the old one before it starts the new or hands over.
	node := c.nodeStillRunning(was.Name, c.View.Active(s.Domain), s)
	if was.Domain != s.Domain {
		node = cmp.Or(c.nodeBehind(was.Domain, version), c.nodeStillRunning(was.Name, "", s))
	}
	if confines(was, s) {
		node = cmp.Or(node, c.nodeBehind("", version))
	}
	if node == "" {
		return nil
	}
	return state.Refuse(state.NotNow, "%s would start in domain %s while %s, which may be the same thing, may still run on %s under version %d of the config; %s",
		s.Name, s.Domain, was.Name, node, version, c.wayOn(node))
}

// checkForgotten refuses s while a node may run something of a config that is no longer kept, since that could be anything.
func (c Cluster) checkForgotten(s *config.Service, oldest uint64, known serviceMap) error {
	var node string
	for domain := range c.View.Domains.All() {
		behind := c.nodeBehind(domain, oldest-1)
		if report, reported := c.View.Reports.Get(behind); reported && report.Config < oldest && domain != s.Domain {
			node = behind
		}
	}
	for key, r := range c.View.Services.All() {
		if _, name, _ := strings.Cut(key, "/"); known[name] == nil || r.Turn.Outdated != 0 && r.Turn.Outdated < oldest {
			node = cmp.Or(node, c.nodeStillRunning(name, "", s))
		}
	}
	if node == "" {
		return nil
	}
	return state.Refuse(state.NotNow, "%s would start in domain %s while %s may still run the same thing under a config that is no longer kept; %s",
		s.Name, s.Domain, node, c.wayOn(node))
}

func (c Cluster) wayOn(node string) string {
	if c.View.Online(node) {
		return "add it once it has stopped there"
	}
	if _, member := c.Config.Node(node); !member {
		return "once that machine is off, say so with 'smd node confirm-down " + node + "'"
	}
	return "add it once " + node + " is back, or if it is off, say so with 'smd node confirm-down " + node + "'"
}

// nodeBehind names a node that may run a domain's services as a version of the config had them, whatever
// its reports say. The domain "" stands for the all-active services and the copies, which go on without a lease.
func (c Cluster) nodeBehind(domain string, version uint64) string {
	for _, node := range c.Config.Controllers() {
		report, reported := c.View.Reports.Get(node)
		switch online := c.View.Online(node); {
		case !reported:
		case c.View.Sessions.Rev(node) != 0 && report.Config <= version:
			return node // even a standby, since it may yet take over, and the guard of a node whose daemon is away
		case !online && domain == "" && !c.View.StillOff(node):
			return node
		}
	}
	spec, _ := c.Config.Domain(domain)
	spec.Name = domain
	if o, lost := (swact.Cluster{Config: c.Config, View: c.View, Now: c.Now, Domain: spec}).Obstacle(); lost {
		return o.Node
	}
	return c.InDoubt[domain]
}

// nodeStillRunning names a live node, or one that fell silent, that still runs a service as an earlier config had it, and so is in the way of s.
func (c Cluster) nodeStillRunning(service, except string, s *config.Service) string {
	_, configured := c.Config.Service(service)
	for node := range c.View.Sessions.All() {
		r, reported := c.View.Services.Get(state.OnNode(node, service))
		idle := r.State == state.Disabled || r.State == state.EnabledStandby && s.Promotable()
		// A service of that name that runs and is meant to is the present config's, unless it awaits its turn to change.
		present := configured && r.Turn.Outdated == 0 && r.State != state.Disabling && r.State != state.EnabledGoStandby
		if reported && !idle && !present && node != except {
			return node
		}
	}
	for key := range c.View.Services.All() {
		node, name, _ := strings.Cut(key, "/")
		if c.View.Sessions.Rev(node) == 0 && name == service && c.outlivesLease(key, s) {
			return node
		}
	}
	return ""
}

// outlivesLease reports whether the service under a key may run on without a lease, and is in the way of s then.
func (c Cluster) outlivesLease(key string, s *config.Service) bool {
	return c.View.MayOutliveLease(key) && (c.View.Services.Value(key).AllActive || !s.Promotable())
}

// MovedIntoDomain names a service that next gives to a domain, and that may be something that old had outside it or as a copy.
func MovedIntoDomain(old, next *config.Config) (service string, found bool) {
	before, after := placementsOf(old), placementsOf(next)
	for s := range next.Services() {
		if s.Domain != "" && slices.ContainsFunc(before.predecessors(s, after), func(was *config.Service) bool { return was.Domain != s.Domain || confines(was, s) }) {
			return s.Name, true
		}
	}
	return "", false
}
