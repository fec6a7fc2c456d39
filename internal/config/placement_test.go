package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const fiveNodes = `cluster: c
nodes: [{name: a, address: 10.0.0.1, vars: {nic: eth0}}, {name: b, address: 10.0.0.2}, {name: c, address: 10.0.0.3}, {name: w, address: w, witness: true}, {name: x, address: x, witness: true}]
`

func TestRulesThatCannotBeMetAreRefused(t *testing.T) {
	const proxy = "{name: p, mode: all-active, nodes: [a], services: [{name: proxy, exec: {command: [p]}}]}"
	for text, want := range map[string]string{
		"domains: [{name: d, nodes: []}]":                                  "at least one controller",
		"domains: [{name: d, nodes: [aa]}]":                                `there is no node "aa"`,
		"domains: [{name: d, nodes: [w]}]":                                 "w is a witness",
		"domains: [{name: d, nodes: [a, a]}]":                              "twice",
		"domains: [{name: d, apart_from: d}]":                              "apart from itself",
		"domains: [{name: d, apart_from: [e]}]":                            "no such domain",
		"domains: [{name: d, failback: 1s, swact: {budget: 0}}]":           "raise it, or leave failback out",
		"domains: [{name: d, quorum: never}]":                              "optional",
		"domains: [{name: d, quorum: optional, apart_from: e}, {name: e}]": "nothing could keep it apart from e",
		"domains: [{name: d, quorum: optional}]\ngroups: [{name: g, domain: d, services: [{name: s, exec: {command: [s]}}]}]":                                             "s is no address",
		"domains: [{name: d, quorum: optional}]\ngroups: [{name: g, domain: d, services: [{name: s, ip: {address: 10.0.0.9/24, interface: e, ignore_conflicts: true}}]}]": "leave one of the two out",
		"groups: [{name: g, nodes: [a]}]":                                                                                                "set nodes on the domain controller",
		"domains: [{name: d, nodes: a, apart_from: e}, {name: e, nodes: a}]":                                                             "the domains d, e cannot all run at once",
		"domains: [{name: d, apart_from: [e, f, g]}, {name: e, apart_from: [f, g]}, {name: f, apart_from: g}, {name: g}]":                "cannot all run at once",
		"groups: [" + proxy + ", {name: g, services: [{name: s, exec: {command: [s]}, needs: [proxy]}]}]":                                "does not run on b or c; give the domain controller only nodes from [a]",
		`groups: [{name: g, services: [{name: s, ip: {address: [10.0.0.9/24, 10.0.0.2/24], interface: eth0}}]}]`:                         "10.0.0.2, which is that of the node b",
		`groups: [{name: g, services: [{name: s, ip: {address: 10.0.0.9/24, interface: eth0, routes: [{to: "::/0", via: 10.0.0.7}]}}]}]`: "the other IP version",
		`groups: [{name: g, services: [{name: s, ip: {address: 10.0.0.9/24, interface: eth0, routes: [{to: "::/0"}, {to: "::/0"}]}}]}]`:  "is already on line",
		`domains: [{name: d}]
groups: [{name: g, services: [{name: s, ip: {address: [10.0.0.8/24, 10.0.0.9/24], interface: eth0}}]},
  {name: h, domain: d, services: [{name: t, ip: {address: 10.0.0.9/32, interface: eth1}}]}]`: "is the same thing as s",
	} {
		refused(t, fiveNodes+text, want)
	}
}

func TestOnlyADomainsOwnNodesNeedItsValuesAndProtection(t *testing.T) {
	cfg := parse(t, fiveNodes+`
domains: [{name: d, nodes: [a], checks: [{link: "${node.nic}"}]}, {name: e, apart_from: [d]}, {name: f}]
groups: [{name: g, domain: d, services: [{name: s, lsb: {script: s, env: {NIC: "${node.nic}"}}}]}]`)
	summary := strings.Join(cfg.Summary(), "\n")
	for _, want := range []string{
		"d runs on a, apart from e, and tolerates no failure of its node",
		"e runs on any controller, apart from d, and tolerates the failure of 1 node",
		"f runs on any controller, and tolerates the failure of 2 nodes",
	} {
		if !strings.Contains(summary, want) {
			t.Errorf("%q is missing from:\n%s", want, summary)
		}
	}
}

func TestFitAgreesWithTryingEveryPlacement(t *testing.T) {
	nodes := []string{"a", "b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		domains := make([]Domain, rapid.IntRange(1, 5).Draw(t, "domains"))
		choices := map[string][]string{}
		for i := range domains {
			domains[i].Name = fmt.Sprint(i)
			choices[domains[i].Name] = rapid.SliceOfDistinct(rapid.SampledFrom(nodes), rapid.ID).Draw(t, "choices")
			for j := range i {
				if rapid.Bool().Draw(t, "apart") {
					domains[i].ApartFrom = append(domains[i].ApartFrom, domains[j].Name)
					domains[j].ApartFrom = append(domains[j].ApartFrom, domains[i].Name)
				}
			}
		}
		var try func(placed map[string]string, rest []Domain) bool
		try = func(placed map[string]string, rest []Domain) bool {
			if len(rest) == 0 {
				return true
			}
			defer delete(placed, rest[0].Name)
			return slices.ContainsFunc(choices[rest[0].Name], func(node string) bool {
				placed[rest[0].Name] = node
				return !slices.ContainsFunc(rest[0].ApartFrom, func(other string) bool { return placed[other] == node }) && try(placed, rest[1:])
			})
		}
		if got, want := Fit(domains, choices, 10_000), try(map[string]string{}, domains); got != want {
			t.Fatalf("Fit says %t of %v with %v", got, domains, choices)
		}
	})
}
