package config

import (
	"slices"
	"testing"
)

func TestOnlyControllersAreGated(t *testing.T) {
	c := parse(t, `
cluster: c
nodes: [{name: a, address: 10.0.0.1}, {name: w, address: 10.0.0.2, witness: true}]
readiness: {require: "/run/${node.name}.ok", forbid: [/run/stop]}
`)
	want := Readiness{Require: []string{"/run/a.ok"}, Forbid: []string{"/run/stop"}}
	if got := c.ForNode("w").ReadinessOf("a"); !got.Equal(want) {
		t.Errorf("a has %v", got)
	}
	if c.ReadinessOf("w").Gates() || c.ReadinessOf("stranger").Gates() {
		t.Error("a node that runs nothing has a gate")
	}
}

func TestAGateThatCannotWorkIsRefused(t *testing.T) {
	refused(t, threeNodes+"readiness: {require: run/ok}", "absolute")
	refused(t, threeNodes+"readiness: {require: /run/ok, forbid: /run/ok}", "both required and forbidden")
	refused(t, threeNodes+"starlingx: true\nreadiness: {forbid: /var/run/goenabled}", "both required and forbidden")
	refused(t, threeNodes+"starlingx: {token_cache: 2h}", "token_cache")
	refused(t, threeNodes+"starlingx: {networks: [\"it's\"]}", "mgmt, cluster-host, oam or admin")
	refused(t, threeNodes+"starlingx: sometimes", "true or false")
}

func TestStarlingXBringsItsFlagFiles(t *testing.T) {
	if off := parse(t, threeNodes+"starlingx: false"); off.StarlingX != nil || off.Hash() != parse(t, threeNodes).Hash() {
		t.Error("starlingx: false changes the config")
	}
	duplex := parse(t, "cluster: c\nnodes: [{name: a, address: 10.0.0.1}, {name: b, address: 10.0.0.2}]\nstarlingx: true\nreadiness: {require: /run/mine}")
	want := Readiness{
		Require: []string{"/etc/platform/.initial_config_complete", "/var/run/goenabled", "/run/mine"},
		Forbid:  []string{"/var/persist/mtc/.node_locked", "/var/run/.sm_node_unhealthy"},
	}
	if !duplex.Readiness.Equal(want) {
		t.Errorf("two controllers have %v", duplex.Readiness)
	}
	simplex := parse(t, "cluster: c\nnodes: [{name: a}]\nstarlingx: {}").Readiness
	if !slices.Contains(simplex.Require, "/var/run/.goenabled") || !slices.Equal(simplex.Forbid, []string{"/var/run/.sm_node_unhealthy"}) {
		t.Errorf("one controller has %v", simplex)
	}
}
