package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnEtcdTheLeaseOutlastsAnElection(t *testing.T) {
	for timing, want := range map[string]string{
		"default":                      "8s []",
		"wan":                          "10s []",
		"{prefer_previous: 1s}":        "8s []",
		"{lease: 9s}":                  "9s []",
		"{lease: 5s}":                  "8s [the lease is 8s and not 5s",
		"{lease: 2s, margin: 20ms}":    "8s [the lease is 8s and not 2s",
		"{lease: 9s, renew: 2500ms}":   "10s [the lease is 10s and not 9s",
		"{lease: 3s, election: 300ms}": "3s []",
		"{lease: 5s, election: 1s}":    "must be at least 7.125s",
		"{lease: 2500ms}":              "must be whole seconds",
		"fast":                         "must be whole seconds",
	} {
		cfg, err := Parse("test", []byte("cluster: c\nnodes: [{name: a}]\ngroups: []\netcd: {endpoints: [\"http://127.0.0.1:2379\"]}\ntiming: "+timing+"\n"))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(cfg.Timing.Lease, " ", cfg.Warnings())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", timing, got, want)
		}
	}
}

func TestUnsafeTimingsAreRefused(t *testing.T) {
	for _, timing := range []string{"default", "fast", "wan", "{lease: 100ms}", "{lease: 10m}", "{lease: 1650ms, renew: 250ms, margin: 200ms, election: 200ms}"} {
		parse(t, threeNodes+"timing: "+timing)
	}
	const etcd = "\netcd: {endpoints: 'h:2379'}"
	for timing, want := range map[string]string{
		"{lease: 1649ms, renew: 250ms, margin: 200ms, election: 200ms}": "must be at least 1.65s",
		"{renew: 2s}":             "an election could stop the services",
		"{margin: 0s}":            "margin is 0s, but must be at least 20ms",
		"fast" + etcd:             "whole seconds, and at least 2s",
		"{lease: 2500ms}" + etcd:  "whole seconds",
		"{lease: 9999999999999h}": "must be a duration",
		"{election: 2000000h}":    "must be at most 1h",
		"fats":                    `did you mean "fast"`,
	} {
		refused(t, threeNodes+"timing: "+timing, want)
	}
}
