package smtools

import (
	"maps"
	"strings"

	"smd/internal/config"
	"smd/internal/config/edit"
)

// draft is a config's text while one service is changed in it. The first error ends the work.
type draft struct {
	site
	source, service string
	err             error
	// vars holds those of each node that has been looked at.
	vars map[string]map[string]string
}

func set[T edit.Value](d *draft, at edit.Path, key string, value T) {
	if d.err == nil {
		d.source, d.err = edit.Set(d.source, at, key, value)
	}
}

// own returns the text that gives a setting a value on this node, and leaves it as it is on the others.
//
// SM has a database on each controller, so Puppet may give each another interface, or change
// the standby first. Without this, the standby's boot would change what the active runs.
func (d *draft) own(setting, written, value string) string {
	if d.node == "" || strings.Contains(value, "${node.") {
		return value
	}
	if d.valueOn(d.node, written) == value {
		return written
	}
	values := map[string]string{}
	agreed := true
	for _, node := range d.controllers {
		values[node] = value
		if node != d.node {
			values[node] = d.valueOn(node, written)
		}
		agreed = agreed && values[node] == value
	}
	name := d.service + "." + setting
	for _, node := range d.controllers {
		vars := maps.Clone(d.varsOf(node))
		vars[name] = values[node]
		if agreed {
			delete(vars, name)
		}
		if !maps.Equal(vars, d.varsOf(node)) {
			d.vars[node] = vars
			set(d, edit.Node(node), "vars", vars)
		}
	}
	if agreed {
		return value
	}
	return "${node." + name + "}"
}

func (d *draft) valueOn(node, written string) string {
	if !strings.Contains(written, "${node.") {
		return written
	}
	value, _ := config.Node{Name: node, Vars: d.varsOf(node)}.Expand(written)
	return value
}

func (d *draft) varsOf(node string) map[string]string {
	if d.vars == nil {
		d.vars = map[string]map[string]string{}
	}
	if d.vars[node] == nil {
		// Vars that are shared through an anchor read as too few, and the check of the result then refuses the change.
		d.vars[node], _ = edit.Texts(d.source, edit.Node(node, "vars"))
	}
	return d.vars[node]
}
