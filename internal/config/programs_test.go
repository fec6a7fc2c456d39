package config

import (
	"strings"
	"testing"
)

func TestAVariableThatNothingExpandsIsAWarning(t *testing.T) {
	for command, warned := range map[string]bool{
		`[/bin/app, $OPTS]`: true, `[/bin/app, "--port=${PORT}"]`: true, `[env, A=$HOME, sh, -c, x]`: true,
		`[/bin/sh, -c, "exec app $OPTS"]`: false, `[nice, bash, -ec, "app $OPTS"]`: false,
		`[nginx, -g, "set $host"]`: false, `[grep, "^a$"]`: false, `[app, "${node.name}"]`: false,
	} {
		warnings := parse(t, withServices("{name: s, exec: {command: "+command+"}}")).Warnings()
		if got := strings.Contains(strings.Join(warnings, ""), "no shell runs"); got != warned {
			t.Errorf("%s: got %q", command, warnings)
		}
	}
}

func TestSizesHaveUnits(t *testing.T) {
	for text, want := range map[string]int64{"2GiB": 2 << 30, "2G": 2 << 30, "2Gi": 2 << 30, "1.5 MiB": 3 << 19, "500MB": 500e6} {
		s, _ := parse(t, withServices("{name: s, exec: {command: [x], limits: {memory: "+text+"}}}")).Service("s")
		if got := s.Exec.Limits.Memory; got != want {
			t.Errorf("%s is %d", text, got)
		}
	}
}

func TestTheKeysOfProgramsRefuseWhatCannotWork(t *testing.T) {
	for service, want := range map[string]string{
		"exec: {command: [x], limits: {memory: 512}}":                              "a size with a unit",
		"exec: {command: [x], limits: {memory: 1K}}":                               "must be from 1MiB",
		"exec: {command: [x], limits: {memory: 9999T}}":                            "must be from 1MiB",
		"exec: {command: [x], umask: 27}":                                          "three octal digits",
		"exec: {command: [x], umask: '027; id'}":                                   "three octal digits",
		"exec: {command: [x], reload_signal: KILL}":                                "HUP, USR1, USR2 or WINCH",
		"exec: {command: [x], env_file: -env}":                                     "an absolute path",
		"exec: {command: [x]}, health: [{tcp: 'h:1', headers: {A: b}}]":            "only for an http check",
		`exec: {command: [x]}, health: [{http: 'http://h', headers: {A: "b\nc"}}]`: "a single line",
		"ip: {address: 10.0.0.2/24, interface: e}, restart: {clean_exit_ok: true}": "only for an exec or systemd",
	} {
		refused(t, withServices("{name: s, "+service+"}"), want)
	}
}
