package config

import (
	"fmt"
	"path"
	"regexp"
	"slices"
)

var (
	// shellVariable is in capitals, since many programs have variables of their own in lower case.
	shellVariable = regexp.MustCompile(`\$[A-Z_][A-Z0-9_]*\b|\$\{[A-Z_][A-Z0-9_]*\}`)
	// interpreters expand what follows them, or give "$" a meaning of their own.
	interpreters = regexp.MustCompile(`^((a|ba|da|k|z|fi)?sh|su|runuser|ssh|flock|[gmn]?awk|perl[\d.]*|php[\d.]*|envsubst)$`)
)

// variableWarnings names the commands that seem to count on a shell, or on systemd, to fill in a variable.
func (c *Config) variableWarnings() (warnings []string) {
	check := func(owner string, commands ...[]string) {
		for _, command := range commands {
			if variable := unexpanded(command); variable != "" {
				warnings = append(warnings, fmt.Sprintf(`%s gets %s as that very text, since no shell runs its command; write [/bin/sh, -c, "exec PROGRAM %[2]s"]`, owner, variable))
			}
		}
	}
	for s := range c.Services() {
		if s.Exec != nil {
			check(s.Name, s.Exec.Command)
		}
		if s.Replica != nil {
			check("a replica command of "+s.Name, s.Replica.Promote, s.Replica.Follow, s.Replica.Position)
		}
		for _, health := range s.Health {
			check("a check of "+s.Name, health.Exec)
		}
	}
	for _, d := range c.Domains {
		for _, health := range d.Checks {
			check("a check of the domain "+d.Name, health.Exec)
		}
	}
	for _, h := range c.Hooks {
		check("the hook "+h.Name, h.Command)
	}
	return warnings
}

// unexpanded returns the first variable of a command that no interpreter comes before.
func unexpanded(command []string) string {
	if at := slices.IndexFunc(command, func(word string) bool { return interpreters.MatchString(path.Base(word)) }); at >= 0 {
		command = command[:at]
	}
	for _, word := range command {
		if variable := shellVariable.FindString(word); variable != "" {
			return variable
		}
	}
	return ""
}
