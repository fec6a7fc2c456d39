package config

import (
	"slices"
	"strings"

	"smd/internal/config/yamlfile"
	"smd/internal/text/say"
)

// allowedNodes reads a list of controllers. It is nil if the key is left out.
func (r *reader) allowedNodes(v yamlfile.Value) (names []string) {
	items := v.OneOrMore(MaxNodes)
	if v.IsList() && len(items) == 0 {
		v.Errorf("nodes must name at least one controller; leave it out to allow all")
	}
	for _, item := range items {
		name := item.Name()
		switch node, known := r.cfg.Node(name); {
		case name == "":
		case !known:
			item.Errorf("there is no node %s%s", say.Quote(name), r.suggest(name, r.cfg.Controllers()))
		case node.Witness:
			item.Errorf("%s is a witness, which runs no service", name)
		case slices.Contains(names, name):
			item.Errorf("%s is in nodes twice", say.Quote(name))
		default:
			names = append(names, name)
		}
	}
	return names
}

// groupNodes returns the controllers that may run a group's services, or nil for all.
func (r *reader) groupNodes(g Group, v yamlfile.Value) []string {
	if g.Mode == AllActive {
		return r.allowedNodes(v)
	}
	if v.Set() {
		v.Errorf("an active-standby group moves with its domain; set nodes on the domain %s instead", g.Domain)
	}
	d, _ := r.cfg.Domain(g.Domain)
	return d.Nodes
}

// among returns the controllers that a list of nodes allows.
func (r *reader) among(allowed []string) []Node {
	return slices.DeleteFunc(slices.Clone(r.controllers), func(n Node) bool { return !allows(allowed, n.Name) })
}

// only asks per-node values of the allowed controllers alone, until the result is called.
func (r *reader) only(allowed []string) (restore func()) {
	all := r.controllers
	r.controllers = r.among(allowed)
	return func() { r.controllers = all }
}

// resolveApart makes each apart_from hold both ways.
func (r *reader) resolveApart() {
	names := r.cfg.DomainNames()
	apart := map[[2]string]bool{}
	for _, e := range r.apart {
		switch {
		case e.from == e.to:
			r.file.Errorf(e.line, "the domain %s cannot be apart from itself", e.from)
		case !slices.Contains(names, e.to):
			r.file.Errorf(e.line, "apart_from names %s, but there is no such domain%s", say.Quote(e.to), r.suggest(e.to, names))
		default:
			apart[[2]string{e.from, e.to}] = true
			apart[[2]string{e.to, e.from}] = true
		}
	}
	if len(apart) == 0 {
		return
	}
	for i := range r.cfg.Domains {
		d := &r.cfg.Domains[i]
		for _, other := range names {
			if apart[[2]string{d.Name, other}] {
				d.ApartFrom = append(d.ApartFrom, other)
			}
		}
		if len(d.ApartFrom) > MaxApart {
			r.file.Errorf(r.declared[declaration{"domain", d.Name}], "%s is apart from more than the limit of %d domains", d.Name, MaxApart)
		}
	}
}

// checkNeededNodes refuses a service that may run where something that it needs does not.
func (r *reader) checkNeededNodes() {
	confined := map[string]*Service{}
	for s := range r.cfg.Services() {
		if s.Nodes != nil {
			confined[s.Name] = s
		}
	}
	for s := range r.cfg.Services() {
		for _, name := range s.Needs {
			need := confined[name]
			if need == nil {
				continue
			}
			without := slices.DeleteFunc(r.cfg.NodesFor(s), need.AllowedOn)
			owner := "domain " + s.Domain
			if s.Domain == "" {
				owner = "group " + s.Group
			}
			if len(without) > 0 {
				r.file.Errorf(r.declared[declaration{"service", s.Name}], "%s needs %s, which does not run on %s; give the %s only nodes from [%s]",
					s.Name, name, strings.Join(without, " or "), owner, strings.Join(need.Nodes, ", "))
			}
		}
	}
}

// checkRoom refuses domains that cannot all be apart, even with every controller up.
func (r *reader) checkRoom() {
	const patience = 200_000
	for _, group := range r.cfg.apartGroups() {
		choices := map[string][]string{}
		var names []string
		for _, d := range group {
			choices[d.Name] = r.cfg.NodesOf(d)
			names = append(names, d.Name)
		}
		if !Fit(group, choices, patience) {
			r.file.Errorf(r.declared[declaration{"domain", group[0].Name}],
				"the domains %s cannot all run at once, as their nodes are too few to keep them apart; allow more nodes, or shorten apart_from", strings.Join(names, ", "))
		}
	}
}
