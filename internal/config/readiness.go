package config

import (
	"slices"

	"smd/internal/config/yamlfile"
)

// MaxReadinessFiles bounds each list of the readiness gate.
const MaxReadinessFiles = 16

// Readiness names the files that say whether a controller may run anything.
type Readiness struct {
	// Require must all exist, and none of Forbid may.
	Require, Forbid []string
}

// Gates reports whether there is any file to look at.
func (r Readiness) Gates() bool { return len(r.Require)+len(r.Forbid) > 0 }

// Equal reports whether both name the same files.
func (r Readiness) Equal(other Readiness) bool {
	return slices.Equal(r.Require, other.Require) && slices.Equal(r.Forbid, other.Forbid)
}

// ReadinessOf returns the files that gate one node. A witness runs nothing, and so has none.
func (c *Config) ReadinessOf(name string) Readiness {
	node, member := c.Node(name)
	if !member || node.Witness {
		return Readiness{}
	}
	return expander{node}.readiness(c.asWritten().Readiness)
}

func (x expander) readiness(r Readiness) Readiness {
	return Readiness{Require: each(r.Require, x.text), Forbid: each(r.Forbid, x.text)}
}

// readiness adds the operator's files to those of a preset.
func (r *reader) readiness(v yamlfile.Value, preset Readiness) Readiness {
	m := v.Map("readiness", "require", "forbid")
	files := func(key string, known []string) []string {
		for _, item := range m.Get(key).OneOrMore(MaxReadinessFiles) {
			known = append(known, r.text(item, "", absolutePath))
		}
		return known
	}
	gate := Readiness{Require: files("require", preset.Require), Forbid: files("forbid", preset.Forbid)}
	for _, file := range gate.Require {
		if file != "" && slices.Contains(gate.Forbid, file) {
			v.Errorf("%s is both required and forbidden, so no controller could ever run anything", file)
		}
	}
	return gate
}
