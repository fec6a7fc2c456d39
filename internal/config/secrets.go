package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
)

var secretName = regexp.MustCompile(`(?i)(^|[_.-]|pg)(passw(or)?d|secret|token|passphrase|authorization|x-api-key)$`)

// LooksSecret reports whether a parameter's or a variable's name suggests that its value is a secret.
func LooksSecret(name string) bool { return secretName.MatchString(name) }

// secretWarnings names the values that belong in a file, since the config itself is stored and backed up.
func (c *Config) secretWarnings() (warnings []string) {
	check := func(owner string, values map[string]string, instead string) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if LooksSecret(name) && values[name] != "" {
				warnings = append(warnings, fmt.Sprintf("%s of %s looks like a secret, and the config is stored and backed up as written; use %s", name, owner, instead))
			}
		}
	}
	for _, n := range c.Nodes {
		if n.Fence != nil {
			check(n.Name, n.Fence.Params, "param_files")
		}
	}
	for s := range c.Services() {
		_, block := s.Driver()
		values, instead := block.inlineValues()
		check(s.Name, values, instead)
		for _, c := range s.Health {
			check(s.Name, c.Headers, "header_files")
		}
	}
	for _, d := range c.Domains {
		for _, c := range d.Checks {
			check("the domain "+d.Name, c.Headers, "header_files")
		}
	}
	return warnings
}
