package config

import (
	"maps"
	"slices"
	"strings"

	"smd/internal/config/yamlfile"
	"smd/internal/text/say"
)

const (
	varPrefix = "${node."
	// MaxVar bounds one per-node value, in bytes.
	MaxVar = 1024
	// maxExpanded bounds the texts that use per-node values, summed over the nodes.
	maxExpanded = 32 << 20
)

func readVars(v yamlfile.Value) map[string]string {
	return readTable(v, parameterName, func(e yamlfile.Value, _ string, _ rule) string {
		text := e.Text("")
		switch {
		case e.Key() == "name":
			e.Errorf("${node.name} is always the node's name; call this value something else")
		case len(text) > MaxVar:
			e.Errorf("%s is longer than the limit of %d bytes", say.Quote(e.Key()), MaxVar)
			return ""
		case strings.Contains(text, varPrefix):
			e.Errorf("a value in vars cannot refer to another")
		}
		return text
	}, nil)
}

// Expand fills in ${node.NAME}. It stops at the first reference that the node
// has no value for, and returns that too.
func (n Node) Expand(s string) (expanded, missing string) {
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(s, varPrefix)
		if !found {
			return b.String() + s, ""
		}
		name, after, closed := strings.Cut(rest, "}")
		value, ok := n.Vars[name]
		if name == "name" {
			value = n.Name
			ok = true
		}
		if !closed {
			return b.String() + s, varPrefix + name
		}
		if !ok {
			return b.String() + s, varPrefix + name + "}"
		}
		b.WriteString(before)
		b.WriteString(value)
		s = after
	}
}

// text reads a value that may use per-node values. It must pass the rule on
// every controller, and is returned as written.
func (r *reader) text(v yamlfile.Value, def string, valid rule) string {
	return r.textOn(r.controllers, v, def, valid)
}

// own reads a value in a node's own settings, and fills in that node's values.
func (r *reader) own(n Node, v yamlfile.Value, def string, valid rule) string {
	text := r.textOn([]Node{n}, v, def, valid)
	if r.expanded <= maxExpanded {
		text, _ = n.Expand(text)
	}
	return text
}

func (r *reader) textOn(nodes []Node, v yamlfile.Value, def string, valid rule) string {
	text := v.Text(def)
	if !v.IsText() {
		return def
	}
	if !strings.Contains(text, varPrefix) {
		apply(valid, v, text, "")
		return text
	}
	for _, n := range nodes {
		if r.expanded > maxExpanded {
			break
		}
		expanded, missing := n.Expand(text)
		r.expanded += len(expanded)
		if r.expanded > maxExpanded {
			v.Errorf("with the per-node values filled in, the config is larger than the limit of %d MiB", maxExpanded>>20)
		} else if missing != "" {
			r.missingVar(v, n, missing)
		} else {
			apply(valid, v, expanded, " on "+n.Name)
		}
	}
	return text
}

func (r *reader) missingVar(v yamlfile.Value, n Node, reference string) {
	name, closed := strings.CutSuffix(strings.TrimPrefix(reference, varPrefix), "}")
	if !closed {
		v.Errorf(`%s lacks its closing "}"; inside [] or {}, put quotes around the value`, say.Quote(reference))
		return
	}
	hint := r.suggest(name, append(slices.Sorted(maps.Keys(n.Vars)), "name"))
	v.Errorf("the node %s has no %s in its vars%s", n.Name, say.Quote(name), hint)
}

func apply(valid rule, v yamlfile.Value, text, where string) {
	if valid == nil {
		return
	}
	if want := valid(text); want != "" {
		v.Errorf("%s must be %s, but is %s%s", v.Key(), want, say.Quote(withoutPassword(text)), where)
	}
}

// withoutPassword hides the credentials in what may be a URL, even a broken one.
func withoutPassword(s string) string {
	scheme, rest, isURL := strings.Cut(s, "://")
	if at := strings.LastIndex(rest, "@"); isURL && at >= 0 {
		return scheme + "://***" + rest[at:]
	}
	return s
}

// ForNode returns the config with the node's values in place of ${node.NAME}.
// It may be called on its own result, for another node. A reference that the
// node has no value for, as can happen on a witness, stays as it is.
func (c *Config) ForNode(name string) *Config {
	c = c.asWritten()
	node, _ := c.Node(name)
	node.Name = name
	x := expander{node}
	out := *c
	out.written = c
	out.Domains = each(c.Domains, func(d Domain) Domain { d.Checks = each(d.Checks, x.check); return d })
	out.Groups = each(c.Groups, func(g Group) Group { g.Services = each(g.Services, x.service); return g })
	out.Hooks = each(c.Hooks, func(h Hook) Hook { h.Command = each(h.Command, x.text); return h })
	out.Etcd = edited(c.Etcd, func(e *Etcd) { e.Endpoints = each(e.Endpoints, x.text); x.auth(&e.EtcdAuth) })
	out.Kubernetes = edited(c.Kubernetes, func(k *Kubernetes) { x.fill(&k.Kubeconfig, &k.NodeName) })
	out.Readiness = x.readiness(c.Readiness)
	out.StarlingX = edited(c.StarlingX, x.starlingX)
	return &out
}

func (c *Config) asWritten() *Config {
	if c.written != nil {
		return c.written
	}
	return c
}

type expander struct{ node Node }

func (x expander) text(s string) string {
	s, _ = x.node.Expand(s)
	return s
}

func (x expander) fill(fields ...*string) {
	for _, f := range fields {
		*f = x.text(*f)
	}
}

func (x expander) table(in map[string]string) map[string]string {
	out := maps.Clone(in)
	for k, v := range out {
		out[k] = x.text(v)
	}
	return out
}

func (x expander) auth(a *EtcdAuth) {
	x.fill(&a.CAFile, &a.CertFile, &a.KeyFile, &a.User, &a.PasswordFile)
}

func (x expander) check(c Check) Check {
	x.fill(&c.HTTP, &c.TCP, &c.Link, &c.Gateway)
	c.Headers = x.table(c.Headers)
	c.HeaderFiles = x.table(c.HeaderFiles)
	c.Exec = each(c.Exec, x.text)
	c.Etcd = edited(c.Etcd, func(e *EtcdCheck) { x.fill(&e.Endpoint); x.auth(&e.EtcdAuth) })
	c.Rollout = edited(c.Rollout, func(w *RolloutCheck) { x.fill(&w.Workload, &w.Namespace) })
	return c
}

func (x expander) service(s Service) Service {
	s.Health = each(s.Health, x.check)
	s.Replica = edited(s.Replica, x.replica)
	for _, kind := range driverKinds {
		kind.expand(x, &s)
	}
	return s
}

// each returns a copy of items with f applied. Nil stays nil.
func each[T any](items []T, f func(T) T) []T {
	out := slices.Clone(items)
	for i := range out {
		out[i] = f(out[i])
	}
	return out
}

// edited returns a copy of *p with edit applied. Nil stays nil.
func edited[T any](p *T, edit func(*T)) *T {
	if p == nil {
		return nil
	}
	copied := *p
	edit(&copied)
	return &copied
}
